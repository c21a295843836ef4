//! Promises 1 and 2 under crashes at random moments, with real components and a real redb store.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use serde_json::json;
use sprag::{Engine, EngineError, Json, Paging, Start, Status};
use sprag_store::testing::PowerCutDisk;
use sprag_tests::{Project, Running};

const CRASHES: u64 = 200;
const CLIENTS: u64 = 8;
const ACCOUNTS: u64 = 5;
const OPENING_BALANCE: i64 = 1_000_000_000;

/// The money is in neither account between the two blocks. Each counts itself, in the same transaction.
const TRANSFER: &str = r#"process: transfer
steps:
  - transaction:
      - { call: ledger.charge, with: { account: "${input.from}", amount: "${input.amount}" } }
      - { call: probe.increment, with: { bucket: data, key: "${instance.id} out" } }
  - { if: "${input.amount % 3 == 0}", wait: 5ms }
  - transaction:
      - { call: ledger.deposit, with: { account: "${input.to}", amount: "${input.amount}" } }
      - { call: probe.increment, with: { bucket: data, key: "${instance.id} in" } }
"#;

const OPEN: &str = r#"process: open
steps: [{ call: ledger.deposit, with: "${input}" }]
"#;

const BALANCE: &str = r#"process: balance
steps: [{ call: ledger.balance, with: "${input}", into: found }]
output: ${found.balance}
"#;

fn bank() -> Project {
    Project::new(&[TRANSFER, OPEN, BALANCE]).with_probe().with_component(
        "ledger",
        &sprag_test_guests::ledger(),
        &["accounts"],
    )
}

/// What the clients have asked for and been told.
#[derive(Default)]
struct Transfers {
    asked: AtomicU64,
    acknowledged: Mutex<Vec<u64>>,
}

impl Transfers {
    fn details(number: u64) -> (u64, u64, i64) {
        let mut random = fastrand::Rng::with_seed(number);
        (random.u64(..ACCOUNTS), random.u64(..ACCOUNTS), random.i64(1..1000))
    }

    /// A transfer's number, input and wait. Half of the clients' starts are acknowledged before they have run.
    fn request(&self, repeated: Option<u64>) -> (u64, String, Duration) {
        let number = repeated.unwrap_or_else(|| self.asked.fetch_add(1, Relaxed));
        let (from, to, amount) = Self::details(number);
        let input = json!({"from": from.to_string(), "to": to.to_string(), "amount": amount});
        (number, input.to_string(), Duration::from_secs(number % 2 * 60))
    }

    /// After an unknown outcome, some clients repeat their request and some give up. None repeats one that was
    /// acknowledged, so nothing can cover up its loss.
    fn to_repeat(number: u64) -> Option<u64> {
        Some(number).filter(|number| number % 4 < 2)
    }

    async fn audit(&self, engine: &Engine) {
        engine.idle(Duration::from_secs(60)).await.unwrap();
        let (mut counts, mut paging) = (BTreeMap::new(), Some(Paging { cursor: None, limit: Some(1000) }));
        while let Some(current) = paging {
            let page = engine.list_state("data", "", &current).await.unwrap();
            paging = current.after(&page);
            counts.extend(page.items.into_iter().map(|entry| (entry.key, entry.value.as_i64().unwrap())));
        }
        let mut acknowledged = self.acknowledged.lock().unwrap().clone();
        acknowledged.sort_unstable();
        let mut balances = [OPENING_BALANCE; ACCOUNTS as usize];
        for number in 0..self.asked.load(Relaxed) {
            let halves = ["out", "in"].map(|half| counts.get(&format!("t{number} {half}")).copied());
            match engine.instance(&format!("t{number}"), Duration::ZERO).await {
                Err(EngineError::NotFound(_)) => {
                    assert!(acknowledged.binary_search(&number).is_err(), "t{number} was acknowledged, and is lost");
                    assert_eq!(halves, [None; 2], "t{number}");
                }
                found => {
                    assert_eq!((found.unwrap().status, halves), (Status::Completed, [Some(1); 2]), "t{number}");
                    let (from, to, amount) = Self::details(number);
                    balances[from as usize] -= amount;
                    balances[to as usize] += amount;
                }
            }
        }
        for (account, expected) in balances.into_iter().enumerate() {
            assert_eq!(engine.run::<i64>("balance", &json!({"account": account.to_string()})).await.unwrap(), expected);
        }
        let unanswered = self.asked.load(Relaxed) - acknowledged.len() as u64;
        assert!(acknowledged.len() as u64 > CRASHES && unanswered > CRASHES / 4, "the crashes did not meet the load");
    }
}

