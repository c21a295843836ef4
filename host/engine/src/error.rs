use sprag_navigator::Refusal;
use sprag_types::Fault;

/// Why the engine did not do what was asked. Except after `Unavailable` and `Failed`, nothing has changed.
///
/// ```
/// # sprag_doc_shop::example! { engine =>
/// let missing = engine.instance("o-2", Duration::ZERO).await;
/// assert!(matches!(missing, Err(EngineError::NotFound(_))));
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The process, instance, task or the like does not exist.
    #[error("{0}")]
    NotFound(String),
    /// What was sent is malformed, or does not match its schema.
    #[error("{0}")]
    Invalid(String),
    /// What was sent is past a limit.
    #[error("{0}")]
    TooLarge(String),
    /// The actor may not do this.
    #[error("{0}")]
    Forbidden(String),
    /// It cannot be done as things stand: the id is taken, the step is not stopped, the task is someone else's.
    #[error("{0}")]
    Refused(String),
    /// The engine is stopping, or has lost its store. The outcome is unknown: repeat the request with the same id.
    #[error("{0}")]
    Unavailable(String),
    /// The node is too far behind, or short of disk. Nothing has changed: try again later.
    #[error("{0}")]
    Overloaded(String),
    /// The id is taken by an instance that has been archived without its result.
    #[error("{0}")]
    Gone(String),
    /// An archive pass or a backup has failed.
    #[error("{0}")]
    Failed(String),
    /// Something stored cannot be read or run.
    #[error("{0}")]
    Damaged(String),
    /// The store could not be opened or used.
    #[error(transparent)]
    Store(sprag_store::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn stopping() -> Self {
        Self::Unavailable("the node is stopping or has stopped".into())
    }

    pub(crate) fn no_instance() -> Self {
        Self::NotFound("there is no such instance".into())
    }

    /// Whether the transaction only has to run again.
    pub(crate) fn is_conflict(&self) -> bool {
        matches!(self, Self::Store(sprag_store::Error::Conflict))
    }
}

impl From<sprag_store::Error> for Error {
    fn from(error: sprag_store::Error) -> Self {
        match error {
            sprag_store::Error::Unavailable(_) => Self::Unavailable(error.to_string()),
            _ => Self::Store(error),
        }
    }
}

impl From<minicbor::decode::Error> for Error {
    fn from(error: minicbor::decode::Error) -> Self {
        Self::Damaged(format!("a stored record cannot be read: {error}"))
    }
}

impl From<Refusal> for Error {
    fn from(Refusal(why): Refusal) -> Self {
        Self::Refused(why)
    }
}

/// A fault found in what a caller sent.
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault.name.as_str() {
            "limit" => Self::TooLarge(fault.message),
            "denied" => Self::Forbidden(fault.message),
            _ => Self::Invalid(fault.message),
        }
    }
}
