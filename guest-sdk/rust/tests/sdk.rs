//! The SDK as a plugin's author uses it in unit tests.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;

use proptest::{prelude::*, test_runner::RngSeed};
use sprag_guest::{Bucket, Fault, Level, Result, Step, Value, activity, data, json, testing, variables};

sprag_guest::export!(
    add_up, parse, nothing, r#move, nested::aliased;
    state = [NUMBERS, "other"], settings = ["region"], http = ["https://example.com"],
);

const NUMBERS: Bucket<u32> = Bucket::new("numbers");
const NOT_NOW: &str = "not-now";

#[data]
struct Order {
    lines: Vec<Line>,
}

#[data]
struct Line {
    /// How many.
    count: u32,
}

/// Adds up the lines
/// of an order.
///
/// This is not part of the summary.
#[activity]
fn add_up(order: Order) -> u32 {
    order.lines.iter().map(|line| line.count).sum()
}

#[activity(name = "to_number", faults = ["error", NOT_NOW])]
fn parse(text: String) -> Result<u32> {
    NUMBERS.set("last", &0)?;
    let number = text.parse()?;
    NUMBERS.set("last", &number)?;
    Ok(number)
}

#[activity]
fn nothing() {}

#[activity]
fn r#move() -> BTreeMap<(u8, u8), u8> {
    BTreeMap::from([((0, 0), 0)])
}

mod nested {
    type Parsed = Result<bool, std::str::ParseBoolError>;

    #[sprag_guest::activity]
    pub fn aliased(text: String) -> Parsed {
        text.parse()
    }
}

fn call(activity: &str, input: Value) -> Result<Value> {
    testing::call::<Plugin>(activity, input)
}

#[test]
fn the_manifest_is_derived() {
    let manifest = testing::manifest::<Plugin>();
    let activities = manifest["activities"].as_object().unwrap();
    assert!(activities.keys().eq(["add-up", "aliased", "move", "nothing", "to_number"]));
    assert_eq!(activities["add-up"]["summary"], "Adds up the lines of an order.");
    assert_eq!(activities["add-up"]["input"]["required"], json!(["lines"]));
    assert_eq!(activities["add-up"]["input"]["$defs"]["Line"]["properties"]["count"]["description"], "How many.");
    assert_eq!(activities["to_number"]["faults"], json!(["error", "not-now"]));
    assert_eq!(activities["aliased"]["output"]["type"], "boolean");
    assert!(activities["nothing"].as_object().unwrap().keys().eq(["faults", "output"]));
    let (state, http) = (["numbers", "other"], ["https://example.com"]);
    assert_eq!(
        manifest["needs"],
        json!({"state": state, "http": http, "dirs": [], "settings": ["region"], "secrets": []})
    );
}

#[test]
fn an_activity_returns_a_value_a_result_or_nothing() {
    assert_eq!(call("add-up", json!({"lines": [{"count": 1}, {"count": 2}]})), Ok(json!(3)));
    assert_eq!(call("aliased", json!("true")), Ok(json!(true)));
    assert_eq!(call("aliased", json!("yes")).unwrap_err().name, "error");
    assert_eq!(call("nothing", json!({"any": "thing"})), Ok(Value::Null));
    assert_eq!(call("move", Value::Null).unwrap_err().message, "the result cannot be JSON: key must be a string");
}

#[test]
fn input_that_does_not_fit_names_the_place() {
    let message = |input| call("add-up", input).unwrap_err().to_string();
    assert_eq!(
        message(json!({"lines": [{"count": 1}, {"count": 1.5}]})),
        "invalid-data: the input does not fit at `lines[1].count`: invalid type: floating point `1.5`, expected u32"
    );
    assert_eq!(message(json!({})), "invalid-data: the input does not fit: missing field `lines`");
}

#[test]
fn a_whole_number_is_an_integer_however_it_is_written() {
    assert_eq!(call("add-up", json!({"lines": [{"count": 2.0}, {"count": 1e3}]})), Ok(json!(1002)));
}

#[test]
fn any_error_is_a_fault_that_discards_writes() {
    assert_eq!(call("to_number", json!("7")), Ok(json!(7)));
    assert_eq!(call("to_number", json!("x")), Err(Fault::new("error", "invalid digit found in string")));
    assert_eq!(NUMBERS.get("last"), Ok(Some(7)));
}

#[test]
fn a_stored_value_of_another_type_is_invalid_data() {
    Bucket::named("numbers").set("n", &"seven").unwrap();
    for fault in [NUMBERS.get("n").unwrap_err(), NUMBERS.scan("").next().unwrap().unwrap_err()] {
        assert!(fault.to_string().starts_with(r#"invalid-data: the value of "n" in the bucket "numbers""#), "{fault}");
    }
}

#[test]
fn each_thread_has_its_own_state() {
    NUMBERS.set("n", &1).unwrap();
    assert_eq!(std::thread::spawn(|| NUMBERS.get("n")).join().unwrap(), Ok(None));
    assert_eq!(NUMBERS.get("n"), Ok(Some(1)));
    NUMBERS.delete("n");
    assert_eq!(NUMBERS.get("n"), Ok(None));
}

#[test]
fn a_test_sets_the_scene_and_reads_the_log() {
    assert_eq!(sprag_guest::setting("region"), None);
    testing::set_setting("region", "eu");
    assert_eq!(sprag_guest::setting("region").unwrap(), "eu");

    testing::set_step(Step { attempt: 3, ..sprag_guest::step() });
    sprag_guest::warn!("attempt {}", sprag_guest::step().attempt);
    assert_eq!(testing::logged(), [(Level::Warn, "attempt 3".to_owned())]);

    variables::set("total", &5).unwrap();
    assert_eq!((variables::names(), variables::get("total")), (vec!["total".to_owned()], Ok(Some(5))));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

    #[test]
    fn a_scan_finds_what_a_filter_does(
        entries in prop::collection::btree_map("[abé]{0,6}", any::<u32>(), 0..200),
        prefix in "[abé]{0,2}",
        after in prop::option::of("[abé]{0,3}"),
    ) {
        testing::reset();
        for (key, value) in &entries {
            NUMBERS.set(key, value).unwrap();
            Bucket::new("other").set(key, &()).unwrap();
        }
        let found: Vec<_> = NUMBERS.scan(&prefix).after(after.as_deref()).collect::<Result<_>>().unwrap();
        let expected = entries.into_iter().filter(|(key, _)| key.starts_with(&prefix) && Some(key) > after.as_ref());
        prop_assert_eq!(found, expected.collect::<Vec<_>>());
    }
}
