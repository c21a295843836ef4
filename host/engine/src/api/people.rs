//! Tasks and inboxes.

use std::time::Duration;

use sprag_types::{Actor, Json, Name};

use super::{check_name, paging::PAGE_BYTES};
use crate::{
    Engine, Error, InboxItem, Instance, Page, Paging, Task,
    error::Result,
    node::{Node, Work, transact},
    owner::Until,
    rows::{self, RowKey, Table, Tail},
    serial::Serial,
    wake::{self, TaskAction, TaskRow},
};

/// The start of the rows for the actor's name and for each of their groups.
fn under_each_name(table: Table, actor: &Actor) -> Vec<RowKey> {
    actor.roles.iter().chain([&actor.name]).map(|name| table.key().text(name)).collect()
}

fn no_task(id: &str) -> Error {
    Error::NotFound(format!("there is no open task `{}`", id.escape_debug()))
}

/// Administrators see even the tasks that they are excepted from, as they look after the instances.
fn may_see(actor: Option<&Actor>, task: &Task) -> bool {
    actor.is_none_or(|actor| actor.is_admin() || task.is_open_to(actor))
}

impl Engine {
    /// Open tasks, oldest first: those that `actor` may see, or all; of one instance, or of all.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let grace = Actor::new("grace", ["approvers"]);
    /// assert_eq!(engine.tasks(Some(&grace), None, &Paging::default()).await?.items[0].title, "Approve the order");
    /// # }
    /// ```
    pub async fn tasks(&self, actor: Option<&Actor>, instance: Option<&str>, paging: &Paging) -> Result<Page<Task>> {
        let node = self.node();
        node.once_durable(list_tasks(&node, actor, instance, paging).await).await
    }

    /// One open task, if `actor` may see it.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let id = engine.tasks(None, Some("o-1"), &Paging::default()).await?.items.remove(0).id;
    /// assert_eq!(engine.task(&id, None).await?.step, "approve");
    /// assert!(engine.task(&id, Some(&Actor::new("bob", ["buyers"]))).await.is_err());
    /// # }
    /// ```
    pub async fn task(&self, id: &str, actor: Option<&Actor>) -> Result<Task> {
        let node = self.node();
        let serial = Serial::parse(id).ok_or_else(|| no_task(id))?;
        let found = transact!(node, |work| TaskRow::read(&mut work.txn, serial))?;
        found.map(|row| row.task).filter(|task| may_see(actor, task)).ok_or_else(|| no_task(id))
    }

    /// Makes the actor a task's holder, so that nobody else can complete it.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let grace = Actor::new("grace", ["approvers"]);
    /// let id = engine.tasks(Some(&grace), None, &Paging::default()).await?.items.remove(0).id;
    /// assert_eq!(engine.claim(&id, &grace).await?.holder, Some("grace".into()));
    /// assert_eq!(engine.assign(&id, &"ada".into(), &grace).await?.holder, Some("ada".into()));
    /// assert_eq!(engine.release(&id, &Actor::admin()).await?.holder, None);
    /// # }
    /// ```
    pub async fn claim(&self, task: &str, by: &Actor) -> Result<Task> {
        Ok(self.node().act(task, by, TaskAction::Claim).await?.task)
    }

    /// Frees a task. Its holder may, and administrators.
    ///
    /// See [`Engine::claim`] for an example.
    pub async fn release(&self, task: &str, by: &Actor) -> Result<Task> {
        Ok(self.node().act(task, by, TaskAction::Release).await?.task)
    }

    /// Makes another user a task's holder. Only an administrator's choice need not be among those whom it is for.
    ///
    /// See [`Engine::claim`] for an example.
    pub async fn assign(&self, task: &str, to: &Name, by: &Actor) -> Result<Task> {
        check_name("the user", to)?;
        Ok(self.node().act(task, by, TaskAction::Assign(to)).await?.task)
    }

