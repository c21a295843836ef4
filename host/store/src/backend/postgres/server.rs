//! Reaching a database.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::fmt::Write as _;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{AsyncMessage, Client, Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::sync::CancellationToken;

use super::tls::{self, Tls};
use crate::Error;

/// With the longest key, it still fits in an index entry.
const MAX_NAMESPACE_LEN: usize = 255;

/// How long one host may take to let a user in.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Less, so that a silent address leaves time for its name's next one.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(4);
/// How long a silent network takes to count as a broken connection.
const NETWORK_TIMEOUT: Duration = Duration::from_secs(30);

/// What a connection needs, whatever the server's defaults are.
const SESSION: &str = "
    -- sprag_judge must see what was committed while it waited for its locks.
    SET default_transaction_isolation = 'read committed';
    -- Even a value that is right is set, or a reload of the server's configuration could lower it.
    SELECT set_config('synchronous_commit', CASE it WHEN 'remote_apply' THEN it ELSE 'on' END, false)
        FROM current_setting('synchronous_commit') AS it;
    -- A node cannot go on once a connection or a batch is ended. Not every version has all of these.
    SELECT set_config(name, '0', false) FROM unnest(ARRAY['statement_timeout', 'lock_timeout', 'transaction_timeout',
        'idle_session_timeout', 'idle_in_transaction_session_timeout']) AS name
        WHERE current_setting(name, true) IS NOT NULL;
    -- Every query follows the primary key, and a plan made while the table was small must too.
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
    SET plan_cache_mode = force_generic_plan; SET work_mem = '32MB';
    -- The server ends the connections of a node that has vanished.
    SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
";

type Connection = tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

#[derive(Clone)]
pub struct Server {
    /// They are tried in turn, until one takes writes.
    hosts: Arc<[Candidate]>,
    /// How long each has.
    patience: Duration,
    pub namespace: String,
    /// The database and namespace, for messages. It has no password.
    pub place: String,
}

/// One host of a URL. tokio-postgres would give all the same `sslmode`, and wait for ever on one that has frozen.
struct Candidate {
    config: Config,
    tls: Tls,
}

impl Server {
    pub fn new(url: &str, namespace: &str) -> Result<Server, Error> {
        let (url, ssl) = without_options(url, &tls::OPTIONS);
        // The parser's message may quote the URL, and an `@` after the first means that it cut the password in two.
        let configs = one_for_each_host(&url).filter(|all| all.iter().all(|config| !describe(config).contains('@')));
        let Some(configs @ [first, ..]) = configs.as_deref() else {
            return Err(Error::NotAStore {
                place: "the PostgreSQL URL".into(),
                reason: "write it as postgres://user:password@host:port/database, with only libpq's options, and \
                         percent-encode any punctuation in the password"
                    .into(),
            });
        };
        let place = format!("{} (namespace {namespace:?})", describe(first));
        if !(1..=MAX_NAMESPACE_LEN).contains(&namespace.len()) || namespace.contains('\0') {
            let reason = format!("a namespace must have 1 to {MAX_NAMESPACE_LEN} bytes, and no NUL");
            return Err(Error::NotAStore { place, reason });
        }
        let patience = first.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let hosts = configs.iter().map(|config| Candidate::new(config.clone(), &ssl)).collect::<Result<_, _>>();
        let hosts = hosts.map_err(|why| Error::unavailable(format_args!("{place}: {why}")))?;
        Ok(Server { hosts, patience, namespace: namespace.into(), place })
    }

    /// The connection closes when the client is dropped, or at once when `ended` is cancelled.
    pub async fn connect(&self, ended: CancellationToken) -> Result<Client, Error> {
        self.listen(ended, |_| {}).await
    }

    /// The same, and `hear` gets the payload of each notification. It is dropped with the connection.
    pub async fn listen(
        &self,
        ended: CancellationToken,
        hear: impl Fn(&str) + Send + 'static,
    ) -> Result<Client, Error> {
        let (client, mut connection) = self.find_primary().await?;
        // If it fails, so do the client's queries.
        tokio::spawn(ended.run_until_cancelled_owned(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    hear(notification.payload());
                }
            }
        }));
        self.within_time(async { client.batch_execute(SESSION).await.map_err(|error| self.error(error)) }).await?;
        Ok(client)
    }

    async fn find_primary(&self) -> Result<(Client, Connection), Error> {
        let mut failures = String::new();
        for host in &*self.hosts {
            let why = match tokio::time::timeout(self.patience, host.connect()).await {
                Ok(Ok(connected)) => return Ok(connected),
                Ok(Err(why)) => why,
                Err(_) => format!("no answer within {:?}", self.patience),
            };
            let place = if failures.is_empty() { self.place.clone() } else { format!("; {}", describe(&host.config)) };
            write!(failures, "{place}: {why}").ok();
        }
        Err(Error::unavailable(failures))
    }

    /// There is time for `work` to try every host.
    pub async fn within_time<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let limit = self.patience.saturating_mul(self.hosts.len() as u32);
        let silent = |_| Error::unavailable(format_args!("{}: no answer within {limit:?}", self.place));
        tokio::time::timeout(limit, work).await.map_err(silent)?
    }

    pub fn error(&self, error: tokio_postgres::Error) -> Error {
        Error::unavailable(format_args!("{}: {}", self.place, cause(&error)))
    }
}

