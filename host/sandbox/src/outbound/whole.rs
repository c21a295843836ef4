//! Requests and responses that are held whole, as `builtin:http` and the SDKs have them.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, Request, Response};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use sprag_types::{Failure, Fault, Host, units::format_size};
use url::Url;
use wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS;

use super::{CONNECT, Outbound, Undelivered};

impl Outbound {
    /// Sends a request, and reads a body of up to `most` bytes.
    pub(crate) async fn fetch(
        &self,
        (method, url, headers, body): (&str, &Url, &[(String, String)], Bytes),
        most: usize,
        host: &dyn Host,
    ) -> Result<Response<Bytes>, Failure> {
        let to = url.origin().ascii_serialization();
        let request = build(method, url, headers, body).map_err(|why| Failure::Returned(Fault::invalid_data(why)))?;
        let request = request.map(|body| Full::new(body).map_err(Into::into).boxed_unsync());
        let (head, body) = self.send(request, CONNECT, host).await.map_err(|why| why.into_failure(&to))?.into_parts();
        match Limited::new(body, most).collect().await {
            Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => {
                let most = format_size(most);
                Err(Fault::limit(format!("the response of {to} is larger than {most} (limits.value-size)")).into())
            }
            Err(error) => Err(Undelivered::Broken(error).into_failure(&to)),
        }
    }
}

fn build(method: &str, url: &Url, headers: &[(String, String)], body: Bytes) -> Result<Request<Bytes>, String> {
    let mut request = Request::new(body);
    *request.method_mut() =
        method.trim().to_uppercase().parse::<Method>().map_err(|_| format!("{method:.40?} is not an HTTP method"))?;
    *request.uri_mut() = url.as_str().parse().map_err(|error| format!("the URL cannot be sent: {error}"))?;
    for (name, value) in headers {
        let name = HeaderName::try_from(name).map_err(|_| format!("{name:.100?} cannot be the name of a header"))?;
        if DEFAULT_FORBIDDEN_HEADERS.contains(&name) || name == http::header::CONTENT_LENGTH {
            return Err(format!("the header `{name}` is for Sprag to set"));
        }
        let value = HeaderValue::try_from(value).map_err(|_| format!("the header `{name}` has a control character"))?;
        request.headers_mut().try_append(name, value).map_err(|_| "the request has too many headers")?;
    }
    // Some servers refuse a `POST` that does not say that it is empty.
    if request.body().is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(request.method()) {
        drop(request.headers_mut().try_insert(http::header::CONTENT_LENGTH, 0.into()));
    }
    Ok(request)
}

/// Reads a URL as a browser would. The message leaves it out, as its query may hold a key.
pub(crate) fn parse_url(text: &str) -> Result<Url, Fault> {
    text.parse().map_err(|error| Fault::invalid_data(format!("the URL is not like https://example.com/path: {error}")))
}
