//! The JSON Schema of process files, for editors. Checking does not use it.

use sprag_types::{Json, Limits};

use crate::{Data, Source, lower::KINDS};

/// The schema. Which keys go with which kind of step comes from the grammar that checking uses.
pub fn process_schema() -> Json {
    let source = Source { path: "process.yaml".into(), text: include_str!("editors.yaml").into() };
    let schema = Data::read(&source, None, &Limits::default()).map(|data| data.to_json()).unwrap_or_default();
    let kinds = KINDS.iter().map(|kind| {
        let keys = Json::object([("enum", Json::array(kind.keys().map(Json::from)))]);
        Json::object([("required", Json::array([kind.keyword.into()])), ("propertyNames", keys)])
    });
    let with = |map: &Json, key: &str, value| {
        Json::object(map.as_object().cloned().unwrap_or_default().into_iter().chain([(key.into(), value)]))
    };
    let definitions = schema.get("definitions").cloned().unwrap_or_default();
    with(&schema, "definitions", with(&definitions, "kinds", Json::object([("anyOf", Json::array(kinds))])))
}
