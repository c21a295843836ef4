//! The people and programs that use the engine.

pub mod clients;
pub mod operators;

use std::time::Duration;

use sprag_engine::{Engine, Error, Filter, Paging, Summary};

use crate::world::World;

/// One page holds all that a run makes of most things.
pub const EVERYTHING: Paging = Paging { cursor: None, limit: Some(1000) };

impl World {
    /// Repeats a request until its outcome is known.
    async fn insist<T, F>(&self, request: impl Fn(Engine) -> F) -> Option<T>
    where
        F: Future<Output = Result<T, Error>>,
    {
        loop {
            match self.call(&request).await {
                Err(Error::Unavailable(_)) => self.count("repeated request"),
                answer => return answer.inspect_err(|error| self.expect_outage(error)).ok(),
            }
            tokio::time::sleep(self.dice.millis(30) + Duration::from_millis(1)).await;
        }
    }

    /// Makes a request once. It may be refused, as things move on between a look and an act.
    async fn attempt<T, F>(&self, request: impl FnOnce(Engine) -> F) -> Option<T>
    where
        F: Future<Output = Result<T, Error>>,
    {
        match self.call(request).await {
            Err(refusal @ (Error::Refused(_) | Error::NotFound(_))) => {
                self.trace(format_args!("refused: {refusal}"));
                None
            }
            answer => answer.inspect_err(|error| self.expect_outage(error)).ok(),
        }
    }

    async fn list(&self) -> Option<Vec<Summary>> {
        let page = self.attempt(|engine| async move { engine.instances(&Filter::default(), &EVERYTHING).await });
        Some(page.await?.items)
    }
}
