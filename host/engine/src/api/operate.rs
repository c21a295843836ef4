//! What operators do to an instance. Each returns the instance once the change is durable.

use sprag_types::Actor;

use crate::{
    Engine, Error, Instance, Repair, archive,
    error::Result,
    instance::Operation,
    node::Node,
    owner::{Change, Letter},
    serial::Serial,
};

impl Engine {
    /// Gets a stopped step going again.
    pub async fn repair(&self, id: &str, repair: Repair, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Repair(repair), by).await
    }

    /// Continues a failed instance from its last checkpoint; with `latest`, on the newest version.
    pub async fn reprocess(&self, id: &str, latest: bool, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Reprocess { latest }, by).await
    }

    /// Moves an instance to the newest version, whole or not at all.
    pub async fn migrate(&self, id: &str, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Migrate, by).await
    }

    /// Pauses an instance. An outside call that has begun finishes, and events are kept for later.
    pub async fn suspend(&self, id: &str, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Suspend, by).await
    }

    /// Lets a suspended or halted instance go on.
    pub async fn resume(&self, id: &str, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Resume, by).await
    }

    /// Rolls back what a running instance is doing, even an outside call, and leaves it `halted` until it is resumed.
    pub async fn interrupt(&self, id: &str, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Interrupt, by).await
    }

    /// Has an instance and its `run` children undo their work and end. It is `running` until they have.
    pub async fn cancel(&self, id: &str, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Cancel, by).await
    }

    /// Ends an instance and its `run` children at once, with no undo.
    pub async fn terminate(&self, id: &str, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Terminate, by).await
    }

    async fn operate(&self, id: &str, operation: Operation, by: &Actor) -> Result<Instance> {
        let node = self.node();
        let change = Change::Operate(Box::new((operation, by.clone())));
        let seen = async {
            node.ask(node.find_even_unrecorded(id).await?, |answer| Letter::Change(change, Some(answer))).await
        };
        let seen = match seen.await {
            Err(Error::NotFound(_)) => archive::find(&node, id).await.and_then(|archived| {
                Err(Error::Refused(format!("instance {id} is {}, and has been archived", archived.status())))
            }),
            seen => seen,
        };
        node.show(node.once_durable(seen).await?, None).await
    }
}

impl Node {
    /// An instance in its first transaction has no rows, and may be the very one that has to be ended.
    async fn find_even_unrecorded(&self, id: &str) -> Result<Serial> {
        let running = || self.queues.running().iter().find(|it| it.origin.identity.id == id).map(|it| it.serial);
        self.find(id).await.or_else(|missing| running().ok_or(missing))
    }
}
