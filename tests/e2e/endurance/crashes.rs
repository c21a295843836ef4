//! Crashes at random moments, and a disk that fails.

use std::{sync::Arc, time::Duration};

use sprag::{Engine, EngineError, Json, Start};
use sprag_store::testing::PowerCutDisk;
use sprag_tests::{Project, Running};
use tokio::task::JoinSet;

use super::bank::*;

fn crashes() -> u64 {
    super::extent("SPRAG_TEST_CRASHES", 200)
}

fn assert_met_the_load(transfers: &Transfers, failures: u64) {
    assert!(transfers.answered() > failures && transfers.unanswered() > failures / 4);
}

#[tokio::test]
async fn kill_9_loses_and_doubles_no_transfer() {
    let (bank, transfers, mut random) = (bank(), Transfers::default(), fastrand::Rng::with_seed(9));
    open_accounts(&open(&bank).await).await;
    let mut repeats = [None; CLIENTS as usize];
    for crash in 0..crashes() {
        if crash % 10 == 5 {
            // One more, while it starts up and recovers.
            let _starting = Running::start(&mut bank.command("serve --listen 127.0.0.1:0"));
            std::thread::sleep(Duration::from_millis(random.u64(..100)));
        }
        let (server, answered) = (bank.serve(), transfers.answered());
        let mut admin = server.client();
        std::thread::scope(|scope| {
            for repeat in &mut repeats {
                let (mut client, transfers) = (server.client(), &transfers);
                scope.spawn(move || {
                    let lost = std::iter::repeat_with(|| transfers.post(&mut client, repeat.take()).err());
                    *repeat = lost.flatten().next().and_then(Transfers::to_repeat);
                });
            }
            if crash % 4 == 0 {
                scope.spawn(|| admin.send("POST", "/v1/archive", "").map(|response| response.is(200)));
            }
            sprag_tests::eventually("a start is answered", || transfers.answered() > answered);
            std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
            drop(server);
        });
    }
    transfers.audit(&open(&bank).await).await;
    assert_met_the_load(&transfers, crashes());
}

/// The bank, on a simulated disk.
struct Machine {
    bank: Project,
    disk: PowerCutDisk,
    sandbox: sprag::Sandbox,
    transfers: Arc<Transfers>,
}

impl Machine {
    async fn new() -> Self {
        let options = sprag::SandboxOptions { cache_dir: Some(sprag_test_guests::cache_dir()), ..Default::default() };
        let sandbox = sprag::Sandbox::new(options).unwrap();
        let machine = Self { bank: bank(), disk: PowerCutDisk::new(), sandbox, transfers: Arc::default() };
        open_accounts(&machine.open().await).await;
        machine
    }

    async fn open(&self) -> Engine {
        let builder = Engine::builder().project(self.bank.dir()).sandbox(self.sandbox.clone());
        builder.store(Arc::new(self.disk.open().unwrap())).open().await.unwrap()
    }

    /// Clients that go on until a request fails, and then return the transfer that they would repeat.
    fn load(&self, engine: &Engine, repeats: Vec<Option<u64>>, padding: usize) -> JoinSet<Option<u64>> {
        let client = |mut repeat: Option<u64>| {
            let (engine, transfers) = (engine.clone(), self.transfers.clone());
            async move {
                loop {
                    let (number, input, wait) = transfers.request(repeat.take());
                    let how = Start { id: Some(format!("t{number}").into()), wait, ..Start::default() };
                    let started = async {
                        if padding > 0 {
                            engine.set_state("padding", &number.to_string(), "x".repeat(padding).into()).await?;
                        }
                        engine.start("transfer", Json::parse(&input).unwrap(), how).await
                    };
                    match started.await {
                        Err(EngineError::Unavailable(_)) => return Transfers::to_repeat(number),
                        started => drop(started.unwrap()),
                    }
                    transfers.acknowledge(number);
                }
            }
        };
        repeats.into_iter().map(client).collect()
    }
}

/// `kill -9` leaves unsynced writes with the system, which still makes them. This disk drops all or some of them.
#[tokio::test(flavor = "multi_thread")]
async fn nor_does_a_power_cut() {
    let (machine, mut random) = (Machine::new().await, fastrand::Rng::with_seed(9));
    let mut repeats = vec![None; CLIENTS as usize];
    for crash in 0..crashes() {
        let engine = machine.open().await;
        let mut clients = machine.load(&engine, repeats, 0);
        let archiving = (crash % 4 < 2).then(|| tokio::spawn(async move { drop(engine.archive().await) }));
        if crash % 2 == 0 {
            machine.disk.cut_power_after(random.u64(..60), crash);
        } else {
            tokio::time::sleep(Duration::from_micros(random.u64(..30_000))).await;
            machine.disk.cut_power();
        }
        repeats = std::mem::take(&mut clients).join_all().await;
        if let Some(archiving) = archiving {
            archiving.await.unwrap();
        }
    }
    machine.transfers.audit(&machine.open().await).await;
    assert_met_the_load(&machine.transfers, crashes());
}

#[tokio::test(flavor = "multi_thread")]
async fn nor_does_a_failed_sync_or_a_full_disk_after_which_the_node_goes_on() {
    let (machine, mut random) = (Machine::new().await, fastrand::Rng::with_seed(9));
    let (engine, failures, mut repeats) = (machine.open().await, crashes() / 10, vec![None; CLIENTS as usize]);
    for failure in 0..failures {
        let (fills, answered) = (failure % (failures / 2) == 1, machine.transfers.answered());
        let clients = machine.load(&engine, repeats, if fills { 100_000 } else { 0 });
        while machine.transfers.answered() < answered + CLIENTS {
            tokio::time::sleep(Duration::from_micros(random.u64(..10_000))).await;
        }
        // It stays broken until every client has met it.
        if fills {
            machine.disk.set_full(true)
        } else {
            machine.disk.fail_syncs(u32::MAX)
        }
        repeats = clients.join_all().await;
        machine.disk.set_full(false);
        machine.disk.fail_syncs(0);
        while !engine.is_ready() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    machine.disk.cut_power();
    drop(engine);
    machine.transfers.audit(&machine.open().await).await;
    assert_met_the_load(&machine.transfers, failures);
}
