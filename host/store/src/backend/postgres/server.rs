//! Reaching a database.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::fmt::Write as _;
use std::future::poll_fn;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_util::sync::CancellationToken;

use super::tls::{self, Tls};
use crate::Error;

/// With the longest key, it still fits in an index entry.
const MAX_NAMESPACE_LEN: usize = 255;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a silent network takes to count as a broken connection.
const NETWORK_TIMEOUT: Duration = Duration::from_secs(30);

/// What a connection needs, whatever the server's defaults are.
const SESSION: &str = "
    -- sprag_judge must see what was committed while it waited for its locks.
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    -- Every query follows the primary key, and a plan made while the table was small must too.
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
    SET plan_cache_mode = force_generic_plan; SET work_mem = '32MB';
    -- The server ends the connections of a node that has vanished.
    SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
";

#[derive(Clone)]
pub struct Server {
    config: Config,
    tls: Tls,
    pub namespace: String,
    /// The database and namespace, for messages. It has no password.
    pub place: String,
}

impl Server {
    pub fn new(url: &str, namespace: &str) -> Result<Server, Error> {
        let (url, ssl) = without_ssl_options(url);
        // The parser's message may quote the URL, and an `@` after the first means that it cut the password in two.
        let config = url.parse::<Config>().ok().map(|config| (describe(&config), config));
        let Some((database, mut config)) = config.filter(|(database, _)| !database.contains('@')) else {
            return Err(Error::NotAStore {
                place: "the PostgreSQL URL".into(),
                reason: "write it as postgres://user:password@host:port/database, with only libpq's options, and \
                         percent-encode any punctuation in the password"
                    .into(),
            });
        };
        let place = format!("{database} (namespace {namespace:?})");
        if !(1..=MAX_NAMESPACE_LEN).contains(&namespace.len()) || namespace.contains('\0') {
            let reason = format!("a namespace must have 1 to {MAX_NAMESPACE_LEN} bytes, and no NUL");
            return Err(Error::NotAStore { place, reason });
        }
        let mut tls = Tls::new(&ssl).map_err(|why| Error::unavailable(format_args!("{place}: {why}")))?;
        if !config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_))) && config.get_hostaddrs().is_empty() {
            tls.attempts = &[SslMode::Disable];
        }
        if let Some(password) = std::env::var("PGPASSWORD").ok().filter(|_| config.get_password().is_none()) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("sprag");
        }
        if config.get_tcp_user_timeout().is_none() {
            config.tcp_user_timeout(NETWORK_TIMEOUT).keepalives_idle(NETWORK_TIMEOUT / 2);
        }
        Ok(Server { config, tls, namespace: namespace.into(), place })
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
        self.within_time(async {
            let attempt = |mode| {
                Box::pin(async move { self.config.clone().ssl_mode(mode).connect(self.tls.connector.clone()).await })
            };
            let mut connected = attempt(self.tls.attempts.first().copied().unwrap_or(SslMode::Require)).await;
            if let (Err(first), Some(mode)) = (&connected, self.tls.attempts.get(1))
                && first.code() != Some(&tokio_postgres::error::SqlState::INVALID_PASSWORD)
            {
                connected = attempt(*mode).await.or(connected);
            }
            let (client, mut connection) = connected.map_err(|error| self.error(error))?;
            // If it fails, so do the client's queries.
            tokio::spawn(ended.run_until_cancelled_owned(async move {
                while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                    if let AsyncMessage::Notification(notification) = message {
                        hear(notification.payload());
                    }
                }
            }));
            client.batch_execute(SESSION).await.map_err(|error| self.error(error))?;
            Ok(client)
        })
        .await
    }

    pub async fn within_time<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let limit = self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let silent = |_| Error::unavailable(format_args!("{}: no answer within {limit:?}", self.place));
        tokio::time::timeout(limit, work).await.map_err(silent)?
    }

    pub fn error(&self, error: tokio_postgres::Error) -> Error {
        Error::unavailable(format_args!("{}: {}", self.place, cause(&error)))
    }
}

pub fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(cause), _) => cause.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// tokio-postgres knows only some of them.
fn without_ssl_options(url: &str) -> (String, BTreeMap<String, String>) {
    let Some((base, query)) = url.rsplit_once('?') else { return (url.into(), BTreeMap::new()) };
    let is_ssl = |pair: &&str| pair.split_once('=').is_some_and(|(name, _)| tls::OPTIONS.contains(&name));
    let (ssl, rest): (Vec<_>, Vec<_>) = query.split('&').partition(is_ssl);
    let ssl = ssl.iter().filter_map(|pair| pair.split_once('='));
    let ssl = ssl.map(|(name, value)| (name.into(), percent_decode_str(value).decode_utf8_lossy().into()));
    (format!("{base}?{}", rest.join("&")), ssl.collect())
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
