//! Users' tokens, which the store knows only by their hashes.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::RwLock;
use sprag::{Actor, Engine, Json};
use subtle::ConstantTimeEq;

use super::{Access, Digest, check_actor, digest, new_token};
use crate::response::{Problem, Result};

const SHELF: &str = "tokens";

/// How long a token is trusted before the store is asked again.
const TRUSTED_FOR: Duration = Duration::from_secs(2);

pub(crate) struct Tokens {
    access: Access,
    admin: Arc<Actor>,
    /// Only tokens that exist get in, so nobody can make it grow.
    known: RwLock<HashMap<Digest, (Arc<Actor>, Instant)>>,
}

impl Tokens {
    pub fn new(access: Access) -> Self {
        Self { access, admin: Actor::admin().into(), known: RwLock::default() }
    }

    /// Whose token it is. Only hashes are compared, so the time that this takes says nothing about any token.
    pub async fn owner(&self, engine: &Engine, token: &[u8]) -> Result<Option<Arc<Actor>>> {
        let digest = digest(token);
        if self.access.admin.is_some_and(|admin| admin.ct_eq(&digest).into()) {
            return Ok(Some(self.admin.clone()));
        }
        if let Some((actor, _)) = self.known.read().get(&digest).filter(|(_, since)| since.elapsed() < TRUSTED_FOR) {
            return Ok(Some(actor.clone()));
        }
        // Boxed, so that a transaction's size is not added to that of every request.
        let Some(stored) = Box::pin(engine.shelved(SHELF, &hex::encode(digest))).await? else { return Ok(None) };
        let actor: Arc<Actor> = stored.to().map_err(Problem::internal)?;
        self.known.write().insert(digest, (actor.clone(), Instant::now()));
        Ok(Some(actor))
    }

    pub async fn create(&self, engine: &Engine, actor: &Actor) -> Result<String> {
        check_actor(actor)?;
        let token = new_token().map_err(Problem::internal)?;
        let stored = Json::of(actor).map_err(Problem::internal)?;
        engine.shelve(SHELF, &hex::encode(digest(token.as_bytes())), Some(stored)).await?;
        Ok(token)
    }
}
