//! The process's variables.
//!
//! Only an activity that a `snippet` step runs may use them. In a `call` step, each of these ends the call with the
//! fault `denied`, as does a name that the process does not declare.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Result, host, json};

/// The names of all variables.
pub fn names() -> Vec<String> {
    host::variable_names()
}

/// The value of a variable, a constant or `input`; `None` if it is `null`.
pub fn get<T: DeserializeOwned>(name: &str) -> Result<Option<T>> {
    host::variable(name).map_or(Ok(None), |text| json::read(format_args!("the variable `{name}`"), &text))
}

/// Assigns a variable.
pub fn set(name: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
    host::set_variable(name, &json::write(format_args!("the value for `{name}`"), value)?);
    Ok(())
}
