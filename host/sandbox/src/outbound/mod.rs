//! Outgoing HTTP. Every request, whoever makes it, leaves through [`Outbound::send`].
//!
//! It follows no redirect and uses no proxy.

mod rules;
mod whole;

use std::{
    error::Error,
    io, iter,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use http::{Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{
        Client,
        connect::{HttpConnector, capture_connection, dns},
    },
    rt::{TokioExecutor, TokioTimer},
};
use sprag_types::{Failure, Fault, Grants, Host};
use tokio::sync::OnceCell;
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore};
use wasmtime_wasi_http::WasiBody;

pub use self::rules::{Network, Origin};
use self::rules::{Rules, not_public};
pub(crate) use self::whole::parse_url;
use crate::{descriptors, secrets::Secrets};

/// Less than most servers wait before they close a connection, as a request that meets that moment fails.
const IDLE: Duration = Duration::from_secs(4);

/// How long looking up a name, connecting and TLS may take together.
pub(crate) const CONNECT: Duration = Duration::from_secs(10);

type Pool = Client<HttpsConnector<HttpConnector<Resolver>>, WasiBody>;

/// One component's way out. A connection was judged by its rules, so no other component may share the pool.
pub(crate) struct Outbound {
    rules: Arc<Rules>,
    secrets: Arc<Secrets>,
    pool: OnceCell<Pool>,
}

/// Why a request got no response.
pub(crate) enum Undelivered {
    /// It was not let out, for the reason in this fault.
    Refused(Fault),
    /// There was no connection, so nothing was sent.
    Unreachable(Box<dyn Error + Send + Sync>),
    /// Some or all of it may have arrived.
    Broken(Box<dyn Error + Send + Sync>),
}

impl Outbound {
    pub(crate) fn new(grants: &Grants, secrets: Arc<Secrets>) -> Self {
        Self { rules: Rules::new(grants).into(), secrets, pool: OnceCell::new() }
    }

    pub(crate) async fn send(
        &self,
        mut request: Request<WasiBody>,
        connect_within: Duration,
        host: &dyn Host,
    ) -> Result<Response<WasiBody>, Undelivered> {
        let deny = |why: &str| Undelivered::Refused(Fault::denied(why));
        let to =
            Origin::of(request.uri()).ok_or_else(|| deny("only http and https URLs with no user can be granted"))?;
        self.rules.check(&to).map_err(|why| deny(&why))?;
        // The one would be a tunnel past the rules, and the other an echo of the secrets.
        if [Method::CONNECT, Method::TRACE].iter().any(|it| it.as_str().eq_ignore_ascii_case(request.method().as_str()))
        {
            return Err(deny("the methods CONNECT and TRACE cannot be granted"));
        }
        self.secrets.fill_headers(&mut request, &to, host).map_err(Undelivered::Refused)?;
        let pool = self.pool.get_or_try_init(|| connect(self.rules.clone())).await.map_err(Undelivered::Unreachable)?;
        descriptors::check().map_err(|error| Undelivered::Unreachable(error.into()))?;
        let connection = capture_connection(&mut request);
        let mut sending = pool.request(request);
        let sent = match tokio::time::timeout(connect_within, &mut sending).await {
            Ok(sent) => sent,
            Err(_) if connection.connection_metadata().is_some() => sending.await,
            Err(_) => return Err(Undelivered::Unreachable(io::Error::from(io::ErrorKind::TimedOut).into())),
        };
        let response = sent.map_err(|error| {
            let refusal = causes(&error).find_map(|cause| cause.downcast_ref::<Fault>()).cloned();
            match refusal {
                Some(refusal) => Undelivered::Refused(refusal),
                None if error.is_connect() => Undelivered::Unreachable(error.into()),
                None => Undelivered::Broken(error.into()),
            }
        })?;
        Ok(response.map(|body| body.map_err(Into::into).boxed_unsync()))
    }
}

/// Whether a gateway says that it got no answer to a request, which it may have passed on.
pub(crate) fn leaves_doubt(status: StatusCode) -> bool {
    matches!(status, StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT)
}

/// An error and all that is behind it.
pub(crate) fn causes<'e>(error: &'e (dyn Error + 'static)) -> impl Iterator<Item = &'e (dyn Error + 'static)> {
    // The source of an `io::Error` skips the error that it wraps.
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    })
}

impl Undelivered {
    /// The fault for a request to `to`, which says whether its outcome is known.
    pub(crate) fn into_failure(self, to: &str) -> Failure {
        let failed = |what, error: &(dyn Error + 'static)| {
            let cause = causes(error).last().unwrap_or(error);
            Fault::new("http-failed", format!("{to} {what}: {cause}")).retryable()
        };
        match self {
            Self::Refused(fault) => Failure::Returned(fault),
            Self::Unreachable(error) => Failure::Returned(failed("cannot be reached", &*error)),
            Self::Broken(error) => Failure::CutOff(failed("gave no whole response", &*error)),
        }
    }
}

async fn connect(rules: Arc<Rules>) -> Result<Pool, Box<dyn Error + Send + Sync>> {
    static TLS: OnceCell<ClientConfig> = OnceCell::const_new();
    let tls = TLS.get_or_try_init(async || {
        Ok::<_, Box<dyn Error + Send + Sync>>(tokio::task::spawn_blocking(client_tls).await??)
    });
    let mut tcp = HttpConnector::new_with_resolver(Resolver(rules));
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // It is shared out among a name's addresses, so that a silent one leaves time for the next.
    tcp.set_connect_timeout(Some(CONNECT));
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls.await?.clone()).https_or_http().enable_http1();
    let mut pool = Client::builder(TokioExecutor::new());
    pool.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE).http1_max_buf_size(128 << 10);
    Ok(pool.build(connector.wrap_connector(tcp)))
}

/// The cryptography for TLS. It is named, as rustls panics if it has to choose between two.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of aws-lc's time")]
pub fn tls_provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// TLS that trusts the system's authorities, or those in `SSL_CERT_FILE`. It reads them from the disk.
pub fn client_tls() -> Result<ClientConfig, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let config = ClientConfig::builder_with_provider(tls_provider()).with_safe_default_protocol_versions()?;
    Ok(config.with_root_certificates(roots).with_no_client_auth())
}

/// Judges the very addresses that are then connected to, so a name cannot change in between.
#[derive(Clone)]
struct Resolver(Arc<Rules>);

impl tower::Service<dns::Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = Box<dyn Error + Send + Sync>;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Self::Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: dns::Name) -> Self::Future {
        let rules = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let (allowed, refused): (Vec<_>, Vec<_>) = found.partition(|found| rules.allows(name.as_str(), found.ip()));
            descriptors::check()?;
            match refused.first().filter(|_| allowed.is_empty()) {
                Some(address) => Err(Fault::denied(not_public(name.as_str(), address.ip())).into()),
                None => Ok(allowed.into_iter()),
            }
        })
    }
}
