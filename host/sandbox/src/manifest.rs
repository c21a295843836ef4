//! Asks a component to describe itself.

use std::sync::Arc;

use sprag_types::{Grants, Limits, Manifest, View};

use crate::{
    Error,
    capabilities::clip,
    code::Code,
    guest::{Guest, Policy},
};

pub(crate) async fn read(code: &Code, limits: &Limits) -> Result<Manifest, Error> {
    // A project that allows only small values must still be able to read its plugins' schemas.
    let Limits { value_size, value_depth, .. } = Limits::default();
    let (value_size, value_depth) = (value_size.max(limits.value_size), value_depth.max(limits.value_depth));
    let limits = Arc::new(Limits { value_size, value_depth, ..limits.clone() });
    // A component that starts large must load, so that it can then be granted what it needs.
    let memory = Grants::default().memory.saturating_add(code.initial_memory);
    let allowance = Arc::new(Grants { memory, ..Grants::default() }.into());
    let policy = Arc::new(Policy { who: "it".into(), allowance, limits: limits.clone() });
    let described = Guest::new(code, policy, None).call(code, &code.describe, (), code.runtime.describe_timeout).await;
    let (text,): (String,) = described.map_err(Error::Describe)?;
    parse(&text, &limits).map_err(|problem| Error::Manifest(clip(&problem, 1 << 10).into_owned()))
}

fn parse(text: &str, limits: &Limits) -> Result<Manifest, String> {
    let json = limits.parse_value("it", text).map_err(|fault| fault.message)?;
    if json.get("activities").is_none() {
        return Err("it must be a map with the key `activities`".into());
    }
    let manifest: Manifest = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json.text()))
        .map_err(|error| format!("`{}`: {}", error.path(), error.inner()))?;
    for (name, activity) in &manifest.activities {
        if name.is_empty() {
            return Err("`activities` has an empty name".into());
        }
        for (key, schema) in [("input", &activity.input), ("output", &activity.output)] {
            if let Some(schema) = schema
                && !matches!(schema.view(), View::Object(_) | View::Bool(_))
            {
                return Err(format!("`activities.{name}.{key}` is {}, not a JSON Schema", schema.kind()));
            }
        }
    }
    Ok(manifest)
}
