//! A guest that does whatever a test asks, good or bad.

mod misbehave;
mod outside;
mod state;

use std::{
    collections::HashMap,
    hash::BuildHasher,
    sync::atomic::{AtomicU32, Ordering},
};

use sprag_guest::{Fault, Level, Result, Value, activity, data, json, serde_json::value::RawValue};

sprag_guest::export!(
    echo, info, setting, print, log, random, count, fail, variables,
    state::get, state::set, state::delete, state::scan, state::increment,
    misbehave::panic, misbehave::exit, misbehave::recurse, misbehave::spin, misbehave::sleep, misbehave::hog,
    misbehave::try_hog, misbehave::large, misbehave::handles,
    outside::http, outside::exchange, outside::post, outside::long_request,
    outside::socket, outside::file, outside::shuffle, outside::hold, outside::environment;
    settings = ["region"],
);

/// Any JSON, kept digit for digit.
#[data]
#[serde(transparent)]
pub struct Raw(#[schemars(with = "Value")] Box<RawValue>);

/// Returns its input.
#[activity]
fn echo(input: Raw) -> Raw {
    input
}

/// Returns what it knows of the step.
#[activity]
fn info() -> Value {
    let step = sprag_guest::step();
    json!({
        "process": step.process,
        "instance": step.instance,
        "step": step.id,
        "attempt": step.attempt,
        "idempotency_key": step.idempotency_key,
    })
}

#[data]
struct Named {
    name: String,
}

/// Returns a setting, or null.
#[activity]
fn setting(Named { name }: Named) -> Option<String> {
    sprag_guest::setting(&name)
}

#[data]
#[derive(Default)]
#[serde(default)]
pub struct Print {
    stdout: String,
    stderr: String,
    times: Option<u32>,
}

impl Print {
    fn print(&self) {
        for _ in 0..self.times.unwrap_or(1) {
            if !self.stdout.is_empty() {
                println!("{}", self.stdout);
            }
            if !self.stderr.is_empty() {
                eprintln!("{}", self.stderr);
            }
        }
    }
}

/// Prints lines.
#[activity]
fn print(lines: Print) {
    lines.print();
}

#[data]
struct Log {
    message: String,
    times: Option<u32>,
}

/// Logs warnings.
#[activity]
fn log(Log { message, times }: Log) {
    (0..times.unwrap_or(1)).for_each(|_| sprag_guest::log(Level::Warn, &message));
}

/// Returns random numbers, as text: a secure one, and one from the seed of hash maps.
#[activity]
fn random() -> [String; 2] {
    [wasip2::random::random::get_random_u64(), HashMap::<(), ()>::new().hasher().hash_one(0)].map(|n| n.to_string())
}

/// Counts its calls in a static, and so returns 1 from a fresh instance.
#[activity]
fn count() -> u32 {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    CALLS.fetch_add(1, Ordering::Relaxed) + 1
}

#[data]
struct Fail {
    name: String,
    #[serde(default)]
    message: String,
    #[serde(default)]
    data: Value,
    #[serde(default)]
    retryable: bool,
    /// The attempt from which it succeeds instead.
    until_attempt: Option<u32>,
}

/// Returns the fault that it is given.
#[activity]
fn fail(fail: Fail) -> Result<()> {
    if fail.until_attempt.is_some_and(|attempt| sprag_guest::step().attempt >= attempt) {
        return Ok(());
    }
    let fault = Fault::new(fail.name, fail.message).with_data(fail.data);
    Err(if fail.retryable { fault.retryable() } else { fault })
}

#[data]
struct Variable {
    name: Option<String>,
    value: Option<Value>,
}

/// Sets a variable if given a value, gets it if given only a name, and lists them all if given neither.
#[activity]
fn variables(Variable { name, value }: Variable) -> Result<Value> {
    Ok(match (name, value) {
        (Some(name), Some(value)) => sprag_guest::variables::set(&name, &value)?.into(),
        (Some(name), None) => sprag_guest::variables::get(&name)?.unwrap_or_default(),
        (None, _) => sprag_guest::variables::names().into(),
    })
}
