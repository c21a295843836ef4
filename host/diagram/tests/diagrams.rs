//! What is drawn of a process, and that nothing in a drawing is in another thing's way.

#![allow(clippy::unwrap_used)]

use sprag_definition::{Catalog, CatalogEntry, Source, compile, outline};
use sprag_diagram::{Area, Diagram};
use sprag_types::Limits;

fn drawn(process: &str) -> Diagram {
    let activities = [("a.b".into(), CatalogEntry { uses_state: true, ..CatalogEntry::default() })].into();
    let source = Source { path: "p.yaml".into(), text: format!("process: p\n{process}") };
    let compiled = compile(&[source], &Catalog { activities, ..Catalog::default() }, &Limits::default());
    assert!(compiled.plans.is_some(), "{process}\n{}", compiled.diagnostics[0]);
    Diagram::of(&outline(&compiled.plans.unwrap().processes["p"]))
}

fn transactions(process: &str) -> String {
    let Diagram { nodes, transactions, .. } = drawn(process);
    let steps =
        |indexes: &[usize]| Vec::from_iter(indexes.iter().filter_map(|it| nodes[*it].step.as_deref())).join(" ");
    Vec::from_iter(transactions.iter().map(|region| steps(&region.nodes))).join(" | ")
}

#[test]
fn steps_are_shaded_together_if_they_can_commit_together() {
    let steps = "steps:
  - { id: a, set: { x: 1 } }
  - { id: b, call: a.b }
  - { id: c, transaction: [{ id: d, call: a.b }, { id: e, call: a.b }] }
  - { id: f, switch: [{ when: '${x == 1}', steps: [{ id: g, call: a.b }, { id: h, call: a.b }] }] }";
    assert_eq!(transactions(steps), "a b c d e f g h");
    assert_eq!(transactions(&format!("mode: stateful\n{steps}")), "a | b | c d e | f g | h");
}

#[test]
fn branches_that_run_at_once_share_no_transaction_and_nor_does_an_undo() {
    let process = "mode: stateful
steps:
  - { id: a, parallel: [{ steps: [{ id: b, call: a.b }] }, { steps: [{ id: c, call: a.b, undo: [{ id: d, call: a.b }] }] }] }
  - { id: e, for: x, in: [1], concurrency: 2, steps: [{ id: f, call: a.b }] }";
    assert_eq!(transactions(process), "b | c | d | f");
}

#[test]
fn mermaid_has_the_same_structure() {
    let process = "steps:
  - { id: ask, task: { title: Sign, for: clerks }, catch: [{ fault: timeout, steps: [{ id: quit, end: 0 }] }] }
  - { call: a.b, if: '${input}' }";
    let expected = r#"flowchart TD
  n0([start])
  n1["ask<br>task Sign"]
  n2["quit<br>end"]
  n3["a.b<br>call, if input"]
  n4([done])
  subgraph t1 ["transaction 1"]
    n1
  end
  subgraph t2 ["transaction 2"]
    n2
  end
  subgraph t3 ["transaction 3"]
    n3
  end
  n0 ==>|"commit"| n1
  n1 -.->|"catch timeout"| n2
  n1 ==>|"commit"| n3
  n3 ==>|"commit"| n4"#;
    assert_eq!(drawn(process).mermaid(), expected);
}

#[test]
fn an_authors_text_stays_text() {
    let diagram = drawn(r#"steps: [{ task: { title: "<b>\"]&\0\n%%{a}`", for: clerks } }]"#);
    assert!(diagram.svg().contains(">&lt;b&gt;&quot;]&amp;  %%{a}`</text>"), "{}", diagram.svg());
    assert!(diagram.mermaid().contains(r##"["#60;b#62;#34;#93;#38;  #37;#37;#123;a#125;#96;<br>task"]"##));
}

fn some_steps(dice: &mut fastrand::Rng, depth: u32) -> String {
    let mut step = || {
        let (kind, extra) = (dice.u8(..if depth == 0 { 3 } else { 9 }), dice.u8(..if depth == 0 { 2 } else { 6 }));
        let mut inner = || some_steps(dice, depth - 1);
        let step = match kind {
            0 => "call: a.b".into(),
            1 => "wait: 1s".into(),
            2 => "raise: { name: no-good }".into(),
            3 => format!("scope: {}", inner()),
            4 => format!("while: '${{input}}', steps: {}", inner()),
            5 => format!("switch: [{{ when: '${{input}}', steps: {} }}]", inner()),
            6 => format!("parallel: [{{ steps: {} }}, {{ steps: {} }}]", inner(), inner()),
            7 => format!("choice: [{{ wait: 1s }}, {{ receive: {{ channel: c }}, steps: {} }}]", inner()),
            _ => format!("for: x{depth}, in: [], concurrency: 2, steps: {}", inner()),
        };
        match extra {
            0 => format!("{{ {step}, if: '${{input}}' }}"),
            2 => format!("{{ {step}, catch: [{{ fault: a, steps: {} }}, {{ steps: [] }}] }}", inner()),
            _ => format!("{{ {step} }}"),
        }
    };
    let steps = Vec::from_iter((0..=depth.min(1)).map(|_| step()));
    format!("[{}]", steps.join(", "))
}

fn overlap(a: Area, b: Area) -> bool {
    a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height
}

#[test]
fn no_step_is_under_another_or_under_a_line_or_outside_the_picture() {
    for seed in 0..150 {
        let process = format!("steps: {}", some_steps(&mut fastrand::Rng::with_seed(seed), 3));
        let Diagram { nodes, edges, frames, width, height, .. } = drawn(&process);
        for Area { x, y, width: across, height: down } in nodes.iter().map(|node| node.area).chain(frames) {
            assert!(x >= 0.0 && y >= 0.0 && x + across <= width && y + down <= height, "{process}");
        }
        for (index, card) in nodes.iter().enumerate().filter(|(_, node)| node.step.is_some()) {
            assert!(nodes[..index].iter().all(|other| !overlap(card.area, other.area)), "{process}");
            for edge in edges.iter().filter(|edge| edge.from != index && edge.to != index) {
                for ([x1, y1], [x2, y2]) in edge.points.iter().zip(&edge.points[1..]) {
                    let line = Area { x: x1.min(*x2), y: y1.min(*y2), width: (x1 - x2).abs(), height: (y1 - y2).abs() };
                    assert!((x1 == x2 || y1 == y2) && !overlap(line, card.area), "{process}\n{edge:?}\n{card:?}");
                }
            }
        }
    }
}

#[test]
fn the_deepest_process_is_drawn_on_a_small_stack() {
    let nest = |inner, _| format!("[{{ scope: {inner}, catch: [{{ steps: [] }}] }}]");
    assert_eq!(drawn(&format!("steps: {}", (0..29).fold("[{ call: a.b }]".to_owned(), nest))).frames.len(), 29);
}
