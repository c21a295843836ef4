//! HTTP with a bound on every wait and size, and without TLS only where that is allowed.

use std::{error::Error, iter, time::Duration};

use bytes::Bytes;
use reqwest::{Client, RequestBuilder, Response, redirect::Policy};
use sprag_types::units::{format_duration, format_size};
use tokio::time::{Instant, timeout_at};
use tokio_rustls::rustls::ClientConfig;
use url::{Host, Url};

use crate::Caused;

/// In bytes a second. A transfer that falls behind this, by more than the time-out, has stalled.
const SLOWEST: f64 = 8192.0;

/// Which URLs may be asked for, by one who began at some host.
#[derive(Clone)]
pub(crate) struct Rules {
    /// `[registry] plain-http`.
    listed: Vec<String>,
    /// Only then may an answer lead to this machine.
    began_here: bool,
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl Rules {
    pub fn new(start: &Url, listed: &[String]) -> Self {
        Self { listed: listed.into(), began_here: is_loopback(start) }
    }

    pub fn allow(&self, url: &Url) -> Caused<()> {
        let is_it = |host: &String| Url::parse(&format!("http://{host}")).is_ok_and(|it| it.origin() == url.origin());
        let origin = url.origin().ascii_serialization();
        match url.scheme() {
            _ if self.listed.iter().any(is_it) => Ok(()),
            _ if is_loopback(url) && !self.began_here => Err(format!("it leads to this machine, at {origin}")),
            "https" => Ok(()),
            "http" if is_loopback(url) => Ok(()),
            _ => Err(format!("{origin} has no TLS, and is not in `[registry] plain-http`")),
        }
    }
}

pub(crate) struct Transport {
    pub client: Client,
    pub rules: Rules,
    pub timeout: Duration,
}

impl Transport {
    pub fn new(rules: Rules, tls: ClientConfig, timeout: Duration) -> Caused<Self> {
        let judge = rules.clone();
        // The client leaves out `Authorization` once a redirect has left the origin.
        let redirects = Policy::custom(move |attempt| match judge.allow(attempt.url()) {
            Ok(()) => Policy::limited(10).redirect(attempt),
            Err(why) => attempt.error(format!("a redirect is refused: {why}")),
        });
        let client = Client::builder().tls_backend_preconfigured(tls).redirect(redirects).referer(false);
        let client = if rules.began_here { client.no_proxy() } else { client };
        let client = client.user_agent(concat!("Sprag/", env!("CARGO_PKG_VERSION"))).build().map_err(root_cause)?;
        Ok(Self { client, rules, timeout })
    }

    pub async fn send(&self, request: RequestBuilder) -> Caused<Response> {
        let request = request.build().map_err(root_cause)?;
        self.rules.allow(request.url())?;
        let origin = request.url().origin().ascii_serialization();
        let size = request.body().and_then(|body| body.as_bytes()).map_or(0, <[u8]>::len);
        match tokio::time::timeout(self.patience(size as u64), self.client.execute(request)).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) if error.is_redirect() => Err(root_cause(error)),
            Ok(Err(error)) => Err(format!("{origin} cannot be reached: {}", root_cause(error))),
            Err(_) => Err(format!("{origin} did not answer within {}", format_duration(self.timeout))),
        }
    }

    /// Hands over a body piece by piece, unless it is larger than `most`.
    pub async fn stream(
        &self,
        mut response: Response,
        most: u64,
        mut take: impl FnMut(Bytes) -> Caused<()>,
    ) -> Caused<()> {
        let too_large = || Err(format!("the answer is larger than {}", format_size(most as usize)));
        if response.content_length().is_some_and(|size| size > most) {
            return too_large();
        }
        let (began, mut size) = (Instant::now(), 0);
        loop {
            let deadline = (Instant::now() + self.timeout).min(began + self.patience(size));
            let stalled = |_| format!("the download stalled after {size} bytes");
            let piece = timeout_at(deadline, response.chunk()).await.map_err(stalled)?;
            let broke = |error| format!("the download broke off after {size} bytes: {}", root_cause(error));
            let Some(piece) = piece.map_err(broke)? else { return Ok(()) };
            size += piece.len() as u64;
            if size > most {
                return too_large();
            }
            take(piece)?;
        }
    }

    pub async fn read(&self, response: Response, most: u64) -> Caused<Bytes> {
        let mut body = Vec::new();
        let keep = |piece: Bytes| {
            body.extend_from_slice(&piece);
            Ok(())
        };
        self.stream(response, most, keep).await?;
        Ok(body.into())
    }

    fn patience(&self, size: u64) -> Duration {
        self.timeout + Duration::from_secs_f64(size as f64 / SLOWEST)
    }
}

/// It leaves out the URL, whose query may be a credential.
fn root_cause(error: reqwest::Error) -> String {
    let error: &dyn Error = &error.without_url();
    iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::Rules;

    #[test]
    fn plain_http_is_for_loopback_and_listed_hosts() {
        let allows = |start: &str, url: &str| {
            let listed = ["Registry.internal:5000".into(), "plain.internal".into()];
            Rules::new(&start.parse().unwrap(), &listed).allow(&url.parse().unwrap()).is_ok()
        };
        for url in ["https://cdn.example/a", "http://registry.internal:5000/v2/", "http://plain.internal:80/"] {
            assert!(allows("https://registry.example", url), "{url}");
        }
        for url in
            ["http://registry.example/", "http://registry.internal:5001/", "http://localhost.example/", "file:///a"]
        {
            assert!(!allows("http://localhost:5000", url), "{url}");
        }
        for url in ["http://localhost:1/", "http://127.0.0.2/", "https://[::1]:5000/"] {
            assert!(allows("http://localhost:5000", url) && !allows("https://registry.example", url), "{url}");
        }
    }
}
