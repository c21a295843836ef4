//! Keeps two `Db`s of one process off one store. A back end's own lock tells only processes apart.

use std::sync::{Arc, Weak};

use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::cluster::{self, Terms};
use super::pipeline::Pipeline;
use super::writer::Writer;
use crate::{Error, Store};

/// The place of a store's sole writer in this process. Handles on the same rows share one, and so do clones.
#[derive(Clone, Default)]
pub struct Seat {
    holder: Arc<Mutex<Weak<Pipeline>>>,
    /// Locked for as long as a writer runs.
    writing: Arc<Mutex<()>>,
}

/// Starts a pipeline and its writer. One that is running is a refusal, and one that is ending is waited for.
pub(super) async fn take(
    store: Arc<dyn Store>,
    terms: Terms,
    former: Option<&Pipeline>,
) -> Result<(Arc<Pipeline>, JoinHandle<()>), Error> {
    let seat = store.seat().clone();
    let mut holder = seat.holder.lock().await;
    if holder.upgrade().is_some_and(|pipeline| pipeline.is_live()) {
        return Err(Error::Shared);
    }
    let writing = seat.writing.lock_owned().await;
    let incarnation = store.acquire().await?;
    let inherited = former.map(|former| former.state().overlay.visible).unwrap_or_default();
    let former = former.and_then(|former| former.membership.as_ref()).map(|membership| membership.id);
    let membership = match store.shared() {
        Some(shared) => Some(cluster::join(shared, incarnation, terms, former).await?),
        None => None,
    };
    let pipeline = Arc::new(Pipeline::new(store, inherited, membership));
    *holder = Arc::downgrade(&pipeline);
    let writer = Writer { pipeline: pipeline.clone(), incarnation, _writing: writing };
    Ok((pipeline, tokio::spawn(writer.run())))
}
