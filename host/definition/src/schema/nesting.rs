//! Bounds how many subschemas apply to one value through `$ref`, `allOf` and the like.
//!
//! The validator recurses once for each, at every level of the value, so a long chain would overflow the stack.

use std::collections::HashMap;

use jsonschema::{Draft, ReferencingError, Registry, uri};
use serde_json::Value;

const MAX_CHAIN: usize = 24;
const MAX_APPLIED: usize = 100_000;
/// The base of a schema that has no `$id`.
const BASE: &str = "json-schema:///";

#[derive(Clone, PartialEq, Eq, Hash)]
enum Node {
    /// A subschema, by its address.
    Schema(usize),
    /// Every subschema that a dynamic reference to this anchor might mean.
    Anchor(String),
}

/// For each subschema, those that it applies to the same value.
type Graph = HashMap<Node, Vec<Node>>;

#[derive(Clone, Copy)]
struct Extent {
    chain: usize,
    applied: usize,
}

pub fn check(schema: &Value) -> Result<(), String> {
    let graph = graph(schema).map_err(|error| error.to_string())?;
    let mut known = HashMap::new();
    if graph.keys().all(|node| measure(&graph, node, 0, &mut known).is_some()) {
        return Ok(());
    }
    Err(format!(
        "its `$ref`, `allOf` and similar keywords go round in a circle, chain more than {MAX_CHAIN} deep, or apply more \
         than {MAX_APPLIED} subschemas to one value"
    ))
}

/// `None` if it is past a limit, as a circle always is.
fn measure<'a>(
    graph: &'a Graph,
    node: &'a Node,
    depth: usize,
    known: &mut HashMap<&'a Node, Extent>,
) -> Option<Extent> {
    if let Some(extent) = known.get(node) {
        return Some(*extent);
    }
    let mut extent = Extent { chain: 0, applied: 1 };
    for next in graph.get(node).into_iter().flatten() {
        let inner = (depth < MAX_CHAIN).then(|| measure(graph, next, depth + 1, known))??;
        extent = Extent { chain: extent.chain.max(inner.chain + 1), applied: extent.applied + inner.applied };
        if extent.chain > MAX_CHAIN || extent.applied > MAX_APPLIED {
            return None;
        }
    }
    known.insert(node, extent);
    Some(extent)
}

fn graph(root: &Value) -> Result<Graph, ReferencingError> {
    let node = |schema: &Value| Node::Schema(std::ptr::from_ref(schema).addr());
    // A registry that is given no retriever fetches nothing.
    let registry = Registry::new().add(BASE, root)?.prepare()?;
    let draft = Draft::default().detect(root);
    let resolver = registry.resolver(uri::from_str(BASE)?).in_subresource(draft.create_resource_ref(root))?;
    let (mut graph, mut pending) = (Graph::new(), vec![(root, resolver, draft)]);
    while let Some((schema, resolver, draft)) = pending.pop() {
        if graph.contains_key(&node(schema)) {
            continue;
        }
        let text = |keyword| schema.get(keyword).and_then(Value::as_str);
        let mut applied: Vec<_> = in_place(schema).map(node).collect();
        // A reference that leads nowhere is for the compiler to report, if it is ever used.
        let references = ["$ref", "$dynamicRef", "$recursiveRef"].into_iter().filter_map(text);
        for target in references.filter_map(|reference| resolver.lookup(reference).ok()) {
            applied.push(node(target.contents()));
            pending.push(target.into_inner());
        }
        let dynamic = text("$dynamicRef").or(text("$recursiveRef")).and_then(|reference| reference.rsplit_once('#'));
        applied.extend(dynamic.map(|(_, anchor)| Node::Anchor(anchor.into())));
        if let Some(anchor) = text("$dynamicAnchor").or(schema.get("$recursiveAnchor").map(|_| "")) {
            graph.entry(Node::Anchor(anchor.into())).or_default().push(node(schema));
        }
        graph.insert(node(schema), applied);
        for inner in draft.subresources_of(schema).chain(in_place(schema)) {
            let draft = draft.detect(inner);
            pending.push((inner, resolver.in_subresource(draft.create_resource_ref(inner))?, draft));
        }
    }
    Ok(graph)
}

/// The subschemas that apply to the value itself, and not to a part of it.
fn in_place(schema: &Value) -> impl Iterator<Item = &Value> {
    let single = ["not", "if", "then", "else"].into_iter().filter_map(|keyword| schema.get(keyword));
    let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|keyword| schema.get(keyword)?.as_array());
    let maps = ["dependentSchemas", "dependencies"].into_iter().filter_map(|keyword| schema.get(keyword)?.as_object());
    single.chain(lists.flatten()).chain(maps.flat_map(|map| map.values()))
}
