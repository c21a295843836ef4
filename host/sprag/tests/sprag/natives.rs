//! A service's own functions as activities.

use std::{collections::BTreeMap, future::pending, time::Duration};

use serde::Deserialize;
use serde_json::{Value, json};
use sprag::{Builder, Context, Duty, Engine, Fault, Grants, Limits, Mode, Paging, Status};

use crate::support::{PATIENCE, SANDBOX, assert_each_has, brief, calling, fault_of, in_memory};

async fn open(builder: Builder) -> Engine {
    builder.process("p.yaml", calling("p", "my.own")).open().await.unwrap()
}

#[tokio::test]
async fn input_that_does_not_fit_is_named() {
    #[derive(Deserialize)]
    struct Order {
        counts: Vec<u32>,
    }
    let sum = |_, order: Order| async move { Ok(order.counts.iter().sum::<u32>()) };
    let engine = open(in_memory().pure_activity("my.own", sum)).await;
    assert_eq!(engine.run::<u32>("p", &json!({"counts": [1, 2]})).await.unwrap(), 3);
    let message = "the input of `my.own` does not fit at `counts[1]`: invalid type: string \"2\", expected u32";
    assert_eq!(fault_of(&engine, "p", json!({"counts": [1, "2"]})).await, Fault::invalid_data(message));
    let message = "the input of `my.own` does not fit: missing field `counts`";
    assert_eq!(fault_of(&engine, "p", json!({})).await, Fault::invalid_data(message));
}

#[tokio::test]
async fn only_a_pure_activity_leaves_a_process_stateless() {
    let nothing = |_, (): ()| async { Ok(()) };
    let pure = open(in_memory().pure_activity("my.own", nothing)).await;
    assert_eq!(pure.process("p").await.unwrap().mode, Mode::Stateless);
    assert_eq!(open(in_memory().activity("my.own", nothing)).await.process("p").await.unwrap().mode, Mode::Stateful);
}

#[tokio::test]
async fn state_is_typed_and_goes_with_a_fault() {
    let work = |context: Context, fails: bool| async move {
        let state = context.state();
        for key in ["a/1", "a/2", "a/3", "b/1"] {
            state.set("counts", key, &(state.get::<u32>("counts", key).await?.unwrap_or(0) + 1)).await?;
        }
        state.delete("counts", "a/2").await?;
        let found = state.scan::<u32>("counts", "a/", Some("a/1"), 10).await?;
        if fails { Err(Fault::new("asked", "").with_data(7)) } else { Ok(found) }
    };
    let engine = open(in_memory().pure_activity("my.own", work)).await;
    assert_eq!(fault_of(&engine, "p", json!(true)).await, Fault::new("asked", "").with_data(7));
    assert_eq!(engine.run::<Value>("p", &false).await.unwrap(), json!([["a/3", 1]]));
    assert_eq!(engine.state("counts", "b/1").await.unwrap(), Some(1.into()));

    engine.set_state("counts", "b/1", "one".into()).await.unwrap();
    let fault = fault_of(&engine, "p", json!(false)).await;
    assert!(fault.to_string().starts_with("invalid-data: the value of \"b/1\" in `counts` does not fit"), "{fault}");
}

#[tokio::test(flavor = "multi_thread")]
async fn many_callers_on_one_key_count_exactly() {
    let count = |context: Context, (): ()| async move {
        let count = context.state().get::<u32>("counts", "a").await?.unwrap_or(0);
        tokio::task::yield_now().await;
        context.state().set("counts", "a", &(count + 1)).await
    };
    let engine = open(in_memory().pure_activity("my.own", count)).await;
    let callers = std::iter::repeat_n(engine.clone(), 64).map(|engine| async move { engine.run("p", &()).await });
    callers.collect::<tokio::task::JoinSet<_>>().join_all().await.into_iter().for_each(Result::unwrap);
    assert_eq!(engine.state("counts", "a").await.unwrap(), Some(64.into()));
}

#[tokio::test]
async fn a_retry_has_the_same_idempotency_key() {
    let (keys, seen) = std::sync::mpsc::channel();
    let flaky = move |context: Context, (): ()| {
        let step = context.step();
        keys.send((step.instance, step.step, step.idempotency_key)).unwrap();
        async move { if step.attempt < 2 { Err(Fault::new("busy", "").retryable()) } else { Ok(()) } }
    };
    let process = "process: p\nsteps: [{ id: ask, call: my.own, retry: { attempts: 2, delay: 1ms } }]";
    let engine = in_memory().activity("my.own", flaky).process("p.yaml", process).open().await.unwrap();
    engine.run_with_id::<()>("p", "one", &()).await.unwrap();
    let [first, second] = &seen.try_iter().collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!((first, &*first.0, &*first.1), (second, "one", "ask"));
}

#[tokio::test]
async fn a_panic_is_a_trap_and_the_engine_goes_on() {
    let moody = |_, when: String| {
        assert!(when != "early", "before the future");
        async move {
            assert!(when != "late", "in the future, {when}");
            Ok(when)
        }
    };
    let engine = open(in_memory().activity("my.own", moody)).await;
    assert_eq!(fault_of(&engine, "p", json!("early")).await, Fault::trap("`my.own` panicked: before the future"));
    assert_eq!(fault_of(&engine, "p", json!("late")).await, Fault::trap("`my.own` panicked: in the future, late"));
    assert_eq!(engine.run::<String>("p", "never").await.unwrap(), "never");
}

