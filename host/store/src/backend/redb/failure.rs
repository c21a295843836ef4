//! What goes wrong below the store, and what its user is told.

use std::io::{self, ErrorKind};

use redb::BackendError;

use super::FORMAT;
use crate::Error;

/// An [`Error`] that lacks only the store's name.
pub enum Failure {
    Redb(redb::Error),
    Locked,
    Closed,
    NewerFormat(u32),
    NotAStore,
    Damaged(String),
    JournalMissing,
}

/// What is wrong with a file's bytes, on its way through redb as an I/O error.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Damage(pub String);

impl From<Damage> for BackendError {
    fn from(damage: Damage) -> BackendError {
        io::Error::other(damage).into()
    }
}

impl<E: Into<redb::Error>> From<E> for Failure {
    fn from(error: E) -> Failure {
        match error.into() {
            redb::Error::Io(error) if error.get_ref().is_some_and(|inner| inner.is::<Damage>()) => {
                Failure::Damaged(error.to_string())
            }
            redb::Error::Io(error) if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidData) => {
                Failure::Damaged("it is cut short".into())
            }
            redb::Error::Corrupted(detail) => Failure::Damaged(detail),
            error => Failure::Redb(error),
        }
    }
}

impl Failure {
    pub fn at(self, place: &str) -> Error {
        let place = place.to_owned();
        match self {
            Failure::Redb(error) => Error::unavailable(format_args!("{place}: {error}")),
            Failure::Locked => Error::Locked { place },
            Failure::Closed => Error::unavailable(format_args!("{place} is closed")),
            Failure::NewerFormat(found) => Error::NewerFormat { place, found, supported: FORMAT },
            Failure::NotAStore => Error::NotAStore { place, reason: "it is another kind of file".into() },
            Failure::Damaged(reason) => Error::Damaged { place, reason },
            Failure::JournalMissing => Error::JournalMissing { place },
        }
    }
}
