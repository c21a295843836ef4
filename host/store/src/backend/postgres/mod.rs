//! The back end on PostgreSQL. What runs on the server is in `formats/`.

mod batch;
mod bells;
mod reader;
mod schema;
mod server;
mod tls;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio_postgres::{Client, Statement};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::bells::Bells;
use self::reader::{Getter, Scanner};
use self::server::Server;
use crate::{Check, Commit, Error, Limit, Proposal, Range, Row, Seat, Shared, Snapshot, Stamp, Store, Write};

/// The lock that an incarnation's writer holds for as long as its connection lasts. Locks named by two numbers are
/// apart from those that batches take.
const PRESENCE: &str = "(sprag_realm($1) >> 32)::integer, it::bit(32)::integer";

/// A store in one namespace of a PostgreSQL database, which several nodes can share.
pub struct PostgresStore {
    server: Server,
    /// `None` after a close, or a failure to reconnect.
    session: Mutex<Option<Arc<Session>>>,
    bells: Arc<Bells>,
    seat: Seat,
}

struct Session {
    writer: Client,
    judge: Statement,
    getter: Getter,
    scanner: Scanner,
    is_acquired: bool,
    /// Ends its connections, and so any query that hangs on one.
    ended: CancellationToken,
    _ender: DropGuard,
}

impl PostgresStore {
    /// Connects, and creates Sprag's tables or brings them up to date if it must.
    ///
    /// ```no_run
    /// # use sprag_store::PostgresStore;
    /// # async fn connect() -> Result<(), sprag_store::Error> {
    /// let store = PostgresStore::connect("postgres://sprag@localhost/shop?sslmode=require", "sprag").await?;
    /// # Ok(()) }
    /// ```
    pub async fn connect(url: &str, namespace: &str) -> Result<PostgresStore, Error> {
        let server = Server::new(url, namespace)?;
        let session = Mutex::new(Some(Arc::new(Session::open(&server).await?)));
        Ok(PostgresStore { server, session, bells: Arc::default(), seat: Seat::default() })
    }

    fn session(&self) -> Result<Arc<Session>, Error> {
        self.session.lock().clone().ok_or_else(|| Error::unavailable(format_args!("{} is closed", self.server.place)))
    }
}

impl Session {
    async fn open(server: &Server) -> Result<Session, Error> {
        let ended = CancellationToken::new();
        let (_ender, writer) = (ended.clone().drop_guard(), server.connect(ended.clone()).await?);
        let (judge, getter, scanner) = server
            .within_time(Box::pin(async {
                schema::prepare(server, &writer).await?;
                let unsynced = writer.query_typed("SELECT WHERE current_setting('fsync') = 'off'", &[]).await;
                if !unsynced.map_err(|error| server.error(error))?.is_empty() {
                    tracing::warn!("{}: `fsync` is off, so a power cut can lose what was acknowledged", server.place);
                }
                let judge = async { writer.prepare(batch::JUDGE).await.map_err(|error| server.error(error)) };
                tokio::try_join!(judge, Getter::connect(server, ended.clone()), Scanner::connect(server, ended.clone()))
            }))
            .await?;
        Ok(Session { writer, judge, getter, scanner, is_acquired: false, ended, _ender })
    }

    async fn judge(
        &self,
        server: &Server,
        stamp: Stamp,
        fence: Option<&Bytes>,
        batch: &[Proposal],
    ) -> Result<Option<Vec<bool>>, Error> {
        let refused = batch::judge((&self.writer, &self.judge), &server.namespace, stamp, fence, batch).await;
        Ok(refused.map_err(|error| server.error(error))?.map(|refused| {
            let mut verdicts = vec![true; batch.len()];
            refused
                .into_iter()
                .for_each(|number| verdicts.get_mut(number as usize).into_iter().for_each(|it| *it = false));
            verdicts
        }))
    }

