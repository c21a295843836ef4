//! Ids of instances that run before their first commit takes the id.
//!
//! Were a repeated start to run beside the first, both would make the calls that no rollback takes back.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use sprag_types::Name;
use tokio_util::sync::CancellationToken;

use crate::cluster::Held;

#[derive(Clone, Default)]
pub(crate) struct Births(Arc<Mutex<HashMap<Name, CancellationToken>>>);

/// Holds back other starts with an id until it is dropped.
pub(crate) struct Reservation(Births, Name, pub Option<Held>);

impl Births {
    pub async fn reserve(&self, id: &Name) -> Reservation {
        loop {
            let earlier = {
                let mut reserved = self.0.lock();
                let Some(earlier) = reserved.get(id) else {
                    reserved.insert(id.clone(), CancellationToken::new());
                    return Reservation(self.clone(), id.clone(), None);
                };
                earlier.clone()
            };
            earlier.cancelled().await;
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1).inspect(CancellationToken::cancel);
    }
}
