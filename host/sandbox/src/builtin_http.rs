//! `builtin:http`. It is the host's own code, under the same grants as any component.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use http::{Response, header::CONTENT_TYPE};
use serde::Deserialize;
use sprag_types::{Activity, Call, Failure, Fault, Host, Json, Limits, Object, View, units::format_duration};
use url::form_urlencoded;

use crate::{
    Allowance,
    outbound::{leaves_doubt, parse_url},
};

/// The manifest of `builtin:http`.
pub const HTTP_MANIFEST: &str = r#"{"activities": {"request": {
    "summary": "Sends an HTTP request, and returns its status, headers and body.",
    "input": {"type": "object", "required": ["url"], "additionalProperties": false, "properties": {
        "method": {"type": "string"}, "url": {"type": "string"},
        "query": {"type": "object"}, "headers": {"type": "object"}, "body": {}}},
    "faults": ["http-failed"]}}}"#;

/// The activity `request` of `builtin:http`.
pub fn http_request(allowance: Arc<Allowance>, limits: Arc<Limits>) -> Arc<dyn Activity> {
    allowance.clone().guard(Http { allowance, limits })
}

struct Http {
    allowance: Arc<Allowance>,
    limits: Arc<Limits>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    method: Option<String>,
    url: String,
    query: Option<Object>,
    headers: Option<Object>,
    body: Option<Json>,
}

#[async_trait]
impl Activity for Http {
    async fn call(&self, Call { input, timeout, host }: Call) -> Result<Json, Failure> {
        let most = self.allowance.grants.timeout;
        let timeout = timeout.map_or(most, |timeout| timeout.min(most));
        let late = |_| Fault::timeout(format!("the request was not answered within {}", format_duration(timeout)));
        tokio::time::timeout(timeout, self.request(&input, &*host)).await.map_err(late)?
    }

    fn reaches_outside(&self) -> bool {
        self.allowance.grants.reach_outside()
    }
}

impl Http {
    async fn request(&self, input: &Json, host: &dyn Host) -> Result<Json, Failure> {
        let Request { method, url, query, headers, body } = input.decode("the request").map_err(Failure::Returned)?;
        let (mut url, mut headers) = (parse_url(&url).map_err(Failure::Returned)?, pairs(&headers.unwrap_or_default()));
        for (name, value) in pairs(&query.unwrap_or_default()) {
            url.query_pairs_mut().append_pair(&name, &value);
        }
        let method = method.unwrap_or_else(|| if body.is_some() { "POST" } else { "GET" }.into());
        let body = body.map(|body| encode(&body, &mut headers)).unwrap_or_default();
        or_insert(&mut headers, "idempotency-key", &host.step().idempotency_key);
        or_insert(&mut headers, "user-agent", concat!("Sprag/", env!("CARGO_PKG_VERSION")));
        let request = (&*method, &url, &*headers, body);
        let response = self.allowance.outbound.fetch(request, self.limits.value_size, host).await?;

        let (status, (value, is_text)) = (response.status(), self.decode(&response));
        self.limits.check_value("the response", &value)?;
        // The query may hold a key.
        let request = format!("{} {}{}", method.to_uppercase(), url.origin().ascii_serialization(), url.path());
        match status.as_u16() {
            code @ 400.. => {
                let fault =
                    Fault::new(format!("http-{code}"), format!("{request:.500} gave {status}")).with_data(value);
                let fault = Fault { retryable: matches!(code, 408 | 429 | 500..), ..fault };
                Err(if leaves_doubt(status) { Failure::CutOff(fault) } else { Failure::Returned(fault) })
            }
            _ if is_text => Ok(value),
            _ => Err(Fault::invalid_data(format!("{request:.500} gave a body that is not text")).into()),
        }
    }

    /// The response as a value, and whether its body was text that nothing had to be replaced in.
    fn decode(&self, response: &Response<Bytes>) -> (Json, bool) {
        let media = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media = media.and_then(|media| media.parse::<mime::Mime>().ok()).unwrap_or(mime::TEXT_PLAIN);
        let charset = media.get_param(mime::CHARSET).and_then(|it| Encoding::for_label(it.as_str().as_bytes()));
        let (text, _, is_damaged) = charset.unwrap_or(UTF_8).decode(response.body());
        let body = match media.suffix().unwrap_or(media.subtype()) {
            mime::JSON if text.is_empty() => Json::NULL,
            mime::JSON if let Ok(value) = Json::parse(&text) => value,
            _ => Json::from(&*text),
        };
        let mut headers = BTreeMap::<_, Vec<_>>::new();
        for (name, value) in response.headers() {
            headers.entry(name.as_str()).or_default().push(String::from_utf8_lossy(value.as_bytes()));
        }
        let headers = Json::object(headers.into_iter().map(|(name, values)| (name, values.join(", ").into())));
        let status = i64::from(response.status().as_u16()).into();
        (Json::object([("status", status), ("headers", headers), ("body", body)]), !is_damaged)
    }
}

/// A list gives its name a value for each item, and `null` leaves it out.
fn pairs(members: &Object) -> Vec<(String, String)> {
    let text = |value: &Json| value.plain().into_owned();
    let each = members.iter().flat_map(|(name, value)| {
        value.as_array().unwrap_or(std::slice::from_ref(value)).iter().map(move |value| (name, value))
    });
    each.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.to_string(), text(value))).collect()
}

/// Gives a header a value unless it has one, and returns the value that it then has.
fn or_insert<'h>(headers: &'h mut Vec<(String, String)>, name: &str, value: &str) -> &'h str {
    match headers.iter().position(|(given, _)| given.eq_ignore_ascii_case(name)) {
        Some(at) => &headers[at].1,
        None => &headers.push_mut((name.into(), value.into())).1,
    }
}

fn encode(body: &Json, headers: &mut Vec<(String, String)>) -> Bytes {
    let usual = if body.as_str().is_some() { mime::TEXT_PLAIN_UTF_8 } else { mime::APPLICATION_JSON };
    let media = or_insert(headers, "content-type", usual.as_ref()).parse().unwrap_or(usual);
    match body.view() {
        View::Object(members) if media.subtype() == mime::WWW_FORM_URLENCODED => {
            form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs(members)).finish()
        }
        _ => body.plain().into_owned(),
    }
    .into()
}