    /// Answers a task, and returns its instance.
    ///
    /// With `claim_next`, it waits that long for the instance's next task, which is created claimed for the actor if
    /// it is open to them, and returned as the instance's `task`.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let grace = Actor::new("grace", ["approvers"]);
    /// let task = engine.tasks(Some(&grace), None, &Paging::default()).await?.items.remove(0);
    /// engine.complete(&task.id, true.into(), None, &grace).await?;
    /// assert!(engine.instance(&task.instance, Duration::from_secs(10)).await?.result::<bool>()?);
    /// # }
    /// ```
    pub async fn complete(
        &self,
        task: &str,
        answer: Json,
        claim_next: Option<Duration>,
        by: &Actor,
    ) -> Result<Instance> {
        let node = self.node();
        node.limits().check_value("the answer", &answer)?;
        let row = node.act(task, by, TaskAction::Complete(&answer, claim_next.map(|wait| node.now() + wait))).await?;
        let until = if claim_next.is_some() { Until::Task } else { Until::Now };
        let seen = node.watch(row.wait.instance, until, claim_next.unwrap_or_default()).await?;
        node.show(seen, claim_next.map(|_| by)).await
    }

    /// The notices for an actor and their groups and, for an administrator, the work items. Oldest first.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let bob = Actor::new("bob", ["buyers"]);
    /// let notice = engine.inbox(&bob, &Paging::default()).await?.items.remove(0);
    /// assert_eq!((notice.kind, notice.title.as_str()), (InboxKind::Notice, "An order has come"));
    /// engine.dismiss(&notice.id, &bob).await?;
    /// # }
    /// ```
    pub async fn inbox(&self, actor: &Actor, paging: &Paging) -> Result<Page<InboxItem>> {
        let node = self.node();
        let mut prefixes = under_each_name(Table::Notices, actor);
        prefixes.extend(actor.is_admin().then(|| Table::WorkItems.key()));
        node.once_durable(paging.merge(&node.db, &prefixes, false).await).await?.decode(|_, row| rows::decode(row))
    }

    /// Takes a notice out of the actor's inbox, and out of those of their groups.
    ///
    /// See [`Engine::inbox`] for an example.
    pub async fn dismiss(&self, notice: &str, by: &Actor) -> Result<()> {
        async fn dismiss(work: &mut Work<'_>, serial: Serial, actor: &Actor) -> Result<bool> {
            for key in under_each_name(Table::Notices, actor).into_iter().map(|prefix| prefix.raw(serial.0)) {
                if work.txn.get(&key).await?.is_some() {
                    work.txn.delete(key);
                }
            }
            Ok(work.txn.has_writes())
        }
        let node = self.node();
        let missing = || Error::NotFound(format!("{} has no notice `{}`", by.name, notice.escape_debug()));
        let serial = Serial::parse(notice).ok_or_else(missing)?;
        transact!(node, |work| dismiss(work, serial, by))?.then_some(()).ok_or_else(missing)
    }
}

impl Node {
    async fn act(&self, task: &str, actor: &Actor, action: TaskAction<'_>) -> Result<TaskRow> {
        let serial = Serial::parse(task).ok_or_else(|| no_task(task))?;
        if let Err(refusal) = self.admit()
            && !wake::session_awaits_task(self, serial).await?
        {
            return Err(refusal);
        }
        transact!(self, |work| wake::act_on_task(work, serial, actor, &action))?.ok_or_else(|| no_task(task))
    }
}

async fn list_tasks(node: &Node, actor: Option<&Actor>, instance: Option<&str>, paging: &Paging) -> Result<Page<Task>> {
    let indexes = match (instance, actor.filter(|actor| !actor.is_admin())) {
        (Some(id), _) => match node.find(id).await {
            Err(Error::NotFound(_)) => Vec::new(),
            serial => vec![Table::TasksByInstance.of(serial?)],
        },
        (None, Some(actor)) => under_each_name(Table::TasksByPerson, actor),
        (None, None) => vec![Table::Tasks.key()],
    };
    let Page { items: found, mut next } = paging.merge(&node.db, &indexes, false).await?;
    let (mut items, mut bytes) = (Vec::new(), 0);
    for (serial, _) in found {
        let Some(row) = node.db.get(&Table::Tasks.of(Tail(&serial).serial()?)).await? else { continue };
        items.extend(Some(rows::decode::<TaskRow>(&row)?.task).filter(|task| may_see(actor, task)));
        bytes += row.len();
        if bytes > PAGE_BYTES {
            next = Some(hex::encode(serial));
            break;
        }
    }
    Ok(Page { items, next })
}
