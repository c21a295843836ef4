//! `store copy`.

use serde_json::json;
use sprag_test_guests::Postgres;
use sprag_tests::{Project, Signal, eventually};

use super::{database, on};
use crate::{ASK, ECHO, LISTEN, task_of};

#[test]
fn data_goes_from_redb_to_postgres_and_back() {
    let (database, project) = (database(), Project::new(&[ASK, ECHO, LISTEN]).on_redb());
    let url = Postgres::url_at(database.port);
    project.sprag(&format!("store copy {url}")).refuses("the source is empty or missing");
    for slip in [url.trim_start_matches("postgres://"), "db:5432/shop"] {
        assert!(
            !project.sprag(&format!("store copy {slip}")).refuses("looks like").stderr.contains(Postgres::PASSWORD)
        );
    }
    project.sprag("run listen --id l").exits(3);
    project.sprag("run ask --id a").exits(3);
    project.write("large.json", json!("é".repeat(2 << 20)).to_string());
    project.sprag("state set data large @large.json").exits(0);
    let before = project.store_bytes();
    let copied = project.json(&format!("store copy {url}"));
    assert!(copied["rows"] == copied["verified"] && project.store_bytes() == before, "{copied}");
    project.sprag(&format!("store copy --to {url}")).refuses("the target is not empty");

    let project = on(&url, project);
    let server = project.serve();
    project.sprag("store copy back.redb").refuses("the source is in use");
    project.sprag("send news --key l --data 7").exits(0);
    assert_eq!(project.sprag("resume l").exits(0).json(), 7);
    server.signal(Signal::KILL);
    eventually("its connections have ended", || {
        database.query("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == "0"
    });
    project.sprag("store copy back.redb").exits(0).shows("copied and verified");

    let project = on("back.redb", project);
    project.sprag(&format!("task complete {} --data true", task_of(&project, "a"))).exits(0);
    assert_eq!(
        [project.json("show l")["output"].take(), project.json("show a")["output"].take()],
        [json!(7), json!(true)]
    );
    assert_eq!(project.json("state get data large").as_str().unwrap().len(), 4 << 20);
}

#[test]
fn a_copy_that_postgres_spoils_or_refuses_is_not_opened_and_can_be_made_again() {
    let (database, source) = (database(), Project::new(&[ECHO]).on_redb());
    let url = Postgres::url_at(database.port);
    let target = on(&url, Project::new(&[ECHO]).on_redb());
    source.sprag("state set data k 1").exits(0);
    target.sprag("list").exits(0);
    for (mishap, cause) in
        [("NEW.value = '2'", "differs from its source"), ("RAISE 'the disk is full'", "the disk is full")]
    {
        database.query(&format!(
            "CREATE OR REPLACE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {mishap}; RETURN NEW; END $$;
             CREATE OR REPLACE TRIGGER spoil BEFORE INSERT ON sprag_rows FOR EACH ROW WHEN (NEW.value = '1') EXECUTE FUNCTION spoil()"
        ));
        source.sprag(&format!("store copy {url}")).exits(1).says(cause);
        target.sprag("state get data k").says("a copy into this store has not finished");
    }
    database.query("DROP TRIGGER spoil ON sprag_rows");
    source.sprag(&format!("store copy {url}")).exits(0);
    assert_eq!(target.json("state get data k"), 1);
}
