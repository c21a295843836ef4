//! The back end on PostgreSQL. What runs on the server is in `schema.sql`.

mod batch;
mod server;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Statement};

use self::server::Server;
use crate::{Check, Commit, Error, Limit, Range, Row, Seat, Snapshot, Stamp, Store, Tenure, Verdict, Write};

/// Connections for reads, each of which pipelines its queries. Batches have one of their own.
const READERS: usize = 3;

/// The lock that the sole writer holds for as long as its connection lasts.
const WRITER_SLOT: i32 = batch::KEY_SLOTS;

/// A store in one namespace of a PostgreSQL database.
pub struct PostgresStore {
    server: Server,
    /// `None` after a close, or a failure to reconnect.
    session: Mutex<Option<Arc<Session>>>,
    /// The server process that last took the writer's lock for us, and when it started.
    lock_holder: Mutex<Option<(i32, SystemTime)>>,
    seat: Seat,
}

struct Session {
    writer: Client,
    apply: Statement,
    readers: Vec<Reader>,
    reads: AtomicUsize,
    /// The stamp of the fence, once this is the sole writer's session.
    fence: Option<Vec<u8>>,
}

struct Reader {
    client: Client,
    get: Statement,
    scan: Statement,
}

impl PostgresStore {
    /// Connects without TLS, and creates Sprag's tables if the database lacks them.
    ///
    /// [`Db::open`](crate::Db::open) then takes the namespace, or returns [`Error::Locked`].
    ///
    /// ```no_run
    /// # use sprag_store::PostgresStore;
    /// # async fn connect() -> Result<(), sprag_store::Error> {
    /// let store = PostgresStore::connect("postgres://sprag@localhost/shop", "sprag").await?;
    /// # Ok(()) }
    /// ```
    pub async fn connect(url: &str, namespace: &str) -> Result<PostgresStore, Error> {
        let server = Server::new(url, namespace)?;
        let session = Mutex::new(Some(Arc::new(Session::open(&server).await?)));
        Ok(PostgresStore { server, session, lock_holder: Mutex::new(None), seat: Seat::default() })
    }

    fn session(&self) -> Result<Arc<Session>, Error> {
        self.session.lock().clone().ok_or_else(|| Error::unavailable(format_args!("{} is closed", self.server.place)))
    }

    async fn lock(&self, writer: &Client) -> Result<(), tokio_postgres::Error> {
        // After a network failure the server may not know yet that our last connection is gone.
        let last = *self.lock_holder.lock();
        if let Some((pid, started)) = last {
            let end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND backend_start = $2";
            writer.execute(end, &[&pid, &started]).await?;
        }
        // The short wait is for the server to notice that a killed process has gone.
        let lock = "SELECT pid, backend_start, set_config('lock_timeout', '1s', true), \
                    pg_advisory_lock(sprag_lock($1, $2)) FROM pg_stat_activity WHERE pid = pg_backend_pid()";
        let holder = writer.query_one(lock, &[&self.server.namespace, &WRITER_SLOT]).await?;
        *self.lock_holder.lock() = Some((holder.try_get(0)?, holder.try_get(1)?));
        Ok(())
    }
}

impl Session {
    async fn open(server: &Server) -> Result<Session, Error> {
        let writer = server.connect().await?;
        server.check_schema(&writer).await?;
        let apply = writer.prepare(batch::APPLY).await.map_err(|error| server.error(error))?;
        let mut readers = Vec::new();
        for _ in 0..READERS {
            readers.push(Reader::connect(server).await?);
        }
        Ok(Session { writer, apply, readers, reads: AtomicUsize::new(0), fence: None })
    }

    fn reader(&self) -> &Reader {
        &self.readers[self.reads.fetch_add(1, Ordering::Relaxed) % READERS]
    }

    async fn get(&self, server: &Server, key: &[u8]) -> Result<Option<Row>, Error> {
        let Reader { client, get, .. } = self.reader();
        Ok(rows(server, client.query(get, &[&server.namespace, &self.fence, &key]).await)?.pop())
    }

    async fn apply(&self, server: &Server, commits: &[Commit]) -> Result<Vec<Verdict>, Error> {
        batch::apply(&self.writer, &self.apply, &server.namespace, commits).await.map_err(|error| server.error(error))
    }
}

