//! The bounds on one call's memory, and on all calls'.

use std::time::Duration;

use serde_json::{Value, json};
use sprag_sandbox::Options;
use sprag_types::Json;
use tokio::task::JoinSet;

use crate::{
    calls::scan,
    raw::{RAW, Raw},
    support::{MIB, assert_fault, options, probe, probe_with},
};

#[tokio::test]
async fn a_hog_is_stopped_at_its_grant() {
    let mut probe = probe().await;
    probe.grants.memory = 16 * MIB;
    assert_eq!(probe.ok("hog", json!({"mib": 12})).await, 12);
    assert_fault(&probe.fault("hog", json!({"mib": 16})).await, "limit", "needs more than 16 MiB");
    assert_fault(&probe.fault("large", json!({"bytes": i32::MAX})).await, "limit", "needs");
    probe.grants.memory = 1000;
    assert_fault(&probe.fault("count", Value::Null).await, "limit", "the component's `memory`");
}

#[tokio::test]
async fn a_guest_may_survive_a_refusal() {
    let mut probe = probe().await;
    probe.grants.memory = 16 * MIB;
    assert_eq!(probe.ok("try-hog", json!({"bytes": 8 * MIB})).await, true);
    assert_eq!(probe.ok("try-hog", json!({"bytes": 32 * MIB})).await, false);
}

#[tokio::test]
async fn memories_and_tables_are_summed() {
    // Each is 1 MiB on top of the first memory's 1 MiB.
    let grow = |what: &str| format!("(if (i32.eq ({what}) (i32.const -1)) (then unreachable))");
    let run =
        [grow("memory.grow $second (i32.const 16)"), grow("table.grow $table (ref.null func) (i32.const 131072)")];
    let run = run.concat() + RAW.run;
    let mut plugin = Raw { items: "(memory $second 0) (table $table 0 funcref)", run: &run, ..RAW }.plugin().await;
    plugin.grants.memory = 3 * MIB;
    assert_eq!(plugin.ok("go", Value::Null).await, Value::Null);
    plugin.grants.memory -= 1;
    assert_fault(&plugin.fault("go", Value::Null).await, "limit", "the component's `memory`");
}

#[tokio::test]
async fn what_the_host_holds_for_a_guest_is_bounded() {
    let probe = probe().await;
    assert_fault(&probe.fault("handles", Value::Null).await, "limit", "handles");
    assert_eq!(probe.ok("long-request", json!(100)).await, json!([true, true]));
    assert_eq!(probe.ok("long-request", json!(100_000)).await, json!([false, false]));

    let mut scanner = Raw { run: &scan(u32::MAX, 1000), ..RAW }.plugin().await;
    let value = Json::from("x".repeat(MIB));
    scanner.host.state.lock().extend((0..1000).map(|n| (("a".into(), n.to_string()), value.clone())));
    scanner.grants.memory = 8 * MIB;
    assert_fault(&scanner.fault("go", Value::Null).await, "limit", "a scan by");
}

#[tokio::test]
async fn one_call_may_use_most_of_the_node_but_no_more() {
    let probe = probe_with(Options { memory: 64 * MIB, ..options() }).await;
    assert_eq!(probe.ok("hog", json!({"mib": 48})).await, 48);
    assert_eq!(probe.ok("try-hog", json!({"bytes": 48 * MIB})).await, true);
    assert_fault(&probe.fault("hog", json!({"mib": 64})).await, "limit", "node.memory");
    assert_eq!(probe.ok("hog", json!({"mib": 48})).await, 48);
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_queue_for_memory_and_all_succeed() {
    let mut probe = probe_with(Options { memory: 64 * MIB, ..options() }).await;
    probe.grants.timeout = Duration::from_secs(300);
    let calls: JoinSet<_> = (0..64).map(|_| probe.call("hog", json!({"mib": 16, "hold_ms": 20}))).collect();
    assert_eq!(calls.join_all().await, vec![Ok(json!(16)); 64]);

    let (mut holding, mut most) = (0, 0);
    for (_, line) in probe.host.log.lock().iter() {
        holding += if line == "holding" { 1 } else { -1 };
        most = most.max(holding);
    }
    assert!((1..4).contains(&most), "{most} calls held 16 MiB at once");
}

#[tokio::test]
async fn a_wait_for_memory_that_outlasts_the_time_out_is_a_limit() {
    let mut probe = probe_with(Options { memory: 64 * MIB, ..options() }).await;
    let hold = async |mib: u32| {
        let holder = tokio::spawn(probe.call("hog", json!({"mib": mib, "hold_ms": 3_600_000})));
        probe.host.logged.notified().await;
        holder.abort_handle()
    };
    // Leaves enough for a call to start, and no more.
    let (small, holder) = (hold(4).await, hold(32).await);
    small.abort();
    probe.timeout = Some(Duration::from_millis(200));
    assert_fault(&probe.fault("try-hog", json!({"bytes": 24 * MIB})).await, "limit", "waiting for memory");
    holder.abort();
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread")]
async fn a_crowd_of_hogs_stays_within_the_node() {
    if !crate::support::is_alone("a_crowd_of_hogs").await {
        return;
    }
    let peak = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
        kib.trim().parse::<usize>().unwrap() << 10
    };
    let memory = 192 * MIB;
    let probe = probe_with(Options { memory, ..options() }).await;
    let before = peak();
    let calls: JoinSet<_> = (0..256).map(|_| probe.call("hog", json!({"mib": 256}))).collect();
    for outcome in calls.join_all().await {
        assert_eq!(outcome.unwrap_err().name, "limit");
    }
    assert!(peak() - before <= memory, "the process grew by {} MiB", (peak() - before) / MIB);
    assert_eq!(probe.ok("hog", json!({"mib": 128})).await, 128);
}
