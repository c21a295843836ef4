//! `with` against input schemas.

use crate::support::{accepts, refuses};

fn reserve(with: &str) -> String {
    format!("steps: [{{ call: inventory.reserve, with: {with} }}]")
}

#[test]
fn a_literal_is_checked_whole() {
    accepts(&reserve("{ sku: a, count: 2, tags: [gift] }"));
    refuses(&reserve("{ sku: →7, count: →0, tags: [gift, →slow] }"), &["string", "at least 1", "slow"]);
    refuses(&reserve("→{ sku: a }"), &["count"]);
    refuses(&reserve("→[]"), &["object"]);
    refuses("steps: [{ call: →inventory.reserve }]", &["needs `with`"]);
}

#[test]
fn of_a_partly_literal_value_only_what_is_certain_is_reported() {
    accepts(&reserve("'${input}'"));
    accepts(&reserve("{ sku: '${input.sku}', count: '${input.count}', tags: ['${input.tag}'] }"));
    refuses(&reserve("{ sku: '${input.sku}', count: →many }"), &["integer"]);
    refuses(&reserve("→{ sku: '${input.sku}' }"), &["count"]);
    refuses(&reserve("{ sku: '${input.sku}', count: 1, →tag: [] }"), &["did you mean `tags`?"]);
    refuses(&reserve("{ sku: '${input.sku}', →cuont: 1 }"), &["did you mean `count`?"]);
}

#[test]
fn a_rule_that_hangs_on_a_computed_value_is_left_for_later() {
    for schema in [
        "{ if: { properties: { kind: { const: a } } }, else: { required: [b], properties: { n: { type: string } } } }",
        "{ oneOf: [{ properties: { kind: { const: a } } }, { required: [b] }] }",
    ] {
        accepts(&format!(
            "steps: [{{ run: q, with: {{ kind: '${{input}}', n: 1 }} }}]\n===\ninput: {schema}\nsteps: []"
        ));
    }
}

#[test]
fn a_sub_process_has_its_input_checked_too() {
    let child = "\n===\ninput: { type: object, properties: { n: { type: integer } } }\nsteps: []";
    for kind in ["run", "start"] {
        accepts(&format!("steps: [{{ {kind}: q, with: {{ n: 1 }} }}]{child}"));
        refuses(&format!("steps: [{{ {kind}: q, with: {{ n: →1.5 }} }}]{child}"), &["`q` does not take this input"]);
    }
}
