//! Draws a process. The way through it runs straight down, and cases, branches and handlers lie to the right.
//!
//! | Module | Its job |
//! |---|---|
//! | `sketch` | An outline as nodes, links, and the nested boxes that hold them. |
//! | `place` | Has taffy lay out the boxes, and then routes the links and shades the transactions. |
//! | `svg`, `mermaid` | The formats of `sprag graph`. The console draws the [`Diagram`] itself. |

mod mermaid;
mod place;
mod sketch;
mod svg;

use schemars::JsonSchema;
use serde::Serialize;
use sprag_definition::{Mode, Outline};
use sprag_types::Name;

/// A process, laid out in pixels.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Diagram {
    /// The process.
    pub process: Name,
    /// Its mode.
    pub mode: Mode,
    /// Why it has that mode, unless its file gives it: each step that makes it stateful, and how.
    pub because: Option<Vec<(Name, String)>>,
    /// How wide it is.
    pub width: f32,
    /// How high it is.
    pub height: f32,
    /// Its steps in written order, and the points between them.
    pub nodes: Vec<Node>,
    /// The ways between those.
    pub edges: Vec<Edge>,
    /// An outline around each block and loop.
    pub frames: Vec<Area>,
    /// The steps that can commit together, in written order.
    pub transactions: Vec<Region>,
}

/// A step, or a point at which ways begin, meet or end.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "DiagramNode")]
#[non_exhaustive]
pub struct Node {
    /// The step's id or path. A point has none.
    pub step: Option<Name>,
    /// The key that gives a step's kind; or `begin`, `join`, `pass` or `finish`.
    pub kind: &'static str,
    /// Its id, or what it does if it has none.
    pub title: String,
    /// What else there is to say of it.
    pub detail: String,
    /// Its `if`.
    pub condition: Option<String>,
    /// The index of the step that it is inside, or that it handles or undoes.
    pub within: Option<usize>,
    /// Where it is.
    pub area: Area,
}

/// A way from one node to another.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Edge {
    /// The index of the node that it leaves.
    pub from: usize,
    /// The index of the node that it reaches.
    pub to: usize,
    /// When it is taken.
    pub kind: EdgeKind,
    /// Its corners, as SVG's `points`.
    pub points: Vec<[f32; 2]>,
    /// The case, branch or fault that it is for, and the middle of that text.
    pub label: Option<(String, [f32; 2])>,
    /// Where to mark that one transaction ends on it and the next begins.
    pub commit: Option<[f32; 2]>,
}

/// When an [`Edge`] is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EdgeKind {
    /// In the ordinary course.
    Flow,
    /// Into a branch that runs beside others, in transactions of its own.
    Fork,
    /// For a loop's next round.
    Repeat,
    /// Past a block that never finishes, when its `if` is false.
    Skip,
    /// After a fault.
    Catch,
    /// To take a step back.
    Undo,
}

/// Nodes between which there is a way with no boundary.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Region {
    /// Their indexes.
    pub nodes: Vec<usize>,
    /// What to shade. They overlap.
    pub areas: Vec<Area>,
}

/// A rectangle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Area {
    /// Its left edge.
    pub x: f32,
    /// Its top.
    pub y: f32,
    /// How wide it is.
    pub width: f32,
    /// How high it is.
    pub height: f32,
}

impl Diagram {
    /// Lays out a process. `svg` and `mermaid` then give it as text.
    pub fn of(outline: &Outline) -> Self {
        place::place(outline, sketch::Sketch::of(outline))
    }
}
