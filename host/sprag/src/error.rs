use std::fmt;

use crate::{Diagnostic, EngineError, Instance, Severity, Status, StoreError};

/// Why an engine did not open, or a run gave no result.
///
/// ```
/// # sprag_doc_shop::example! { engine =>
/// match engine.run::<()>("payout", &-5).await {
///     Err(Error::Instance(failed)) => assert_eq!(failed.fault.map(|fault| fault.name), Some("declined".into())),
///     other => panic!("{other:?}"),
/// }
/// # }
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The project has errors. These are all of them, with its warnings; the message shows the errors.
    #[error(fmt = errors)]
    Project(Vec<Diagnostic>),
    /// There is no store to open, or no way to open the one that is named.
    #[error("{0}")]
    Setup(String),
    /// The store cannot be opened.
    #[error(transparent)]
    Store(StoreError),
    /// The engine did not do what was asked.
    #[error(transparent)]
    Engine(#[from] EngineError),
    /// The instance neither replied nor completed. It failed, stopped or was ended, or the engine stopped or runs
    /// nothing.
    #[error(fmt = no_result)]
    Instance(Box<Instance>),
    /// The instance gave its result, which does not fit the type that was asked for.
    #[error("{reason}")]
    Output {
        /// The instance, whose work stands.
        instance: Box<Instance>,
        /// What does not fit, and where.
        reason: String,
    },
}

impl Error {
    /// Whether the project, the store or what was sent is to blame, as opposed to an operation or a run that failed.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert!(engine.run::<()>("no-such-process", &()).await.is_err_and(|error| error.is_bad_input()));
    /// # }
    /// ```
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Project(_) | Self::Setup(_) | Self::Store(_) => true,
            Self::Engine(error) => {
                matches!(error, EngineError::Invalid(_) | EngineError::TooLarge(_) | EngineError::NotFound(_))
            }
            Self::Instance(_) | Self::Output { .. } => false,
        }
    }
}

fn errors(diagnostics: &[Diagnostic], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str("the project has errors")?;
    diagnostics.iter().filter(|found| found.severity == Severity::Error).try_for_each(|error| write!(f, "\n\n{error}"))
}

fn no_result(Instance { id, process, status, fault, .. }: &Instance, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    write!(f, "the instance {id} of `{process}` is {status}")?;
    if matches!(status, Status::Running | Status::Waiting | Status::Halted) {
        f.write_str(", and this engine leaves it for the next to finish")?;
    }
    fault.iter().try_for_each(|fault| write!(f, ": {fault}"))
}
