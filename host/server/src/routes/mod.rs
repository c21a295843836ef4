//! Every route, and a file of handlers for each topic.

mod instances;
mod messages;
mod node;
mod operations;
mod people;
mod state;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    http::{Method, StatusCode, Uri},
    routing::{delete, get, post},
};

use crate::response::Problem;

type Api = axum::extract::State<Arc<crate::Api>>;

/// How long a start waits for its result, and a completion for the next task.
const DEFAULT_WAIT: Duration = Duration::from_secs(10);

pub(crate) fn all() -> Router<Arc<crate::Api>> {
    Router::new()
        .route("/v1/processes/{name}", get(instances::process))
        .route("/v1/processes/{name}/instances", post(instances::start))
        .route("/v1/instances", get(instances::list))
        .route("/v1/instances/{id}", get(instances::show))
        .route("/v1/instances/{id}/history", get(instances::history))
        .route("/v1/instances/{id}/repair", post(operations::repair))
        .route("/v1/instances/{id}/reprocess", post(operations::reprocess))
        .route("/v1/instances/{id}/migrate", post(operations::migrate))
        .route("/v1/instances/{id}/suspend", post(operations::suspend))
        .route("/v1/instances/{id}/resume", post(operations::resume))
        .route("/v1/instances/{id}/cancel", post(operations::cancel))
        .route("/v1/instances/{id}/terminate", post(operations::terminate))
        .route("/v1/channels/{channel}/messages", post(messages::send))
        .route("/v1/dead-letters", get(messages::dead_letters))
        .route("/v1/dead-letters/{id}", delete(messages::discard))
        .route("/v1/dead-letters/{id}/resend", post(messages::resend))
        .route("/v1/state/{bucket}", get(state::list))
        .route("/v1/state/{bucket}/{*key}", get(state::get).put(state::put).delete(state::delete))
        .route("/v1/tasks", get(people::tasks))
        .route("/v1/tasks/{id}", get(people::task))
        .route("/v1/tasks/{id}/claim", post(people::claim))
        .route("/v1/tasks/{id}/release", post(people::release))
        .route("/v1/tasks/{id}/assign", post(people::assign))
        .route("/v1/tasks/{id}/complete", post(people::complete))
        .route("/v1/inbox", get(people::inbox))
        .route("/v1/inbox/{id}", delete(people::dismiss))
        .route("/v1/tokens", post(node::create_token))
        .route("/healthz", get(node::health))
        .route("/readyz", get(node::readiness))
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_route)
}

async fn wrong_method(method: Method, uri: Uri) -> Problem {
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("{:.500} does not take {method}", uri.path()))
}

async fn no_route(uri: Uri) -> Problem {
    Problem::not_found(format!("there is no route {:.500}", uri.path()))
}
