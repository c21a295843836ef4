//! Slots, yielding and cancellation.

use std::time::Duration;

use serde_json::{Value, json};
use sprag_sandbox::Options;
use tokio::{task::JoinSet, time::timeout};

use crate::support::{MIB, assert_fault, options, probe, probe_with};

#[tokio::test]
async fn spinning_guests_starve_nobody_on_one_thread() {
    let mut probe = probe().await;
    probe.grants.timeout = Duration::MAX;
    let mut spinners: JoinSet<_> = (0..4).map(|_| probe.call("spin", Value::Null)).collect();
    assert_eq!(probe.ok("sleep", json!({"ms": 50})).await, Value::Null);
    assert!(spinners.try_join_next().is_none());
}

#[tokio::test]
async fn dropping_a_call_frees_its_slot_and_memory() {
    let mut probe = probe_with(Options { slots: 1, memory: 32 * MIB, ..options() }).await;
    probe.grants.timeout = Duration::MAX;
    for (activity, input) in [("spin", Value::Null), ("hog", json!({"mib": 20, "hold_ms": 3_600_000}))] {
        assert!(timeout(Duration::from_millis(100), probe.call(activity, input)).await.is_err());
        assert_eq!(probe.ok("hog", json!({"mib": 20})).await, 20);
    }
}

#[tokio::test(start_paused = true)]
async fn the_clock_starts_once_a_call_has_its_slot() {
    let mut probe = probe_with(Options { slots: 2, ..options() }).await;
    probe.timeout = Some(Duration::from_secs(15));
    let started = tokio::time::Instant::now();
    let calls: JoinSet<_> = (0..20).map(|_| probe.call("sleep", json!({"ms": 10_000}))).collect();
    assert_eq!(calls.join_all().await, vec![Ok(Value::Null); 20]);
    assert_eq!(started.elapsed().as_secs(), 100);
}

#[tokio::test(start_paused = true)]
async fn a_loop_times_out_while_the_runtime_s_clock_stands_still() {
    let mut probe = probe().await;
    probe.timeout = Some(Duration::from_millis(20));
    assert_fault(&probe.fault("spin", Value::Null).await, "timeout", "20ms");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_pool_queues_whatever_the_calls_do() {
    let probe = probe_with(Options { slots: 3, ..options() }).await;
    let calls = (0..600).map(|n| {
        let call = match n % 3 {
            0 => probe.call("increment", json!({"bucket": "a", "key": n.to_string()})),
            1 => probe.call("panic", json!({"message": "now"})),
            _ => probe.call("count", Value::Null),
        };
        async move {
            match call.await {
                Ok(result) => assert_eq!(result, 1),
                Err(fault) => assert_fault(&fault, "trap", "`guest.panic` panicked"),
            }
        }
    });
    calls.collect::<JoinSet<_>>().join_all().await;
    assert_eq!(probe.host.state.lock().len(), 200);
}

#[tokio::test]
async fn calls_work_when_the_pool_does_not_fit_the_address_space() {
    let mut probe = probe_with(Options { slots: 1 << 20, ..options() }).await;
    probe.grants.memory = 100 * MIB;
    assert_eq!(probe.ok("hog", json!({"mib": 90})).await, 90);
    assert_fault(&probe.fault("hog", json!({"mib": 100})).await, "limit", "100 MiB");
    assert_fault(&probe.fault("recurse", Value::Null).await, "trap", "stack");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_ticker_rests_while_no_guest_runs_and_ends_with_the_sandbox() {
    use crate::support::{Plugin, is_alone};

    if !is_alone("the_ticker_rests").await {
        return;
    }
    // How often the thread has slept, once that has stayed the same for a while.
    let settled = async || {
        let sleeps = || {
            let threads = std::fs::read_dir("/proc/self/task").unwrap();
            let mut threads =
                threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("status")).ok());
            let ticker = threads.find(|status| status.contains("sprag-ticker"))?;
            ticker.lines().find(|line| line.starts_with("voluntary_ctxt_switches")).map(str::to_owned)
        };
        for _ in 0..50 {
            let before = sleeps();
            tokio::time::sleep(Duration::from_millis(200)).await;
            if sleeps() == before {
                return before;
            }
        }
        panic!("it never stops ticking");
    };
    let sandbox = sprag_sandbox::Sandbox::new(options()).unwrap();
    let mut probe = Plugin::open(&sandbox, &sprag_test_guests::probe()).await;
    let sleeper = tokio::spawn(probe.call("sleep", json!({"ms": 3_600_000})));
    let idle = settled().await.unwrap();

    probe.timeout = Some(Duration::from_millis(20));
    assert_fault(&probe.fault("spin", Value::Null).await, "timeout", "20ms");
    assert_ne!(settled().await.unwrap(), idle);

    sleeper.abort();
    drop((sleeper.await, probe, sandbox));
    assert_eq!(settled().await, None);
}
