//! Reaching the database, or being told why not.

use std::{fs, net::TcpListener};

use sprag_test_guests::Postgres;
use sprag_tests::{Project, Running};

use super::{database, on};
use crate::ECHO;

/// What `run` says with this URL, if it fails.
fn refusal(project: &Project, url: &str) -> Option<String> {
    let outcome =
        Running::start(project.command("run echo").env("SPRAG_STORE", url).env("HOME", project.dir())).finish();
    assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
    (outcome.exit != Some(0)).then(|| outcome.exits(2).stderr.clone())
}

#[test]
fn postgres_that_cannot_be_used_is_told_with_the_cause() {
    let (database, project) = (database(), Project::new(&[ECHO]));
    let (url, closed) =
        (Postgres::url_at(database.port), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    database.query("CREATE ROLE guest LOGIN PASSWORD 'hunter2'; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
    for (url, cause) in [
        (Postgres::url_at(closed), "Connection refused"),
        (Postgres::url_at(silent.local_addr().unwrap().port()) + "?connect_timeout=1", "no answer within 1s"),
        (url.replace("database@", "wrong@"), "password authentication failed"),
        (format!("{url}_nowhere"), "does not exist"),
        (format!("{url}?user=guest&password=hunter2"), "permission denied for schema public"),
        (format!("{url}?sslmode=require"), "does not support TLS"),
        // The system resolves this to 127.0.0.1, but to Sprag it is a name like any other.
        (url.replace("127.0.0.1", "127.1"), "TLS is required beyond loopback, unless the URL has sslmode=disable"),
        (format!("{url}?sslmode=sure"), "sslmode is disable, allow"),
    ] {
        let said = refusal(&project, &url).unwrap();
        assert!(said.contains(cause), "{url}: {said}");
    }
    assert_eq!(database.query("SELECT count(*) FROM pg_class WHERE relname LIKE 'sprag%'"), "0");
    assert_eq!(refusal(&project, &url), None);
    assert_eq!(refusal(&project, &(url.replace("127.0.0.1", "127.1") + "?sslmode=prefer")), None);
    database.query("UPDATE sprag_format SET version = 99");
    assert!(refusal(&project, &url).unwrap().contains("upgrade Sprag"));
}

#[test]
fn of_several_hosts_postgres_is_used_on_the_one_that_takes_writes() {
    let standby = Postgres::start(&std::env::temp_dir(), "default_transaction_read_only = on");
    let primary = Postgres::start(&std::env::temp_dir(), "fsync = off");
    let frozen = TcpListener::bind("127.0.0.1:0").unwrap();
    let others = format!("@{},127.0.0.1:{},", frozen.local_addr().unwrap(), standby.port);
    let url = Postgres::url_at(primary.port).replace('@', &others) + "?connect_timeout=3";
    let project = on(&url, Project::new(&[ECHO]));
    project.sprag("run echo").exits(0).says("`fsync` is off");
    drop((primary, frozen));
    assert!(refusal(&project, &url).unwrap().contains("does not allow writes"));
}

#[test]
fn sslmode_means_to_postgres_what_it_does_to_libpq() {
    let (database, project) = (database(), Project::new(&[ECHO]));
    let openssl =
        |command: &str| _ = Running::start(project.program("openssl").args(command.split(' '))).finish().exits(0);
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false";
    openssl(&format!("{new} -keyout ca.key -out ca.pem -subj /CN=authority"));
    openssl(&format!("{new} -keyout other.key -out other.pem -subj /CN=other"));
    openssl(&format!(
        "{new} -keyout server.key -out server.crt -subj /CN=db {signed} -addext subjectAltName=DNS:db.test"
    ));
    openssl(&format!("{new} -keyout client.key -out client.crt -subj /CN=certified {signed}"));
    for file in ["server.key", "server.crt", "ca.pem"] {
        database.write(&format!("data/{file}"), fs::read(project.path(file)).unwrap());
    }
    database.query("CREATE ROLE certified SUPERUSER LOGIN; CREATE ROLE plain SUPERUSER LOGIN");
    let rules = "local all all trust\nhostssl all certified all cert\nhostnossl all plain all trust\nhostssl all sprag all scram-sha-256";
    database.write("data/pg_hba.conf", rules);
    database.configure("ssl = on\nssl_ca_file = 'ca.pem'");
    database.restart("fast");

    let by_address = Postgres::url_at(database.port) + "?";
    let by_name = by_address.replace("127.0.0.1", "db.test") + "hostaddr=127.0.0.1&";
    for (url, options, cause) in [
        (&by_address, "", None),
        (&by_address, "sslmode=allow", None),
        (&by_address, "sslmode=require&channel_binding=require", None),
        (&by_address, "user=plain", None),
        (&by_address, "sslmode=disable", Some("no encryption")),
        (&by_address, "sslmode=require&user=plain", Some("SSL encryption")),
        (&by_address, "sslmode=require&sslrootcert=other.pem", Some("UnknownIssuer")),
        (&by_address, "sslmode=verify-ca", Some("needs sslrootcert")),
        (&by_address, "sslmode=verify-ca&sslrootcert=ca.pem", None),
        (&by_address, "sslmode=verify-full&sslrootcert=ca.pem", Some("not valid for name")),
        (&by_name, "sslmode=verify-full&sslrootcert=ca.pem", None),
        (&by_name, "sslrootcert=system", Some("UnknownIssuer")),
        (&by_name, "sslmode=require&user=certified", Some("valid client certificate")),
        (&by_name, "sslmode=require&user=certified&sslcert=client.crt&sslkey=client.key", None),
    ] {
        let said = refusal(&project, &format!("{url}{options}"));
        assert!(
            said.as_ref().zip(cause).map_or(said.is_none() && cause.is_none(), |(said, cause)| said.contains(cause)),
            "{options}: {said:?}"
        );
    }
    let unencrypted = on(&format!("{by_address}user=plain"), Project::new(&[ECHO]));
    unencrypted.sprag("run echo").exits(0).says("is used without TLS");
    project.write(".postgresql/root.crt", fs::read(project.path("ca.pem")).unwrap());
    assert_eq!(refusal(&project, &format!("{by_name}sslmode=verify-full")), None);
    on(&database.socket_url(), project).with_env("PGSSLMODE", "require").sprag("run echo").exits(0);
}

#[test]
fn a_command_with_old_files_does_not_roll_back_a_cluster_on_postgres() {
    let database = database();
    let [old, new] = ["old", "new"].map(|word| {
        on(&Postgres::url_at(database.port), Project::new(&[&format!("process: say\nsteps: [{{ end: {word} }}]")]))
    });
    let server = new.serve();
    assert_eq!([old.json("run say")["output"].take(), new.json("run say")["output"].take()], ["new", "new"]);
    server.stop();
    assert_eq!(old.json("run say")["output"], "old");
}
