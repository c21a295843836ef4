//! Typed values to and from JSON text. `what` names the value in a fault: "the input".

use std::fmt::Arguments;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Fault, Result};

pub(crate) fn write(what: Arguments<'_>, value: &(impl Serialize + ?Sized)) -> Result<String> {
    sprag_finite::to_string(value).map_err(|error| Fault::invalid_data(format!("{what} cannot be JSON: {error}")))
}

pub(crate) fn read<T: DeserializeOwned>(what: Arguments<'_>, text: &str) -> Result<T> {
    serde_json::from_str(text).or_else(|_| read_slowly(what, text))
}

/// Tracks the place, to name it, and takes `2.0` for an integer, as Sprag and JSON Schema do.
#[cold]
fn read_slowly<T: DeserializeOwned>(what: Arguments<'_>, text: &str) -> Result<T> {
    let mut value =
        serde_json::from_str(text).map_err(|error| Fault::invalid_data(format!("{what} is not JSON: {error}")))?;
    make_integers(&mut value);
    serde_path_to_error::deserialize(value).map_err(|error| {
        Fault::invalid_data(match error.path().iter().len() {
            0 => format!("{what} does not fit: {}", error.inner()),
            _ => format!("{what} does not fit at `{}`: {}", error.path(), error.inner()),
        })
    })
}

/// The parser has bounded the depth.
fn make_integers(value: &mut Value) {
    /// A larger float may have been rounded as it was read.
    const EXACT: f64 = 1e15;
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_integers),
        Value::Object(members) => members.values_mut().for_each(make_integers),
        _ => {
            if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < EXACT) {
                *value = Value::from(whole as i64);
            }
        }
    }
}
