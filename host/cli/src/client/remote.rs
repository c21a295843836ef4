//! A server in another process.

use std::{error::Error, time::Duration};

use axum::body::Body;
use http::{HeaderValue, Response, Uri, header, uri::Authority};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::Request;
use crate::{
    exit::{Failure, Result},
    record::Record,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Remote {
    authority: Authority,
    /// What its paths begin with, when a service has nested the API.
    root: String,
    token: Option<String>,
    /// Where its address was found, unless the user gave it.
    record: Option<Record>,
}

impl Remote {
    pub fn new(url: &str, token: Option<String>, record: Option<Record>) -> Result<Self> {
        let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), None | Some("http")));
        let Some((authority, path)) = uri.as_ref().and_then(|uri| Some((uri.authority()?.clone(), uri.path()))) else {
            return Err(Failure::refused(format!("--server needs a URL like http://127.0.0.1:7420, not `{url}`")));
        };
        Ok(Self { authority, root: path.trim_end_matches('/').to_owned(), token, record })
    }

    pub async fn send(&self, request: &Request) -> Result<Response<Body>> {
        let mut request = request.to_http(&self.root, self.token.as_deref())?;
        request.headers_mut().extend(HeaderValue::from_str(self.authority.as_str()).map(|host| (header::HOST, host)));
        let stream = self.connect().await;
        let stream = stream.map_err(|why| Failure::failed(format!("cannot reach http://{}: {why}", self.authority)))?;
        let exchange = async {
            let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
            tokio::spawn(connection);
            sender.send_request(request).await
        };
        exchange.await.map(|response| response.map(Body::new)).map_err(super::broken)
    }

    async fn connect(&self) -> Result<TcpStream, Box<dyn Error>> {
        let host = self.authority.host().trim_matches(['[', ']']);
        let connecting = TcpStream::connect((host, self.authority.port_u16().unwrap_or(80)));
        let stream = tokio::time::timeout(CONNECT_TIMEOUT, connecting).await??;
        // If the server has outlived the connecting, then it is the server that has answered.
        if self.record.as_ref().is_some_and(|record| !record.is_live()) {
            return Err("the server has stopped".into());
        }
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}
