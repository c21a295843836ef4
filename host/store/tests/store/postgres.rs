//! What only a shared database has to get right.

use std::sync::Arc;

use sprag_store::*;
use tokio::task::JoinSet;
use tokio_postgres::{Client, NoTls};

use crate::contract::commit;
use crate::{ALL, dump, is_unavailable, open, save};

fn url() -> String {
    std::env::var("SPRAG_TEST_POSTGRES").expect(
        "set SPRAG_TEST_POSTGRES to the URL of a scratch database, such as postgres://postgres@127.0.0.1/postgres, \
         or leave these tests out with `-- --skip postgres`",
    )
}

fn url_with(option: &str) -> String {
    format!("{}{}{option}", url(), if url().contains('?') { '&' } else { '?' })
}

pub fn namespace() -> String {
    format!("test_{}", fastrand::u64(..))
}

pub async fn connect(namespace: &str) -> PostgresStore {
    PostgresStore::connect(&url(), namespace).await.unwrap()
}

async fn administrator() -> Client {
    let (client, connection) = tokio_postgres::connect(&url(), NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// A `Db` whose connections can be told by the namespace's name.
async fn named(namespace: &str) -> Db {
    open(PostgresStore::connect(&url_with(&format!("application_name={namespace}")), namespace).await.unwrap()).await
}

/// Ends the connection that holds the lock of a `named` one, and leaves its others.
async fn cut_writer(namespace: &str) {
    let cut = "SELECT pg_terminate_backend(pid, 10000) FROM pg_locks JOIN pg_stat_activity USING (pid) \
               WHERE locktype = 'advisory' AND application_name = $1";
    assert_eq!(administrator().await.execute(cut, &[&namespace]).await.unwrap(), 1);
}

#[tokio::test]
async fn a_namespace_has_one_writer_and_its_own_rows() {
    let name = namespace();
    let db = open(connect(&name).await).await;
    save(&db, "a", "1").await.unwrap();
    let error = Db::open(Arc::new(connect(&name).await)).await.err().unwrap();
    assert!(matches!(&error, Error::Locked { place } if place.contains(&name)), "{error}");
    assert_eq!(dump(&open(connect(&format!("{name}'; --")).await).await).await, "");
    save(&db, "b", "2").await.unwrap();
    db.close().await.unwrap();
    assert_eq!(dump(&open(connect(&name).await).await).await, "a=1 b=2");
}

#[tokio::test]
async fn reopen_reconnects() {
    let name = namespace();
    let db = named(&name).await;
    save(&db, "a", "1").await.unwrap();
    cut_writer(&name).await;
    assert_eq!(save(&db, "lost", "").await, Err(db.failed().await));
    let db = db.reopen().await.unwrap();
    save(&db, "b", "2").await.unwrap();
    assert_eq!(dump(&db).await, "a=1 b=2");
}

#[tokio::test]
async fn a_replaced_writer_can_neither_read_nor_come_back() {
    for by_scan in [false, true] {
        let name = namespace();
        let old = named(&name).await;
        cut_writer(&name).await;
        let new = open(connect(&name).await).await;
        save(&new, "a", "1").await.unwrap();
        let read =
            if by_scan { old.scan(Range::default(), ALL).await.map(drop) } else { old.get(b"a").await.map(drop) };
        assert!(read.unwrap_err().to_string().contains("taken it over"));
        assert!(matches!(old.reopen().await, Err(Error::Locked { .. })));
        save(&new, "b", "2").await.unwrap();
    }
}

#[tokio::test]
async fn the_fence_refuses_a_batch_from_a_replaced_writer() {
    let name = namespace();
    let old = open(connect(&name).await).await;
    // As a successor would have left it, while the old writer's connection still works.
    let take_over = "UPDATE sprag_rows SET stamp = '\\x000000020000000000000000' WHERE namespace = $1 AND key = ''";
    assert_eq!(administrator().await.execute(take_over, &[&name]).await.unwrap(), 1);
    assert!(is_unavailable(save(&old, "late", "").await));
    assert_eq!(connect(&name).await.get(b"late").await, Ok(None));
}

#[tokio::test]
async fn concurrent_writers_are_judged_as_if_one_at_a_time() {
    let (name, mut writers) = (namespace(), JoinSet::new());
    for writer in 0..4 {
        let store = connect(&name).await;
        writers.spawn(async move {
            let mut sequence = writer << 32;
            // Each adds a row under a new key and the count of those it saw, which no row lock could protect.
            for prefix in ["key", "range"] {
                let mut accepted = 0;
                while accepted < 15 {
                    sequence += 1;
                    let range = Range::prefix(prefix.as_bytes());
                    let rows = store.scan(&range, ALL).await.unwrap();
                    let count = rows.len().to_string();
                    let (key, check) = match prefix {
                        "key" => (format!("key{count}"), Check::Key(format!("key{count}").into(), None)),
                        _ => (format!("range{sequence}"), Check::Range(range, Digest::of(&rows))),
                    };
                    let verdicts = store.apply(vec![commit(sequence, vec![check], &[(&key, Some(&count))])]).await;
                    accepted += usize::from(verdicts.unwrap() == [Verdict::Accepted]);
                }
            }
        });
    }
    writers.join_all().await;
    let store = connect(&name).await;
    for prefix in ["key", "range"] {
        let rows = store.scan(&Range::prefix(prefix.as_bytes()), ALL).await.unwrap();
        let mut counts: Vec<u32> =
            rows.iter().map(|row| str::from_utf8(&row.value).unwrap().parse().unwrap()).collect();
        counts.sort();
        assert_eq!(counts, Vec::from_iter(0..60), "{prefix}");
    }
}

#[tokio::test]
async fn the_schema_is_created_once_and_a_newer_one_is_refused() {
    let (schema, administrator) = (namespace(), administrator().await);
    administrator.batch_execute(&format!("CREATE SCHEMA {schema}")).await.unwrap();
    let url = url_with(&format!("options=-csearch_path%3D{schema}"));
    let mut nodes = JoinSet::new();
    for url in vec![url.clone(); 6] {
        nodes.spawn(async move { PostgresStore::connect(&url, "sprag").await.map(drop) });
    }
    assert_eq!(nodes.join_all().await, vec![Ok(()); 6]);

    administrator.batch_execute(&format!("UPDATE {schema}.sprag_format SET version = 2")).await.unwrap();
    let refused = PostgresStore::connect(&url, "sprag").await;
    administrator.batch_execute(&format!("DROP SCHEMA {schema} CASCADE")).await.unwrap();
    assert!(matches!(refused, Err(Error::NewerFormat { found: 2, supported: 1, .. })));
}

#[tokio::test]
async fn errors_name_the_cause_and_never_the_password() {
    // A listener that hangs up on everyone.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    for (url, namespace, cause) in [
        (format!("postgres://me:hunter2@{address}/shop"), "sprag", format!("{address}/shop")),
        (format!("postgres://me:x@hunter2@{address}/shop"), "sprag", "percent-encode".into()),
        (format!("postgres://me@{address}/shop?hunter2=1"), "sprag", "percent-encode".into()),
        (format!("postgres://me:hunter2@{address}/shop"), "", "a namespace must".into()),
        (url_with("password=hunter2&user=nobody_by_this_name"), "sprag", "nobody_by_this_name".into()),
    ] {
        let error = PostgresStore::connect(&url, namespace).await.err().unwrap();
        assert!(error.to_string().contains(&cause) && !format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}
