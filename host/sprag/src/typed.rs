//! Between values and Rust types, with messages for people.

use std::fmt;

use serde::{Serialize, de::DeserializeOwned};

use crate::{Fault, Json, JsonError};

/// Reads a value as a Rust type, or gives the fault `invalid-data`, which names `what` and the place in it.
///
/// ```
/// let fault = sprag::decode::<Vec<u8>>("the list", &"[1, -2]".parse()?).unwrap_err();
/// assert_eq!(fault.message, "the list does not fit at `[1]`: invalid value: integer `-2`, expected u8");
/// # Ok::<(), sprag::JsonError>(())
/// ```
pub fn decode<T: DeserializeOwned>(what: impl fmt::Display, value: &Json) -> Result<T, Fault> {
    value.decode(what)
}

pub(crate) fn encode(what: impl fmt::Display, value: &(impl Serialize + ?Sized)) -> Result<Json, Fault> {
    Json::of(value).map_err(|error| match error {
        JsonError::TooDeep => Fault::limit(format!("{what} {error} (limits.value-depth)")),
        JsonError::Invalid(error) => Fault::invalid_data(format!("{what} cannot be written as JSON: {error}")),
    })
}
