//! How a command ends.

use std::fmt::Display;

use http::StatusCode;
use sprag::Status;

/// An exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// The instance failed or stopped, or the operation failed.
    Failed = 1,
    /// Bad usage, project or input.
    Refused = 2,
    /// The instance has yet to end.
    Waiting = 3,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Completed => Self::Done,
            _ if status.is_settled() => Self::Failed,
            _ => Self::Waiting,
        }
    }
}

/// Why a command did not do its job.
#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
    /// The status of the response that said so.
    pub status: Option<StatusCode>,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn failed(why: impl Display) -> Self {
        Self { exit: Exit::Failed, message: why.to_string(), status: None }
    }

    pub fn refused(why: impl Display) -> Self {
        Self { exit: Exit::Refused, ..Self::failed(why) }
    }

    pub fn is(&self, status: StatusCode) -> bool {
        self.status == Some(status)
    }
}
