//! A diagram as a Mermaid flowchart, which lays itself out.

use crate::{Diagram, Edge, EdgeKind, Node, svg::plain};

impl Diagram {
    /// It as Mermaid, with a subgraph for each transaction.
    pub fn mermaid(&self) -> String {
        let mut lines = vec!["flowchart TD".to_owned()];
        lines.extend(self.nodes.iter().enumerate().map(|(index, node)| format!("  n{index}{}", shape(node))));
        for (number, region) in (1..).zip(&self.transactions) {
            let nodes = Vec::from_iter(region.nodes.iter().map(|node| format!("n{node}"))).join("; ");
            lines.push(format!("  subgraph t{number} [\"transaction {number}\"]\n    {nodes}\n  end"));
        }
        lines.extend(self.edges.iter().map(link));
        lines.join("\n")
    }
}

fn shape(node: &Node) -> String {
    let lines = [node.title.clone(), node.second_line()];
    let text = Vec::from_iter(lines.iter().filter(|line| !line.is_empty()).map(|line| escaped(line))).join("<br>");
    match node.kind {
        "begin" => "([start])".into(),
        "finish" => "([done])".into(),
        "join" | "pass" => "((\" \"))".into(),
        "switch" | "parallel" | "choice" => format!("{{{{\"{text}\"}}}}"),
        _ => format!("[\"{text}\"]"),
    }
}

fn link(Edge { from, to, kind, label, commit, .. }: &Edge) -> String {
    let arrow = match kind {
        EdgeKind::Catch | EdgeKind::Undo => "-.->",
        _ if commit.is_some() => "==>",
        _ => "-->",
    };
    let words = label.iter().map(|(text, _)| escaped(text)).chain(commit.map(|_| "commit".into()));
    match Vec::from_iter(words).join(", ") {
        words if words.is_empty() => format!("  n{from} {arrow} n{to}"),
        words => format!("  n{from} {arrow}|\"{words}\"| n{to}"),
    }
}

/// Mermaid reads HTML, Markdown and its own directives inside quotes, but none of them from a character's number.
fn escaped(text: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || " ,.-+=()'?!/".contains(c);
    plain(text).chars().map(|c| if is_safe(c) { c.into() } else { format!("#{};", u32::from(c)) }).collect()
}
