//! `serve`: finding it, loading it and stopping it.

use std::{io::ErrorKind, net::TcpListener, thread};

use serde_json::json;
use sprag_test_guests::Site;
use sprag_tests::{Client, Project, Running, Signal, eventually};

use crate::{ECHO, LISTEN};

const COUNT: &str = "
process: count
steps: [{ call: probe.increment, with: { bucket: data, key: n }, into: n }]
output: ${n}
";

const SLOW: &str = "
process: slow
mode: stateful
steps: [{ call: probe.sleep, with: { ms: '${input}' } }]
output: slept
";

#[test]
fn needs_its_token_and_never_logs_it() {
    let project = Project::new(&[ECHO]).with_env("SPRAG_LOG", "trace");
    let server = project.serve();
    let mut stranger = Client::new(server.address, "a-guess");
    stranger.get("/healthz").is(200);
    stranger.get("/readyz").is(200);
    stranger.get("/v1/instances").is(401);
    let created = project.sprag("token create ada --role client");
    assert_eq!(server.client().post("/v1/processes/echo/instances", &json!(1)).is(200)["output"], 1);

    let token = server.token.clone();
    server.signal(Signal::INT);
    let log = server.finish().exits(0).says("phase=stopped").stderr.clone() + &created.stderr;
    assert!(![&token, created.exits(0).stdout.trim(), "a-guess"].iter().any(|token| log.contains(token)), "{log}");
}

#[test]
fn is_reached_by_url_from_anywhere() {
    let project = Project::new(&[ECHO]).with_env("SPRAG_TOKEN", "chosen-by-the-operator");
    let server = project.serve();
    assert_eq!(project.sprag("run echo --input 1").exits(0).json(), 1);
    assert!(!project.path(".sprag/token").exists());

    let (elsewhere, url) = (Project::new(&[]), server.url());
    std::fs::remove_file(elsewhere.path("sprag.toml")).unwrap();
    elsewhere.sprag(&format!("list --server {url}")).refuses("SPRAG_TOKEN");
    let elsewhere = elsewhere.with_env("SPRAG_TOKEN", &server.token);
    assert_eq!(elsewhere.sprag(&format!("--server {url}/ run echo --input 2")).exits(0).json(), 2);
    elsewhere.sprag(&format!("--server {url}/wrong state get a b")).refuses("no route");
    assert_eq!(std::fs::read_dir(elsewhere.path("")).unwrap().count(), 0);
}

