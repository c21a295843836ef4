//! Accepting connections, and serving the router on them.

use std::{io, net::SocketAddr, pin::pin, time::Duration};

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket},
    sync::watch,
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// Connections that may wait to be accepted. With the usual 128, a crowd that arrives at once is made to try again.
const BACKLOG: u32 = 4096;
const HANDSHAKE: Duration = Duration::from_secs(10);
/// How long a connection may go without a request. It is longer than clients' pools usually keep one.
const IDLE_CONNECTION: Duration = Duration::from_secs(120);
/// How long a client may go on sending a request that has been refused.
const LINGER: Duration = Duration::from_secs(5);
/// How long clients get to read their last responses.
const LAST_RESPONSES: Duration = Duration::from_secs(2);

pub fn bind(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Connections inherit it.
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

/// A router on any number of listeners.
#[derive(Clone)]
pub struct Server {
    router: Router,
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl Server {
    pub fn new(router: Router) -> Self {
        Self { router, closing: CancellationToken::new(), tasks: TaskTracker::new() }
    }

    pub fn listen(&self, mut listener: impl Listener, tls: Option<watch::Receiver<TlsAcceptor>>) {
        let Self { router, closing, tasks } = self.clone();
        self.tasks.spawn(async move {
            while let Some((stream, _)) = closing.run_until_cancelled(listener.accept()).await {
                // With a token of its own, a connection takes no lock that the others take too.
                let (router, closing) = (router.clone(), closing.child_token());
                let Some(tls) = &tls else {
                    tasks.spawn(converse(stream, router, closing));
                    continue;
                };
                let handshake = timeout(HANDSHAKE, tls.borrow().accept(stream));
                tasks.spawn(async move {
                    if let Ok(Ok(stream)) = handshake.await {
                        converse(stream, router, closing).await;
                    }
                });
            }
        });
    }

    /// Stops accepting, and lets the requests that are under way be answered.
    pub async fn close(self) {
        self.closing.cancel();
        self.tasks.close();
        drop(timeout(LAST_RESPONSES, self.tasks.wait()).await);
    }
}

/// Errors here are clients that have gone away, which is their business.
async fn converse(mut stream: impl AsyncRead + AsyncWrite + Unpin, router: Router, closing: CancellationToken) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_CONNECTION);
    {
        let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(router)));
        if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            return drop(connection.await);
        }
    }
    // Closing with a body unread resets the connection, and the client would never hear why it was refused.
    drop(timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await);
}
