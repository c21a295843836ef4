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
    let text = value.text();
    // Keeping track of the place has a cost, so it is done only once there is something to find.
    serde_json::from_str(&text).or_else(|_| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&text)).map_err(|error| {
            let place = error
                .path()
                .iter()
                .next()
                .map(|_| format!(" at `{:.200}`", error.path().to_string()))
                .unwrap_or_default();
            // A line and column would point into text that nobody has seen.
            let reason = error.inner().to_string();
            let reason = reason.rsplit_once(" at line ").map_or(reason.as_str(), |(reason, _)| reason);
            Fault::invalid_data(format!("{what} does not fit{place}: {reason:.500}"))
        })
    })
}

pub(crate) fn encode(what: impl fmt::Display, value: &(impl Serialize + ?Sized)) -> Result<Json, Fault> {
    Json::of(value).map_err(|error| match error {
        JsonError::TooDeep => Fault::limit(format!("{what} {error} (limits.value-depth)")),
        JsonError::Invalid(error) => Fault::invalid_data(format!("{what} cannot be written as JSON: {error}")),
    })
}
