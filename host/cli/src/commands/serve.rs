//! `serve`.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    pin::pin,
    time::Duration,
};

use axum::Router;
use clap::Args;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use sprag::{Duty, Engine};
use sprag_server::{Access, router_with};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    exit::{Exit, Failure, Result},
    print, project,
    record::Record,
    signals,
};

/// Connections that may wait to be accepted. With the usual 128, a crowd that arrives at once is made to try again.
const BACKLOG: u32 = 4096;
/// How long a connection may go without a request. It is longer than clients' pools usually keep one.
const IDLE_CONNECTION: Duration = Duration::from_secs(120);
/// How long a client may go on sending a request that has been refused.
const LINGER: Duration = Duration::from_secs(5);
/// How long clients get to read their last responses.
const LAST_RESPONSES: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Serve {
    /// The address to listen on; port 0 takes any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7420")]
    listen: String,
    /// Build the components first
    #[arg(long)]
    build: bool,
}

impl Serve {
    pub(super) async fn run(self) -> Result<Exit> {
        let address = tokio::net::lookup_host(&self.listen).await.ok().and_then(|mut found| found.next());
        let unfit =
            || Failure::refused(format!("--listen needs an address like 127.0.0.1:7420, not `{}`", self.listen));
        let address = address.ok_or_else(unfit)?;
        if self.build {
            project::build().await?;
        }
        let engine = project::open().await?;
        print::diagnostics(engine.warnings());
        let served = serve(&engine, address).await;
        let closed = engine.close(Duration::ZERO).await.map_err(Failure::failed);
        served.and(closed).map(|()| Exit::Done)
    }
}

async fn serve(engine: &Engine, address: SocketAddr) -> Result<()> {
    let patience = engine.soft_stop_timeout();
    let access = Access::from_environment(Some(project::data_dir())).map_err(Failure::refused)?;
    let (listener, address) =
        listen(address).map_err(|error| Failure::failed(format!("cannot listen on {address}: {error}")))?;
    let record = Record::publish(project::data_dir(), &format!("http://{}", from_here(address)));
    let record = record.map_err(|error| Failure::failed(format!("cannot record the server in .sprag: {error}")))?;
    let signalled = signals::watch()?;
    engine.begin(Duty::Everything).await.map_err(Failure::failed)?;

    let (closing, connections) = (CancellationToken::new(), TaskTracker::new());
    let router = router_with(engine.clone(), access);
    connections.spawn(accept(listener, router, closing.clone(), connections.clone()));
    print::text(format_args!("listening on http://{address}"))?;

    signalled.cancelled().await;
    tracing::info!("stopping: running instances have {patience:?} to reach their end or next wait");
    let stopped = engine.stop(patience).await;
    // The record goes before the port does.
    drop(record);
    closing.cancel();
    connections.close();
    drop(tokio::time::timeout(LAST_RESPONSES, connections.wait()).await);
    stopped.map_err(Failure::failed)
}

fn listen(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

/// The address at which this machine reaches a listener.
fn from_here(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}

async fn accept(listener: TcpListener, router: Router, closing: CancellationToken, connections: TaskTracker) {
    while let Some(accepted) = closing.run_until_cancelled(listener.accept()).await {
        match accepted {
            // With a token of its own, a connection takes no lock that the others take too.
            Ok((stream, _)) => drop(connections.spawn(converse(stream, router.clone(), closing.child_token()))),
            Err(error) => {
                // It is most likely out of file descriptors, until some connections close.
                tracing::warn!(%error, "a connection cannot be accepted");
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        }
    }
}

/// Errors here are clients that have gone away, which is their business.
async fn converse(mut stream: TcpStream, router: Router, closing: CancellationToken) {
    drop(stream.set_nodelay(true));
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
    drop(tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await);
}
