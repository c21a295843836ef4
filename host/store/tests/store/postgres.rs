//! What only a shared database has to get right.

use sprag_store::*;
use tokio::task::JoinSet;
use tokio_postgres::{Client, NoTls};

use crate::contract::{stamp, writes};
use crate::{ALL, dump, open, save};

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

/// Ends the connection that a `named` one writes on, and leaves its others.
async fn cut_writer(namespace: &str) {
    let cut = "SELECT pg_terminate_backend(pid, 10000) FROM pg_locks JOIN pg_stat_activity USING (pid) \
               WHERE locktype = 'advisory' AND objsubid = 2 AND mode = 'ShareLock' AND application_name = $1";
    assert_eq!(administrator().await.execute(cut, &[&namespace]).await.unwrap(), 1);
}

#[tokio::test]
async fn a_namespace_has_its_own_rows_and_members() {
    let name = namespace();
    let (db, other) = (open(connect(&name).await).await, open(connect(&format!("{name}'; --")).await).await);
    save(&db, "a", "1").await.unwrap();
    assert_eq!((dump(&other).await, other.members().unwrap().board().members.len()), (String::new(), 1));
    assert_eq!(dump(&open(connect(&name).await).await).await, "a=1");
}

#[tokio::test]
async fn one_whose_connection_has_ended_is_put_out_at_once_and_can_join_again() {
    let name = namespace();
    let db = named(&name).await;
    save(&db, "a", "1").await.unwrap();
    cut_writer(&name).await;
    assert_eq!(open(connect(&name).await).await.members().unwrap().board().members.len(), 1);
    assert_eq!(save(&db, "lost", "").await, Err(db.failed().await));
    let db = db.reopen().await.unwrap();
    save(&db, "b", "2").await.unwrap();
    assert_eq!(dump(&db).await, "a=1 b=2");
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
                    let batch = [Proposal {
                        checks: vec![check],
                        writes: writes(&[(&key, Some(&count))]),
                        ..Proposal::default()
                    }];
                    accepted +=
                        usize::from(store.judge(stamp(sequence), None, &batch).await.unwrap() == Some(vec![true]));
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
async fn nodes_that_start_at_once_create_or_migrate_the_schema_once_and_refuse_a_newer_one() {
    let older = concat!(include_str!("../../src/backend/postgres/formats/1.sql"), "
        INSERT INTO sprag_rows VALUES ('sprag', 'a', '\\x000000010000000000000001', '1'), ('sprag', '', '\\x000000010000000000000000', '');
        CREATE FUNCTION sprag_apply() RETURNS integer LANGUAGE sql AS 'SELECT 1';");
    for (before, rows) in [("", ""), (older, "a=1")] {
        let (schema, administrator) = (namespace(), administrator().await);
        administrator
            .batch_execute(&format!("CREATE SCHEMA {schema}; SET search_path = {schema}; {before}"))
            .await
            .unwrap();
        let url = url_with(&format!("options=-csearch_path%3D{schema}"));
        let mut nodes = JoinSet::new();
        for url in vec![url.clone(); 6] {
            nodes.spawn(async move { dump(&open(PostgresStore::connect(&url, "sprag").await.unwrap()).await).await });
        }
        assert_eq!(nodes.join_all().await, vec![rows; 6]);
        assert!(administrator.batch_execute("SELECT sprag_apply()").await.is_err());

        administrator.batch_execute("UPDATE sprag_format SET version = 3").await.unwrap();
        let refused = PostgresStore::connect(&url, "sprag").await;
        assert!(matches!(refused, Err(Error::NewerFormat { found: 3, supported: 2, .. })));
    }
}

#[tokio::test]
async fn a_missing_privilege_is_named_and_nothing_is_half_created() {
    let (name, administrator) = (namespace(), administrator().await);
    let run = async |sql: &str| administrator.batch_execute(&sql.replace("NAME", &name)).await;
    run("CREATE SCHEMA NAME; CREATE ROLE NAME LOGIN PASSWORD 'pw'; GRANT USAGE ON SCHEMA NAME TO NAME").await.unwrap();
    let as_owner = url_with(&format!("options=-csearch_path%3D{name}"));
    let refusal = async || {
        PostgresStore::connect(&format!("{as_owner}&user={name}&password=pw"), "sprag")
            .await
            .err()
            .map(|it| it.to_string())
    };
    assert!(refusal().await.unwrap().contains("its tables cannot be created: permission denied for schema"));
    assert!(run("SELECT FROM NAME.sprag_format").await.is_err());
    PostgresStore::connect(&as_owner, "sprag").await.unwrap();
    run("GRANT SELECT, INSERT ON ALL TABLES IN SCHEMA NAME TO NAME").await.unwrap();
    assert!(refusal().await.unwrap().contains("needs UPDATE, DELETE on sprag_rows"));
    run("GRANT UPDATE, DELETE ON NAME.sprag_rows TO NAME").await.unwrap();
    assert_eq!(refusal().await, None);
}

#[tokio::test]
async fn a_connection_commits_synchronously_and_has_no_time_outs_whatever_its_defaults() {
    for (default, used) in
        [("off", "on"), ("local", "on"), ("remote_write", "on"), ("on", "on"), ("remote_apply", "remote_apply")]
    {
        let (schema, administrator) = (namespace(), administrator().await);
        administrator.batch_execute(&format!("CREATE SCHEMA {schema}; SET search_path = {schema}")).await.unwrap();
        let limits = ["statement", "lock", "idle_session", "idle_in_transaction_session"];
        let limits = limits.map(|it| format!("%20-c{it}_timeout%3D1h")).concat();
        let url = url_with(&format!("options=-csearch_path%3D{schema}%20-csynchronous_commit%3D{default}{limits}"));
        let db = open(PostgresStore::connect(&url, "sprag").await.unwrap()).await;
        // Only what the session itself has set is safe from a reload.
        let check = format!(
            "CREATE FUNCTION pinned() RETURNS text LANGUAGE sql AS $$
                 SELECT string_agg(setting, ' ' ORDER BY name) FROM pg_settings WHERE source = 'session'
                 AND (name = 'synchronous_commit' OR name ~ '^(statement|lock|idle_.*)_timeout$') $$;
             ALTER TABLE sprag_rows ADD CHECK (pinned() IS NOT DISTINCT FROM '0 0 0 0 {used}') NOT VALID"
        );
        administrator.batch_execute(&check).await.unwrap();
        save(&db, "a", "1").await.expect(default);
    }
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
        (format!("host=127.0.0.1 port={} password=hunter2", address.port()), "sprag", "write it as postgres://".into()),
        (url_with("password=hunter2&user=nobody_by_this_name"), "sprag", "nobody_by_this_name".into()),
    ] {
        let error = PostgresStore::connect(&url, namespace).await.err().unwrap();
        assert!(error.to_string().contains(&cause) && !format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}
