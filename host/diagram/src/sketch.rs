//! An outline as nodes, links, and the nested boxes that hold them.

use sprag_definition::{Outline, OutlineItem, PartKind};
use taffy::prelude::*;

use crate::{EdgeKind, Node};

pub const CARD: Size<f32> = Size { width: 232.0, height: 52.0 };
const GAP: f32 = 26.0;
/// Room for a label above a lane.
const LABEL: f32 = 28.0;
pub const PADDING: f32 = 20.0;

/// A box: a flex container, or one of a fixed size.
pub struct Block {
    pub style: Style,
    pub children: Vec<usize>,
}

pub struct Link {
    pub from: usize,
    pub to: usize,
    pub kind: EdgeKind,
    pub label: Option<String>,
    /// The box that is kept free for the mark of its boundary.
    pub commit: Option<usize>,
    /// For a loop's way back, the frame along which it runs.
    pub along: Option<usize>,
}

#[derive(Default)]
pub struct Sketch {
    /// Each comes after its children, so the last is the root.
    pub blocks: Vec<Block>,
    /// Each with its box.
    pub nodes: Vec<(Node, usize)>,
    pub links: Vec<Link>,
    pub frames: Vec<usize>,
    /// The first and last node of each step that has no boundary inside, and its box.
    pub wholes: Vec<(usize, usize, usize)>,
    boundaries: usize,
    within: Option<usize>,
}

/// A link that has yet to arrive. There is none after a step that ends its process.
type Way = Option<Link>;

/// A box, and how far frames stick out to its left, which they do so that the way down stays straight.
#[derive(Clone, Copy)]
struct Piece {
    block: usize,
    overhang: f32,
}

fn way(from: usize, kind: EdgeKind, label: Option<&str>) -> Way {
    Some(Link { from, to: from, kind, label: label.map(Into::into), commit: None, along: None })
}

fn flow(from: usize) -> Way {
    way(from, EdgeKind::Flow, None)
}

fn parts(items: &[OutlineItem], wanted: impl Fn(PartKind) -> bool) -> Vec<(PartKind, &str, &[OutlineItem])> {
    let all = items.iter().filter_map(|item| match item {
        OutlineItem::Part { kind, caption, steps, .. } => Some((*kind, &**caption, &**steps)),
        _ => None,
    });
    all.filter(|(kind, ..)| wanted(*kind)).collect()
}

/// A lane beside a step: when it is taken, its label and its steps.
type Side<'a> = (EdgeKind, &'a str, &'a [OutlineItem]);

fn sides(items: &[OutlineItem]) -> Vec<Side<'_>> {
    let all = parts(items, |kind| matches!(kind, PartKind::Handler | PartKind::Undo)).into_iter();
    all.map(|(kind, label, steps)| {
        (if kind == PartKind::Undo { EdgeKind::Undo } else { EdgeKind::Catch }, label, steps)
    })
    .collect()
}

impl Sketch {
    pub fn of(outline: &Outline) -> Self {
        let mut sketch = Self::default();
        let (begin, top) = sketch.point("begin", 18.0, &mut None);
        let mut onward = flow(begin);
        let mut column = vec![top];
        column.extend(sketch.steps(&outline.steps, &mut onward));
        let main = sketch.column(column);
        let mut column = vec![sketch.with_sides(main, begin, sides(&outline.steps), &mut onward)];
        if onward.is_some() {
            column.push(sketch.point("finish", 18.0, &mut onward).1);
        }
        let all = sketch.column(column);
        let padding = Rect { left: length(all.overhang + PADDING), ..Rect::length(PADDING) };
        sketch.block(Style { padding, ..Style::DEFAULT }, vec![all.block]);
        sketch
    }