#[test]
fn a_record_that_a_crash_left_leads_nowhere() {
    let project = Project::new(&[ECHO]);
    let server = project.serve();
    project.sprag("state set a b 1").exits(0);
    let impostor = TcpListener::bind("127.0.0.1:0").unwrap();
    impostor.set_nonblocking(true).unwrap();
    let url = server.url();
    drop(server);
    // As if another program had taken the port, which a test cannot count on being able to do.
    assert_eq!(std::fs::read_to_string(project.path(".sprag/server")).unwrap().trim(), url);
    project.write(".sprag/server", format!("http://{}\n", impostor.local_addr().unwrap()));

    assert_eq!(project.json("state get a b"), 1);
    assert_eq!(impostor.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    let _server = project.serve();
    assert_eq!(project.json("state get a b"), 1);
}

#[test]
fn a_server_that_breaks_off_or_is_something_else_is_a_failure() {
    use std::io::{BufRead, BufReader, Write};
    let (project, mock) = (Project::new(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let not_found = "HTTP/1.1 404 Not Found\r\ncontent-length: 6\r\n\r\n<html>";
    for (response, complaint) in [("", "the outcome is unknown"), (not_found, "not as Sprag would")] {
        let running = project.start(&format!("state get a b --server {}", mock.local_addr().unwrap()));
        let (mut stream, _) = mock.accept().unwrap();
        BufReader::new(&stream).lines().take_while(|line| !line.as_ref().unwrap().is_empty()).for_each(drop);
        stream.write_all(response.as_bytes()).unwrap();
        drop(stream);
        running.finish().exits(1).says(complaint);
    }
}

#[test]
fn the_stored_token_is_not_sent_to_just_any_server() {
    let (project, site) = (Project::new(&[]), Site::new(|_| Site::response("200 OK", "1")));
    project.serve().stop();
    // The system resolves the second to 127.0.0.1, but to Sprag it is a name like any other.
    for host in ["127.0.0.1", "127.1"] {
        project.sprag(&format!("state get a b --server http://{host}:{}", site.port)).exits(0);
    }
    assert_eq!(Vec::from_iter(site.heard().iter().map(|it| it.header("authorization").is_empty())), [false, true]);
}

#[test]
fn a_client_that_sends_too_much_hears_why_it_is_refused() {
    let project = Project::new(&[ECHO]);
    let server = project.serve();
    let refusal = server.client().post("/v1/processes/echo/instances", &json!("x".repeat(30 << 20))).is(413);
    assert!(refusal["detail"].as_str().unwrap().contains("limits.value-size"));
}

#[test]
fn a_port_that_is_taken_is_a_failure() {
    let (project, taken) = (Project::new(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap();
    project.sprag(&format!("serve --listen {address}")).exits(1).says(&format!("cannot listen on {address}"));
    project.sprag("serve --listen 7420").refuses("--listen needs an address");
}

#[test]
fn sixty_four_clients_on_one_key_count_exactly() {
    const EACH: usize = 10;
    let project = Project::new(&[COUNT]).with_probe();
    let server = project.serve();
    let count = |mut client: Client| {
        [(); EACH]
            .map(|()| client.post("/v1/processes/count/instances?wait=2m", &json!(null)).is(200)["output"].as_u64())
    };
    let clients: Vec<_> = (0..64).map(|_| server.client()).map(|client| thread::spawn(move || count(client))).collect();
    let mut seen: Vec<_> = clients.into_iter().flat_map(|client| client.join().unwrap()).collect();
    seen.sort();
    assert_eq!(seen, (1..=64 * EACH as u64).map(Some).collect::<Vec<_>>());
    drop(server);
    assert_eq!(project.json("state get data n"), 64 * EACH);
}

#[test]
fn instances_in_memory_survive_sigterm_but_not_a_crash() {
    let project = Project::new(&[&LISTEN.replace("steps:", "persistence: never\nsteps:")]).on_redb();
    let server = project.serve();
    project.sprag("run listen --id lost").exits(3);
    drop(server);
    let server = project.serve();
    project.sprag("run listen --id kept").exits(3);
    server.stop();

    project.sprag("show lost").refuses("no instance");
    let _server = project.serve();
    project.sprag("send news --key kept --data 1").exits(0);
    assert_eq!(project.sprag("resume kept").exits(0).json(), 1);
}

#[test]
fn while_it_stops_it_refuses_new_work_and_answers_the_rest() {
    let project = Project::new(&[SLOW, ECHO]).with_probe();
    let server = project.serve();
    let (mut caller, mut other) = (server.client(), server.client());
    let waiting = thread::spawn(move || caller.post("/v1/processes/slow/instances?id=s&wait=1m", &json!(3000)));
    eventually("it has started", || other.get("/v1/instances/s").status == 200);
    server.signal(Signal::TERM);
    eventually("it is not ready", || other.get("/readyz").status == 503);
    other.post("/v1/processes/echo/instances", &json!(null)).is(503);
    assert_eq!(server.client().get("/v1/instances/s").is(200)["status"], "running");
    assert_eq!(waiting.join().unwrap().is(200)["output"], "slept");
    server.finish().exits(0);
}

#[test]
fn work_that_outlasts_the_timeout_is_halted() {
    let project = Project::new(&[SLOW]).with_probe().with_settings("[soft-stop]\ntimeout = '100ms'");
    let server = project.serve();
    server.client().post("/v1/processes/slow/instances?id=s&wait=0s", &json!(25_000)).is(202);
    server.stop();
    assert_eq!(project.json("show s")["status"], "halted");
}

#[test]
fn every_start_that_is_acknowledged_around_sigterm_completes() {
    let project = Project::new(&[&COUNT.replace("steps:", "mode: stateful\nsteps:")]).with_probe();
    let server = project.serve();
    let start_until_refused = |(name, mut client): (usize, Client)| {
        let mut start =
            move |id: &String| client.send("POST", &format!("/v1/processes/count/instances?wait=0s&id={id}"), "");
        let ids = (0..5000).map(move |n| format!("{name}-{n}"));
        thread::spawn(move || {
            ids.take_while(|id| start(id).is_ok_and(|response| response.status < 300)).collect::<Vec<_>>()
        })
    };
    let clients: Vec<_> = (0..8).map(|name| (name, server.client())).map(start_until_refused).collect();
    eventually("starts are arriving", || server.client().get("/v1/state/data/n").body.as_u64() > Some(50));
    server.stop();
    let acknowledged: Vec<_> = clients.into_iter().flat_map(|client| client.join().unwrap()).collect();

    project.sprag("resume").exits(0);
    let completed = project.items("list --status completed");
    let ids: std::collections::HashSet<_> = crate::column(&completed, "id").into_iter().collect();
    assert!(acknowledged.len() > 40 && acknowledged.iter().all(|id| ids.contains(id.as_str())));
    assert_eq!(project.json("state get data n"), completed.len());
}

#[test]
fn ctrl_c_leaves_an_instance_to_the_server() {
    let project = Project::new(&["process: nap\nsteps: [{ wait: 1h }]"]);
    let server = project.serve();
    let running = Running::start(&mut project.command("run nap --id n --wait 1d"));
    eventually("it has started", || server.client().get("/v1/instances/n").body["status"] == "waiting");
    running.signal(Signal::INT);
    running.finish().exits(3).says("Instance n of nap");
}
