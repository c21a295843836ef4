//! From a sketch to pixels.

use std::collections::{BTreeMap, BTreeSet};

use sprag_definition::Outline;
use taffy::{TaffyResult, prelude::*};

use crate::{
    Area, Diagram, Edge, EdgeKind, Node, Region,
    sketch::{Block, CARD, Link, PADDING, Sketch},
};

/// How far shading reaches beyond what it is under.
const HALO: f32 = 8.0;

pub fn place(outline: &Outline, Sketch { blocks, nodes, links, frames, wholes, .. }: Sketch) -> Diagram {
    // It fails only for a box that is not in its tree.
    let areas = lay_out(&blocks).unwrap_or_else(|_| vec![Area::default(); blocks.len()]);
    let nodes = Vec::from_iter(nodes.into_iter().map(|(node, block)| Node { area: areas[block], ..node }));
    let edges = Vec::from_iter(links.into_iter().map(|link| route(link, &nodes, &areas)));
    let wholes = Vec::from_iter(wholes.into_iter().map(|(first, last, block)| (first, last, areas[block])));
    let Area { width, height, .. } = areas.last().copied().unwrap_or_default();
    let (transactions, frames) = (shade(&nodes, &edges, &wholes), frames.iter().map(|block| areas[*block]).collect());
    let (process, because) = (outline.name.clone(), (!outline.declares_mode).then(|| outline.because.clone()));
    Diagram { process, mode: outline.mode, because, width, height, nodes, edges, frames, transactions }
}

fn lay_out(blocks: &[Block]) -> TaffyResult<Vec<Area>> {
    let (mut tree, mut ids) = (TaffyTree::<()>::with_capacity(blocks.len()), Vec::<NodeId>::new());
    for Block { style, children } in blocks {
        let children = Vec::from_iter(children.iter().map(|child| ids[*child]));
        ids.push(tree.new_with_children(style.clone(), &children)?);
    }
    ids.last().map(|root| tree.compute_layout(*root, Size::MAX_CONTENT)).transpose()?;
    let mut areas = vec![Area::default(); blocks.len()];
    for (index, block) in blocks.iter().enumerate().rev() {
        let (layout, parent) = (tree.layout(ids[index])?, areas[index]);
        let (x, y) = (parent.x + layout.location.x, parent.y + layout.location.y);
        areas[index] = Area { x, y, width: layout.size.width, height: layout.size.height };
        block.children.iter().for_each(|child| areas[*child] = areas[index]);
    }
    Ok(areas)
}

impl Area {
    pub(crate) fn middle(self) -> [f32; 2] {
        [self.x + self.width / 2.0, self.y + self.height / 2.0]
    }

    fn bottom(self) -> f32 {
        self.y + self.height
    }

    fn between([x1, y1]: [f32; 2], [x2, y2]: [f32; 2]) -> Self {
        Self { x: x1.min(x2), y: y1.min(y2), width: (x1 - x2).abs(), height: (y1 - y2).abs() }
    }

    fn grown(self, across: f32, down: f32) -> Self {
        Self {
            x: self.x - across,
            y: self.y - down,
            width: self.width + 2.0 * across,
            height: self.height + 2.0 * down,
        }
    }
}

fn route(Link { from, to, kind, label, commit, along }: Link, nodes: &[Node], areas: &[Area]) -> Edge {
    let (source, target) = (nodes[from].area, nodes[to].area);
    let ([x1, y1], [x2, y2], below) = (source.middle(), target.middle(), source.bottom());
    let (points, label_y) = match (kind, along) {
        (_, Some(frame)) => {
            let x = areas[frame].x + PADDING / 3.0;
            (vec![[source.x, y1], [x, y1], [x, y2], [target.x, y2]], y1)
        }
        (EdgeKind::Skip | EdgeKind::Catch | EdgeKind::Undo, _) => {
            (vec![[source.x + source.width, y1], [x2, y1], [x2, target.y]], y1 + 22.0)
        }
        _ if x1 == x2 => (vec![[x1, below], [x2, target.y]], below + 31.0),
        _ if x1 < x2 => (vec![[x1, below], [x1, below + 13.0], [x2, below + 13.0], [x2, target.y]], below + 31.0),
        _ => (vec![[x1, below], [x1, y2], [target.x + target.width, y2]], below),
    };
    let commit = commit.map(|space| [if label.is_some() { x2 } else { x1 }, areas[space].middle()[1]]);
    Edge { from, to, kind, points, label: label.map(|text| (text, [x2, label_y])), commit }
}

/// Joins the nodes that a way links with no boundary, and shades them and those ways.
fn shade(nodes: &[Node], edges: &[Edge], wholes: &[(usize, usize, Area)]) -> Vec<Region> {
    let shared = || {
        edges
            .iter()
            .filter(|it| it.commit.is_none() && matches!(it.kind, EdgeKind::Flow | EdgeKind::Repeat | EdgeKind::Skip))
    };
    let mut leaders = Vec::from_iter(0..nodes.len());
    for Edge { from, to, .. } in shared() {
        let (a, b) = (leader(&mut leaders, *from), leader(&mut leaders, *to));
        leaders[a.max(b)] = a.min(b);
    }
    let (mut regions, mut is_covered) = (BTreeMap::<usize, Region>::new(), vec![false; nodes.len()]);
    for (first, last, area) in wholes.iter().filter(|(first, last, _)| first < last) {
        regions.entry(leader(&mut leaders, *first)).or_default().areas.push(area.grown(HALO / 2.0, HALO / 2.0));
        is_covered[*last] = true;
    }
    for (index, node) in nodes.iter().enumerate() {
        let region = regions.entry(leader(&mut leaders, index)).or_default();
        region.nodes.push(index);
        region.areas.extend(node.step.as_ref().map(|_| node.area.grown(HALO, HALO)));
        is_covered[index] |= node.step.is_some();
    }
    for Edge { from, to, points, .. } in shared().filter(|edge| edge.kind == EdgeKind::Flow) {
        let is_wide = points.len() == 2 && is_covered[*from] && is_covered[*to];
        let across = if is_wide { CARD.width / 2.0 + HALO } else { HALO + 2.0 };
        let bands = points.iter().zip(&points[1..]).map(|(a, b)| Area::between(*a, *b).grown(across, HALO + 2.0));
        regions.entry(leader(&mut leaders, *from)).or_default().areas.extend(bands);
    }
    // A step that forks does nothing itself.
    let forks = BTreeSet::from_iter(edges.iter().filter(|edge| edge.kind == EdgeKind::Fork).map(|edge| edge.from));
    let works = |node: &usize| nodes[*node].step.is_some() && !forks.contains(node);
    regions.into_values().filter(|region| region.nodes.iter().any(works)).collect()
}

/// The first node of those that `node` has been joined to.
fn leader(leaders: &mut [usize], mut node: usize) -> usize {
    while leaders[node] != node {
        leaders[node] = leaders[leaders[node]];
        node = leaders[node];
    }
    node
}
