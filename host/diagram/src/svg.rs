//! A diagram as a picture that needs no other file.

use maud::{Markup, PreEscaped, html};
use unicode_width::UnicodeWidthChar;

use crate::{Area, Diagram, Edge, EdgeKind, Node};

const STYLE: &str = "
text { font: 12px system-ui, sans-serif; fill: #566072 } .title { font-size: 13px; font-weight: 600; fill: #171c26 }
.transaction { fill: #e3edfb } .frame { fill: none; stroke: #aab4c5; stroke-dasharray: 4 3 }
.step, .label { fill: #fff; stroke: #c3cbd8 } circle { fill: #566072 } .commit { fill: #2456b8 }
polyline { fill: none; stroke: #7c8799; stroke-width: 1.5 } .aside { stroke-dasharray: 5 4 }";

impl Diagram {
    /// It as an SVG file.
    pub fn svg(&self) -> String {
        let Self { process, width, height, nodes, edges, frames, transactions, .. } = self;
        let picture = html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) } {
                title { (plain(process)) }
                style { (PreEscaped(STYLE)) }
                marker #arrow viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5" orient="auto" {
                    path d="M0 0 8 4 0 8z" fill="#7c8799" {}
                }
                rect width="100%" height="100%" fill="#fff" {}
                @for region in transactions { g.transaction { @for area in &region.areas { (rectangle(*area, "", 10)) } } }
                @for frame in frames { (rectangle(*frame, "frame", 12)) }
                @for edge in edges { (line(edge, &nodes[edge.to])) }
                @for edge in edges { (marks(edge)) }
                @for node in nodes { (shape(node)) }
            }
        };
        picture.into_string()
    }
}

fn rectangle(Area { x, y, width, height }: Area, class: &str, radius: u8) -> Markup {
    html! { rect class=[Some(class).filter(|it| !it.is_empty())] x=(x) y=(y) width=(width) height=(height) rx=(radius) {} }
}

fn line(Edge { kind, points, .. }: &Edge, to: &Node) -> Markup {
    let points = Vec::from_iter(points.iter().map(|[x, y]| format!("{x},{y}"))).join(" ");
    let (is_aside, has_arrow) = (matches!(kind, EdgeKind::Catch | EdgeKind::Undo), !matches!(to.kind, "join" | "pass"));
    html! { polyline class=[is_aside.then_some("aside")] points=(points) marker-end=[has_arrow.then_some("url(#arrow)")] {} }
}

fn marks(Edge { label, commit, .. }: &Edge) -> Markup {
    html! {
        @if let Some((text, [x, y])) = label {
            @let (text, columns) = fit(text, 30);
            @let width = columns as f32 * 6.6 + 14.0;
            (rectangle(Area { x: x - width / 2.0, y: y - 10.0, width, height: 20.0 }, "label", 10))
            text x=(x) y=(y + 4.0) text-anchor="middle" { (text) }
        }
        @if let Some([x, y]) = commit {
            (rectangle(Area { x: x - 14.0, y: y - 2.0, width: 28.0, height: 4.0 }, "commit", 2))
            text x=(x + 20.0) y=(y + 4.0) { "commit" }
        }
    }
}

fn shape(node @ Node { step, area, title, .. }: &Node) -> Markup {
    let ([x, y], detail) = (area.middle(), node.second_line());
    html! {
        @if let Some(step) = step {
            g {
                title { (plain(&format!("{step}: {detail}"))) }
                (rectangle(*area, "step", 8))
                text.title x=(area.x + 12.0) y=(if detail.is_empty() { y + 4.0 } else { y - 4.0 }) { (fit(title, 27).0) }
                text x=(area.x + 12.0) y=(y + 13.0) { (fit(&detail, 33).0) }
            }
        } @else {
            circle cx=(x) cy=(y) r=(area.width / 2.0) {}
        }
    }
}

impl Node {
    pub(crate) fn second_line(&self) -> String {
        let condition = self.condition.iter().map(|condition| format!("if {condition}"));
        Vec::from_iter(Some(self.detail.clone()).filter(|it| !it.is_empty()).into_iter().chain(condition)).join(", ")
    }
}

/// XML has no way to write most control characters.
pub(crate) fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// As much of a text as takes this many columns, and how many it takes.
fn fit(text: &str, most: usize) -> (String, usize) {
    let (mut fitted, mut columns) = (String::new(), 0);
    for c in plain(text).chars() {
        columns += c.width().unwrap_or(0);
        if columns > most {
            return (fitted + "…", most + 1);
        }
        fitted.push(c);
    }
    (fitted, columns)
}
