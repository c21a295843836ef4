//! What a call costs in wasmtime alone, for benchmarks to compare with.

use std::sync::Arc;

use sprag_types::Fault;
use wasmtime::Store;

use crate::{
    Component,
    code::{RunParams, RunResults},
    error::one_line,
    guest::{Guest, Policy},
};

impl Component {
    /// Returns a function that makes one fresh instance and one call on the same engine, and nothing more: no queue,
    /// time-out, bound on memory or check of the result. It is for trusted benchmark guests only.
    #[doc(hidden)]
    pub fn bare(&self) -> impl AsyncFn(&str, &str) -> Result<String, Fault> + use<> {
        let code = self.code.clone();
        let policy = Arc::new(Policy { who: "it".into(), allowance: Arc::default(), limits: Arc::default() });
        async move |activity, input| {
            let mut store = Store::new(&code.runtime.engine, Guest::new(&code, policy.clone(), None));
            store.set_epoch_deadline(u32::MAX.into());
            let running = async {
                let instance = code.pre.instantiate_async(&mut store).await?;
                let run = instance.get_typed_func::<RunParams, RunResults>(&mut store, &code.run)?;
                run.call_async(&mut store, (activity, input)).await
            };
            let (returned,) = running.await.map_err(|error| Fault::trap(one_line(&error)))?;
            returned.map_err(|fault| Fault::new(fault.name, fault.message))
        }
    }
}
