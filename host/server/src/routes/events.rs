//! Changes, as server-sent events.

use std::time::Duration;

use axum::{
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response, Sse, sse},
};
use futures_util::stream;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use sprag::{Event, Events, Name};

use super::Api;
use crate::{
    access::{Anyone, Caller, authenticate},
    extract::Query,
    openapi::{Describe, Operation},
    response::Result,
};

/// After this long without an event a comment is sent, so that proxies keep the connection.
const HEARTBEAT: Duration = Duration::from_secs(15);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Filter {
    /// Only the instances, tasks and notices of this process.
    process: Option<Name>,
    /// Only those of this instance.
    instance: Option<Name>,
}

pub(super) struct Listener {
    api: Api,
    caller: Caller<Anyone>,
    headers: HeaderMap,
    filter: Filter,
    events: Events,
}

pub(super) async fn stream(
    api: Api,
    caller: Caller<Anyone>,
    headers: HeaderMap,
    Query(filter): Query<Filter>,
) -> Result<Listener> {
    let events = api.engine.events();
    api.engine.hear_all_nodes().await?;
    Ok(Listener { events, api, caller, headers, filter })
}

impl Listener {
    async fn next_wanted(&mut self) -> Option<Event> {
        let Filter { process, instance } = &self.filter;
        let allows = |wanted: &Option<Name>, found| wanted.as_ref().is_none_or(|wanted| *wanted == found);
        loop {
            let event = self.events.next().await?;
            let is_wanted =
                event.instance().is_none_or(|(id, of)| allows(instance, id.clone()) && allows(process, of.clone()));
            if is_wanted && self.caller.may_hear(&event) {
                return Some(event);
            }
        }
    }

    async fn next(mut self) -> Option<(Result<sse::Event, axum::Error>, Self)> {
        let message = match tokio::time::timeout(HEARTBEAT, self.next_wanted()).await {
            Ok(event) => {
                let data = json!(event?);
                sse::Event::default().event(data["type"].as_str()?).json_data(data)
            }
            Err(_) => Ok(sse::Event::default().comment("")),
        };
        // A token that has been revoked hears nothing more.
        authenticate(&self.api, &self.headers).await.ok()?;
        Some((message, self))
    }
}

impl IntoResponse for Listener {
    fn into_response(self) -> Response {
        // The header keeps nginx from holding events back.
        ([("x-accel-buffering", "no")], Sse::new(stream::unfold(self, Self::next))).into_response()
    }
}

impl Describe for Listener {
    fn describe(operation: &mut Operation) {
        operation.answers::<Event>(StatusCode::OK, "text/event-stream");
    }
}
