//! Reading rows.

use std::collections::HashMap;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};
use tokio_postgres::{Client, Statement};
use tokio_util::sync::CancellationToken;

use super::{batch, server::Server};
use crate::{Error, Limit, Range, Row, Snapshot, Stamp};

const KEYS_TO_A_QUERY: usize = 256;

type Wanted = (Bytes, oneshot::Sender<Result<Option<Row>, Error>>);

/// A connection that asks for all the keys that have come to be wanted during its last query.
pub struct Getter(mpsc::UnboundedSender<Wanted>);

impl Getter {
    pub async fn connect(server: &Server, ended: CancellationToken) -> Result<Getter, Error> {
        let (client, server) = (server.connect(ended).await?, server.clone());
        let query =
            client.prepare("SELECT key, stamp, value FROM sprag_rows WHERE namespace = $1 AND key = ANY ($2)").await;
        let query = query.map_err(|error| server.error(error))?;
        let (sender, mut receiver) = mpsc::unbounded_channel::<Wanted>();
        tokio::spawn(async move {
            let mut wanted = Vec::new();
            while receiver.recv_many(&mut wanted, KEYS_TO_A_QUERY).await > 0 {
                let keys: Vec<&[u8]> = wanted.iter().map(|(key, _)| &key[..]).collect();
                let found = rows(&server, client.query(&query, &[&server.namespace, &keys]).await);
                let found =
                    found.map(|rows| rows.into_iter().map(|row| (row.key.clone(), row)).collect::<HashMap<_, _>>());
                for (key, answer) in wanted.drain(..) {
                    drop(answer.send(found.as_ref().map(|rows| rows.get(&key).cloned()).map_err(Error::clone)));
                }
            }
        });
        Ok(Getter(sender))
    }

    pub async fn get(&self, key: &[u8]) -> Result<Option<Row>, Error> {
        let (answer, answered) = oneshot::channel();
        drop(self.0.send((Bytes::copy_from_slice(key), answer)));
        answered.await.map_err(|_| Error::unavailable("its connection has ended"))?
    }
}

/// A connection that pipelines scans.
pub struct Scanner {
    server: Server,
    pub client: Client,
    query: Statement,
}

impl Scanner {
    pub async fn connect(server: &Server, ended: CancellationToken) -> Result<Scanner, Error> {
        let client = server.connect(ended).await?;
        let query = client.prepare("SELECT key, stamp, value FROM sprag_scan($1, $2, $3, $4, $5, $6)").await;
        Ok(Scanner { server: server.clone(), query: query.map_err(|error| server.error(error))?, client })
    }
}

/// It is one while it is inside a repeatable-read transaction.
#[async_trait]
impl Snapshot for Scanner {
    async fn scan(&self, range: &Range, limit: Limit) -> Result<Vec<Row>, Error> {
        let (Scanner { server, client, query }, (low, high)) = (self, batch::bounds(range));
        let [count, bytes] = [limit.rows, limit.bytes].map(|limit| i64::try_from(limit).unwrap_or(i64::MAX));
        rows(server, client.query(query, &[&server.namespace, &low, &high, &limit.reverse, &count, &bytes]).await)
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