    async fn next_incarnation(&self, server: &Server) -> Result<u32, Error> {
        loop {
            let (key, last) = (Bytes::new(), self.getter.get(&[]).await?.map(|row| row.stamp));
            let stamp = Stamp { incarnation: last.unwrap_or_default().incarnation.wrapping_add(1).max(1), sequence: 0 };
            let (checks, writes) =
                (vec![Check::Key(key.clone(), last)], vec![Write { key, value: Some(Bytes::new()) }]);
            if self.judge(server, stamp, None, &[Proposal { checks, writes, ..Proposal::default() }]).await?
                == Some(vec![true])
            {
                let attend = format!("SELECT pg_advisory_lock_shared({PRESENCE}) FROM (SELECT $2::bigint AS it) AS _");
                let attending = self.writer.execute(&attend, &[&server.namespace, &i64::from(stamp.incarnation)]).await;
                return attending.map(|_| stamp.incarnation).map_err(|error| server.error(error));
            }
        }
    }
}

#[async_trait]
impl Store for PostgresStore {
    fn seat(&self) -> &Seat {
        &self.seat
    }

    async fn acquire(&self) -> Result<u32, Error> {
        let (server, last) = (&self.server, self.session.lock().take());
        last.iter().filter(|last| last.is_acquired).for_each(|last| last.ended.cancel());
        let mut session = match last.and_then(Arc::into_inner).filter(|last| !last.is_acquired) {
            Some(unused) => unused,
            None => Session::open(server).await?,
        };
        let incarnation = server.within_time(session.next_incarnation(server)).await?;
        let listening = self.bells.clone().keep(server.clone(), incarnation, session.ended.clone());
        tokio::spawn(session.ended.clone().run_until_cancelled_owned(listening));
        session.is_acquired = true;
        *self.session.lock() = Some(Arc::new(session));
        Ok(incarnation)
    }

    async fn get(&self, key: &[u8]) -> Result<Option<Row>, Error> {
        self.session()?.getter.get(key).await
    }

    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error> {
        self.session()?.scanner.scan(range, limit).await
    }

    async fn snapshot(&self) -> Result<Box<dyn Snapshot>, Error> {
        let scanner = Scanner::connect(&self.server, CancellationToken::new()).await?;
        // The first query fixes the moment.
        let begin = scanner.client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT 1").await;
        begin.map_err(|error| self.server.error(error))?;
        Ok(Box::new(scanner))
    }

    async fn apply(&self, Commit { stamp, writes }: Commit) -> Result<(), Error> {
        self.judge(stamp, None, &[Proposal { writes, ..Proposal::default() }]).await.map(drop)
    }

    fn shared(&self) -> Option<&dyn Shared> {
        Some(self)
    }

    async fn close(&self) -> Result<(), Error> {
        let Some(session) = self.session.lock().take() else { return Ok(()) };
        let ended = session.ended.clone();
        // Without their clients the connections say goodbye, which keeps complaints out of the server's log.
        let ender = Arc::into_inner(session).map(|session| session._ender);
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        drop(ender);
        ended.cancel();
        Ok(())
    }
}

#[async_trait]
impl Shared for PostgresStore {
    async fn judge(&self, stamp: Stamp, fence: Option<&Bytes>, batch: &[Proposal]) -> Result<Option<Vec<bool>>, Error> {
        self.session()?.judge(&self.server, stamp, fence, batch).await
    }

    async fn disconnected(&self, incarnations: &[u32]) -> Result<Vec<u32>, Error> {
        use tokio_postgres::types::Type;
        let (session, all) = (self.session()?, Vec::from_iter(incarnations.iter().map(|it| i64::from(*it))));
        let free = format!("SELECT ARRAY(SELECT it FROM unnest($2) AS it WHERE pg_try_advisory_xact_lock({PRESENCE}))");
        let row = session
            .scanner
            .client
            .query_typed_one(&free, &[(&self.server.namespace, Type::TEXT), (&all, Type::INT8_ARRAY)])
            .await;
        let free = row.and_then(|row| row.try_get::<_, Vec<i64>>(0)).map_err(|error| self.server.error(error))?;
        Ok(free.into_iter().map(|it| it as u32).collect())
    }

    async fn rung(&self, for_everyone: bool) {
        if for_everyone { &self.bells.everyones } else { &self.bells.own }.notified().await;
    }
}
