//! Turns whatever ended a guest early into a fault.

use std::{str::Utf8Error, time::Duration};

use sprag_types::{
    Fault,
    units::{format_duration, format_size},
};
use wasmtime::{Trap, WasmBacktrace, component::ResourceTableError};
use wasmtime_wasi::I32Exit;

use crate::{
    capabilities::{PANIC, clip},
    guest::{Guest, HANDLES},
    memory::Refusal,
};

/// The most of a guest's own words that goes into the message of a `trap`.
const QUOTED: usize = 2 << 10;

pub(crate) fn to_fault(error: &wasmtime::Error, guest: &Guest, timeout: Duration) -> Fault {
    let who = &guest.policy.who;
    if let Some(fault) = error.downcast_ref::<Fault>() {
        return fault.clone();
    }
    let trap = error.downcast_ref::<Trap>();
    if trap == Some(&Trap::Interrupt) {
        let timeout = format_duration(timeout);
        return if guest.memory.is_waiting() {
            Fault::limit(format!("{who} was still waiting for memory after {timeout} (node.memory)"))
        } else {
            Fault::timeout(format!("{who} did not finish within {timeout}"))
        };
    }

    let stderr = guest.wasi.as_ref().map(|wasi| wasi.output.last_words()).unwrap_or_default();
    // An allocator gives up on a request for gigabytes without asking for the memory.
    let gave_up = stderr.lines().rev().take(3).any(|line| line.starts_with("memory allocation of "));
    if let Some(refusal) = guest.memory.refused().or(gave_up.then_some(Refusal::Engine)) {
        return guest.memory.fault(who, refusal);
    }
    if error.is::<Utf8Error>() {
        return Fault::invalid_data(format!("{who} handed over text that is not UTF-8"));
    }
    // wasmtime has no public type for this error.
    let cause = error.root_cause().to_string();
    if cause.contains("fuel allocated for hostcalls") {
        let most = format_size(guest.policy.limits.value_size);
        return Fault::limit(format!("{who} handed over a value larger than {most} (limits.value-size)"));
    }
    if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) {
        return Fault::limit(format!("{who} holds more than {HANDLES} handles, such as streams and requests"));
    }

    Fault::trap(if let Some(I32Exit(status)) = error.downcast_ref() {
        format!("{who} exited with status {status}, instead of returning")
    } else if let Some(panic) = panic_message(&stderr) {
        format!("{who} {}", clip(&panic, QUOTED))
    } else if trap == Some(&Trap::StackOverflow) {
        format!("{who} overflowed its stack{}", place(error))
    } else {
        format!("{who} crashed{}: {}", place(error), clip(cause.trim_start_matches("wasm trap: "), QUOTED))
    })
}

/// What Rust prints as it panics, as "panicked at FILE:LINE:COLUMN: MESSAGE".
fn panic_message(stderr: &str) -> Option<String> {
    let report = Some(stderr).filter(|stderr| stderr.starts_with(PANIC))?;
    let report = report.rsplit_once("\nnote: run with `RUST_BACKTRACE").map_or(report, |(before, _)| before);
    Some(report.trim_end().replacen(":\n", ": ", 1))
}

/// The function that trapped, if the component has names.
fn place(error: &wasmtime::Error) -> String {
    let name = error.downcast_ref::<WasmBacktrace>().and_then(|trace| trace.frames().first()?.func_name());
    name.map(|name| format!(" in `{}`", clip(name, 200))).unwrap_or_default()
}
