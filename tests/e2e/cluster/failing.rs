//! Three nodes at work while they, and the database, fail.

use std::{
    collections::BTreeSet,
    net::SocketAddr,
    sync::{
        RwLock,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread::{self, sleep},
    time::Duration,
};

use serde_json::{Value, json};
use sprag_test_guests::{Postgres, Site};
use sprag_tests::{Client, Project, Server, Signal, eventually};

use super::{database, on, wire::Wire};
use crate::{LISTEN, column};

const LEASE: Duration = Duration::from_secs(2);
const ACCOUNTS: u64 = 6;

/// The money is in neither account while it waits for a time, a message and a person. Each block counts itself.
const TRANSFER: &str = r#"process: transfer
steps:
  - transaction:
      - { call: probe.increment, with: { bucket: data, key: "account ${input.from}", by: "${-input.amount}" } }
      - { call: probe.increment, with: { bucket: data, key: "count ${instance.id} out" } }
  - wait: 20ms
  - { receive: { channel: go, key: "${instance.id}" }, into: heard }
  - { task: { title: Approve, for: clerks }, into: answer }
  - transaction:
      - { call: probe.increment, with: { bucket: data, key: "account ${input.to}", by: "${input.amount}" } }
      - { call: probe.increment, with: { bucket: data, key: "count ${instance.id} in" } }
output: ["${heard}", "${answer}"]
"#;

/// Each transaction of this one moves money at once, so a scan must always find the same sum.
const SWAP: &str = r#"process: swap
steps:
  - { call: probe.increment, with: { bucket: data, key: "pot ${input}", by: 1 } }
  - { call: probe.scan, with: { bucket: data, prefix: "pot ", limit: 100 }, into: pots }
  - { call: probe.increment, with: { bucket: data, key: "pot ${(input + 1) % 4}", by: -1 } }
output: ${pots.map(pot, pot[1])}
"#;

struct Cluster {
    database: Postgres,
    wires: Vec<Wire>,
    projects: Vec<Project>,
    addresses: RwLock<Vec<SocketAddr>>,
    token: String,
}

impl Cluster {
    fn start(project: impl Fn() -> Project) -> (Self, Vec<Server>) {
        let database = database();
        let wires = Vec::from_iter((0..3).map(|_| Wire::to(database.port)));
        let settings = format!("[node]\nlease = '{}s'", LEASE.as_secs());
        let projects = Vec::from_iter(
            wires.iter().map(|wire| on(&Postgres::url_at(wire.port), project().with_settings(&settings))),
        );
        // They create the schema at once.
        let servers: Vec<_> = thread::scope(|scope| {
            Vec::from_iter(projects.iter().map(|it| scope.spawn(|| it.serve())))
                .into_iter()
                .map(|it| it.join().unwrap())
                .collect()
        });
        let (addresses, token) = (RwLock::new(servers.iter().map(|it| it.address).collect()), servers[0].token.clone());
        (Self { database, wires, projects, addresses, token }, servers)
    }

    fn restart(&self, node: usize) -> Server {
        let server = self.projects[node].serve();
        self.addresses.write().unwrap()[node] = server.address;
        server
    }

    /// Asks one node after another until one answers, as a client behind a load balancer does.
    fn insist(&self, method: &str, target: &str, body: &Value) -> (u16, Value) {
        let mut answer = None;
        eventually(target, || {
            let address = self.addresses.read().unwrap()[fastrand::usize(..3)];
            let response = Client::new(address, &self.token).send(
                method,
                target,
                &if method == "GET" { String::new() } else { body.to_string() },
            );
            answer = response.ok().filter(|response| response.status != 503);
            answer.is_some()
        });
        answer.map(|answer| (answer.status, answer.body)).unwrap()
    }

    fn get(&self, target: &str) -> Value {
        let (status, body) = self.insist("GET", target, &Value::Null);
        assert_eq!(status, 200, "{target}: {body}");
        body
    }

    fn transfer(&self, number: u64) {
        let (id, (from, to, amount)) = (format!("t{number}"), details(number));
        let input = json!({ "from": from, "to": to, "amount": amount });
        let (started, _) = self.insist(
            "POST",
            &format!("/v1/processes/transfer/instances?id={id}&wait={}ms", number % 2 * 30),
            &input,
        );
        let (sent, _) = self.insist("POST", &format!("/v1/channels/go/messages?key={id}&id={id}"), &json!(number));
        assert!(started < 300 && sent < 300, "{id}: {started} {sent}");
        let mut task = Value::Null;
        eventually(&format!("{id} has its task"), || {
            task = self.get(&format!("/v1/tasks?instance={id}"))["items"][0]["id"].clone();
            !task.is_null()
        });
        // It is gone if an attempt whose answer was lost has completed it.
        let (answered, _) =
            self.insist("POST", &format!("/v1/tasks/{}/complete", task.as_str().unwrap()), &json!(amount));
        assert!([200, 202, 404].contains(&answered), "{id}: {answered}");
        eventually(&format!("{id} completes"), || {
            self.get(&format!("/v1/instances/{id}?wait=5s"))["output"] == json!([number, amount])
        });
    }

    /// Runs transfers and swaps for as long as `trouble` lasts, and then checks the books.
    fn work_through(&self, trouble: impl FnOnce(&dyn Fn())) {
        let (is_over, next, done) = (AtomicBool::new(false), AtomicU64::new(0), AtomicU64::new(0));
        thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| {
                    while !is_over.load(SeqCst) {
                        let number = next.fetch_add(1, SeqCst);
                        self.transfer(number);
                        let target = format!("/v1/processes/swap/instances?id=s{number}&wait=30s");
                        let mut pots = Value::Null;
                        eventually("a swap completes", || {
                            pots = self.insist("POST", &target, &json!(number % 4)).1["output"].take();
                            !pots.is_null()
                        });
                        assert_eq!(
                            pots.as_array().unwrap().iter().map(|it| it.as_i64().unwrap()).sum::<i64>(),
                            1,
                            "{pots}"
                        );
                        done.fetch_add(1, SeqCst);
                    }
                });
            }
            let _over = SetOnDrop(&is_over);
            trouble(&|| {
                let before = done.load(SeqCst);
                eventually("work goes on", || done.load(SeqCst) >= before + 8);
            });
        });
        let mut expected = [0; ACCOUNTS as usize];
        for number in 0..next.load(SeqCst) {
            let (from, to, amount) = details(number);
            expected[from as usize] -= amount;
            expected[to as usize] += amount;
            let counts = self.get(&format!("/v1/state/data?prefix=count%20t{number}%20"));
            assert_eq!(
                Vec::from_iter(counts["items"].as_array().unwrap().iter().map(|it| &it["value"])),
                [1, 1],
                "t{number}"
            );
        }
        assert_eq!(
            [0, 1, 2, 3, 4, 5].map(|it| self.get(&format!("/v1/state/data/account%20{it}")).as_i64().unwrap()),
            expected
        );
        assert_eq!(self.get("/v1/dead-letters")["items"], json!([]));
    }
}

