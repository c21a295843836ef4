//! `with`, against the input schema of the activity or process that gets it.

use std::collections::{BTreeSet, HashMap};

use sprag_types::{Json, Name, View, suggest};

use super::calls::Calls;
use crate::{
    Kind, Schema,
    diagnostic::{Report, Span},
    document::{Members, Node},
    draft::{Context, Draft, Written},
    wording::did_you_mean,
};

pub(super) fn check(drafts: &mut [Draft], calls: &Calls, context: &Context) {
    let mut activities: HashMap<Name, Option<Schema>> = HashMap::new();
    for index in 0..drafts.len() {
        let mut report = std::mem::take(&mut drafts[index].report);
        for (_, step, written) in drafts[index].steps() {
            let (name, schema) = match &step.kind {
                Kind::Call(call) => {
                    let compile = || {
                        let entry = context.catalog.activities.get(&call.activity)?;
                        Schema::compile(entry.signature.input.as_ref()?).ok()
                    };
                    let schema = activities.entry(call.activity.clone()).or_insert_with(compile);
                    (&call.activity, schema.as_ref())
                }
                Kind::Run(target) | Kind::Start(target) => {
                    let schema = calls.named(&target.process).and_then(|callee| drafts[callee].process.input.as_ref());
                    (&target.process, schema)
                }
                _ => continue,
            };
            if let Some(schema) = schema {
                check_one(name, schema, written, &mut report);
            }
        }
        drafts[index].report = report;
    }
}

fn check_one(name: &str, schema: &Schema, written: &Written, report: &mut Report) {
    let Some(node) = &written.with else {
        if let Some(violation) = schema.violations(&Json::NULL).first() {
            let help = format!("without it the input is `null`: {}", violation.message);
            report.error(&written.subject, format!("`{name}` needs `with`")).help(help);
        }
        return;
    };
    // Under an `if`, which rules a literal member must meet may hang on a computed one.
    let literals_are_certain = node.is_data || !schema.source().text().contains("\"if\":");
    let mut blamed = BTreeSet::new();
    for violation in schema.violations_up_to(usize::MAX, &node.to_json()) {
        let is_certain = |part: &&Node| violation.about_shape || (part.is_data && literals_are_certain);
        let Some(part) = node.at(&violation.pointer).filter(is_certain) else { continue };
        let keys = part.as_map().map(|members| wrong_keys(&violation.message, members, schema)).unwrap_or_default();
        if keys.is_empty() {
            report.error(&part.span, format!("`{name}` does not take this input: {}", violation.message));
        }
        for WrongKey { key, span, meant } in keys {
            report.error(span, format!("`{name}` does not take `{key}`")).maybe_help(meant.map(did_you_mean));
            blamed.insert(key.to_owned());
        }
    }
    // A schema that allows other keys would let a misspelt optional one take its default.
    let Some((members, known)) = node.as_map().zip(schema.source().get("properties").and_then(Json::as_object)) else {
        return;
    };
    let absent = || known.keys().map(Name::as_str).filter(|name| !members.contains_key(*name));
    for (key, member) in members.iter().filter(|(key, _)| !known.contains_key(*key) && !blamed.contains(key.as_str())) {
        if let Some(meant) = suggest(key, absent()) {
            report.warning(&member.key, format!("`{name}` does not read `{key}`")).help(did_you_mean(meant));
        }
    }
}

/// A key that a schema does not know.
pub(crate) struct WrongKey<'a> {
    pub key: &'a str,
    pub span: &'a Span,
    pub meant: Option<&'a str>,
}

/// The keys to blame for a violation at a map: those that it calls unexpected, or the misspelling of one that it
/// calls missing. Both name the same key in the same words, so a misspelling is told once.
pub(crate) fn wrong_keys<'a>(message: &'a str, members: &'a Members, schema: &'a Schema) -> Vec<WrongKey<'a>> {
    let mut known = BTreeSet::new();
    property_names(schema.source(), &mut known);
    let wrong = |key: &'a str, meant| Some(WrongKey { key, span: &members.get(key)?.key, meant });
    if let Some(missing) = message.strip_suffix(" is a required property").map(|name| name.trim_matches('"')) {
        let strange = members.keys().map(Name::as_str).filter(|key| !known.contains(key));
        return suggest(missing, strange).and_then(|key| wrong(key, Some(missing))).into_iter().collect();
    }
    let quoted = message.strip_prefix("Additional properties are not allowed").unwrap_or_default().split('\'');
    let absent = || known.iter().copied().filter(|name| !members.contains_key(*name));
    quoted.skip(1).step_by(2).filter_map(|key| wrong(key, suggest(key, absent()))).collect()
}

/// The names under every `properties` in a schema.
fn property_names<'a>(schema: &'a Json, names: &mut BTreeSet<&'a str>) {
    let properties = schema.get("properties").and_then(Json::as_object);
    names.extend(properties.into_iter().flat_map(|properties| properties.keys().map(Name::as_str)));
    match schema.view() {
        View::Array(items) => items.iter().for_each(|item| property_names(item, names)),
        View::Object(members) => members.values().for_each(|member| property_names(member, names)),
        _ => {}
    }
}
