//! The engine for `snippet: {js: …}`: QuickJS, as a component like any other. Its source is in `../snippet`.

use std::sync::Arc;

use sprag_types::{Activity, Fault, Json, Limits};

use crate::{
    Allowance, Component, Error, Sandbox,
    code::{RunParams, RunResults},
    guest::{Guest, Policy},
};

/// The JavaScript engine, compiled.
#[derive(Clone, Debug)]
pub struct JavaScript(Component);

impl Sandbox {
    /// Compiles the JavaScript engine, or finds it in the cache.
    pub async fn javascript(&self) -> Result<JavaScript, Error> {
        let engine = include_bytes!("../snippet.wasm").as_slice();
        self.load(engine.into(), &Limits::default()).await.map(JavaScript)
    }
}

impl JavaScript {
    /// The activity whose input is a list of a script and its `args`. It is granted nothing.
    pub fn activity(&self, limits: Arc<Limits>) -> Arc<dyn Activity> {
        self.0.export("the snippet".into(), "run", Arc::default(), limits)
    }

    /// Parses a script without running it. An error has the line of the script, and what is wrong there.
    pub async fn check(&self, script: &str) -> Result<(), (usize, String)> {
        let (code, allowance) = (&self.0.code, Arc::<Allowance>::default());
        let (timeout, input) = (allowance.grants.timeout, Json::from(script).to_string());
        let guest =
            Guest::new(code, Policy { who: "the snippet".into(), allowance, limits: Arc::default() }.into(), None);
        match guest.call::<RunParams, RunResults>(code, &code.run, ("check", &input), timeout).await {
            Ok((Ok(_),)) => Ok(()),
            Ok((Err(fault),)) => Err((fault.data.and_then(|line| line.parse().ok()).unwrap_or(1), fault.message)),
            Err(Fault { message, .. }) => Err((1, message)),
        }
    }
}

#[test]
fn the_engine_was_built_from_the_scripts_as_they_are() {
    for script in [include_str!("../snippet/src/prelude.js"), include_str!("../snippet/src/values.js")] {
        let found = memchr::memmem::find(include_bytes!("../snippet.wasm"), script.as_bytes());
        assert!(found.is_some(), "run host/sandbox/snippet/build.sh");
    }
}
