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
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let retry = Repair { input: Some(500.into()), ..Repair::new(Action::Retry) };
    /// engine.repair("r-1", retry, &Actor::admin()).await?;
    /// assert_eq!(engine.instance("r-1", Duration::from_secs(10)).await?.status, Status::Completed);
    /// # }
    /// ```
    pub async fn repair(&self, id: &str, repair: Repair, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Repair(repair), by).await
    }

    /// Continues a failed instance from its last checkpoint; with `latest`, on the newest version.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.instance("p-1", Duration::ZERO).await?.status, Status::Failed);
    /// engine.reprocess("p-1", false, &Actor::admin()).await?;
    /// # }
    /// ```
    pub async fn reprocess(&self, id: &str, latest: bool, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Reprocess { latest }, by).await
    }

    /// Moves an instance to the newest version, whole or not at all.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let deployed = engine.deploy(Files::default(), &Actor::admin()).await?;
    /// assert_eq!(engine.migrate("o-1", &Actor::admin()).await?.version, deployed.version);
    /// # }
    /// ```
    pub async fn migrate(&self, id: &str, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Migrate, by).await
    }

    /// Pauses an instance. An outside call that has begun finishes, and events are kept for later.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.suspend("d-1", &Actor::admin()).await?.status, Status::Suspended);
    /// engine.resume("d-1", &Actor::admin()).await?;
    /// # }
    /// ```
    pub async fn suspend(&self, id: &str, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Suspend, by).await
    }

    /// Lets a suspended or halted instance go on.
    ///
    /// See [`Engine::suspend`] for an example.
    pub async fn resume(&self, id: &str, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Resume, by).await
    }

    /// Rolls back what a running instance is doing, even an outside call, and leaves it `halted` until it is resumed.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.run_with_id::<String>("import", "i-1", &()).await?;
    /// assert_eq!(engine.interrupt("i-1", &Actor::admin()).await?.status, Status::Halted);
    /// # }
    /// ```
    pub async fn interrupt(&self, id: &str, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Interrupt, by).await
    }

    /// Has an instance and its `run` children undo their work and end. It is `running` until they have.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.cancel("o-1", &Actor::admin()).await?;
    /// assert_eq!(engine.instance("o-1", Duration::from_secs(10)).await?.status, Status::Cancelled);
    /// # }
    /// ```
    pub async fn cancel(&self, id: &str, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Cancel, by).await
    }

    /// Ends an instance and its `run` children at once, with no undo.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.terminate("o-1", &Actor::admin()).await?.status, Status::Terminated);
    /// # }
    /// ```
    pub async fn terminate(&self, id: &str, by: &Actor) -> Result<Instance> {
        self.operate(id, Operation::Terminate, by).await
    }

    async fn operate(&self, id: &str, operation: Operation, by: &Actor) -> Result<Instance> {
        let node = self.node();
        tracing::info!(instance = id, by = by.name.as_str(), "an operator asks to {}", operation.name());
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
