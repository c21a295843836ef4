//! An open engine.

use std::{fmt, ops::Deref, path::Path, sync::Arc, time::Duration};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Builder, Diagnostic, EngineCore, EngineError, Error, Json, Limits, Name, Start, Status, linker::Linker,
    project::Config, typed,
};

/// A running engine. Clones share it.
///
/// It dereferences to [`EngineCore`], which has the operations on instances, messages, tasks and state. Dropping the
/// last clone is like a crash: nothing that was acknowledged is lost. [`EngineCore::close`] lets running work finish,
/// and releases the store before it returns.
///
/// See [`Engine::run`] for an example.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Opened>);

pub(crate) struct Opened {
    pub core: EngineCore,
    /// With the plugins that have been installed since. It is held during a deployment.
    pub builder: tokio::sync::Mutex<Builder>,
    pub config: Arc<Config>,
    /// The part of `sprag.toml` that `config` was read from.
    pub settings: toml::Table,
    pub linker: Arc<Linker>,
    pub warnings: Vec<Diagnostic>,
    /// Of the components that `components` has listed, by their digests.
    pub manifests: parking_lot::Mutex<std::collections::BTreeMap<String, crate::Manifest>>,
}

impl Engine {
    /// Begins to describe an engine.
    ///
    /// See [`Builder`] for an example.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Runs a process, and returns its `reply` or else its output, however long that takes.
    ///
    /// An instance that fails, stops or is ended first is an [`Error::Instance`]. Dropping the future leaves the
    /// instance running.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let total: f64 = engine.run("quote", &json!({ "price": 19.99, "count": 3 })).await?;
    /// assert_eq!(total, 59.97);
    /// # }
    /// ```
    pub async fn run<O: DeserializeOwned>(&self, process: &str, input: &(impl Serialize + ?Sized)) -> Result<O, Error> {
        self.run_as(process, None, encode(input)?).await
    }

    /// Does [`Engine::run`] under an id, which makes it safe to repeat: the same id gives the same instance's result.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.run_with_id::<()>("payout", "p-2", &500).await?;
    /// engine.run_with_id::<()>("payout", "p-2", &500).await?; // The bank is not called again.
    /// assert!(engine.run_with_id::<()>("payout", "p-2", &900).await.is_err());
    /// # }
    /// ```
    pub async fn run_with_id<O: DeserializeOwned>(
        &self,
        process: &str,
        id: impl Into<Name>,
        input: &(impl Serialize + ?Sized),
    ) -> Result<O, Error> {
        self.run_as(process, Some(id.into()), encode(input)?).await
    }

    async fn run_as<O: DeserializeOwned>(&self, process: &str, id: Option<Name>, input: Json) -> Result<O, Error> {
        let instance = self.start(process, input, Start { id, wait: Duration::MAX, ..Start::default() }).await?;
        let result = match instance.status {
            // A reply stands, whatever has become of the instance since.
            _ if instance.replied => instance.reply.decode(format_args!("the reply of `{process}`")),
            Status::Completed => instance.output.decode(format_args!("the output of `{process}`")),
            _ => return Err(Error::Instance(instance.into())),
        };
        result.map_err(|fault| Error::Output { instance: instance.into(), reason: fault.message })
    }

    /// The value of a key in state, as a Rust type.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.state_as::<u32>("stock", "pen").await?, Some(10));
    /// # }
    /// ```
    pub async fn state_as<T: DeserializeOwned>(&self, bucket: &str, key: &str) -> Result<Option<T>, EngineError> {
        let decoded = |value: Json| value.decode(format_args!("the value of {key:?} in `{bucket}`"));
        Ok(self.state(bucket, key).await?.map(decoded).transpose()?)
    }

    /// How many bytes of request bodies a server for this engine should hold at once: its share of `[node] memory`.
    #[doc(hidden)]
    pub fn request_memory(&self) -> usize {
        self.0.linker.memory.request_bodies().max(self.limits().value_size)
    }

    /// The bounds on what users send and run.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert_eq!(engine.limits().value_size, 8 << 20);
    /// # }
    /// ```
    pub fn limits(&self) -> &Limits {
        &self.0.linker.limits
    }

    /// The project's `.sprag` folder, if it was opened from a project.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert!(engine.data_dir().is_some_and(|dir| dir.ends_with("shop/.sprag")));
    /// # }
    /// ```
    pub fn data_dir(&self) -> Option<&Path> {
        self.0.linker.data_dir()
    }

    /// `[soft-stop] timeout`: the patience to give [`EngineCore::close`].
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// engine.close(engine.soft_stop_timeout()).await?;
    /// # }
    /// ```
    pub fn soft_stop_timeout(&self) -> Duration {
        self.0.config.soft_stop.timeout
    }

    /// What checking found when the engine opened.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// for warning in engine.warnings() {
    ///     eprintln!("{warning}");
    /// }
    /// # }
    /// ```
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.warnings
    }
}

fn encode(input: &(impl Serialize + ?Sized)) -> Result<Json, EngineError> {
    Ok(typed::encode("the input", input)?)
}

impl Deref for Engine {
    type Target = EngineCore;

    fn deref(&self) -> &EngineCore {
        &self.0.core
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("data_dir", &self.data_dir()).finish_non_exhaustive()
    }
}
