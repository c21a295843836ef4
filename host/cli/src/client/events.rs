//! Reading the stream of server-sent events.

use axum::body::Body;
use http_body_util::BodyExt;
use sprag::Json;

use super::{Client, Request, broken};
use crate::exit::{Failure, Result};

pub struct EventStream {
    body: Body,
    unread: Vec<u8>,
}

impl Client {
    pub async fn listen(&self, request: &Request) -> Result<EventStream> {
        Ok(EventStream { body: self.open(request).await?, unread: Vec::new() })
    }
}

impl EventStream {
    /// The data of the next event, which Sprag always sends as one line.
    pub async fn next(&mut self) -> Result<Option<Json>> {
        loop {
            while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                if let Some(data) = String::from_utf8_lossy(&line).strip_prefix("data:") {
                    return Json::parse(data).map(Some).map_err(|error| Failure::failed(format!("an event {error}")));
                }
            }
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            self.unread.extend(frame.map_err(broken)?.into_data().unwrap_or_default());
        }
    }
}
