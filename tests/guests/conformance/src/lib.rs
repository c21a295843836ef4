//! What the conformance suite calls. `conformance.py`, `.ts` and `.c` do the same in their languages.

use std::{
    hash::{BuildHasher, RandomState},
    sync::atomic::{AtomicI64, Ordering},
};

use sprag_guest::{Bucket, Fault, Result, Value, activity, data, http, json, serde_json::value::RawValue, variables};

sprag_guest::export!(
    echo, add, shout, tally, list_keys, refuse, crash, info, draw, post, twice, not_a_number, count, hog;
    state = [COUNTS], settings = ["region"],
);

const COUNTS: Bucket<i64> = Bucket::new("a");

#[data]
#[serde(transparent)]
struct Raw(#[schemars(with = "Value")] Box<RawValue>);

#[activity]
fn echo(value: Raw) -> Raw {
    value
}

#[data]
struct Terms {
    terms: Vec<i64>,
    extra: Option<i64>,
}

/// Adds integers.
#[activity]
fn add(Terms { terms, extra }: Terms) -> i64 {
    terms.into_iter().chain(extra).sum()
}

#[activity]
fn shout(text: String) -> String {
    text + "!"
}

#[activity]
fn tally(key: String) -> Result<i64> {
    let count = COUNTS.get(&key)?.unwrap_or(0) + 1;
    COUNTS.set(&key, &count).map(|()| count)
}

#[activity]
fn list_keys(prefix: String) -> Result<Vec<String>> {
    COUNTS.delete("gone");
    COUNTS.scan(&prefix).map(|entry| Ok(entry?.0)).collect()
}

#[activity(faults = ["out-of-stock"])]
fn refuse() -> Result<()> {
    Err(Fault::new("out-of-stock", "only 3 left").with_data(json!({ "left": 3 })).retryable())
}

#[inline(never)]
fn explode(reason: &str) {
    assert!(std::hint::black_box(reason).is_empty(), "{reason}");
}

#[activity]
fn crash() {
    explode("the fuse is lit");
}

#[activity]
fn info() -> Value {
    let step = sprag_guest::step();
    sprag_guest::warn!("attempt {}", step.attempt);
    json!([step.process, step.instance, step.id, step.idempotency_key, sprag_guest::setting("region")])
}

#[activity]
fn draw() -> u64 {
    RandomState::new().hash_one(0)
}

#[activity]
fn post(url: String) -> Result<Value> {
    let request = http::Request::new("POST", url).json(&json!({ "n": 1 }))?;
    request.header("Authorization", sprag_guest::setting("key").unwrap_or_default()).send()?.json()
}

#[activity]
fn twice() -> Result<()> {
    variables::set("n", &(variables::get::<i64>("n")?.unwrap_or(0) * 2))
}

#[activity]
fn not_a_number() -> f64 {
    f64::NAN
}

#[activity]
fn count() -> i64 {
    static CALLS: AtomicI64 = AtomicI64::new(0);
    CALLS.fetch_add(1, Ordering::Relaxed) + 1
}

#[activity]
fn hog() -> usize {
    std::hint::black_box(vec![1u8; 512 << 20]).len()
}