    /// The steps of a list, without its parts.
    fn steps(&mut self, items: &[OutlineItem], onward: &mut Way) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for item in items {
            match item {
                OutlineItem::Boundary => pieces.extend(self.boundary(onward)),
                OutlineItem::Step { id, kind, has_id, summary, forks, condition, steps, .. } => {
                    let (title, detail) = match (has_id, summary.is_empty()) {
                        (true, _) => (id.to_string(), format!("{kind} {summary}").trim_end().into()),
                        (false, true) => (kind.to_string(), String::new()),
                        (false, false) => (summary.clone(), kind.to_string()),
                    };
                    let (step, condition) = (Some(id.clone()), condition.clone());
                    pieces.push(self.step(
                        Node { step, kind, title, detail, condition, ..Node::default() },
                        if *forks { EdgeKind::Fork } else { EdgeKind::Flow },
                        steps,
                        onward,
                    ));
                }
                OutlineItem::Part { .. } => {}
            }
        }
        pieces
    }

    fn step(&mut self, node: Node, entry: EdgeKind, inside: &[OutlineItem], onward: &mut Way) -> Piece {
        let (kind, may_be_skipped, boundaries) = (node.kind, node.condition.is_some(), self.boundaries);
        let card = self.block(Style { size: CARD.map(length), ..Style::DEFAULT }, Vec::new());
        let head = self.arrive(node, card, onward);
        let outer = self.within.replace(head);
        let mut column = vec![Piece { block: card, overhang: 0.0 }];
        let main = match kind {
            "switch" | "parallel" | "choice" => {
                column.extend(self.lanes(head, kind, entry, inside, onward));
                self.column(column)
            }
            "while" | "for" => {
                *onward = way(head, entry, None);
                column.extend(self.steps(inside, onward));
                let goes_round = onward.is_some();
                let (foot, point) = self.point("join", 8.0, onward);
                column.push(point);
                let frame = self.frame(column);
                let back = Link {
                    from: foot,
                    to: head,
                    kind: EdgeKind::Repeat,
                    label: None,
                    commit: None,
                    along: Some(frame.block),
                };
                self.links.extend(goes_round.then_some(back));
                frame
            }
            "scope" | "transaction" | "session" => {
                column.extend(self.steps(inside, onward));
                self.frame(column)
            }
            _ => {
                onward.take_if(|_| matches!(kind, "end" | "raise"));
                column[0]
            }
        };
        if self.boundaries == boundaries {
            self.wholes.push((head, self.nodes.len() - 1, main.block));
        }
        let mut sides = sides(inside);
        if may_be_skipped && onward.is_none() {
            if main.block == card { *onward = flow(head) } else { sides.push((EdgeKind::Skip, "skipped", &[])) }
        }
        let piece = self.with_sides(main, head, sides, onward);
        self.within = outer;
        piece
    }

    /// A lane for each case, branch or arm, and the point at which they meet.
    fn lanes(
        &mut self,
        head: usize,
        kind: &str,
        entry: EdgeKind,
        inside: &[OutlineItem],
        onward: &mut Way,
    ) -> Vec<Piece> {
        let mut ways = parts(inside, |kind| matches!(kind, PartKind::Way | PartKind::Otherwise));
        if kind == "switch" && ways.iter().all(|(kind, ..)| *kind != PartKind::Otherwise) {
            ways.push((PartKind::Otherwise, "otherwise", &[]));
        }
        let commits = inside.first() == Some(&OutlineItem::Boundary);
        let (mut lanes, mut ends) = (Vec::new(), Vec::new());
        for (_, label, steps) in ways {
            let mut onward = way(head, entry, Some(label));
            lanes.push(self.lane(steps, LABEL, commits, &mut onward));
            ends.extend(onward);
        }
        let row = self.row(lanes);
        [row].into_iter().chain(self.join(ends, onward)).collect()
    }

    fn with_sides(&mut self, main: Piece, head: usize, sides: Vec<Side>, onward: &mut Way) -> Piece {
        let (mut lanes, mut ends) = (vec![main], Vec::new());
        for (kind, label, steps) in sides {
            let mut onward = way(head, kind, Some(label));
            lanes.push(self.lane(steps, CARD.height + LABEL, false, &mut onward));
            ends.extend(onward.filter(|_| kind != EdgeKind::Undo));
        }
        if lanes.len() == 1 {
            return main;
        }
        let mut column = vec![self.row(lanes)];
        if !ends.is_empty() {
            ends.splice(0..0, onward.take());
            column.extend(self.join(ends, onward));
        }
        self.column(column)
    }

    fn lane(&mut self, items: &[OutlineItem], room_above: f32, commits: bool, onward: &mut Way) -> Piece {
        let mut column = Vec::from_iter(commits.then(|| self.boundary(onward)).flatten());
        if !items.iter().any(|item| matches!(item, OutlineItem::Step { .. })) {
            column.push(self.point("pass", 0.0, onward).1);
        }
        column.extend(self.steps(items, onward));
        let lane = self.column(column);
        self.blocks[lane.block].style.padding.top = length(room_above);
        lane
    }

    fn join(&mut self, ends: Vec<Link>, onward: &mut Way) -> Option<Piece> {
        *onward = None;
        let (join, point) = (!ends.is_empty()).then(|| self.point("join", 8.0, onward))?;
        self.links.extend(ends.into_iter().map(|link| Link { to: join, ..link }));
        Some(point)
    }

    fn point(&mut self, kind: &'static str, size: f32, onward: &mut Way) -> (usize, Piece) {
        let beside = length((CARD.width - size) / 2.0);
        let margin = Rect { left: beside, right: beside, ..Rect::zero() };
        let block = self.block(Style { size: Size::length(size), margin, ..Style::DEFAULT }, Vec::new());
        (self.arrive(Node { kind, ..Node::default() }, block, onward), Piece { block, overhang: 0.0 })
    }

    /// Adds a node, at which the way arrives and from which it goes on.
    fn arrive(&mut self, node: Node, block: usize, onward: &mut Way) -> usize {
        let to = self.nodes.len();
        self.nodes.push((Node { within: self.within, ..node }, block));
        self.links.extend(std::mem::replace(onward, flow(to)).map(|link| Link { to, ..link }));
        to
    }

    fn boundary(&mut self, onward: &mut Way) -> Option<Piece> {
        self.boundaries += 1;
        let link = onward.as_mut().filter(|link| link.commit.is_none())?;
        let block = self.block(Style::DEFAULT, Vec::new());
        link.commit = Some(block);
        Some(Piece { block, overhang: 0.0 })
    }

    fn column(&mut self, pieces: Vec<Piece>) -> Piece {
        let overhang = pieces.iter().map(|piece| piece.overhang).fold(0.0, f32::max);
        let style = Style { flex_direction: FlexDirection::Column, gap: Size::length(GAP), ..Style::DEFAULT };
        Piece { block: self.block(style, pieces.iter().map(|piece| piece.block).collect()), overhang }
    }

    fn row(&mut self, pieces: Vec<Piece>) -> Piece {
        for Piece { block, overhang } in pieces.iter().skip(1) {
            self.blocks[*block].style.margin.left = length(*overhang);
        }
        let style = Style { gap: Size::length(GAP + PADDING / 2.0), ..Style::DEFAULT };
        let overhang = pieces.first().map_or(0.0, |first| first.overhang);
        Piece { block: self.block(style, pieces.iter().map(|piece| piece.block).collect()), overhang }
    }

    fn frame(&mut self, pieces: Vec<Piece>) -> Piece {
        let Piece { block, overhang } = self.column(pieces);
        let (style, overhang) = (&mut self.blocks[block].style, overhang + PADDING);
        style.padding = Rect { left: length(overhang), ..Rect::length(PADDING) };
        style.margin.left = length(-overhang);
        self.frames.push(block);
        Piece { block, overhang }
    }

    fn block(&mut self, style: Style, children: Vec<usize>) -> usize {
        self.blocks
            .push(Block { style: Style { align_items: AlignItems::START, flex_shrink: 0.0, ..style }, children });
        self.blocks.len() - 1
    }
}
