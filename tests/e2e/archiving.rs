//! The archive, through the real binary.

use std::{
    fs,
    io::Read,
    net::{SocketAddr, TcpListener},
    path::Path,
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use sprag_tests::{Client, Project, Running, Server, eventually};

use crate::{ECHO, both_ways, own_namespace, postgres_url};

/// Starts this many instances of `kept`, with numbers from `input[0]`.
const MANY: &str = "
process: many
steps: [{ for: n, in: '${range(input[1])}', steps: [{ start: kept, with: '${input[0] + n}' }] }]
";

const KEPT: &str = "
process: kept
mode: stateful
steps: [{ id: only, set: { n: '${input}' } }]
output: ${n}
";

fn fill(server: &Server, first: u64, count: u64) {
    let mut client = server.client();
    client.post("/v1/processes/many/instances?wait=1m", &json!([first, count])).is(200);
    eventually("all have ended", || client.get("/v1/instances?status=running&limit=1").is(200)["items"] == json!([]));
}

/// Every line of every data file under a folder.
fn lines(folder: &Path) -> Vec<Value> {
    let mut text = String::new();
    for day in fs::read_dir(folder).unwrap() {
        for file in fs::read_dir(day.unwrap().path()).unwrap() {
            let file = fs::File::open(file.unwrap().path()).unwrap();
            flate2::read::MultiGzDecoder::new(file).read_to_string(&mut text).unwrap();
        }
    }
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn an_archived_instance_is_still_shown_and_its_id_stays_taken() {
    let project = || Project::new(&[KEPT]).with_settings("[archive]\nafter = '0s'\nfolder = 'old'\nto = 'old.redb'");
    both_ways(project, |project| {
        project.sprag("run kept --id a --input 12345678901234567890123").exits(0);
        let history = project.items("history a");
        project.sprag("show 01a3185c-5000-7001-bb4b-c7b016e556fb").refuses("there is no instance");
        assert!(!project.path("old.redb").exists());
        project.sprag("archive").exits(0).shows("archived 1, deleted 0, purged 0");
        assert_eq!((project.items("list").len(), project.items("history a")), (0, history));
        project.sprag("show a").exits(0).shows("archived yes").shows("output 12345678901234567890123");
        project.sprag("run kept --id a --input 12345678901234567890123").exits(0).shows("12345678901234567890123");

        fs::remove_dir_all(project.path("old")).unwrap();
        project.sprag("show a").exits(0).shows("archived without its data");
        project.sprag("run kept --id a --input 12345678901234567890123").refuses("no longer kept");
    });
}

#[test]
fn on_postgres_every_node_has_the_data_that_one_has_archived_into_its_own_folder() {
    let settings = own_namespace() + "\n[archive]\nafter = '0s'";
    let [one, other] =
        [(); 2].map(|()| Project::new(&[KEPT]).with_env("SPRAG_STORE", &postgres_url()).with_settings(&settings));
    one.sprag("run kept --id a --input 12345678901234567890123").exits(0);
    one.sprag("archive").exits(0).shows("archived 1");
    assert_eq!(lines(&one.path(".sprag/archive")).len(), 1);
    other.sprag("show a").exits(0).shows("archived yes").shows("output 12345678901234567890123");
}

fn kill_during_passes(settings: &str, store: &str) {
    const COUNT: u64 = 1500;
    let settings = format!("{}\n[archive]\nafter = '0s'\nbatch = 40\n{settings}", own_namespace());
    let project = Project::new(&[MANY, KEPT]).with_settings(&settings).with_env("SPRAG_STORE", store);
    let (mut server, mut dice, mut kills) = (project.serve(), fastrand::Rng::with_seed(4), 0);
    let (mut filled, is_empty) =
        (0, |server: &Server| server.client().get("/v1/instances?limit=1").is(200)["items"] == json!([]));
    while kills < 12 {
        if is_empty(&server) {
            fill(&server, filled, COUNT);
            filled += COUNT;
        }
        let (mut client, mut watcher) = (server.client(), server.client());
        let pass = thread::spawn(move || client.send("POST", "/v1/archive", "").is_ok());
        while !pass.is_finished() && watcher.get("/v1/node").is(200)["archiving"].as_u64().unwrap_or(0) == 0 {}
        thread::sleep(Duration::from_micros(dice.u64(..30_000)));
        drop(server);
        kills += u32::from(!pass.join().unwrap());
        server = project.serve();
    }
    let mut client = server.client();
    client.post("/v1/archive", &Value::Null).is(200);
    assert!(is_empty(&server));
    let mut lines = lines(&project.path(".sprag/archive"));
    lines.sort_by_key(|line| line["output"].as_u64());
    assert_eq!(Vec::from_iter(lines.iter().map(|line| line["output"].as_u64().unwrap())), Vec::from_iter(0..filled));
    for line in lines {
        let target = format!("/v1/instances/{}", line["id"].as_str().unwrap());
        assert_eq!(client.get(&target).is(200)["output"], line["output"]);
        assert_eq!(client.get(&format!("{target}/history")).is(200)["items"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn kill_9_during_a_pass_loses_and_doubles_nothing() {
    kill_during_passes("", "");
    kill_during_passes("to = 'archive.redb'", "");
}

#[test]
fn nor_does_it_with_postgres() {
    kill_during_passes(&format!("to = '{}'", postgres_url()), "");
    kill_during_passes("", &postgres_url());
}

#[test]
fn a_store_under_steady_load_with_a_short_retention_stops_growing() {
    let project = Project::new(&[MANY, KEPT])
        .on_redb()
        .with_settings("[archive]\nafter = '0s'\npurge-after = '1ms'\ndata = false");
    let server = project.serve();
    let size_after = |rounds| {
        for _ in 0..rounds {
            fill(&server, 0, 1000);
            server.client().post("/v1/archive", &Value::Null).is(200);
        }
        project.store_bytes().unwrap().iter().filter(|byte| **byte != 0).count()
    };
    // Without reuse, the second figure would be three times the first.
    let (early, late) = (size_after(12), size_after(24));
    assert!(late < early * 3 / 2, "{early} bytes grew to {late}");
}

pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

#[test]
fn a_failed_pass_sends_a_mail_to_mailpit() {
    let (smtp, api) = (free_address(), free_address());
    let project = Project::new(&[ECHO]).with_env("SSL_CERT_FILE", "cert.pem").with_settings(&format!(
        "[mail]\nurl = 'smtp://sprag:hunter2@{smtp}?tls=required'\nfrom = 'Sprag <sprag@example.com>'\n\
         admin = 'ops@example.com, night@example.com'\n[archive]\nafter = '0s'\ncreate-folder = false"
    ));
    project.make_certificate();
    let options = format!(
        "--smtp {smtp} --listen {api} --database mail.db --quiet --disable-version-check --smtp-disable-rdns \
         --smtp-tls-cert cert.pem --smtp-tls-key key.pem --smtp-require-starttls --smtp-auth-accept-any"
    );
    let _mailpit = Running::start(project.program("mailpit").args(options.split(' ')));
    let mut inbox = Client::new(api, "");
    let mut mails = || inbox.send("GET", "/api/v1/messages", "").ok().map(|found| found.body["messages"].clone());
    eventually("mailpit is up", || mails().is_some() && std::net::TcpStream::connect(smtp).is_ok());

    project.sprag("run echo --id a").exits(0);
    let failed = project.sprag("archive");
    assert!(!failed.exits(1).says("archive.create-folder").stderr.contains("hunter2"));
    assert_eq!(project.items("list").len(), 1);
    let sent = mails().unwrap();
    let (mail, mut to) = (&sent[0], [0, 1].map(|index| sent[index]["To"][0]["Address"].as_str().unwrap()));
    to.sort();
    assert_eq!((&mail["From"]["Address"], to), (&json!("sprag@example.com"), ["night@example.com", "ops@example.com"]));
    assert!(
        mail["Subject"].to_string().contains("archiving failed")
            && mail["Snippet"].to_string().contains("does not exist"),
        "{mail}"
    );

    let project = project.with_settings("notify-on-failure = false\ndelete-on-failure = true");
    project.sprag("archive").exits(1).says("1 deleted unarchived");
    assert_eq!((project.items("list").len(), mails().unwrap().as_array().unwrap().len()), (0, 2));
}
