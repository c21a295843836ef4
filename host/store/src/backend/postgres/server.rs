//! Reaching a database and readying it.

use std::error::Error as _;
use std::fmt::Write as _;
use std::time::Duration;

use tokio_postgres::config::Host;
use tokio_postgres::{Client, Config, NoTls};

use crate::Error;

/// The version of `schema.sql`.
const FORMAT: u32 = 1;

/// With the longest key, it still fits in an index entry.
const MAX_NAMESPACE_LEN: usize = 255;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a silent network takes to count as a broken connection.
const NETWORK_TIMEOUT: Duration = Duration::from_secs(30);

/// What a connection needs, whatever the server's defaults are.
const SESSION: &str = "
    -- sprag_apply must see what was committed while it waited for its locks.
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    -- Every query follows the primary key, and a plan made while the table was small must too.
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
    SET plan_cache_mode = force_generic_plan;
    -- The server frees the lock of a writer that has vanished.
    SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
";

#[derive(Clone)]
pub struct Server {
    config: Config,
    pub namespace: String,
    /// The database and namespace, for messages. It has no password.
    pub place: String,
}

impl Server {
    pub fn new(url: &str, namespace: &str) -> Result<Server, Error> {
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
        if config.get_application_name().is_none() {
            config.application_name("sprag");
        }
        if config.get_tcp_user_timeout().is_none() {
            config.tcp_user_timeout(NETWORK_TIMEOUT).keepalives_idle(NETWORK_TIMEOUT / 2);
        }
        Ok(Server { config, namespace: namespace.into(), place })
    }

    /// The connection closes when the client is dropped.
    pub async fn connect(&self) -> Result<Client, Error> {
        let limit = self.config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let connected = tokio::time::timeout(limit, self.config.connect(NoTls)).await;
        let connected = connected.map_err(|_| Error::unavailable(format_args!("{}: no answer", self.place)))?;
        let (client, connection) = connected.map_err(|error| self.error(error))?;
        // If it fails, so do the client's queries.
        tokio::spawn(connection);
        client.batch_execute(SESSION).await.map_err(|error| self.error(error))?;
        Ok(client)
    }

    /// Creates the schema if it is missing, and refuses a newer one.
    pub async fn check_schema(&self, client: &Client) -> Result<(), Error> {
        // One statement, so that a node that freezes halfway holds no lock.
        let create = format!(
            "DO $create$ BEGIN
                PERFORM pg_advisory_xact_lock(hashtextextended('sprag_format', 0));
                IF NOT EXISTS (
                    SELECT FROM pg_tables WHERE tablename = 'sprag_format' AND schemaname = ANY (current_schemas(false))
                ) THEN
                    {}
                    INSERT INTO sprag_format VALUES ({FORMAT});
                END IF;
            END $create$",
            include_str!("schema.sql")
        );
        let version = async {
            client.batch_execute(&create).await?;
            client.query_one("SELECT version FROM sprag_format", &[]).await?.try_get::<_, i32>(0)
        };
        match version.await.map_err(|error| self.error(error))?.unsigned_abs() {
            found if found > FORMAT => Err(Error::NewerFormat { place: self.place.clone(), found, supported: FORMAT }),
            _ => Ok(()),
        }
    }

    pub fn error(&self, error: tokio_postgres::Error) -> Error {
        match (error.as_db_error(), error.source()) {
            (Some(cause), _) => Error::unavailable(format_args!("{}: {}", self.place, cause.message())),
            (None, Some(cause)) => Error::unavailable(format_args!("{}: {error}: {cause}", self.place)),
            (None, None) => Error::unavailable(format_args!("{}: {error}", self.place)),
        }
    }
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
