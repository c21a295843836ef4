use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Json, Name};

/// Why a step did not produce a result.
///
/// ```
/// # use sprag_types::Fault;
/// let busy = Fault::new("bank-busy", "the bank asks for patience").with_data(503).retryable();
/// assert_eq!(busy.to_json().get("data"), Some(&503.into()));
/// assert!(Fault::timeout("too slow").retryable && !Fault::denied("not yours").retryable);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, minicbor::Encode, minicbor::Decode)]
pub struct Fault {
    /// What a `catch` matches, such as `out-of-stock`.
    #[n(0)]
    pub name: Name,
    /// What went wrong, for people.
    #[n(1)]
    #[serde(default)]
    pub message: String,
    /// Details for a handler; `null` if there are none.
    #[n(2)]
    #[serde(default)]
    pub data: Json,
    /// Whether running the step again could succeed.
    #[n(3)]
    #[serde(default)]
    pub retryable: bool,
}

impl Fault {
    /// The names of the faults that the engine raises itself.
    pub const BUILT_IN: [&str; 11] = [
        "trap",
        "timeout",
        "limit",
        "denied",
        "invalid-data",
        "expression",
        "self-conflict",
        Self::OUTCOME_UNKNOWN,
        Self::SESSION_LOST,
        "cancelled",
        "terminated",
    ];

    /// The name of the fault that stops an `at-most-once` call.
    pub const OUTCOME_UNKNOWN: &str = "outcome-unknown";

    /// The name of the fault of a `session` whose live instance is gone.
    pub const SESSION_LOST: &str = "session-lost";

    /// A fault with no data, which is not retryable.
    pub fn new(name: impl Into<Name>, message: impl Into<String>) -> Self {
        Self { name: name.into(), message: message.into(), data: Json::NULL, retryable: false }
    }

    /// Adds details for a handler.
    #[must_use]
    pub fn with_data(self, data: impl Into<Json>) -> Self {
        Self { data: data.into(), ..self }
    }

    /// Marks it as worth another attempt.
    #[must_use]
    pub fn retryable(self) -> Self {
        Self { retryable: true, ..self }
    }

    /// An activity crashed.
    pub fn trap(message: impl Into<String>) -> Self {
        Self::new("trap", message).retryable()
    }

    /// A step took too long.
    pub fn timeout(message: impl Into<String>) -> Self {
        Self::new("timeout", message).retryable()
    }

    /// Something went past a limit.
    pub fn limit(message: impl Into<String>) -> Self {
        Self::new("limit", message)
    }

    /// An activity used something that it was not granted.
    pub fn denied(message: impl Into<String>) -> Self {
        Self::new("denied", message)
    }

    /// A value is not JSON, or has the wrong shape.
    pub fn invalid_data(message: impl Into<String>) -> Self {
        Self::new("invalid-data", message)
    }

    /// An expression could not be evaluated.
    pub fn expression(message: impl Into<String>) -> Self {
        Self::new("expression", message)
    }

    /// The fault as expressions see it.
    pub fn to_json(&self) -> Json {
        Json::object([
            ("name", self.name.as_str().into()),
            ("message", self.message.as_str().into()),
            ("data", self.data.clone()),
            ("retryable", self.retryable.into()),
        ])
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message.as_str() {
            "" => write!(f, "{}", self.name),
            message => write!(f, "{}: {message}", self.name),
        }
    }
}

impl std::error::Error for Fault {}