/// Ends the clients even if the test fails.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

fn details(number: u64) -> (u64, u64, i64) {
    let mut dice = fastrand::Rng::with_seed(number);
    (number % ACCOUNTS, dice.u64(..ACCOUNTS), dice.i64(1..1000))
}

fn bank() -> Project {
    Project::new(&[TRANSFER, SWAP]).with_probe()
}

#[test]
fn nothing_is_lost_doubled_or_missed_while_nodes_and_postgres_fail() {
    let (cluster, mut servers) = Cluster::start(bank);
    cluster.work_through(|go_on| {
        for node in [0, 1, 2] {
            go_on();
            servers[node].signal(Signal::KILL);
            go_on();
            servers[node] = cluster.restart(node);
            go_on();

            let next = (node + 1) % 3;
            servers[next].signal(Signal::STOP);
            sleep(LEASE * 2);
            servers[next].signal(Signal::CONT);
            go_on();

            cluster.wires[node].set_dark(true);
            sleep(LEASE * (node as u32 + 2) / 2 + LEASE / 2);
            cluster.wires[node].set_dark(false);
            go_on();
            cluster.wires[next].snap();
            go_on();
            cluster.database.restart(["immediate", "fast", "immediate"][node]);
        }
        go_on();
    });
    eventually("all three are back", || cluster.get("/v1/nodes")["items"].as_array().unwrap().len() == 3);
    let logs: String = servers.iter().map(Server::log).collect();
    assert!(logs.contains("the store is back") && !logs.contains(Postgres::PASSWORD), "{logs}");
}

