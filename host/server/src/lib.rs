//! Sprag's HTTP API, as an axum router that a service can serve as it is or nest under a prefix.
//!
//! ```no_run
//! # async fn serve() -> Result<(), Box<dyn std::error::Error>> {
//! let engine = sprag::Engine::builder().project("shop").open().await?;
//! let app = axum::Router::new().nest("/sprag", sprag_server::router(engine));
//! axum::serve(tokio::net::TcpListener::bind("127.0.0.1:7420").await?, app).await?;
//! # Ok(())
//! # }
//! ```
//!
//! There is no middleware. Each handler's arguments say who may call it and what it takes, and are checked in that
//! order, so nobody's body is read before they are known. The OpenAPI document is derived from the same types.

mod access;
mod body;
mod extract;
mod openapi;
mod response;
mod routes;

use std::sync::{Arc, OnceLock};

pub use access::{Access, stored_admin_token};
use axum::Router;
use sprag::{Actor, Engine};
use tokio::sync::Semaphore;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
mod embedding_page {}

/// Begins the names of the folders that backups use in `.sprag` for a while. A crash can leave one behind.
#[doc(hidden)]
pub const SCRATCH_PREFIX: &str = "scratch-";

/// What every handler has.
struct Api {
    engine: Engine,
    access: Access,
    admin: Arc<Actor>,
    /// A permit for each KiB of request bodies that may be in memory. Finding out how many can wait for the first.
    body_room: OnceLock<Arc<Semaphore>>,
}

/// The API of an engine, with [`Access::from_environment`]. If that fails, it logs why and nobody is the administrator.
///
/// ```
/// # sprag_doc_shop::example! { engine =>
/// let app: axum::Router = axum::Router::new().nest("/sprag", sprag_server::router(engine));
/// assert!(sprag_server::stored_admin_token("shop/.sprag".as_ref()).is_some());
/// # }
/// ```
pub fn router(engine: Engine) -> Router {
    let access = Access::from_environment(engine.data_dir()).unwrap_or_else(|error| {
        tracing::error!("nobody is the administrator: {error}");
        Access::default()
    });
    router_with(engine, access)
}

/// The API of an engine, with this administrator.
///
/// ```
/// # sprag_doc_shop::example! { engine =>
/// let access = sprag_server::Access::admin_token("a long secret from a vault".into());
/// let app: axum::Router = sprag_server::router_with(engine, access);
/// # }
/// ```
pub fn router_with(engine: Engine, access: Access) -> Router {
    routes::router().with_state(Arc::new(Api {
        engine,
        access,
        admin: Actor::admin().into(),
        body_room: OnceLock::new(),
    }))
}
