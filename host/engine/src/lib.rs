//! Runs Sprag's instances durably.
//!
//! | Module | Its job |
//! |---|---|
//! | `api` | What [`Engine`] offers. Nothing is returned before all that it rests on is durable. |
//! | `node` | One run of the engine on an open store: who owns which instance, queues, sessions, recovery, stopping. |
//! | `owner` | The task that alone changes one instance: it starts turns, commits them, and obeys operators. |
//! | `turn` | One transaction of one branch: the navigator, and the calls that it asks for. |
//! | `instance` | An instance as data, and as rows. |
//! | `wake` | All that ends a wait or starts an instance: timers, messages, tasks, triggers. |
//! | `cluster` | What a node does because others share its store: claims, mail, takeover and balance. |
//! | `archive` | Moving ended instances out of the live tables, finding them there, and purging them. |
//! | `events`, `metrics`, `trends`, `trace` | What the engine tells of itself. |

mod api;
mod archive;
mod cluster;
mod copy;
mod engine;
mod error;
mod events;
mod instance;
mod metrics;
mod node;
mod options;
mod owner;
mod rows;
mod serial;
mod trace;
mod trends;
mod turn;
mod versions;
mod wake;

pub use api::*;
pub use archive::{Archive, ArchiveHost, Archived};
pub use copy::{Copied, copy_store};
pub use engine::Engine;
pub use error::Error;
pub use events::{Event, Events};
pub use instance::{Active, ActiveState, HistoryItem, Instance, Status, Summary};
pub use options::{Clock, Completion, Cycle, Drain, Duty, Options, Queue, Recovery, SoftStop};
pub use sprag_navigator::{Action, Address, Happening, Repair};
pub use trends::{Interval, Trend};
pub use versions::{Activities, Bundle, Linker, Part};
pub use wake::{DeadLetter, InboxItem, InboxKind, Task};
