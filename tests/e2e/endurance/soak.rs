//! Steady load for as long as is asked, on one server.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use super::bank::*;

const ROUNDS: u32 = 10;

/// It prints the server's memory after each round, for a person to judge.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_server_under_load_leaks_no_file_and_loses_no_transfer() {
    let (bank, transfers) = (bank(), Transfers::default());
    open_accounts(&open(&bank).await).await;
    let (server, round) = (bank.serve(), Duration::from_secs(super::extent("SPRAG_TEST_SOAK_SECONDS", 5)) / ROUNDS);
    let files = || fs::read_dir(format!("/proc/{}/fd", server.id())).unwrap().count();
    // Each round's connections are new.
    let load = |time| {
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            for _ in 0..CLIENTS {
                scope.spawn(|| {
                    let mut client = server.client();
                    while transfers.post(&mut client, None) == Ok(()) && !is_over.load(Relaxed) {
                        thread::sleep(Duration::from_millis(20));
                    }
                });
            }
            thread::sleep(time);
            is_over.store(true, Relaxed);
        });
    };
    load(Duration::ZERO);
    let at_first = files();
    for number in 1..=ROUNDS {
        load(round);
        sprag_tests::eventually("its files are closed", || files() <= at_first);
        let memory = fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
        let memory = memory.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap().trim();
        eprintln!("{:?}: {} transfers, {} files, {memory}", round * number, transfers.answered(), files());
    }
    server.stop();
    assert_eq!(transfers.unanswered(), 0);
    transfers.audit(&open(&bank).await).await;
}