impl Candidate {
    fn new(mut config: Config, ssl: &BTreeMap<String, String>) -> Result<Candidate, String> {
        let host = match (config.get_hostaddrs(), config.get_hosts()) {
            ([address], _) => Some(address.to_string()),
            (_, [Host::Tcp(name)]) => Some(name.clone()),
            _ => None,
        };
        if let Some(password) = std::env::var("PGPASSWORD").ok().filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("sprag");
        }
        if config.get_tcp_user_timeout().is_none() {
            config.tcp_user_timeout(NETWORK_TIMEOUT).keepalives_idle(NETWORK_TIMEOUT / 2);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(ADDRESS_TIMEOUT);
        }
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        Ok(Candidate { config, tls: Tls::new(ssl, host.as_deref())? })
    }

    async fn connect(&self) -> Result<(Client, Connection), String> {
        let Candidate { config, tls } = self;
        let attempt =
            |mode| Box::pin(async move { config.clone().ssl_mode(mode).connect(tls.connector.clone()).await });
        let error = match attempt(tls.attempts.first().copied().unwrap_or(SslMode::Require)).await {
            Ok(connected) => return Ok(connected),
            Err(error) => error,
        };
        let why = cause(&error);
        // Neither has to do with TLS. The library tells the kind of an error only in its text.
        if error.code() == Some(&SqlState::INVALID_PASSWORD) || why.starts_with("error connecting") {
            return Err(why);
        }
        match tls.attempts.get(1) {
            Some(&mode) if let Ok(connected) = attempt(mode).await => {
                let how = if mode == SslMode::Disable { "without" } else { "with" };
                tracing::warn!("{} is used {how} TLS, as the first attempt failed: {why}", describe(config));
                Ok(connected)
            }
            _ if tls.is_required_by_default && (why.contains("TLS") || why.contains("SSL")) => {
                Err(format!("{why}; TLS is required beyond loopback, unless the URL has sslmode=disable"))
            }
            _ => Err(why),
        }
    }
}

pub fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(cause), _) => cause.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// The URL without these options, and their values.
fn without_options(url: &str, names: &[&str]) -> (String, BTreeMap<String, String>) {
    let Some((base, query)) = url.rsplit_once('?') else { return (url.into(), BTreeMap::new()) };
    let is_named = |pair: &&str| pair.split_once('=').is_some_and(|(name, _)| names.contains(&name));
    let (named, rest): (Vec<_>, Vec<_>) = query.split('&').partition(is_named);
    let named = named.iter().filter_map(|pair| pair.split_once('='));
    let named = named.map(|(name, value)| (name.into(), percent_decode_str(value).decode_utf8_lossy().into()));
    (format!("{base}?{}", rest.join("&")), named.collect())
}

/// Refuses libpq's `key=value` form, from which the options for TLS would not be read.
fn one_for_each_host(url: &str) -> Option<Vec<Config>> {
    let all: Config = url.parse().ok()?;
    let (hosts, addresses, ports) = (all.get_hosts(), all.get_hostaddrs(), all.get_ports());
    let count = hosts.len().max(addresses.len());
    let fits = |len| len == 0 || len == count;
    if !fits(hosts.len()) || !fits(addresses.len()) || !(fits(ports.len()) || ports.len() == 1) {
        return None;
    }
    // A `Config` cannot be rid of its hosts.
    let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"))?;
    let (login, rest) = rest.split_at_checked(rest.find('@').map_or(0, |at| at + 1))?;
    let rest = rest.trim_start_matches(|it| it != '/' && it != '?');
    let (rest, _) = without_options(rest, &["host", "hostaddr", "port"]);
    let common: Config = format!("postgres://{login}{rest}").parse().ok()?;
    let one = |index: usize| {
        let mut config = common.clone();
        match hosts.get(index) {
            Some(Host::Tcp(name)) => config.host(name),
            #[cfg(unix)]
            Some(Host::Unix(path)) => config.host_path(path),
            // There is no handshake without a name.
            None => config.host(addresses.get(index)?.to_string()),
        };
        addresses.get(index).map(|address| config.hostaddr(*address));
        ports.get(index).or(ports.first()).map(|port| config.port(*port));
        Some(config)
    };
    (0..count).map(one).collect()
}

fn describe(config: &Config) -> String {
    let mut text = String::from("postgres://");
    match config.get_hosts().first() {
        Some(Host::Tcp(host)) => text.push_str(host),
        #[cfg(unix)]
        Some(Host::Unix(path)) => text.push_str(&path.to_string_lossy()),
        None => {}
    }
    if let Some(port) = config.get_ports().first() {
        write!(text, ":{port}").ok();
    }
    text + "/" + config.get_dbname().unwrap_or_default()
}
