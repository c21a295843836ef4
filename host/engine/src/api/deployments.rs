//! Versions: adding one, and what the newest has.

use minicbor::{Decode, Encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sprag_definition::{Outline, Plans, Source, Verify, outline};
use sprag_store::Bytes;
use sprag_types::{Name, Time};

use crate::{
    Activities, Bundle, Engine, Error, Page, Paging, Part,
    error::Result,
    node::{Work, transact},
    rows::{self, RowKey, Table},
};

/// A version becoming the newest.
///
/// See [`Engine::deployments`] for an example.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Encode, Decode)]
#[non_exhaustive]
pub struct Deployment {
    /// The version's hash.
    #[n(0)]
    pub version: String,
    /// When.
    #[n(1)]
    pub at: Time,
    /// The user who deployed it. There is none if the node did, as it started.
    #[n(2)]
    pub by: Option<Name>,
}

fn component_key(digest: &str) -> RowKey {
    Table::Components.key().raw(digest)
}

impl Engine {
    /// Stores a version, unless its content is there already, and makes it the newest. Returns its hash, and whether
    /// another one was the newest.
    ///
    /// The plans and activities are what the bundle compiles and links to, which checking it has found already.
    #[doc(hidden)]
    pub async fn install(&self, version: (Bundle, Plans, Activities), by: Option<&Name>) -> Result<(String, bool)> {
        let node = self.node();
        node.admit()?;
        let (id, is_change) = node.shared.versions.deploy(&node, version, by).await?;
        node.alarms.crons.notify_one();
        if is_change {
            node.refresh_peers().await?;
        }
        Ok((id.to_string(), is_change))
    }

    /// Keeps a component's file for a deployment to name, and returns its SHA-256 digest in hexadecimal.
    #[doc(hidden)]
    pub async fn store_component(&self, bytes: Bytes) -> Result<String> {
        async fn store(work: &mut Work<'_>, digest: &str, bytes: &Bytes) -> Result<()> {
            work.txn.put(component_key(digest), bytes.clone());
            Ok(())
        }
        let (node, digest) = (self.node(), hex::encode(Sha256::digest(&bytes)));
        node.admit().and_then(|()| node.admit_to([]))?;
        transact!(node, |work| store(work, &digest, &bytes)).map(|()| digest)
    }

    /// The file of a component that has been deployed or uploaded, by its SHA-256 digest in hexadecimal.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let digest = engine.upload(std::fs::read("ledger.wasm")?).await?;
    /// assert!(engine.component(&digest).await?.starts_with(b"\0asm"));
    /// # }
    /// ```
    pub async fn component(&self, digest: &str) -> Result<Bytes> {
        let node = self.node();
        let missing = || Error::NotFound(format!("there is no component `{:.100}`", digest.escape_debug().to_string()));
        node.once_durable(node.db.get(&component_key(digest)).await?.ok_or_else(missing)).await
    }

    /// Each time that the newest version changed, newest first.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let newest = engine.deployments(&Paging::default()).await?.items.remove(0);
    /// assert_eq!(engine.instance("o-1", Duration::ZERO).await?.version, newest.version);
    /// # }
    /// ```
    pub async fn deployments(&self, paging: &Paging) -> Result<Page<Deployment>> {
        let node = self.node();
        let rows = paging.merge(&node.db, &[Table::Deployments.key()], true).await;
        node.once_durable(rows).await?.decode(|_, row| rows::decode(row))
    }

    /// The processes of the newest version, by name.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let processes = engine.processes(&Paging::default()).await?.items;
    /// assert_eq!(processes[0].name, "delivery");
    /// # }
    /// ```
    pub async fn processes(&self, paging: &Paging) -> Result<Page<Outline>> {
        let version = self.node().latest().await?;
        let Page { items, next } = paging.slice(version.plans.processes.values().collect())?;
        Ok(Page { items: items.into_iter().map(|process| outline(process)).collect(), next })
    }

    /// A process of the newest version: its mode, why, and its steps with their boundaries.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let order = engine.process("order").await?;
    /// assert_eq!(order.mode, Mode::Stateful);
    /// assert!(order.to_string().contains("approve waits for a person"));
    /// # }
    /// ```
    pub async fn process(&self, name: &str) -> Result<Outline> {
        Ok(outline(self.node().latest().await?.process(name)?))
    }

    /// The same, of the version with this hash.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let order = engine.instance("o-1", Duration::ZERO).await?;
    /// assert_eq!(engine.process_in(&order.version, &order.process).await?.mode, order.mode);
    /// # }
    /// ```
    pub async fn process_in(&self, version: &str, name: &str) -> Result<Outline> {
        let node = self.node();
        Ok(outline(node.shared.versions.named(&node.db, version).await?.process(name)?))
    }

    /// The name and SHA-256 digest of each component of the newest version.
    #[doc(hidden)]
    pub async fn component_digests(&self) -> Result<std::collections::BTreeMap<Name, String>> {
        Ok(self.node().latest().await?.components.clone())
    }

    /// What the newest version was made from.
    #[doc(hidden)]
    pub async fn newest_contents(&self) -> Result<(Vec<Source>, Vec<Part>)> {
        let node = self.node();
        let version = node.latest().await?;
        Ok((version.sources(&node).await?, version.parts(&node).await?))
    }

    #[doc(hidden)]
    pub async fn process_names(&self) -> Result<Vec<Name>> {
        Ok(self.node().latest().await?.plans.processes.keys().cloned().collect())
    }

    /// The process that serves a webhook, and how requests to it are verified.
    #[doc(hidden)]
    pub async fn find_webhook(&self, name: &str) -> Result<(Name, Verify)> {
        let missing = || Error::NotFound(format!("there is no webhook `{:.200}`", name.escape_debug().to_string()));
        self.node().latest().await?.webhooks.get(name).cloned().ok_or_else(missing)
    }
}
