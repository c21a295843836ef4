//! What `run` returns.

use serde_json::{Value, json};
use sprag::{Actor, Engine, EngineError, Error, Json, Start, Status};

use crate::support::{ECHO, PATIENCE, in_memory};

async fn open(steps: &str) -> Engine {
    let process = format!("process: p\nsteps: {steps}");
    in_memory().process("echo.yaml", ECHO).process("p.yaml", process).open().await.unwrap()
}

fn status(result: Result<Value, Error>) -> Status {
    match result {
        Err(Error::Instance(instance)) => instance.status,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn returns_the_reply_or_else_the_output() {
    let engine = open("[{ reply: early }, { raise: late }]").await;
    let exact = Json::parse("[123456789012345678901234567890, 0.1]").unwrap();
    assert_eq!(engine.run::<Json>("echo", &exact).await.unwrap().to_string(), exact.to_string());
    assert_eq!(engine.run_with_id::<String>("p", "a", &()).await.unwrap(), "early");
    engine.idle(PATIENCE).await.unwrap();
    assert_eq!(engine.instance("a", PATIENCE).await.unwrap().status, Status::Failed);
    assert_eq!(engine.run_with_id::<String>("p", "a", &()).await.unwrap(), "early");
}

#[tokio::test]
async fn an_id_belongs_to_one_process_and_one_input() {
    let engine = open("[{ end: 1 }]").await;
    for _ in 0..2 {
        assert_eq!(engine.run_with_id::<i64>("echo", "x", &5).await.unwrap(), 5);
    }
    for (process, input) in [("echo", 6), ("p", 5)] {
        let refused = engine.run_with_id::<i64>(process, "x", &input).await;
        assert!(matches!(refused, Err(Error::Engine(EngineError::Refused(_)))), "{refused:?}");
    }
}

#[tokio::test]
async fn an_instance_that_fails_or_stops_is_in_the_error() {
    let engine = open("[{ raise: { name: oops, message: it broke } }]").await;
    let error = engine.run_with_id::<Value>("p", "a", &()).await.unwrap_err();
    assert_eq!(error.to_string(), "the instance a of `p` is failed: oops: it broke");
    assert!(!error.is_bad_input());
    let engine = open(r#"[{ set: { x: "${1 / input}" }, on-fault: stop }]"#).await;
    assert_eq!(status(engine.run("p", &0).await), Status::Stopped);
}

#[tokio::test]
async fn a_wait_ends_when_the_instance_is_cancelled_or_the_engine_stops() {
    let engine = open("[{ receive: { channel: never } }]").await;
    for id in ["a", "b"] {
        engine.start("p", Json::NULL, Start { id: Some(id.into()), ..Start::default() }).await.unwrap();
    }
    let admin = Actor::admin();
    let (run, cancelled) = tokio::join!(engine.run_with_id("p", "a", &()), engine.cancel("a", &admin));
    assert_eq!((status(run), cancelled.is_ok()), (Status::Cancelled, true));
    let close = async {
        engine.idle(PATIENCE).await.unwrap();
        engine.instance("b", std::time::Duration::from_millis(200)).await.unwrap();
        engine.close(PATIENCE).await.unwrap();
    };
    match tokio::join!(engine.run_with_id("p", "b", &()), close).0 {
        // Which of the two it is depends on whether the instance had gone idle.
        Err(Error::Engine(EngineError::Unavailable(_))) => {}
        other => assert_eq!(status(other), Status::Waiting),
    }
}

#[tokio::test]
async fn an_output_of_another_type_is_not_lost() {
    let engine = open("[{ end: 1 }]").await;
    let Err(Error::Output { instance, reason }) = engine.run::<Vec<u8>>("echo", &json!([1, 256])).await else {
        panic!()
    };
    assert!(reason.starts_with("the output of `echo` does not fit at `[1]`"), "{reason}");
    assert_eq!(instance.output.to_string(), "[1,256]");
}

#[tokio::test]
async fn opening_can_be_spawned() {
    let engine = tokio::spawn(in_memory().process("echo.yaml", ECHO).open()).await.unwrap().unwrap();
    assert_eq!(engine.run::<i64>("echo", &1).await.unwrap(), 1);
}
