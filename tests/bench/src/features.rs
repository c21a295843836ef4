//! What one use of each feature costs among some and among ten times as many, through each interface. It should not grow.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use sprag::Engine;
use tokio::task::JoinSet;

use crate::{
    Settings,
    figures::{report, us},
    load::Connection,
    project::Project,
    server::{self, Server},
};

const CLIENTS: u64 = 64;

/// Each uses one feature `input` times, and gives that number.
const DRIVERS: [(&str, &str); 11] = [
    (
        "kept-messages",
        "- { for: n, in: '${range(input)}', steps: [{ publish: { channel: kept, key: k, data: '${n}' }, commit: after }] }
- { for: n, in: '${range(input)}', steps: [{ receive: { channel: kept, key: k }, into: last }] }
- end: ${last + 1}",
    ),
    (
        "broadcast",
        "- parallel:
  - steps: [{ for: n, in: '${range(input)}', concurrency: 1000000, steps: [{ call: probe.increment, with: { bucket: counts, key: ready }, commit: participates }, { receive: { channel: all } }] }]
  - steps: [{ run: until, with: { key: ready, count: '${input}' } }, { publish: { channel: all } }]
- end: ${input}",
    ),
    (
        "triggers",
        "- { for: n, in: '${range(input)}', steps: [{ publish: { channel: spark, key: '${n}' }, commit: after }] }
- { run: until, with: { key: sparks, count: '${input}' } }
- end: ${input}",
    ),
    (
        "timers",
        "- { for: n, in: '${range(input)}', steps: [{ start: sleeper, commit: after }] }
- { run: until, with: { key: woken, count: '${input}' } }
- end: ${input}",
    ),
    ("children", "- { for: n, in: '${range(input)}', concurrency: 64, steps: [{ run: deep, with: 1 }] }\n- end: ${input}"),
    ("depth-50", "- { for: n, in: '${range(input / 50)}', steps: [{ run: deep, with: 50 }] }\n- end: ${input}"),
    (
        "writes-and-a-scan",
        "- transaction: [{ for: n, in: '${range(input)}', steps: [{ call: probe.set, with: { bucket: counts, key: 'scan ${n}', value: 1 } }] }]
- { call: probe.scan, with: { bucket: counts, prefix: 'scan ' }, into: all }
- end: ${size(all)}",
    ),
    (
        "undo",
        "- scope:
  - { for: n, in: '${range(input)}', steps: [{ call: steps.step, with: { n: 1 }, undo: [{ call: probe.increment, with: { bucket: counts, key: undone } }] }] }
  - raise: { name: enough }
  catch: [{ compensate: true, steps: [] }]
- { call: probe.get, with: { bucket: counts, key: undone }, into: count }
- end: ${count}",
    ),
    (
        "retries",
        "- { for: n, in: '${range(input)}', steps: [{ call: probe.fail, with: { name: busy, retryable: true, until_attempt: 2 }, retry: { attempts: 2, delay: 0s } }] }
- end: ${input}",
    ),
    (
        "snippets",
        "- { while: '${count < input}', steps: [{ snippet: { js: 'vars.count += 1' } }] }\n- end: ${count}",
    ),
    (
        "session",
        "- { session: probe, steps: [{ for: n, in: '${range(input)}', steps: [{ call: probe.count, into: count }] }] }\n- end: ${count}",
    ),
];

const HELPERS: [&str; 5] = [
    "{ process: until, variables: { seen: 0 }, history: false, steps: [{ while: '${seen != input.count}', steps: [
       { wait: 5ms }, { call: probe.get, with: { bucket: counts, key: '${input.key}' }, into: seen }] }] }",
    "{ process: spark, triggers: [{ channel: spark }], steps: [{ call: probe.increment, with: { bucket: counts, key: sparks } }] }",
    "{ process: sleeper, steps: [{ wait: 10ms }, { call: probe.increment, with: { bucket: counts, key: woken } }] }",
    "{ process: deep, mode: stateful, steps: [{ if: '${input > 1}', run: deep, with: '${input - 1}' }] }",
    "{ process: ask, start-commit: participates, steps: [{ task: { title: Sign, for: clerks }, into: answer }], output: '${answer}' }",
];

fn timed(interface: &str, feature: &str, count: u64, began: Instant) {
    let figure = json!({"count": count, "us_each": us(began.elapsed().div_f64(count as f64))});
    report("features", &[json!({"feature": feature, "interface": interface}), figure]);
}

pub async fn measure(settings: &Settings) -> Result<()> {
    for count in [settings.many / 100, settings.many / 10] {
        let project = Project::new(settings)?;
        let drivers = DRIVERS.map(|(name, steps)| {
            format!("process: {name}\nmode: stateful\nvariables: {{ count: 0, last: 0 }}\nsteps:\n{steps}")
        });
        project.add(drivers.iter().map(String::as_str).chain(HELPERS))?;
        let engine = Engine::builder().project(project.path()).open().await?;
        for (feature, _) in DRIVERS {
            let began = Instant::now();
            ensure!(engine.run_with_id::<u64>(feature, feature, &count).await? == count, "{feature} miscounted");
            timed("library", feature, count, began);
        }
        engine.close(Duration::from_secs(60)).await?;

        let server = Server::start(&project)?;
        over_http(&server, count).await?;
        for command in ["list --process spark", "history session", "state list counts --prefix scan"] {
            let began = Instant::now();
            let lines = server::run(&project, &Vec::from_iter(command.split(' ')))?.lines().count();
            ensure!(lines as u64 > count, "`{command}` printed {lines} lines");
            timed("cli", command, count, began);
        }
    }
    Ok(())
}

async fn over_http(server: &Server, count: u64) -> Result<()> {
    for feature in ["open a task", "find and complete a task", "send a message to keep", "receive a kept message"] {
        let (began, mut clients) = (Instant::now(), JoinSet::new());
        for client in 0..CLIENTS {
            let mut connection = Connection::open(server).await?;
            clients.spawn(async move {
                for n in (client..count).step_by(CLIENTS as usize) {
                    request(&mut connection, feature, n).await?;
                }
                anyhow::Ok(())
            });
        }
        clients.join_all().await.into_iter().collect::<Result<()>>()?;
        timed("http", feature, count, began);
    }
    Ok(())
}

async fn request(connection: &mut Connection, feature: &str, n: u64) -> Result<()> {
    let data = format!(r#"{{"n":{n}}}"#);
    match feature {
        "open a task" => {
            connection.send(&format!("POST /v1/processes/ask/instances?id=t{n}&claim=true"), "").await.map(drop)
        }
        "find and complete a task" => {
            let found: Value =
                serde_json::from_slice(connection.send(&format!("GET /v1/tasks?instance=t{n}"), "").await?)?;
            let task = found["items"][0]["id"].as_str().unwrap_or_default();
            connection.expect(&format!("POST /v1/tasks/{task}/complete?wait=1m"), &data, n).await
        }
        "send a message to keep" => {
            connection.send(&format!("POST /v1/channels/wake/messages?key={n}"), &data).await.map(drop)
        }
        _ => connection.expect("POST /v1/processes/await/instances", &data, n).await,
    }
}
