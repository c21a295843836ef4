//! A server in another process.

use std::{error::Error, net::IpAddr, path::PathBuf, time::Duration};

use axum::body::Body;
use http::{HeaderValue, Response, Uri, header, uri::Authority};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, UnixStream},
};
use tokio_rustls::TlsConnector;

use super::Request;
use crate::{
    exit::{Failure, Result},
    record::Record,
    tls,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Remote {
    url: String,
    authority: Authority,
    route: Route,
    /// What its paths begin with, when a service has nested the API.
    root: String,
    token: Option<String>,
    /// Where its address was found, unless the user gave it.
    record: Option<Record>,
}

enum Route {
    Tcp,
    Tls(TlsConnector),
    Socket(PathBuf),
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// Whether `url` is that of the project's `own` server, or on this machine. A slip in it must not give the token away.
pub fn may_get_stored_token(url: &str, own: Option<&str>) -> bool {
    let is_loopback = |host: &str| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
    };
    own == Some(url.trim_end_matches('/'))
        || url.starts_with("unix:")
        || url.parse::<Uri>().is_ok_and(|uri| uri.host().is_some_and(is_loopback))
}

impl Remote {
    pub fn new(url: &str, token: Option<String>, record: Option<Record>) -> Result<Self> {
        let unfit = || Failure::refused(format!("--server needs a URL like http://127.0.0.1:7420, not `{url}`"));
        let (authority, route, root) = match url.strip_prefix("unix:") {
            Some(path) => (Authority::from_static("localhost"), Route::Socket(path.into()), String::new()),
            None => {
                let uri = url.parse::<Uri>().map_err(|_| unfit())?;
                let route = match uri.scheme_str() {
                    None | Some("http") => Route::Tcp,
                    Some("https") => Route::Tls(tls::connector()?),
                    Some(_) => return Err(unfit()),
                };
                (uri.authority().ok_or_else(unfit)?.clone(), route, uri.path().trim_end_matches('/').to_owned())
            }
        };
        Ok(Self { url: url.into(), authority, route, root, token, record })
    }

    pub async fn send(&self, request: &Request) -> Result<Response<Body>> {
        let mut request = request.to_http(&self.root, self.token.as_deref())?;
        request.headers_mut().extend(HeaderValue::from_str(self.authority.as_str()).map(|host| (header::HOST, host)));
        let stream =
            tokio::time::timeout(CONNECT_TIMEOUT, self.connect()).await.unwrap_or_else(|late| Err(late.into()));
        let stream = stream.map_err(|why| Failure::failed(format!("cannot reach {}: {why}", self.url)))?;
        let exchange = async {
            let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
            tokio::spawn(connection);
            sender.send_request(request).await
        };
        exchange.await.map(|response| response.map(Body::new)).map_err(super::broken)
    }

    async fn connect(&self) -> Result<Box<dyn Stream>, Box<dyn Error>> {
        let host = self.authority.host().trim_matches(['[', ']']);
        let tcp = async |usual_port| {
            let stream = TcpStream::connect((host, self.authority.port_u16().unwrap_or(usual_port))).await?;
            stream.set_nodelay(true).map(|()| stream)
        };
        let stream: Box<dyn Stream> = match &self.route {
            Route::Tcp => Box::new(tcp(80).await?),
            Route::Tls(tls) => Box::new(tls.connect(host.to_owned().try_into()?, tcp(443).await?).await?),
            Route::Socket(path) => Box::new(UnixStream::connect(path).await?),
        };
        // If the server has outlived the connecting, then it is the server that has answered.
        if self.record.as_ref().is_some_and(|record| !record.is_live()) {
            return Err("the server has stopped".into());
        }
        Ok(stream)
    }
}

#[cfg(test)]
mod tests {
    use super::may_get_stored_token;

    #[test]
    fn the_stored_token_stays_with_the_projects_server_and_this_machine() {
        let may = |url| may_get_stored_token(url, Some("https://10.0.0.1:7420"));
        for url in ["https://10.0.0.1:7420/", "127.0.0.1:80", "http://[::1]:1/api", "http://LocalHost", "unix:/run/a"] {
            assert!(may(url), "{url}");
        }
        for url in [
            "http://10.0.0.1:7420",
            "https://10.0.0.1:7421",
            "https://localhost.example.com",
            "https://localhost@example.com",
            "https://example.com/127.0.0.1",
        ] {
            assert!(!may(url), "{url}");
        }
    }
}
