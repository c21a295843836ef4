//! Thousands of seeds keep the promises, and each can be run again.

use anyhow::Result;
use sprag_simulation::{simulate, survey};

const SEEDS: u64 = 4000;

/// What the seeds must each have exercised at least [`ENOUGH`] times between them.
const EXERCISED: [&str; 5] = [
    // Steps.
    "call, set, scope, transaction, switch, while, for, concurrent for, parallel all, parallel any, raise, end, wait, \
     receive, choice, publish, task, notify, run, start, reply, Stateful child, stateless sub-process",
    // Settings.
    "outside call, at-most-once, participate: false, commit: before, commit: after, commit: own, commit: participates, \
     start-commit: after, start-commit: participates, persistence: always, persistence: never, \
     persistence: on-overflow, Stateless instance, Stateful instance, triggered instance, per-key instance",
    // Faults of steps.
    "later attempt, fault timeout, fault outcome-unknown, Skipped, Caught, RolledBack, Undone, Withdrawn, \
     Stopped, Failed",
    // Operators.
    "repair by Retry, repair by Complete, repair by Skip, repair by Fail, Reprocessed, Migrated, Suspended, Resumed, \
     Cancelled, Terminated, Claimed",
    // Faults of the machine, races, and the model's reach.
    "crash, crash in a cluster, stalled node, graceful stop, a failure of a batch, a loss of a batch's reply, a failure of a read, \
     halted instance, conflict, repeated call, repeated request, duplicate message, dead letter, broadcast, \
     message heard, message heard by several, modelled request, modelled request in a storm",
];
const ENOUGH: u64 = 20;

#[test]
fn the_promises_hold_whatever_happens() -> Result<()> {
    let found = survey(0..SEEDS)?;
    let failures: Vec<_> = found.failures.iter().take(10).map(ToString::to_string).collect();
    assert!(failures.is_empty(), "{} seeds failed:\n{}", found.failures.len(), failures.join("\n"));

    let is_rare = |what: &&str| found.coverage.0.get(*what).is_none_or(|count| *count < ENOUGH);
    let rare: Vec<_> = EXERCISED.iter().flat_map(|list| list.split(", ")).filter(is_rare).collect();
    assert!(rare.is_empty(), "the seeds hardly exercise {rare:?}");
    Ok(())
}

#[test]
fn a_seed_gives_the_same_trace_each_time() -> Result<()> {
    for seed in 0..200 {
        let (first, second) = (simulate(seed)?, simulate(seed)?);
        let difference = first.trace.iter().zip(&second.trace).find(|(first, second)| first != second);
        assert!(first == second, "two runs of seed {seed} differ, first in {difference:#?}");
    }
    Ok(())
}
