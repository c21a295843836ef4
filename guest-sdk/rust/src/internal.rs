//! What the macros expand to. It may change in any release.

use std::marker::PhantomData;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

#[cfg(target_family = "wasm")]
pub use crate::host::{Exported, bindings};
use crate::{Fault, Result};

#[diagnostic::on_unimplemented(message = "`{Self}` is not an activity", note = "mark the function `#[activity]`")]
pub trait Activity {
    const NAME: &'static str;
    fn run(input: &str) -> Result<String>;
    fn describe() -> Value;
}

pub trait Plugin {
    fn run(name: &str, input: &str) -> Result<String>;
    fn describe() -> Value;
}

#[derive(Default, Serialize)]
pub struct Needs {
    pub state: Vec<String>,
    pub http: Vec<String>,
    pub dirs: Vec<String>,
    pub settings: Vec<String>,
    pub secrets: Vec<String>,
}

/// Tells a `Result` from a plain value by type, so that aliases work: an inherent method wins over a trait's.
pub struct Returns<R>(PhantomData<R>);

impl<R> Returns<R> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T, E> Returns<Result<T, E>> {
    pub fn write(self, returned: Result<T, E>) -> Result<String>
    where
        T: Serialize,
        E: Into<Fault>,
    {
        ReturnsValue::write(Returns::<T>::NEW, returned.map_err(Into::into)?)
    }

    pub fn schema(self) -> Value
    where
        T: JsonSchema,
    {
        ReturnsValue::schema(Returns::<T>::NEW)
    }
}

pub trait ReturnsValue<T>: Sized {
    fn write(self, returned: T) -> Result<String>
    where
        T: Serialize,
    {
        crate::json::write(format_args!("the result"), &returned)
    }

    fn schema(self) -> Value
    where
        T: JsonSchema,
    {
        SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<T>().into()
    }
}

impl<T> ReturnsValue<T> for Returns<T> {}

pub fn read<T: DeserializeOwned>(input: &str) -> Result<T> {
    crate::json::read(format_args!("the input"), input)
}

pub fn input_schema<T: JsonSchema>() -> Value {
    SchemaSettings::draft2020_12().into_generator().into_root_schema_for::<T>().into()
}

pub fn describe(summary: &str, input: Option<Value>, output: Value, faults: &[&str]) -> Value {
    let summary = (!summary.is_empty()).then(|| summary.into());
    let members = [("summary", summary), ("input", input), ("output", Some(output)), ("faults", Some(faults.into()))];
    members.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

pub fn manifest(activities: impl IntoIterator<Item = (&'static str, Value)>, needs: Needs) -> Value {
    let activities: Map<_, _> = activities.into_iter().map(|(name, activity)| (name.into(), activity)).collect();
    json!({ "activities": activities, "needs": needs })
}

pub fn unknown(name: &str) -> Fault {
    Fault::invalid_data(format!("the plugin has no activity `{name}`"))
}

/// Names that differ only in letter case count as the same.
pub const fn are_distinct(mut names: &[&str]) -> bool {
    while let [first, rest @ ..] = names {
        let mut others = rest;
        while let [other, more @ ..] = others {
            if first.eq_ignore_ascii_case(other) {
                return false;
            }
            others = more;
        }
        names = rest;
    }
    true
}
