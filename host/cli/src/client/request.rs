//! A request to the API.

use std::{fmt::Display, time::Duration};

use axum::body::Body;
use http::{HeaderValue, Method, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sprag::{Bytes, Json, units::format_duration};

use crate::exit::{Failure, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone)]
pub struct Request {
    method: Method,
    /// The path and the query.
    target: String,
    headers: Vec<(&'static str, String)>,
    /// With its content type.
    body: Option<(&'static str, Bytes)>,
}

impl Request {
    /// A request for the path that has these segments after `/v1`.
    pub fn new(method: Method, path: &[&str]) -> Self {
        let path: String = path.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, RESERVED))).collect();
        Self { method, target: format!("/v1{path}"), headers: Vec::new(), body: None }
    }

    pub fn get(path: &[&str]) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: &[&str]) -> Self {
        Self::new(Method::POST, path)
    }

    pub fn delete(path: &[&str]) -> Self {
        Self::new(Method::DELETE, path)
    }

    /// Adds a parameter, if it has a value.
    pub fn query(mut self, name: &str, value: Option<impl Display>) -> Self {
        if let Some(value) = value {
            let before = if self.target.contains('?') { '&' } else { '?' };
            self.target += &format!("{before}{name}={}", utf8_percent_encode(&value.to_string(), RESERVED));
        }
        self
    }

    pub fn flag(self, name: &str, is_set: bool) -> Self {
        self.query(name, is_set.then_some(true))
    }

    pub fn wait(self, wait: Duration) -> Self {
        self.query("wait", Some(format_duration(wait)))
    }

    /// Adds a header, if it has a value.
    pub fn header(mut self, name: &'static str, value: Option<String>) -> Self {
        self.headers.extend(value.map(|value| (name, value)));
        self
    }

    pub fn body(self, body: Json) -> Self {
        Self { body: Some(("application/json", body.to_string().into())), ..self }
    }

    pub fn component(self, file: Bytes) -> Self {
        Self { body: Some(("application/wasm", file)), ..self }
    }

    /// As HTTP has it, for an API whose paths begin with `root`.
    pub(super) fn to_http(&self, root: &str, token: Option<&str>) -> Result<http::Request<Body>> {
        let mut request = http::Request::builder().method(&self.method).uri(format!("{root}{}", self.target));
        let authorization = token.map(|token| ("Authorization", format!("Bearer {token}")));
        for (name, value) in self.headers.iter().chain(&authorization) {
            let unfit = |_| Failure::refused(format!("the value for the header {name} has a control character in it"));
            request = request.header(*name, HeaderValue::from_bytes(value.as_bytes()).map_err(unfit)?);
        }
        let request = match &self.body {
            Some((kind, body)) => request.header(header::CONTENT_TYPE, *kind).body(body.clone().into()),
            None => request.body(Body::empty()),
        };
        request.map_err(|error| Failure::refused(format!("the arguments do not fit in a request: {error}")))
    }
}
