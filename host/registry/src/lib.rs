//! Sprag's plugins in OCI registries. A [`Registries`] gets, describes and publishes them.
//!
//! | Module | Its job |
//! |---|---|
//! | `reference`, `digest` | Names, and which tag is newest. |
//! | `transport`, `login`, `repository` | The distribution protocol, with a bound on every size and wait. |
//! | `artifact` | The CNCF layout of a component. |
//! | `keys`, `signature` | Signing and verifying, in cosign's formats. |
//! | `cache`, `lock` | What makes a start need no network. |
//! | `files` | Writing whole or not at all. |
//! | `catalogue` | Static lists of plugins. |

mod artifact;
mod cache;
mod catalogue;
mod digest;
mod files;
mod keys;
mod lock;
mod login;
mod reference;
mod registries;
mod repository;
mod signature;
mod transport;

pub use crate::{
    cache::default_cache_dir,
    catalogue::{Catalogue, Listing},
    digest::Digest,
    files::replace_files,
    keys::{PrivateKey, PublicKey},
    lock::Lock,
    reference::{Reference, without_login},
    registries::{Description, Options, Plugin, Progress, Pushed, Registries, Unusable},
};

/// What went wrong, and with what.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{subject}: {cause}")]
#[non_exhaustive]
pub struct Error {
    /// A reference, a URL or a path.
    pub subject: String,
    /// Why. It can quote a registry, so escape it before showing it.
    pub cause: String,
}

impl Error {
    fn about<C: ToString>(subject: impl ToString) -> impl FnOnce(C) -> Self {
        move |cause| Self { subject: subject.to_string(), cause: cause.to_string() }
    }
}

/// A result whose error has yet to be given its subject.
type Caused<T> = Result<T, String>;
