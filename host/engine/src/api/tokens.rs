//! Users' tokens, which the store knows only by their hashes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use minicbor::{Decode, Encode};
use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sprag_store::Limit;
use sprag_types::{Actor, Name, Time};
use tokio::time::Instant;

use crate::{
    Engine, Error, Page, Paging,
    error::Result,
    node::{Work, transact},
    rows::{self, Table},
};

/// How many hexadecimal digits of its hash are a token's id.
const ID_LEN: usize = 16;
/// How long a token is trusted before the store is asked again.
const TRUSTED_FOR: Duration = Duration::from_secs(2);

/// What is known of a token. It is of no use for getting in.
///
/// See [`Engine::create_token`] for an example.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Token {
    /// What it is revoked by: the start of its SHA-256 hash.
    pub id: String,
    /// Its user.
    pub user: Name,
    /// The user's roles and groups.
    pub roles: Vec<Name>,
    /// When it was made.
    pub created_at: Time,
}

/// A token that has just been made. It cannot be shown again.
///
/// See [`Engine::create_token`] for an example.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NewToken {
    /// The secret.
    pub token: String,
    /// The rest.
    #[serde(flatten)]
    pub info: Token,
}

/// A token's row, as JSON.
#[derive(Encode, Decode)]
struct Row {
    #[n(0)]
    name: Name,
    #[n(1)]
    roles: Vec<Name>,
    #[n(2)]
    created_at: Time,
}

/// Tokens are long and random, so a fast hash does.
type Hash = [u8; 32];

/// Only tokens that exist get in, so nobody can make it grow.
#[derive(Default)]
pub(crate) struct TokenCache(RwLock<Known>);

#[derive(Default)]
struct Known {
    owners: HashMap<Hash, (Arc<Actor>, Instant)>,
    revocations: u64,
}

impl TokenCache {
    pub fn clear(&self) {
        let mut known = self.0.write();
        *known = Known { owners: HashMap::new(), revocations: known.revocations + 1 };
    }
}

fn describe(hash: &[u8], row: &[u8]) -> Result<Token> {
    let Row { name, roles, created_at } = rows::decode(row)?;
    Ok(Token { id: String::from_utf8_lossy(hash).chars().take(ID_LEN).collect(), user: name, roles, created_at })
}

impl NewToken {
    /// A new secret, of the form that every token has.
    #[doc(hidden)]
    pub fn secret() -> Result<String> {
        let mut random = [0; 32];
        getrandom::fill(&mut random)
            .map_err(|error| Error::Failed(format!("the system gives no randomness: {error}")))?;
        Ok(format!("sprag_{}", hex::encode(random)))
    }
}

impl Engine {
    /// Makes a token for a user.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let new = engine.create_token(&Actor::new("portal", [Actor::CLIENT])).await?;
    /// assert!(engine.authenticate(&new.token).await?.is_some_and(|actor| actor.name == "portal"));
    /// let listed = engine.tokens(&Paging::default()).await?.items.remove(0);
    /// engine.revoke_token(&listed.id).await?;
    /// assert!(engine.authenticate(&new.token).await?.is_none());
    /// # }
    /// ```
    pub async fn create_token(&self, actor: &Actor) -> Result<NewToken> {
        actor.check()?;
        let (node, token) = (self.node(), NewToken::secret()?);
        let row = rows::encode(&Row { name: actor.name.clone(), roles: actor.roles.clone(), created_at: node.now() });
        let hash = hex::encode(Sha256::digest(&token));
        let mut work = Work::new(&node);
        work.txn.put(Table::Tokens.key().raw(&hash), row.clone());
        node.db.durable(work.commit().await?).await?;
        let info = describe(hash.as_bytes(), &row)?;
        tracing::info!(id = info.id, user = info.user.as_str(), roles = ?info.roles, "a token is made");
        Ok(NewToken { token, info })
    }

    /// The tokens that have not been revoked, by id.
    ///
    /// See [`Engine::create_token`] for an example.
    pub async fn tokens(&self, paging: &Paging) -> Result<Page<Token>> {
        let node = self.node();
        node.once_durable(paging.merge(&node.db, &[Table::Tokens.key()], false).await)
            .await?
            .decode(|hash, row| describe(hash, row))
    }

    /// Makes the token with this id useless, at once and for good.
    ///
    /// See [`Engine::create_token`] for an example.
    pub async fn revoke_token(&self, id: &str) -> Result<()> {
        async fn revoke(work: &mut Work<'_>, id: &str) -> Result<()> {
            // What was given may be the token itself, so it is not repeated.
            let missing = || Error::NotFound("there is no token with that id; the list of tokens has their ids".into());
            let prefix =
                Some(id).filter(|id| id.len() == ID_LEN).map(|id| Table::Tokens.key().raw(id)).ok_or_else(missing)?;
            let (key, _) = work.txn.scan(prefix.range(), Limit::rows(1)).await?.pop().ok_or_else(missing)?;
            work.txn.delete(key);
            Ok(())
        }
        let node = self.node();
        let revoked = transact!(node, |work| revoke(work, id));
        node.shared.tokens.clear();
        revoked.inspect(|()| tracing::info!(id, "a token is revoked"))?;
        node.refresh_peers().await
    }

    /// Whose token this is, if anyone's. Only its hash is looked up, so the time taken says nothing about any token.
    ///
    /// See [`Engine::create_token`] for an example.
    pub async fn authenticate(&self, token: impl AsRef<[u8]>) -> Result<Option<Arc<Actor>>> {
        let (node, hash) = (self.node(), Hash::from(Sha256::digest(token)));
        let cache = &node.shared.tokens.0;
        let revocations = {
            let known = cache.read();
            if let Some((actor, _)) = known.owners.get(&hash).filter(|(_, since)| since.elapsed() < TRUSTED_FOR) {
                return Ok(Some(actor.clone()));
            }
            known.revocations
        };
        // Boxed, so that its size is not added to that of every request.
        let Some(row) = Box::pin(node.db.get(&Table::Tokens.key().raw(hex::encode(hash)))).await? else {
            return Ok(None);
        };
        let Token { user, roles, .. } = describe(&[], &row)?;
        let (actor, mut known) = (Arc::new(Actor { name: user, roles }), cache.write());
        if known.revocations == revocations {
            known.owners.insert(hash, (actor.clone(), Instant::now()));
        }
        Ok(Some(actor))
    }
}
