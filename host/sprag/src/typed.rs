//! Between values and Rust types, with messages for people.

use std::fmt;

use serde::Serialize;

use crate::{Fault, Json, JsonError};

pub(crate) fn encode(what: impl fmt::Display, value: &(impl Serialize + ?Sized)) -> Result<Json, Fault> {
    Json::of(value).map_err(|error| match error {
        JsonError::TooDeep => Fault::limit(format!("{what} {error} (limits.value-depth)")),
        JsonError::Invalid(error) => Fault::invalid_data(format!("{what} cannot be written as JSON: {error}")),
    })
}
