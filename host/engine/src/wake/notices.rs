//! People's inboxes: notices, and for administrators, work items.

use minicbor::{Decode, Encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_navigator::{Notice, Standing};
use sprag_types::{Fault, Json, Name, Time};

use crate::{
    Event,
    instance::{Loaded, Slot},
    node::Work,
    rows::{self, Table},
};

/// A notice, or a step that needs an administrator.
///
/// See [`Engine::inbox`](crate::Engine::inbox) for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Encode, Decode)]
pub struct InboxItem {
    /// A notice is dismissed by this. A work item goes when its step is repaired or reprocessed.
    #[n(0)]
    pub id: Name,
    /// What it is.
    #[n(1)]
    pub kind: InboxKind,
    /// Its title.
    #[n(2)]
    pub title: String,
    /// A notice's data.
    #[n(3)]
    pub data: Json,
    /// The id of the instance that it comes from.
    #[n(4)]
    pub instance: Name,
    /// That instance's process.
    #[n(5)]
    pub process: Name,
    /// The step that sent it, stopped or failed.
    #[n(6)]
    pub step: Option<Name>,
    /// When.
    #[n(7)]
    pub at: Time,
    /// A work item's fault, without the data and with a long message cut short.
    #[n(8)]
    pub fault: Option<Fault>,
}

/// The kinds of [`InboxItem`].
///
/// See [`Engine::inbox`](crate::Engine::inbox) for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Encode, Decode)]
#[serde(rename_all = "kebab-case")]
#[cbor(index_only)]
pub enum InboxKind {
    /// From a `notify` step.
    #[n(0)]
    Notice,
    /// A step waits for repair.
    #[n(1)]
    Stopped,
    /// An instance has failed, and can be reprocessed.
    #[n(2)]
    Failed,
}

/// A fault small enough to repeat in lists.
pub(crate) fn abridged(fault: &Fault) -> Fault {
    let message = &fault.message[..fault.message.floor_char_boundary(500)];
    Fault { retryable: fault.retryable, ..Fault::new(fault.name.clone(), message) }
}

pub(crate) fn notify(work: &mut Work, from: &Loaded, Notice { step, to, title, data }: Notice) {
    let serial = work.node.serial();
    let (instance, process) = (from.id().clone(), from.origin.process.clone());
    let (id, kind, step) = (serial.name(), InboxKind::Notice, Some(step));
    work.tell(|| Event::Notice {
        id: id.clone(),
        instance: instance.clone(),
        process: process.clone(),
        to: to.clone(),
    });
    let row = rows::encode(&InboxItem { id, kind, title, data, instance, process, step, at: work.now, fault: None });
    for person in to {
        work.txn.insert(Table::Notices.key().text(&person).raw(serial.0), row.clone());
    }
}

/// Keeps a branch's work item in step with the branch, which was `old` before this commit.
pub(crate) fn update_work_item(work: &mut Work, instance: &Loaded, number: u64, old: Option<&Slot>) {
    // The fault of a failed child goes to its parent, and so does the work item.
    let is_own = instance.origin.parent.is_none() || instance.record.cancelling;
    let need = |slot: Option<&Slot>| match slot?.branch.standing() {
        Standing::Stopped(fault) => Some((InboxKind::Stopped, "has stopped", abridged(fault))),
        Standing::Failed(fault) if is_own => Some((InboxKind::Failed, "has failed", abridged(fault))),
        _ => None,
    };
    let key = || Table::WorkItems.of(instance.serial).number(number);
    let slot = instance.branches.get(number);
    match (need(old), need(slot)) {
        (_, Some((kind, verb, fault))) => {
            let step =
                slot.and_then(|slot| slot.branch.position(&instance.version.plans)).map(|position| position.step);
            let (id, process) = (instance.id().clone(), instance.origin.process.clone());
            let item = InboxItem {
                id: format!("{}.{number}", instance.serial).into(),
                kind,
                title: format!("{process} {id} {verb}: {}", fault.name),
                data: Json::NULL,
                instance: id,
                process,
                step,
                at: work.now,
                fault: Some(fault),
            };
            instance.record.medium.put(&mut work.txn, key(), rows::encode(&item));
        }
        (Some(_), None) => work.txn.delete(key()),
        (None, None) => {}
    }
}
