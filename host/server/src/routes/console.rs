//! The web console: one page that holds all its code, and so works under any prefix. See `console/README.md`.

use std::sync::LazyLock;

use axum::{
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use sha2::{Digest, Sha256};

const PAGE: &str = include_str!("../../console/dist/index.html");
/// It allows the page's own script and style, by their hashes, and requests to this server.
const POLICY: &str = include_str!("../../console/dist/policy.txt");

static TAG: LazyLock<String> = LazyLock::new(|| format!("\"{:.32x}\"", Sha256::digest(PAGE)));

pub(super) async fn page(request: HeaderMap) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CONTENT_SECURITY_POLICY, POLICY.trim_end()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &TAG),
    ];
    match request.get(header::IF_NONE_MATCH) {
        Some(known) if *known == *TAG => (StatusCode::NOT_MODIFIED, headers).into_response(),
        _ => (headers, PAGE).into_response(),
    }
}
