//! Turns whatever ended a guest early into a fault.

use std::{str::Utf8Error, time::Duration};

use sprag_types::{
    Fault, Json,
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

/// How C's `assert` begins its report.
const ASSERTION: &str = "Assertion failed: ";

/// How the names of the functions begin that carry out a panic or an abort.
const MACHINERY: [&str; 12] = [
    "abort",
    "__assert_fail",
    "__rust",
    "rust_",
    "core::panicking",
    "std::panicking",
    "std::process::abort",
    "std::sys::",
    "std::rt::",
    "std::alloc::rust_oom",
    "<std::panicking",
    "panic_abort",
];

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

    let frames = backtrace(error);
    let place = frames.first().map(|name| format!(" in `{name}`")).unwrap_or_default();
    let fault = Fault::trap(if let Some(I32Exit(status)) = error.downcast_ref() {
        format!("{who} exited with status {status}, instead of returning")
    } else if let Some(panic) = panic_message(&stderr) {
        format!("{who} {}", clip(&panic, QUOTED))
    } else if let Some(assertion) = stderr.lines().last().filter(|line| line.starts_with(ASSERTION)) {
        format!("{who} aborted: {}", clip(assertion, QUOTED))
    } else if let Some(words) = stderr.lines().last().filter(|_| frames.first().is_some_and(|it| it == "proc_exit")) {
        format!("{who} gave up: {}", clip(words, QUOTED))
    } else if trap == Some(&Trap::StackOverflow) {
        format!("{who} overflowed its stack{place}")
    } else {
        format!("{who} crashed{place}: {}", clip(cause.trim_start_matches("wasm trap: "), QUOTED))
    });
    if frames.is_empty() {
        return fault;
    }
    fault.with_data(Json::object([("backtrace", Json::array(frames.into_iter().map(Json::from)))]))
}

/// What Rust prints as it panics, as "panicked at FILE:LINE:COLUMN: MESSAGE".
fn panic_message(stderr: &str) -> Option<String> {
    let report = Some(stderr).filter(|stderr| stderr.starts_with(PANIC))?;
    let report = report.rsplit_once("\nnote: run with `RUST_BACKTRACE").map_or(report, |(before, _)| before);
    Some(report.trim_end().replacen(":\n", ": ", 1))
}

/// The guest's functions from the one that trapped outward, if the component has their names.
fn backtrace(error: &wasmtime::Error) -> Vec<String> {
    let frames = error.downcast_ref::<WasmBacktrace>().map(WasmBacktrace::frames).unwrap_or_default();
    let names = frames.iter().filter_map(|frame| frame.func_name());
    let names = names.map(|name| clip(&format!("{:#}", rustc_demangle::demangle(name)), 200).into_owned());
    names.skip_while(|name| MACHINERY.iter().any(|start| name.starts_with(start))).collect()
}
