//! HTTP requests, to the origins that the component is granted.
//!
//! ```
//! use sprag_guest::{Result, Value, http, json, step};
//!
//! fn charge(cents: u64) -> Result<Value> {
//!     let request = http::Request::new("POST", "https://pay.example.com/charges").json(&json!({ "cents": cents }))?;
//!     request.header("Idempotency-Key", step().idempotency_key).send()?.json()
//! }
//! ```

use serde::{Serialize, de::DeserializeOwned};

use crate::{Fault, Result, Value, host, json};

/// Sends a `GET` request.
pub fn get(url: impl Into<String>) -> Result<Response> {
    Request::new("GET", url).send()
}

/// Sends a `POST` request with a JSON body.
pub fn post(url: impl Into<String>, body: &(impl Serialize + ?Sized)) -> Result<Response> {
    Request::new("POST", url).json(body)?.send()
}

/// A request that has yet to be sent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// With its query.
    pub url: String,
    /// Names and values.
    pub headers: Vec<(String, String)>,
    /// Empty if there is none.
    pub body: Vec<u8>,
}

impl Request {
    /// A request with no headers and no body.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Gives it a JSON body.
    pub fn json(self, body: &(impl Serialize + ?Sized)) -> Result<Self> {
        let body = json::write(format_args!("the body"), body)?.into_bytes();
        Ok(Self { body, ..self }.header("Content-Type", "application/json"))
    }

    /// Sends it. A status of 400 or more is the fault `http-NNN`, which is retryable for 408, 429 and 5xx.
    pub fn send(self) -> Result<Response> {
        let response = self.send_unchecked()?;
        let status @ 400.. = response.status else { return Ok(response) };
        let body = response.json().unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&response.body)));
        let fault = Fault::new(format!("http-{status}"), format!("the server answered {status}"));
        let fault = fault.with_data(serde_json::json!({ "status": status, "body": body }));
        Err(if matches!(status, 408 | 429 | 500..) { fault.retryable() } else { fault })
    }

    /// Sends it, and returns the response whatever its status.
    pub fn send_unchecked(self) -> Result<Response> {
        host::request(self)
    }
}

/// What a server answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names, in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// All of it.
    pub body: Vec<u8>,
}

impl Response {
    /// The first value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body, which must be UTF-8.
    pub fn text(&self) -> Result<&str> {
        let text = str::from_utf8(&self.body).map_err(|_| Fault::invalid_data("the response is not UTF-8"))?;
        Ok(text.trim_start_matches('\u{feff}'))
    }

    /// The body, which must be JSON that fits `T`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        json::read(format_args!("the response"), self.text()?)
    }
}
