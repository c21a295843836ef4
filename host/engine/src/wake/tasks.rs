//! Human tasks.

use minicbor::{Decode, Encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_definition::Schema;
use sprag_navigator::{Entry, Event, Happening, NewTask};
use sprag_store::{Bytes, Txn};
use sprag_types::{Actor, Json, Name, Time};

use super::{
    Order, WaitId, end_wait,
    inbox::order_in,
    timers::{set_timer, timer_key},
    waits::WaitRow,
};
use crate::{
    Error,
    error::Result,
    instance::{Entries, Loaded, Record},
    node::Work,
    rows::{self, Medium, RowKey, Table},
    serial::Serial,
};

/// Work that waits for a person.
///
/// See [`Engine::tasks`](crate::Engine::tasks) for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Encode, Decode)]
pub struct Task {
    /// Its id.
    #[n(0)]
    pub id: Name,
    /// The id of its instance.
    #[n(1)]
    pub instance: Name,
    /// That instance's process.
    #[n(2)]
    pub process: Name,
    /// The step that waits for it.
    #[n(3)]
    pub step: Name,
    /// Its title.
    #[n(4)]
    pub title: String,
    /// The users and groups who may act, besides administrators.
    #[n(5)]
    #[serde(rename = "for")]
    pub people: Vec<Name>,
    /// Those who may not, even as administrators.
    #[n(6)]
    pub except: Vec<Name>,
    /// Its data.
    #[n(7)]
    pub data: Json,
    /// The JSON Schema that the answer must match.
    #[n(8)]
    pub form: Option<Json>,
    /// The user who has claimed it, or to whom it is assigned.
    #[n(9)]
    pub holder: Option<Name>,
    /// When it was created.
    #[n(10)]
    pub created_at: Time,
    /// Whether it has escalated.
    #[n(11)]
    pub escalated: bool,
}

impl Task {
    /// Whether the actor may claim and complete it, were it free.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let task = engine.tasks(None, Some("o-1"), &Paging::default()).await?.items.remove(0);
    /// assert!(task.is_open_to(&Actor::new("grace", ["approvers"])));
    /// # }
    /// ```
    pub fn is_open_to(&self, actor: &Actor) -> bool {
        !actor.is_among(&self.except) && (actor.is_admin() || actor.is_among(&self.people))
    }
}

#[derive(Encode, Decode)]
pub(crate) struct TaskRow {
    #[n(0)]
    pub serial: Serial,
    #[n(1)]
    pub task: Task,
    #[n(2)]
    pub wait: WaitId,
    #[n(3)]
    pub medium: Medium,
    #[n(4)]
    pub escalation: Option<(Time, Vec<Name>)>,
}

pub(crate) enum TaskAction<'a> {
    Claim,
    Release,
    Assign(&'a Name),
    /// With the time until which the actor is to be given the instance's next task.
    Complete(&'a Json, Option<Time>),
}

impl TaskRow {
    pub async fn read(txn: &mut Txn, serial: Serial) -> Result<Option<Self>> {
        rows::read(txn, &Table::Tasks.of(serial)).await
    }

    fn indexes(&self) -> impl Iterator<Item = RowKey> {
        let by_person = self.task.people.iter().map(|person| Table::TasksByPerson.key().text(person));
        by_person.chain([Table::TasksByInstance.of(self.wait.instance)]).map(|index| index.raw(self.serial.0))
    }

    pub(super) fn write(&self, work: &mut Work) {
        let key = Table::Tasks.of(self.serial);
        self.escalation.iter().for_each(|(due, _)| set_timer(work, self.medium, *due, &key));
        self.indexes().for_each(|index| self.medium.put(&mut work.txn, index, Bytes::new()));
        self.medium.put(&mut work.txn, key, rows::encode(self));
    }

    pub(super) fn delete(&self, txn: &mut Txn) {
        let key = Table::Tasks.of(self.serial);
        self.escalation.iter().for_each(|(due, _)| txn.delete(timer_key(*due, &key)));
        self.indexes().chain([key]).for_each(|key| txn.delete(key));
    }

    /// Changes the task, and has its instance record that.
    fn update(mut self, work: &mut Work, event: Happening, by: Option<&Name>, change: impl FnOnce(&mut Self)) -> Self {
        self.delete(&mut work.txn);
        change(&mut self);
        self.write(work);
        work.tell(|| crate::Event::of_task(&self.task, true));
        order_in(self.medium, work, self.wait.instance, &Order::Note(self.entry(work, event, by).into()));
        self
    }

    fn entry(&self, work: &Work, event: Happening, by: Option<&Name>) -> Entry {
        let detail =
            self.task.holder.as_ref().filter(|_| event == Happening::Assigned).map(|holder| format!("to {holder}"));
        Entry { step: Some(self.task.step.clone()), detail, ..Entry::new(event, work.now, by.cloned()) }
    }
}

pub(crate) fn create_task(
    work: &mut Work,
    instance: &Loaded,
    record: &mut Record,
    history: &mut Entries,
    wait: WaitId,
    due: Option<Time>,
    new: NewTask,
) -> Result<()> {
    let (serial, medium) = (work.node.serial(), record.medium);
    let NewTask { step, title, people, except, data, form, escalate } = new;
    let task = Task {
        id: serial.name(),
        instance: instance.id().clone(),
        process: instance.origin.process.clone(),
        step,
        title,
        people,
        except,
        data,
        form: form.map(|form| form.source().clone()),
        holder: None,
        created_at: work.now,
        escalated: false,
    };
    let mut row = TaskRow { serial, task, wait, medium, escalation: escalate };
    match record.claim.take().map(|claim| *claim) {
        Some((actor, _)) if !instance.is_recorded() && !row.task.is_open_to(&actor) => {
            return Err(Error::Forbidden(format!(
                "{} may not claim the task `{}`, so nothing is started",
                actor.name, row.task.step
            )));
        }
        Some((actor, until)) if row.task.is_open_to(&actor) && (work.now <= until || !instance.is_recorded()) => {
            history.push(&row.entry(work, Happening::Claimed, Some(&actor.name)));
            (row.task.holder, record.claimed) = (Some(actor.name), Some(serial));
        }
        _ => {}
    }
    row.write(work);
    work.tell(|| crate::Event::of_task(&row.task, true));
    WaitRow { task: Some(serial), ..WaitRow::new(medium, due) }.write(work, wait);
    Ok(())
}

pub(super) async fn escalate(work: &mut Work<'_>, serial: Serial) -> Result<()> {
    if let Some(row) = TaskRow::read(&mut work.txn, serial).await? {
        row.update(work, Happening::Escalated, None, |row| {
            (row.task.holder, row.task.escalated) = (None, true);
            widen(&mut row.task.people, row.escalation.take().map(|(_, to)| to).unwrap_or_default());
        });
    }
    Ok(())
}

fn widen(people: &mut Vec<Name>, more: impl IntoIterator<Item = Name>) {
    people.extend(more);
    people.sort();
    people.dedup();
}

/// Returns the task as it then is, or nothing if it is gone or its time has run out.
pub(crate) async fn act_on_task(
    work: &mut Work<'_>,
    serial: Serial,
    actor: &Actor,
    action: &TaskAction<'_>,
) -> Result<Option<TaskRow>> {
    let Some(row) = TaskRow::read(&mut work.txn, serial).await? else { return Ok(None) };
    let (task, name) = (&row.task, &actor.name);
    let is_holder = task.holder.as_ref() == Some(name);
    // Giving up a task is always allowed. `except` binds administrators in all else.
    let gives_up = is_holder && matches!(action, TaskAction::Release);
    if !task.is_open_to(actor) && !gives_up {
        return Err(Error::Forbidden(format!("{name} may not act on the task {}", task.id)));
    }
    let may_overrule = actor.is_admin() && matches!(action, TaskAction::Release | TaskAction::Assign(_));
    if let Some(holder) = task.holder.as_ref().filter(|_| !is_holder && !may_overrule) {
        return Err(Error::Refused(format!("the task {} is held by {holder}", task.id)));
    }
    Ok(Some(match *action {
        TaskAction::Claim if is_holder => row,
        TaskAction::Claim => {
            row.update(work, Happening::Claimed, Some(name), |row| row.task.holder = Some(name.clone()))
        }
        TaskAction::Release if task.holder.is_none() => row,
        TaskAction::Release => row.update(work, Happening::Released, Some(name), |row| row.task.holder = None),
        TaskAction::Assign(to) if task.except.contains(to) => {
            return Err(Error::Forbidden(format!("{to} is excepted from the task {}", task.id)));
        }
        TaskAction::Assign(to) => row.update(work, Happening::Assigned, Some(name), |row| {
            // Anyone else can pass a task on, but cannot let in someone whom it is not for.
            widen(&mut row.task.people, actor.is_admin().then(|| to.clone()));
            row.task.holder = Some(to.clone());
        }),
        TaskAction::Complete(answer, claim_until) => return complete(work, row, actor, answer, claim_until).await,
    }))
}

async fn complete(
    work: &mut Work<'_>,
    row: TaskRow,
    actor: &Actor,
    answer: &Json,
    claim_until: Option<Time>,
) -> Result<Option<TaskRow>> {
    if let Some(form) = &row.task.form {
        Schema::compile(form).map_err(Error::Damaged)?.check("the answer", answer)?;
    }
    let event = Event::Answer { by: actor.name.clone(), at: work.now, data: answer.clone() };
    if !end_wait(work, row.wait, event).await? {
        return Ok(None);
    }
    if let Some(until) = claim_until {
        order_in(row.medium, work, row.wait.instance, &Order::Claim(Box::new((actor.clone(), until))));
        // The owner must know of the claim before it hears of the answer.
        work.news.letters.rotate_right(1);
    }
    Ok(Some(row))
}