impl Reader {
    async fn connect(server: &Server) -> Result<Reader, Error> {
        let client = server.connect().await?;
        let prepare = async |query| client.prepare(query).await.map_err(|error| server.error(error));
        let get = prepare("SELECT key, stamp, value FROM sprag_get($1, $2, $3)").await?;
        let scan = prepare("SELECT key, stamp, value FROM sprag_scan($1, $2, $3, $4, $5, $6, $7)").await?;
        Ok(Reader { client, get, scan })
    }

    async fn scan(
        &self,
        server: &Server,
        fence: Option<&[u8]>,
        range: &Range,
        limit: Limit,
    ) -> Result<Vec<Row>, Error> {
        let (low, high) = batch::bounds(range);
        let [count, bytes] = [limit.rows, limit.bytes].map(|limit| i64::try_from(limit).unwrap_or(i64::MAX));
        let (Reader { client, scan, .. }, namespace) = (self, &server.namespace);
        rows(server, client.query(scan, &[namespace, &fence, &low, &high, &limit.reverse, &count, &bytes]).await)
    }
}

/// A connection of its own, inside one repeatable-read transaction.
struct Frozen(Server, Reader);

#[async_trait]
impl Snapshot for Frozen {
    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error> {
        self.1.scan(&self.0, None, range, limit).await
    }
}

fn rows(server: &Server, reply: Result<Vec<tokio_postgres::Row>, tokio_postgres::Error>) -> Result<Vec<Row>, Error> {
    let parse = |row: &tokio_postgres::Row| {
        let column = |index| row.try_get::<_, &[u8]>(index).map_err(|error| server.error(error));
        let unstamped = || Error::unavailable(format_args!("{}: a row has no stamp", server.place));
        let (stamp, _) = Stamp::split(column(1)?).ok_or_else(unstamped)?;
        Ok(Row { key: Bytes::copy_from_slice(column(0)?), value: Bytes::copy_from_slice(column(2)?), stamp })
    };
    reply.map_err(|error| server.error(error))?.iter().map(parse).collect()
}

#[async_trait]
impl Store for PostgresStore {
    fn seat(&self) -> &Seat {
        &self.seat
    }

    async fn acquire(&self) -> Result<Tenure, Error> {
        let server = &self.server;
        let locked = || Error::Locked { place: server.place.clone() };
        let unused = self.session.lock().take().and_then(Arc::into_inner).filter(|session| session.fence.is_none());
        let mut session = match unused {
            Some(session) => session,
            None => Session::open(server).await?,
        };
        self.lock(&session.writer).await.map_err(|error| match error.code() {
            Some(&SqlState::LOCK_NOT_AVAILABLE) => locked(),
            _ => server.error(error),
        })?;

        // Moving the fence waits for any batch that is checking it, and refuses all that come later.
        let key = Bytes::new();
        let last = session.get(server, &key).await?.map(|row| row.stamp);
        let stamp = Stamp { incarnation: last.unwrap_or_default().incarnation.wrapping_add(1), sequence: 0 };
        let writes = vec![Write { key: key.clone(), value: Some(Bytes::new()) }];
        let commit = Commit { stamp, checks: vec![Check::Key(key.clone(), last)], writes };
        if session.apply(server, &[commit]).await? != [Verdict::Accepted] {
            return Err(locked());
        }
        session.fence = Some(stamp.to_bytes().to_vec());
        *self.session.lock() = Some(Arc::new(session));
        Ok(Tenure { incarnation: stamp.incarnation, fence: Some(Check::Key(key, Some(stamp))) })
    }

    async fn get(&self, key: &[u8]) -> Result<Option<Row>, Error> {
        self.session()?.get(&self.server, key).await
    }

    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error> {
        let session = self.session()?;
        session.reader().scan(&self.server, session.fence.as_deref(), range, limit).await
    }

    async fn snapshot(&self) -> Result<Box<dyn Snapshot>, Error> {
        let reader = Reader::connect(&self.server).await?;
        // The first query fixes the moment.
        let begin = reader.client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1").await;
        begin.map_err(|error| self.server.error(error))?;
        Ok(Box::new(Frozen(self.server.clone(), reader)))
    }

    async fn apply(&self, batch: Vec<Commit>) -> Result<Vec<Verdict>, Error> {
        self.session()?.apply(&self.server, &batch).await
    }

    async fn close(&self) -> Result<(), Error> {
        let Some(session) = self.session.lock().take() else { return Ok(()) };
        // If this fails the connection is gone, and its lock with it.
        session.writer.batch_execute("SELECT pg_advisory_unlock_all()").await.ok();
        Ok(())
    }
}
