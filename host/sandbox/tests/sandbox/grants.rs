//! What is not granted is refused.

use std::{
    io::ErrorKind,
    net::{TcpListener, UdpSocket},
    sync::Arc,
};

use serde_json::{Value, json};
use sprag_types::Grants;

use crate::support::{assert_fault, probe};

#[tokio::test]
async fn another_bucket_is_denied() {
    let probe = probe().await;
    for bucket in ["b", "A", "", "a/"] {
        for activity in ["get", "set", "delete", "scan"] {
            let fault = probe.fault(activity, json!({"bucket": bucket, "key": "k", "value": 1})).await;
            assert_fault(&fault, "denied", &format!("is not granted the bucket {bucket:?}"));
        }
    }
    assert!(probe.host.state.lock().is_empty());
}

#[tokio::test]
async fn variables_are_denied() {
    let probe = probe().await;
    for input in [json!({}), json!({"name": "total"}), json!({"name": "total", "value": 1})] {
        assert_fault(&probe.fault("variables", input).await, "denied", "variables");
    }
}

#[tokio::test]
async fn nothing_reaches_the_network() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    datagrams.set_nonblocking(true).unwrap();
    let (tcp, udp) = (listener.local_addr().unwrap().port(), datagrams.local_addr().unwrap().port());

    let probe = probe().await;
    assert_eq!(probe.ok("http", json!({"port": tcp})).await, "ErrorCode::HttpRequestDenied");
    for port in [tcp, udp] {
        for (attempt, outcome) in probe.ok("socket", json!({"port": port})).await.as_object().unwrap() {
            assert!(outcome.as_str().unwrap().contains("PermissionDenied"), "{attempt}: {outcome}");
        }
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(datagrams.recv(&mut [0; 8]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[tokio::test]
async fn there_are_no_files_and_no_environment() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "private").unwrap();
    let probe = probe().await;
    for (attempt, outcome) in probe.ok("file", json!({"path": file.path()})).await.as_object().unwrap() {
        assert!(outcome.as_str().unwrap().contains("NotFound"), "{attempt}: {outcome}");
    }
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "private");
    assert_eq!(probe.ok("environment", Value::Null).await, json!({"variables": [], "arguments": [], "stdin": ""}));
}

#[tokio::test]
async fn only_an_outside_grant_makes_an_outside_call() {
    let component = probe().await.component;
    let reaches_outside =
        |grants: Grants| component.activity("probe", "echo", Arc::new(grants.into()), Arc::default()).reaches_outside();
    assert!(!reaches_outside(Grants { state: vec!["a".into()], ..Grants::default() }));
    assert!(reaches_outside(Grants { http: vec!["http://127.0.0.1:8081".into()], ..Grants::default() }));
}