#[test]
fn a_rolling_restart_on_postgres_fails_no_request_that_is_repeated() {
    let (cluster, mut servers) = Cluster::start(bank);
    cluster.work_through(|go_on| {
        for node in [0, 1, 2, 0] {
            go_on();
            servers.remove(node).stop();
            go_on();
            servers.insert(node, cluster.restart(node));
        }
    });
    assert_eq!(cluster.get("/v1/instances?status=halted")["items"], json!([]));
    let nodes = cluster.projects[0].items("nodes");
    assert_eq!((column(&nodes, "phase"), BTreeSet::from_iter(column(&nodes, "name")).len()), (vec!["serving"; 3], 3));
}

#[test]
fn a_frozen_node_on_postgres_is_taken_over_and_its_late_answer_counts_for_nothing() {
    let site = Site::new(|_| {
        sleep(LEASE * 3);
        Site::response("200 OK", "")
    });
    let steps = format!(
        "[{{ call: web.request, with: {{ url: '{}' }} }}, {{ call: probe.increment, with: {{ bucket: data, key: k }} }}]",
        site.url()
    );
    let (cluster, servers) = Cluster::start(|| {
        let web = format!("[components.web]\nsource = 'builtin:http'\nhttp = ['{}']", site.url());
        Project::new(&[&format!("process: slow\nsteps: {steps}")]).with_probe().with_settings(&web)
    });
    let finish = |id| servers[1].client().get(&format!("/v1/instances/{id}?wait=60s")).is(200)["status"].take();
    servers[0].client().post("/v1/processes/slow/instances?id=healthy&wait=0s", &Value::Null).is(202);
    assert_eq!((finish("healthy"), site.heard().len()), ("completed".into(), 1));

    servers[0].client().post("/v1/processes/slow/instances?id=frozen&wait=0s", &Value::Null).is(202);
    eventually("the request has come", || site.heard().len() == 2);
    servers[0].signal(Signal::STOP);
    assert_eq!(finish("frozen"), "completed");
    servers[0].signal(Signal::CONT);
    eventually("it has joined again", || servers[0].log().contains("the store is back"));
    let heard = site.heard();
    assert_eq!((heard.len(), heard[1].header("idempotency-key")), (3, heard[2].header("idempotency-key")));
    assert_eq!(cluster.get("/v1/state/data/k"), 2);
}

#[test]
fn an_instance_wakes_although_postgres_has_cut_the_connection_that_listens() {
    let (cluster, servers) = Cluster::start(|| Project::new(&[LISTEN]));
    let listeners = "FROM pg_stat_activity WHERE query LIKE 'LISTEN %'";
    let count = || cluster.database.query(&format!("SELECT count(*) {listeners}"));
    thread::scope(|scope| {
        let caller =
            scope.spawn(|| servers[0].client().post("/v1/processes/listen/instances?id=l&wait=60s", &Value::Null));
        eventually("it waits", || {
            servers[1].client().get("/v1/instances/l").body["status"] == "waiting" && count() == "3"
        });
        cluster.database.query(&format!("SELECT pg_terminate_backend(pid) {listeners}"));
        assert!(servers[1].client().post("/v1/channels/news/messages?key=l", &json!(7)).status < 300);
        assert_eq!(caller.join().unwrap().is(200)["output"], 7);
    });
    eventually("they listen again", || count() == "3");
    assert!(servers.iter().all(|server| !server.log().contains("the store has failed")));
}
