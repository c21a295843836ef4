//! `serve`.

use std::{
    fs,
    io::{self, IsTerminal},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use clap::Args;
use sprag::{Duty, Engine};
use sprag_server::{Access, SCRATCH_PREFIX, router_with};
use tokio::{net::UnixListener, signal::unix::SignalKind, task::JoinHandle};

use crate::{
    exit::{Exit, Failure, Result},
    listen::{self, Server},
    logging::Format,
    print, project,
    record::Record,
    signals, tls,
    watch::Watcher,
};

#[derive(Args)]
pub struct Serve {
    /// The address to listen on; port 0 takes any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7420")]
    listen: String,
    /// Serve HTTPS with the certificate, and then its chain, in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's private key, in a PEM file
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How to write the log
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t, ignore_case = true, env = "SPRAG_LOG_FORMAT")]
    pub log_format: Format,
    /// Start with every queue blocked, so that no instance runs until `queue unblock`
    #[arg(long)]
    blocked: bool,
    /// Build the components first
    #[arg(long)]
    build: bool,
    /// Build first, and build and deploy again whenever a file changes
    #[arg(long)]
    watch: bool,
}

impl Serve {
    pub(super) async fn run(self) -> Result<Exit> {
        let address = tokio::net::lookup_host(&self.listen).await.ok().and_then(|mut found| found.next());
        let unfit =
            || Failure::refused(format!("--listen needs an address like 127.0.0.1:7420, not `{}`", self.listen));
        let address = address.ok_or_else(unfit)?;
        let tls = self.tls_cert.zip(self.tls_key).map(|(chain, key)| tls::Identity::read(chain, key)).transpose()?;
        let watcher = self.watch.then(Watcher::new).transpose()?;
        if self.build || self.watch {
            project::build().await?;
        }
        let engine = project::open().await?;
        print::diagnostics(engine.warnings());
        for queue in engine.node_info().queues.iter().filter(|_| self.blocked) {
            engine.block_queue(&queue.name).map_err(Failure::failed)?;
        }
        let watching = watcher.map(|watcher| tokio::spawn(watcher.run(engine.clone())));
        let served = serve(&engine, address, tls).await;
        watching.iter().for_each(JoinHandle::abort);
        let closed = engine.close(Duration::ZERO).await.map_err(Failure::failed);
        served.and(closed).map(|()| Exit::Done)
    }
}

async fn serve(engine: &Engine, address: SocketAddr, tls: Option<tls::Identity>) -> Result<()> {
    let access = Access::from_environment(Some(project::data_dir())).map_err(Failure::refused)?;
    let (listener, address) =
        listen::bind(address).map_err(|error| Failure::failed(format!("cannot listen on {address}: {error}")))?;
    let unrecorded = |error| Failure::failed(format!("cannot record the server in .sprag: {error}"));
    sprag::create_data_dir(project::data_dir()).map_err(unrecorded)?;
    // Several nodes of a cluster can run in one folder, and commands go to the newest.
    let is_alone = Record::find(project::data_dir()).is_none();
    if is_alone {
        remove_leftovers();
    }
    // A certificate is for the name by which others know this machine, so the project's commands get a socket.
    let socket =
        project::data_dir().join(if is_alone { "socket".into() } else { format!("socket.{}", std::process::id()) });
    let local = tls.as_ref().map(|_| UnixListener::bind(&socket)).transpose().map_err(unrecorded)?;
    let url = local
        .as_ref()
        .map_or_else(|| format!("http://{}", from_here(address)), |_| format!("unix:{}", socket.display()));
    let record = Record::publish(project::data_dir(), &url).map_err(unrecorded)?;
    let [stop, force] = signals::watch([
        "Stopping softly. Another Ctrl-C interrupts everything.",
        "Interrupting everything. Another Ctrl-C ends it at once.",
    ])?;
    let hung_up = stop.clone();
    let mut hangups = signals::listen(SignalKind::hangup())?;
    engine.begin(Duty::Everything).await.map_err(Failure::failed)?;

    let (server, scheme) = (Server::new(router_with(engine.clone(), access)), tls.as_ref().map_or("http", |_| "https"));
    if tls.is_none() && !address.ip().is_loopback() {
        tracing::warn!("without --tls-cert, tokens cross the network as they are, unless a proxy does TLS");
    }
    server.listen(listener, tls.as_ref().map(tls::Identity::acceptor));
    local.into_iter().for_each(|local| server.listen(local, None));
    print::text(format_args!("listening on {scheme}://{address}"))?;

    tracing::info!(%address, release = env!("CARGO_PKG_VERSION"), "the node has started");

    // From a terminal it means that the terminal has gone, and from a service manager to reload.
    let is_attended = io::stderr().is_terminal();
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            if is_attended { hung_up.cancel() } else { tls.iter().for_each(tls::Identity::reload) }
        }
    });
    let obey_signals = async {
        stop.cancelled().await;
        engine.soft_stop(engine.soft_stop_settings());
        force.cancelled().await;
        engine.force_stop();
        engine.stopped().await
    };
    let stopped = tokio::select! {
        stopped = engine.stopped() => stopped,
        stopped = obey_signals => stopped,
    };
    // The record goes before the port does.
    drop(record);
    server.close().await;
    stopped.map_err(Failure::failed)
}

/// Removes what a crash of an earlier server left in `.sprag`.
fn remove_leftovers() {
    for entry in fs::read_dir(project::data_dir()).into_iter().flatten().flatten() {
        match entry.file_name().to_string_lossy() {
            name if name.starts_with("socket") => drop(fs::remove_file(entry.path())),
            name if name.starts_with(SCRATCH_PREFIX) => drop(fs::remove_dir_all(entry.path())),
            _ => {}
        }
    }
}

/// The address at which this machine reaches a listener.
fn from_here(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}