#[tokio::test(start_paused = true)]
async fn a_step_can_shorten_the_time_out_but_not_lengthen_it() {
    let cases = [("", None, 30), (", timeout: 5s", None, 5), (", timeout: 2m", None, 30), ("", Some(90), 90)];
    for (step, configured, seconds) in cases {
        let mut builder = in_memory().pure_activity("my.own", |_, (): ()| pending::<Result<(), Fault>>());
        if let Some(seconds) = configured {
            builder = builder.activity_timeout(Duration::from_secs(seconds));
        }
        let process = format!("process: p\nsteps: [{{ call: my.own{step} }}]");
        let engine = builder.process("p.yaml", process).open().await.unwrap();
        let began = tokio::time::Instant::now();
        assert_eq!(fault_of(&engine, "p", Value::Null).await.name, "timeout");
        assert_eq!(began.elapsed().as_secs_f64().round(), f64::from(seconds), "{step}");
    }
}

#[tokio::test]
async fn what_it_gives_back_is_held_to_the_limits() {
    let large = |context: Context, how: String| async move {
        let text = "x".repeat(2000);
        match how.as_str() {
            "result" => Ok(json!(text)),
            "deep" => Ok((0..125).fold(Value::Null, |inner, _| json!([inner]))),
            "state" => context.state().set("texts", "a", &text).await.map(|()| Value::Null),
            "keys" => context.state().set("texts", "a", &BTreeMap::from([((1, 2), 3)])).await.map(|()| Value::Null),
            _ => Err(Fault::new("mine", "").with_data(text)),
        }
    };
    let limits = Limits { value_size: 1000, ..Limits::default() };
    let engine = open(in_memory().limits(limits).pure_activity("my.own", large)).await;
    for how in ["result", "deep", "state", "fault"] {
        assert_eq!(fault_of(&engine, "p", json!(how)).await.name, "limit", "{how}");
    }
    assert_eq!(fault_of(&engine, "p", json!("keys")).await.name, "invalid-data");
}

#[tokio::test]
async fn names_must_be_well_formed_and_unique() {
    let bytes = std::fs::read(sprag_test_guests::steps()).unwrap();
    let grants = Grants { http: vec!["example.com".into()], ..Grants::default() };
    let builder = in_memory().sandbox(SANDBOX.clone()).component("steps", bytes, grants);
    let names = ["plain", "my.own", "my.own", "steps.step"];
    let builder = names.into_iter().fold(builder, |builder, name| builder.activity(name, |_, (): ()| async { Ok(()) }));
    assert_each_has(
        &builder.check().await.diagnostics.iter().map(brief).collect::<Vec<_>>(),
        &[
            "\"example.com\" is not an origin",
            "`plain` cannot be the name of an activity",
            "a second activity is named `my.own`",
            "`steps.step` is also the name of a native activity",
        ],
    );
}

#[tokio::test]
async fn a_float_that_json_lacks_does_not_become_null() {
    let divide = |context: Context, (stored, returned): (f64, f64)| async move {
        context.state().set("b", "k", &(1.0 / stored)).await.map(|()| vec![None, Some(1.0 / returned)])
    };
    let engine = open(in_memory().pure_activity("my.own", divide)).await;
    for input in [json!([0, 1]), json!([1, 0])] {
        let fault = fault_of(&engine, "p", input).await;
        assert!(fault.name == "invalid-data" && fault.message.ends_with("inf is not a finite number"), "{fault}");
    }
    assert_eq!(engine.state("b", "k").await.unwrap(), None);
    assert!(engine.run::<Value>("p", &[f64::NAN, 1.0]).await.unwrap_err().is_bad_input());
    assert_eq!(engine.run::<Value>("p", &[1, 2]).await.unwrap(), json!([null, 0.5]));
}

#[tokio::test]
async fn history_says_which_activity_a_halted_instance_lacks() {
    let builder = in_memory();
    let with_it = builder.clone().duty(Duty::Nothing).activity("my.own", |_: Context, ()| async { Ok(()) });
    let engine = open(with_it).await;
    let error = engine.run_with_id::<Value>("p", "a", &()).await.unwrap_err();
    assert!(error.to_string().contains("is running, and this engine leaves it for the next"), "{error}");
    engine.close(PATIENCE).await.unwrap();

    let engine = builder.open().await.unwrap();
    engine.idle(Duration::ZERO).await.unwrap();
    assert_eq!(engine.instance("a", Duration::ZERO).await.unwrap().status, Status::Halted);
    let halt = engine.history("a", &Paging::default()).await.unwrap().items.pop().unwrap();
    assert!(halt.detail.as_ref().is_some_and(|why| why.contains("my.own")), "{halt:?}");
    assert!(engine.run::<Value>("unknown", &()).await.unwrap_err().is_bad_input());
}
