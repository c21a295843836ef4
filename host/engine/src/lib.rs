//! Runs Sprag's instances durably.
//!
//! | Module | Its job |
//! |---|---|
//! | `api` | What [`Engine`] offers. Nothing is returned before all that it rests on is durable. |
//! | `node` | One run of the engine on an open store: who owns which instance, queues, recovery, stopping. |
//! | `owner` | The task that alone changes one instance: it starts turns, commits them, and obeys operators. |
//! | `turn` | One transaction of one branch: the navigator, and the calls that it asks for. |
//! | `instance` | An instance as data, and as rows. |
//! | `wake` | All that ends a wait or starts an instance: timers, messages, tasks, triggers. |

mod api;
mod engine;
mod error;
mod instance;
mod node;
mod options;
mod owner;
mod rows;
mod serial;
mod turn;
mod versions;
mod wake;

pub use api::*;
pub use engine::Engine;
pub use error::Error;
pub use instance::{Active, ActiveState, HistoryItem, Instance, Status, Summary};
pub use options::{Clock, Cycle, Duty, Options, Queue, Recovery};
pub use sprag_navigator::{Action, Address, Happening, Repair};
pub use versions::{Activities, Bundle, Linker, Part};
pub use wake::{DeadLetter, InboxItem, InboxKind, Task};
