//! One run of the engine on an open store.

mod admission;
mod births;
mod queues;
mod recovery;
mod residents;
mod running;
mod sessions;
mod stopping;
mod work;
mod workload;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

pub(crate) use admission::is_nearly_full;
pub(crate) use births::Reservation;
use parking_lot::Mutex;
pub(crate) use queues::{Queues, Ticket};
pub(crate) use recovery::{post_to_all, resume_drained};
pub(crate) use residents::Residents;
pub(crate) use running::Running;
pub(crate) use sessions::{Live, Sessions};
use sprag_navigator::Key;
use sprag_store::Db;
use sprag_types::{Limits, Time};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
pub(crate) use work::{Work, transact};

use crate::{
    Duty, Error, Linker, Options,
    api::{Progress, TokenCache},
    archive::{self, Archivist},
    cluster::{self, Cluster},
    error::Result,
    events::Hub,
    metrics::Metrics,
    rows::{self, Table},
    serial::{Serial, Serials},
    turn::discard_orphaned_receipts,
    versions::{Version, Versions},
    wake::{self, Alarms},
};

/// What outlives a failure of the store.
pub(crate) struct Shared {
    pub options: Options,
    pub linker: Arc<dyn Linker>,
    pub versions: Versions,
    pub serials: Serials,
    duty: Mutex<Duty>,
    pub stop: stopping::Stop,
    pub events: Hub,
    pub metrics: Metrics,
    pub archivist: Archivist,
    pub backup: Progress,
    pub tokens: TokenCache,
    pub started_at: Time,
    /// The numbers under which it has been a member of a cluster.
    pub incarnations: Mutex<Vec<u32>>,
    realm: OnceCell<Key>,
}

impl Shared {
    pub fn new(options: Options, linker: Arc<dyn Linker>) -> Self {
        let (versions, stop, events, metrics, archivist, backup, tokens, realm) = Default::default();
        Self {
            serials: Serials::new(options.seed),
            started_at: (options.clock)(),
            options,
            linker,
            versions,
            duty: Duty::Nothing.into(),
            stop,
            events,
            metrics,
            archivist,
            backup,
            tokens,
            incarnations: Mutex::default(),
            realm,
        }
    }

    pub fn duty(&self) -> Duty {
        *self.duty.lock()
    }
}

pub(crate) struct Node {
    pub db: Db,
    pub shared: Arc<Shared>,
    pub residents: Residents,
    pub workload: Arc<workload::Workload>,
    pub births: births::Births,
    pub queues: Queues,
    pub sessions: sessions::SessionRegister,
    pub alarms: Alarms,
    pub cluster: Cluster,
    disk: admission::Disk,
    /// Cancelled when the node is to do nothing more.
    pub abandoned: CancellationToken,
    /// Cancelled when it is to take up no more work by itself.
    pub background: CancellationToken,
    runs_instances: AtomicBool,
    /// Lets code that only borrows the node start tasks that own it.
    this: std::sync::Weak<Self>,
}

impl Node {
    pub fn new(db: Db, shared: Arc<Shared>) -> Arc<Self> {
        let abandoned = CancellationToken::new();
        let node = Arc::new_cyclic(|this| Self {
            db,
            residents: Residents::default(),
            workload: Arc::default(),
            births: Default::default(),
            queues: Queues::new(&shared.options.queues),
            sessions: sessions::SessionRegister::new(shared.options.sessions),
            alarms: Alarms::default(),
            cluster: Cluster::default(),
            disk: Default::default(),
            background: abandoned.child_token(),
            abandoned,
            runs_instances: AtomicBool::new(false),
            this: this.clone(),
            shared,
        });
        node.join_cluster();
        node
    }

    pub fn this(&self) -> Option<Arc<Self>> {
        self.this.upgrade()
    }

    pub async fn begin(self: &Arc<Self>, duty: Duty, recover: bool) -> Result<()> {
        if duty == Duty::Nothing || self.runs_instances() || self.shared.stop.has_begun() {
            return Ok(());
        }
        *self.shared.duty.lock() = duty;
        self.realm().await?;
        // In a cluster, what a crash cut off is told by its claim, and is seen to by whichever node takes that.
        if !self.is_in_cluster() {
            transact!(lazily self, |work| discard_orphaned_receipts(work)).0?;
            if duty >= Duty::Instances && !recover {
                recovery::halt_all(self).await?;
            }
        }
        self.runs_instances.store(true, SeqCst);
        self.announce().await?;
        self.in_background(|node| async move { wake::run_broadcasts(&node).await });
        if duty >= Duty::Instances {
            let busy = self.workload.busy();
            self.in_background(|node| async move {
                let _busy = busy;
                if node.is_in_cluster() && node.is_worker() {
                    cluster::sweep(&node).await?;
                }
                recovery::resume_all(&node, recover).await
            });
            if self.is_in_cluster() {
                self.take_share();
            }
            self.in_background(|node| async move { wake::run_timers(&node).await });
        }
        if duty == Duty::Everything {
            self.in_background(|node| async move { wake::run_crons(&node).await });
            self.in_background(|node| async move { archive::run_passes(&node).await });
        }
        Ok(())
    }

    pub fn in_background<F: Future<Output = Result<()>> + Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(Arc<Self>) -> F,
    ) {
        Self::spawn(self.background.clone(), job(self.clone()));
    }

    /// Runs a job that goes on during a stop.
    pub fn until_abandoned<F: Future<Output = Result<()>> + Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(Arc<Self>) -> F,
    ) {
        Self::spawn(self.abandoned.clone(), job(self.clone()));
    }

    fn spawn(until: CancellationToken, job: impl Future<Output = Result<()>> + Send + 'static) {
        let job = until.run_until_cancelled_owned(job);
        tokio::spawn(async move {
            match job.await {
                // A lost store is reported once, and the next node starts the job again.
                None | Some(Ok(()) | Err(Error::Unavailable(_))) => {}
                Some(Err(error)) => tracing::error!(%error, "a background job has stopped"),
            }
        });
    }

    /// Stops everything where it is, as a crash would.
    pub fn abandon(&self) {
        self.abandoned.cancel();
        self.residents.close();
    }

    pub fn runs_instances(&self) -> bool {
        self.runs_instances.load(SeqCst)
    }

    pub fn limits(&self) -> &Limits {
        &self.shared.options.limits
    }

    pub fn now(&self) -> Time {
        (self.shared.options.clock)()
    }

    pub fn serial(&self) -> Serial {
        self.shared.serials.next(self.now())
    }

    pub async fn latest(&self) -> Result<Arc<Version>> {
        self.shared.versions.latest(&self.db).await
    }

    /// A random value that the store keeps for life, so that one id gives other idempotency keys in another store.
    pub async fn realm(&self) -> Result<Key> {
        let key = Table::Meta.key().raw("realm");
        let find_or_make = async |work: &mut Work<'_>| match rows::read(&mut work.txn, &key).await? {
            Some(realm) => Ok(realm),
            None => {
                let realm = Key(self.serial().0);
                work.txn.put(key.clone(), rows::encode(&realm));
                Ok(realm)
            }
        };
        self.shared
            .realm
            .get_or_try_init(|| Box::pin(async { transact!(self, |work| find_or_make(work)) }))
            .await
            .copied()
    }
}
