//! Sprag's transactions, commit pipeline and storage back ends.
//!
//! A [`Db`] runs serializable transactions over a [`Store`]. A commit is visible at once and returns a [`Mark`];
//! whoever is about to tell the outside world waits for that mark to be durable.
//!
//! ```
//! use std::sync::Arc;
//! use sprag_store::{Db, Error, MemoryStore};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Error> {
//! let db = Db::open(Arc::new(MemoryStore::new())).await?;
//! let mut txn = db.begin();
//! txn.put("greeting", "hello");
//! let mark = txn.commit().await?;
//! assert_eq!(db.get(b"greeting").await?, Some("hello".into()));
//! db.durable(mark).await?;
//! db.close().await
//! # }
//! ```

mod backend;
mod db;
mod error;
mod range;
mod shared;
mod store;

#[cfg(feature = "postgres")]
pub use backend::PostgresStore;
pub use backend::{MemoryStore, RedbStore};
pub use bytes::Bytes;
pub use db::{Board, Db, Mark, Member, Members, Seat, Terms, Txn};
pub use error::Error;
pub use range::{Limit, Range};
pub use shared::{Check, Digest, EVERYONE, Proposal, Shared};
pub use store::{Commit, Row, Snapshot, Space, Stamp, Store, Write};

/// Faults for tests and simulations to inject.
pub mod testing {
    pub use crate::backend::{Faults, PowerCutDisk};
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/storage.md")]
struct Manual;

/// The longest key, in bytes. It fits in an entry of a PostgreSQL index.
pub const MAX_KEY_LEN: usize = 2048;
