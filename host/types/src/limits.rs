use std::time::Duration;

use serde::Deserialize;

use crate::{Fault, Json, units};

/// The bounds on what users send and run: the `[limits]` table of `sprag.toml`.
///
/// ```
/// # use sprag_types::Limits;
/// let limits = Limits { value_size: 8, ..Limits::default() };
/// assert!(limits.check_value("the input", &7.into()).is_ok());
/// assert_eq!(limits.parse_value("the input", "[1, 2, 3, 4, 5]").unwrap_err().name, "limit");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Limits {
    /// The size of one process file.
    #[serde(with = "units::size")]
    pub definition_size: usize,
    /// How deeply one process file may nest.
    pub definition_depth: usize,
    /// The size of one input, variable, result or message, as JSON text.
    #[serde(with = "units::size")]
    pub value_size: usize,
    /// How deeply one value may nest. Values never nest past [`Json::MAX_DEPTH`], whatever this says.
    pub value_depth: usize,
    /// What one transaction may write.
    #[serde(with = "units::size")]
    pub transaction_size: usize,
    /// How long one transaction may stay open.
    #[serde(with = "units::duration")]
    pub transaction_time: Duration,
    /// The iterations that one expression may make.
    pub expression_iterations: usize,
    /// What one expression may allocate.
    #[serde(with = "units::size")]
    pub expression_size: usize,
    /// How deeply `run` may nest.
    pub sub_process_depth: usize,
    /// The size of one component file.
    #[serde(with = "units::size")]
    pub component_size: usize,
    /// How much of what a guest prints is kept, for each call.
    #[serde(with = "units::size")]
    pub guest_output: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            definition_size: 1 << 20,
            definition_depth: 64,
            value_size: 8 << 20,
            value_depth: 100,
            transaction_size: 64 << 20,
            transaction_time: Duration::from_secs(300),
            expression_iterations: 1_000_000,
            expression_size: 64 << 20,
            sub_process_depth: 64,
            component_size: 256 << 20,
            guest_output: 64 << 10,
        }
    }
}

impl Limits {
    /// Refuses a value that is too large or too deep with the fault `limit`. `what` names it: "the result".
    pub fn check_value(&self, what: impl std::fmt::Display, value: &Json) -> Result<(), Fault> {
        self.check_size(&what, value.size())?;
        let most = self.value_depth.min(Json::MAX_DEPTH);
        if value.depth() > most {
            return Err(Fault::limit(format!("{what} nests more than {most} levels deep (limits.value-depth)")));
        }
        Ok(())
    }

    /// Reads JSON text from outside. Its faults are `limit` and `invalid-data`.
    pub fn parse_value(&self, what: impl std::fmt::Display, text: &str) -> Result<Json, Fault> {
        self.check_size(&what, text.len())?;
        let value = Json::parse(text).map_err(|error| match error {
            crate::JsonError::TooDeep => Fault::limit(format!("{what} {error} (limits.value-depth)")),
            crate::JsonError::Invalid(_) => Fault::invalid_data(format!("{what} {error}")),
        })?;
        self.check_value(what, &value)?;
        Ok(value)
    }

    fn check_size(&self, what: &dyn std::fmt::Display, size: usize) -> Result<(), Fault> {
        if size > self.value_size {
            let most = units::format_size(self.value_size);
            return Err(Fault::limit(format!("{what} is larger than {most} (limits.value-size)")));
        }
        Ok(())
    }
}
