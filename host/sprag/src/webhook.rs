//! Webhooks: requests from outside, with no token, that start a process.

use std::{collections::BTreeMap, path::Path, time::Duration};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use hmac::{Hmac, Mac};
use http::{HeaderMap, Request, header};
use sha2::{Digest, Sha256};
use sprag_definition::{Plans, Source, Trigger, Verify};

use crate::{Bytes, Diagnostic, Engine, EngineError, Instance, Json, Name, SecretSource, Start, blocking, secrets};

impl Engine {
    /// Verifies a request to the webhook `name`, and starts its process with `{headers, query, body}`. Returns the
    /// instance once it has replied, ended or stopped, or after `wait`.
    ///
    /// A wrong signature or secret is [`EngineError::Forbidden`].
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let request = http::Request::post("/?from=bank").body(Bytes::from("hello"))?;
    /// assert_eq!(engine.webhook("ping", request, Duration::from_secs(10)).await?.result::<String>()?, "begun");
    /// # }
    /// ```
    pub async fn webhook(&self, name: &str, request: Request<Bytes>, wait: Duration) -> Result<Instance, EngineError> {
        let (process, verify) = self.find_webhook(name).await?;
        let (mut head, body) = request.into_parts();
        let is_signature = matches!(verify, Verify::HmacSha256(..));
        if let Verify::HmacSha256(header, source) | Verify::Header(header, source) = verify {
            let dir = self.0.linker.dir().to_owned();
            let key = blocking(move || secrets::read(&source, &dir)).await.map_err(|why| {
                tracing::error!(webhook = name, "a request cannot be verified: {why}");
                EngineError::Unavailable("the webhook's secret is not set".into())
            })?;
            let given = head.headers.get(header.as_str()).and_then(|value| value.to_str().ok()).unwrap_or_default();
            let (is_genuine, proof) = match is_signature {
                true => (is_signed(&body, &key, given), "the body's signature"),
                false => (is_secret(&key, given), "the secret"),
            };
            if !is_genuine {
                tracing::info!(webhook = name, "a request without {proof} is refused");
                return Err(EngineError::Forbidden(format!("the header {header} does not have {proof}")));
            }
            // The steps have no use for them, and the input is stored.
            if !is_signature {
                head.headers.remove(header.as_str());
            }
            head.headers.remove(header::AUTHORIZATION);
            head.headers.remove(header::COOKIE);
        }
        let not_text = |error: std::str::Utf8Error| format!("the body is not UTF-8 at byte {}", error.valid_up_to());
        let body = str::from_utf8(&body).map_err(not_text).map_err(EngineError::Invalid)?;
        let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        let query = Json::object(query.map(|(name, value)| (Name::from(&*name), Json::from(&*value))));
        let input = Json::object([("headers", as_json(&head.headers)), ("query", query), ("body", body.into())]);
        let traceparent = head.headers.get("traceparent").and_then(|value| value.to_str().ok()).map(Name::from);
        self.start(&process, input, Start { wait, record: true, traceparent, ..Start::default() }).await
    }
}

fn as_json(headers: &HeaderMap) -> Json {
    let mut joined = BTreeMap::<&str, Vec<_>>::new();
    for (name, value) in headers {
        joined.entry(name.as_str()).or_default().push(String::from_utf8_lossy(value.as_bytes()));
    }
    Json::object(joined.into_iter().map(|(name, values)| (name, values.join(", ").into())))
}

/// Providers write a signature in hexadecimal or Base64, and some put `sha256=` first.
fn is_signed(body: &[u8], key: &str, signature: &str) -> bool {
    let signature = signature.trim();
    let signature = signature.strip_prefix("sha256=").unwrap_or(signature);
    let Some(signature) = hex::decode(signature).ok().or_else(|| BASE64_STANDARD.decode(signature).ok()) else {
        return false;
    };
    Hmac::<Sha256>::new_from_slice(key.as_bytes())
        .is_ok_and(|mac| mac.chain_update(body).verify_slice(&signature).is_ok())
}

/// Only hashes are compared, so the time that this takes says nothing about the secret.
fn is_secret(secret: &str, given: &str) -> bool {
    let token = given.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, it)| it);
    [given].into_iter().chain(token).any(|it| Sha256::digest(it.trim()) == Sha256::digest(secret))
}

/// A warning for each webhook that would refuse every request, as things stand.
pub(crate) fn missing_secrets(plans: &Plans, sources: &[Source], dir: &Path) -> Vec<Diagnostic> {
    let warn = |trigger: &Trigger| {
        let Trigger::Webhook(name, Verify::HmacSha256(_, source) | Verify::Header(_, source)) = trigger else {
            return None;
        };
        let message = format!(
            "the webhook `{name}` has no secret, and refuses every request: {}",
            secrets::read(source, dir).err()?
        );
        let (SecretSource::Env(word) | SecretSource::File(word)) = source else { return None };
        let place =
            sources.iter().filter(|it| it.text.contains(name.as_str())).find_map(|it| Some((it, it.text.find(word)?)));
        place.map(|(Source { path, text }, at)| Diagnostic::warning(message, path, text, at..at + word.len()))
    };
    plans.processes.values().flat_map(|process| &process.triggers).filter_map(warn).collect()
}
