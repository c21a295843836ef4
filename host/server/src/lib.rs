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
//! order, so nobody's body is read before they are known.

mod access;
mod extract;
mod response;
mod routes;

use std::sync::Arc;

pub use access::{Access, stored_admin_token};
use axum::Router;
use sprag::Engine;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
mod embedding_page {}

/// What every handler has.
struct Api {
    engine: Engine,
    tokens: access::Tokens,
}

/// The API of an engine, with [`Access::from_environment`]. If that fails, it logs why and nobody is the administrator.
pub fn router(engine: Engine) -> Router {
    let access = Access::from_environment(engine.data_dir()).unwrap_or_else(|error| {
        tracing::error!("nobody is the administrator: {error}");
        Access::default()
    });
    router_with(engine, access)
}

/// The API of an engine, with this administrator.
pub fn router_with(engine: Engine, access: Access) -> Router {
    routes::all().with_state(Arc::new(Api { engine, tokens: access::Tokens::new(access) }))
}
