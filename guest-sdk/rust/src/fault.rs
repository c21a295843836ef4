use std::{error::Error, fmt};

use serde_json::Value;

/// What an activity that can fail returns.
pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Why an activity did not produce a result. Sprag discards what the call wrote to state.
///
/// `?` turns any other error into the fault `error`. That is why this is not an [`Error`] itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What a `catch` matches, such as `out-of-stock`.
    pub name: String,
    /// What went wrong, for people.
    pub message: String,
    /// Details for a handler; `null` if there are none.
    pub data: Value,
    /// Whether running the activity again could succeed.
    pub retryable: bool,
}

impl Fault {
    /// A fault with no data, which is not retryable.
    pub fn new(name: impl Into<String>, message: impl fmt::Display) -> Self {
        Self { name: name.into(), message: message.to_string(), data: Value::Null, retryable: false }
    }

    /// The fault `invalid-data`: a value makes no sense.
    pub fn invalid_data(message: impl fmt::Display) -> Self {
        Self::new("invalid-data", message)
    }

    /// Adds details for a handler, such as a [`json!`](crate::json).
    #[must_use]
    pub fn with_data(self, data: impl Into<Value>) -> Self {
        Self { data: data.into(), ..self }
    }

    /// Marks it as worth another attempt.
    #[must_use]
    pub fn retryable(self) -> Self {
        Self { retryable: true, ..self }
    }
}

impl<E: Error> From<E> for Fault {
    fn from(error: E) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
        Self::new("error", causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.message)
    }
}
