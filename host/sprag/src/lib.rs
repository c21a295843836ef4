//! A durable process engine whose activities are sandboxed WebAssembly components, or a service's own functions.
//!
//! ```
//! use std::sync::Arc;
//! use sprag::{Context, Engine, MemoryStore};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), sprag::Error> {
//! let process = r#"
//! process: greet
//! steps:
//!   - { call: text.shout, with: "Hello, ${input}", into: greeting }
//! output: ${greeting}
//! "#;
//! let engine = Engine::builder()
//!     .process("greet.yaml", process)
//!     .pure_activity("text.shout", |_: Context, text: String| async move { Ok(text.to_uppercase()) })
//!     .store(Arc::new(MemoryStore::new()))
//!     .open()
//!     .await?;
//! let greeting: String = engine.run("greet", &"Ada").await?;
//! assert_eq!(greeting, "HELLO, ADA");
//! # Ok(())
//! # }
//! ```
//!
//! It runs on the caller's tokio runtime, whose timers must be enabled, and installs no signal handler or logger.
//! The feature `postgres` adds the PostgreSQL store, `registry` adds `oci://` sources, and `opentelemetry` joins its
//! spans to callers' traces.

mod archive;
mod backup;
mod builder;
mod check;
mod deploy;
mod engine;
mod error;
mod install;
mod inventory;
mod linker;
mod mail;
mod memory;
mod native;
mod needs;
mod pacing;
#[cfg(feature = "registry")]
mod plugins;
mod project;
mod sandbox;
mod secrets;
mod storage;
mod typed;
mod webhook;

pub use builder::{Builder, Rehearsal};
pub use check::Report;
pub use deploy::{Deployed, Files};
pub use engine::Engine;
pub use error::Error;
pub use inventory::{Found, Grant, Installed, Offer};
pub use native::{Context, State};
#[cfg(feature = "registry")]
pub use plugins::{PluginOptions, Plugins};
#[doc(hidden)]
pub use project::read_file;
pub use project::{Project, create_data_dir};
pub use sprag_definition::{Diagnostic, Mode, Outline, OutlineItem, PartKind, Severity};
pub use sprag_engine::{
    Action, Active, ActiveState, Address, Archived, ClusterNode, Completion, Copied, Counts, DeadLetter, Deployment,
    Drain, Duty, Engine as EngineCore, Envelope, Error as EngineError, Event, Events, Filter, Happening, HistoryItem,
    InboxItem, InboxKind, Instance, Interval, NewToken, NodeInfo, Page, Paging, Phase, QueueInfo, Repair,
    RunningActivity, Sent, SoftStop, Start, StateEntry, Status, Summary, Task, Token, Trend, Visits, copy_store,
};
#[cfg(feature = "registry")]
pub use sprag_registry as registry;
pub use sprag_sandbox::{Error as SandboxError, Options as SandboxOptions, Sandbox};
#[cfg(feature = "postgres")]
pub use sprag_store::PostgresStore;
pub use sprag_store::{Bytes, Error as StoreError, MemoryStore, RedbStore, Store};
pub use sprag_types::{
    ActivitySignature, Actor, Dir, Fault, Grants, Json, JsonError, Limits, Manifest, Name, Needs, Number, Object, Rate,
    Secret, SecretSource, Session, StepInfo, Time, View, hint, suggest, units,
};

/// Does work that would hold up the runtime's other tasks.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}