/// An engine on the store that the project's commands use.
async fn open(project: &Project) -> Engine {
    let builder = Engine::builder().project(project.dir());
    let builder = match project.env("SPRAG_STORE").zip(project.env("SPRAG_NAMESPACE")) {
        Some((url, namespace)) => {
            builder.store(Arc::new(sprag::PostgresStore::connect(&url, &namespace).await.unwrap()))
        }
        None => builder,
    };
    builder.open().await.unwrap()
}

async fn open_accounts(engine: &Engine) {
    for account in 0..ACCOUNTS {
        engine.run::<()>("open", &json!({"account": account.to_string(), "amount": OPENING_BALANCE})).await.unwrap();
    }
    engine.close(Duration::ZERO).await.unwrap();
}

#[tokio::test]
async fn kill_9_loses_and_doubles_no_transfer() {
    let (bank, transfers, mut random) = (bank(), Transfers::default(), fastrand::Rng::with_seed(9));
    open_accounts(&open(&bank).await).await;
    let mut repeats = [None; CLIENTS as usize];
    for crash in 0..CRASHES {
        if crash % 10 == 5 {
            // One more, while it starts up and recovers.
            let _starting = Running::start(&mut bank.command("serve --listen 127.0.0.1:0"));
            std::thread::sleep(Duration::from_millis(random.u64(..100)));
        }
        let (server, answered) = (bank.serve(), transfers.acknowledged.lock().unwrap().len());
        std::thread::scope(|scope| {
            for repeat in &mut repeats {
                let (mut client, transfers) = (server.client(), &transfers);
                scope.spawn(move || {
                    loop {
                        let (number, input, wait) = transfers.request(repeat.take());
                        let target = format!("/v1/processes/transfer/instances?id=t{number}&wait={}s", wait.as_secs());
                        let Ok(response) = client.send("POST", &target, &input) else {
                            return *repeat = Transfers::to_repeat(number);
                        };
                        assert!(matches!(response.status, 200 | 202), "{response:?}");
                        transfers.acknowledged.lock().unwrap().push(number);
                    }
                });
            }
            sprag_tests::eventually("a start is answered", || transfers.acknowledged.lock().unwrap().len() > answered);
            std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
            drop(server);
        });
    }
    transfers.audit(&open(&bank).await).await;
}

/// `kill -9` leaves unsynced writes with the system, which still makes them. This disk drops all or some of them.
#[tokio::test(flavor = "multi_thread")]
async fn nor_does_a_power_cut() {
    let (bank, transfers, mut random) = (bank(), Arc::new(Transfers::default()), fastrand::Rng::with_seed(9));
    let options = sprag::SandboxOptions { cache_dir: Some(sprag_test_guests::cache_dir()), ..Default::default() };
    let (disk, sandbox) = (PowerCutDisk::new(), sprag::Sandbox::new(options).unwrap());
    let open = async || {
        let store = Arc::new(disk.open().unwrap());
        Engine::builder().project(bank.dir()).sandbox(sandbox.clone()).store(store).open().await.unwrap()
    };
    open_accounts(&open().await).await;
    let mut repeats = vec![None; CLIENTS as usize];
    for crash in 0..CRASHES {
        let engine = open().await;
        let clients = repeats.into_iter().map(|mut repeat| {
            let (engine, transfers) = (engine.clone(), transfers.clone());
            async move {
                loop {
                    let (number, input, wait) = transfers.request(repeat.take());
                    let how = Start { id: Some(format!("t{number}").into()), wait, ..Start::default() };
                    match engine.start("transfer", Json::parse(&input).unwrap(), how).await {
                        Err(EngineError::Unavailable(_)) => return Transfers::to_repeat(number),
                        started => drop(started.unwrap()),
                    }
                    transfers.acknowledged.lock().unwrap().push(number);
                }
            }
        });
        let clients: tokio::task::JoinSet<_> = clients.collect();
        if crash % 2 == 0 {
            disk.cut_power_after(random.u64(..40), crash);
        } else {
            tokio::time::sleep(Duration::from_micros(random.u64(..30_000))).await;
            disk.cut_power();
        }
        repeats = clients.join_all().await;
    }
    transfers.audit(&open().await).await;
}
