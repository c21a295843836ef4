//! The router in this process, on the project's own store.

use axum::{Router, body::Body};
use http::{Response, StatusCode};
use sprag::Engine;
use sprag_server::{Access, router_with};
use tower::ServiceExt;

use super::Request;
use crate::exit::Result;

/// Whoever can open the store is its administrator. No socket leads to this router, so the token need be no secret.
const ADMIN_TOKEN: &str = "the-administrator-in-this-process";

pub struct Local {
    pub engine: Engine,
    router: Router,
    token: Option<String>,
}

impl Local {
    pub fn new(engine: Engine, token: Option<String>) -> Self {
        Self { router: router_with(engine.clone(), Access::admin_token(ADMIN_TOKEN.into())), engine, token }
    }

    /// A user's token acts for that user, as it would with a server. Any other would be the administrator's there.
    pub async fn send(&self, request: &Request) -> Result<Response<Body>> {
        if let Some(token) = &self.token {
            let response = self.send_with(token, request).await?;
            if response.status() != StatusCode::UNAUTHORIZED {
                return Ok(response);
            }
        }
        self.send_with(ADMIN_TOKEN, request).await
    }

    async fn send_with(&self, token: &str, request: &Request) -> Result<Response<Body>> {
        let Ok(response) = self.router.clone().oneshot(request.to_http("", Some(token))?).await;
        Ok(response)
    }
}
