//! What handlers answer with: JSON bodies, and errors as RFC 9457 problem details.

use axum::{
    body::Body,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;
use sprag::{Diagnostic, EngineError, Fault, Json};
use sprag_definition::Schema;

use crate::openapi::{Describe, Operation};

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// A 200 with this body.
pub(crate) struct Reply<T>(pub T);

impl<T: Serialize> IntoResponse for Reply<T> {
    fn into_response(self) -> Response {
        json(StatusCode::OK, &self.0)
    }
}

impl<T: JsonSchema> Describe for Reply<T> {
    fn describe(operation: &mut Operation) {
        operation.answers::<T>(StatusCode::OK, "application/json");
    }
}

/// A 200 if what was asked for has come about, and a 202 while it goes on.
pub(crate) enum Progress<T, U = T> {
    Done(T),
    Accepted(U),
}

impl<T: Serialize, U: Serialize> IntoResponse for Progress<T, U> {
    fn into_response(self) -> Response {
        match self {
            Self::Done(value) => json(StatusCode::OK, &value),
            Self::Accepted(value) => json(StatusCode::ACCEPTED, &value),
        }
    }
}

impl<T: JsonSchema, U: JsonSchema> Describe for Progress<T, U> {
    fn describe(operation: &mut Operation) {
        Reply::<T>::describe(operation);
        operation.answers::<U>(StatusCode::ACCEPTED, "application/json");
    }
}

/// A 204.
pub(crate) struct NoContent;

impl IntoResponse for NoContent {
    fn into_response(self) -> Response {
        StatusCode::NO_CONTENT.into_response()
    }
}

impl Describe for NoContent {
    fn describe(operation: &mut Operation) {
        operation.answers_nothing();
    }
}

/// Defines a 200 whose body is not JSON.
macro_rules! media {
    ($name:ident, $content_type:literal) => {
        pub(super) struct $name(axum::body::Body);

        impl axum::response::IntoResponse for $name {
            fn into_response(self) -> axum::response::Response {
                $crate::response::respond(axum::http::StatusCode::OK, $content_type, self.0)
            }
        }

        impl $crate::openapi::Describe for $name {
            fn describe(operation: &mut $crate::openapi::Operation) {
                operation.answers_binary($content_type);
            }
        }
    };
}
pub(crate) use media;

fn json(status: StatusCode, value: &impl Serialize) -> Response {
    // Room for a usual instance, so that the buffer need not grow.
    let mut body = Vec::with_capacity(512);
    match serde_json::to_writer(&mut body, value) {
        Ok(()) => respond(status, "application/json", body),
        Err(error) => Problem::internal(error).into_response(),
    }
}

pub(crate) fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Why a request was not carried out, as RFC 9457 has it.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Problem {
    /// Always `about:blank`: the status tells the kind.
    r#type: &'static str,
    /// The name of the status.
    title: &'static str,
    /// The status.
    status: u16,
    /// The cause and the place.
    detail: String,
    /// For a deployment that is refused, all that checking found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    diagnostics: Vec<Diagnostic>,
    /// For an input or answer that does not match its schema, up to ten ways in which it does not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    errors: Vec<Mismatch>,
}

/// One way in which a value does not match its schema.
#[derive(Debug, Serialize, JsonSchema)]
struct Mismatch {
    /// The place in the value, as a JSON pointer.
    pointer: String,
    /// What is wrong there.
    detail: String,
}

impl Problem {
    pub const CONTENT_TYPE: &str = "application/problem+json";

    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let (title, detail) = (status.canonical_reason().unwrap_or_default(), detail.into());
        Self {
            r#type: "about:blank",
            title,
            status: status.as_u16(),
            detail,
            diagnostics: Vec::new(),
            errors: Vec::new(),
        }
    }

    /// Adds where a value is wrong, so that a form can show each error beside its field.
    pub fn with_violations(self, schema: Option<Json>, value: &Json) -> Self {
        let schema = schema.and_then(|schema| Schema::compile(&schema).ok());
        let violations = schema.iter().flat_map(|schema| schema.violations(value));
        Self { errors: violations.map(|it| Mismatch { pointer: it.pointer, detail: it.message }).collect(), ..self }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    /// The caller is not to blame, so the operator must hear of it.
    pub fn internal(error: impl std::fmt::Display) -> Self {
        tracing::error!(%error, "a request has failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl From<EngineError> for Problem {
    fn from(error: EngineError) -> Self {
        let status = match error {
            EngineError::Invalid(_) => StatusCode::BAD_REQUEST,
            EngineError::Forbidden(_) => StatusCode::FORBIDDEN,
            EngineError::NotFound(_) => StatusCode::NOT_FOUND,
            EngineError::Refused(_) => StatusCode::CONFLICT,
            EngineError::Gone(_) => StatusCode::GONE,
            EngineError::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            EngineError::Unavailable(_) | EngineError::Overloaded(_) => StatusCode::SERVICE_UNAVAILABLE,
            _ => return Self::internal(error),
        };
        Self::new(status, error.to_string())
    }
}

impl From<sprag::Error> for Problem {
    fn from(error: sprag::Error) -> Self {
        match &error {
            sprag::Error::Project(found) => Self { diagnostics: found.clone(), ..Self::bad_request(error.to_string()) },
            sprag::Error::Engine(error) => error.clone().into(),
            _ => Self::internal(error),
        }
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        EngineError::from(fault).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = respond(status, Self::CONTENT_TYPE, serde_json::to_vec(&self).unwrap_or_default());
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, HeaderValue::from_static("1"))),
            _ => None,
        };
        response.headers_mut().extend(advice);
        response
    }
}

impl<T: Describe> Describe for Result<T> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
        operation.fails();
    }
}
