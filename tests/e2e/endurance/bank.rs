//! A mixed load whose every effect can be audited: transfers, by way of timers, children, messages and tasks.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use serde_json::json;
use sprag::{Engine, EngineError, Paging, Status};
use sprag_tests::{Client, Project};

pub const CLIENTS: u64 = 8;
const ACCOUNTS: u64 = 5;
const OPENING_BALANCE: i64 = 1_000_000_000;

/// The money is in neither account between its two halves. Each counts itself, in the same transaction.
const TRANSFER: &str = r#"process: transfer
steps:
  - transaction:
      - { call: ledger.charge, with: { account: "${input.from}", amount: "${input.amount}" } }
      - { call: probe.increment, with: { bucket: data, key: "${instance.id} out" } }
  - set: { rest: { id: "${instance.id}", to: "${input.to}", amount: "${input.amount}" } }
  - { if: "${input.amount % 3 == 0}", wait: 5ms }
  - { if: "${input.amount % 7 == 0}", task: { title: Well?, for: clerks }, timeout: 5ms, catch: [{ steps: [] }] }
  - switch:
      - when: ${input.amount % 4 == 0}
        steps:
          - publish: { channel: deposits, data: "${rest}" }
          - receive: { channel: deposited, key: "${instance.id}" }
      - when: ${input.amount % 4 == 1}
        steps: [{ parallel: [{ steps: [{ run: deposit, with: "${rest}" }] }, { steps: [{ call: probe.random }] }] }]
      - steps: [{ run: credit, with: "${rest}" }]
"#;

const DEPOSIT: &str = r#"process: deposit
mode: stateful
triggers: [{ channel: deposits }]
steps:
  - { run: credit, with: "${input}" }
  - { if: "${input.amount % 4 == 0}", publish: { channel: deposited, key: "${input.id}" } }
"#;

const CREDIT: &str = r#"process: credit
steps:
  - { call: ledger.deposit, with: { account: "${input.to}", amount: "${input.amount}" } }
  - { call: probe.increment, with: { bucket: data, key: "${input.id} in" } }
"#;

const OPEN: &str = r#"process: open
steps: [{ call: ledger.deposit, with: "${input}" }]
"#;

const BALANCE: &str = r#"process: balance
steps: [{ call: ledger.balance, with: "${input}", into: found }]
output: ${found.balance}
"#;

/// It archives all the time.
pub fn bank() -> Project {
    Project::new(&[TRANSFER, DEPOSIT, CREDIT, OPEN, BALANCE])
        .with_probe()
        .with_component("ledger", &sprag_test_guests::ledger(), &["accounts"])
        .with_settings("[archive]\nafter = '1s'\nevery = '1s'")
}

/// What the clients have asked for and been told.
#[derive(Default)]
pub struct Transfers {
    asked: AtomicU64,
    acknowledged: Mutex<Vec<u64>>,
}

impl Transfers {
    fn details(number: u64) -> (u64, u64, i64) {
        let mut random = fastrand::Rng::with_seed(number);
        (random.u64(..ACCOUNTS), random.u64(..ACCOUNTS), random.i64(1..1000))
    }

    /// A transfer's number, input and wait. Half of the clients' starts are acknowledged before they have run.
    pub fn request(&self, repeated: Option<u64>) -> (u64, String, Duration) {
        let number = repeated.unwrap_or_else(|| self.asked.fetch_add(1, Relaxed));
        let (from, to, amount) = Self::details(number);
        let input = json!({"from": from.to_string(), "to": to.to_string(), "amount": amount});
        (number, input.to_string(), Duration::from_secs(number % 2 * 60))
    }

    /// After an unknown outcome, some clients repeat their request and some give up. None repeats one that was
    /// acknowledged, so nothing can cover up its loss.
    pub fn to_repeat(number: u64) -> Option<u64> {
        Some(number).filter(|number| number % 4 < 2)
    }

    pub fn acknowledge(&self, number: u64) {
        self.acknowledged.lock().unwrap().push(number);
    }

    pub fn answered(&self) -> u64 {
        self.acknowledged.lock().unwrap().len() as u64
    }

    pub fn unanswered(&self) -> u64 {
        self.asked.load(Relaxed) - self.answered()
    }

    /// Asks for a transfer over HTTP. If there is no answer, it returns the transfer's number.
    pub fn post(&self, client: &mut Client, repeated: Option<u64>) -> Result<(), u64> {
        let (number, input, wait) = self.request(repeated);
        let target = format!("/v1/processes/transfer/instances?id=t{number}&wait={}s", wait.as_secs());
        let response = client.send("POST", &target, &input).map_err(|_| number)?;
        assert!(matches!(response.status, 200 | 202), "{response:?}");
        self.acknowledge(number);
        Ok(())
    }

    pub async fn audit(&self, engine: &Engine) {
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
        eprintln!("{} transfers were acknowledged, and {} requests not", self.answered(), self.unanswered());
    }
}

/// An engine on the store that the project's commands use.
pub async fn open(project: &Project) -> Engine {
    let builder = Engine::builder().project(project.dir());
    let builder = match project.env("SPRAG_STORE").zip(project.env("SPRAG_NAMESPACE")) {
        Some((url, namespace)) => {
            builder.store(Arc::new(sprag::PostgresStore::connect(&url, &namespace).await.unwrap()))
        }
        None => builder,
    };
    builder.open().await.unwrap()
}

pub async fn open_accounts(engine: &Engine) {
    for account in 0..ACCOUNTS {
        engine.run::<()>("open", &json!({"account": account.to_string(), "amount": OPENING_BALANCE})).await.unwrap();
    }
    engine.close(Duration::ZERO).await.unwrap();
}
