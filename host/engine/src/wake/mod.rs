//! All that ends a wait or starts an instance.
//!
//! There is one way to wake. Whoever ends a wait deletes its row and puts an event in the instance's inbox, in one
//! transaction, so that of several who try, exactly one succeeds. The instance's owner takes it from there.

mod broadcasts;
mod cron;
mod dead_letters;
mod inbox;
mod messages;
mod notices;
mod stopping;
mod tasks;
mod timers;
mod triggers;
mod waits;

pub(crate) use broadcasts::run_broadcasts;
pub(crate) use cron::run_crons;
pub use dead_letters::DeadLetter;
pub(crate) use dead_letters::{read_dead_letter, take_dead_letter};
pub(crate) use inbox::{Attachment, Delivery, Order, order, orders, refuse_orders, take_event};
pub(crate) use messages::{address_key, publish, publish_again, receive};
pub use notices::{InboxItem, InboxKind};
pub(crate) use notices::{abridged, notify, update_work_item};
pub(crate) use stopping::{end_session_waits, session_awaiting, session_awaits_message, session_awaits_task};
pub use tasks::Task;
pub(crate) use tasks::{TaskAction, TaskRow, act_on_task, create_task};
pub(crate) use timers::{Alarms, next_due, run_timers};
pub(crate) use triggers::{Holder, offer_again, received_key};
pub(crate) use waits::{WaitId, await_child, end_wait, reschedule, store_wait, withdraw};
