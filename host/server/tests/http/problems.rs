//! Bad requests, and a node that cannot serve.

use std::{
    convert::Infallible,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
};

use axum::body::Body;
use futures_util::stream;

use crate::support::{ADMIN_TOKEN, PATIENCE, Served};

#[tokio::test]
async fn a_bad_request_names_its_cause_and_changes_nothing() {
    let served = Served::new().await;
    let (admin, start) = (served.admin(), "POST /v1/processes/count/instances");
    for (body, status, because) in [
        ("{\n  \"key\": oops}".into(), 400, "line 2 column 10"),
        ("{} {}".into(), 400, "not valid JSON"),
        (r#"{"key": 5}"#.into(), 400, "key"),
        (Vec::new(), 400, "the input"),
        (b"\"caf\xe9\"".into(), 400, "not UTF-8 at byte 4"),
        (["[", "]"].map(|bracket| bracket.repeat(101)).concat().into(), 413, "limits.value-depth"),
        ("[".repeat(50_000).into(), 413, "limits.value-depth"),
        (vec![b' '; 70_000], 413, "larger than 64 KiB (limits.value-size)"),
    ] {
        admin.send(start, body).await.refused(status, because);
    }
    for (query, status, because) in [
        ("wait=5", 400, "wait: \"5\" is not a duration"),
        ("claim=yes", 400, "claim"),
        ("id=a&id=b", 400, "duplicate field `id`"),
        ("id=", 400, "the id is empty"),
        ("id=a%00", 400, "control character"),
        ("id=%FF", 400, "not UTF-8"),
        (&format!("id={}", "x".repeat(600)), 413, "longer than 512 bytes"),
    ] {
        admin.send(&format!("{start}?{query}"), r#"{"key": "k"}"#).await.refused(status, because);
    }
    for (line, status, because) in [
        ("POST /v1/processes/cuont/instances", 404, "did you mean `count`?"),
        ("GET /v1/instances?status=done", 400, "unknown variant `done`"),
        ("GET /v1/instances?limit=0", 400, "limit"),
        ("GET /v1/instances?cursor=zz", 400, "cursor"),
        ("GET /v1/instances/%FF", 400, "not UTF-8"),
        ("GET /v2/instances", 404, "there is no route /v2/instances"),
    ] {
        admin.ask(line).await.refused(status, because);
    }
    let wrong_method = admin.ask("POST /v1/state/counts/k").await;
    assert_eq!(wrong_method.headers["allow"], "GET,HEAD,PUT,DELETE");
    wrong_method.is(405);
    assert!(
        admin.list("/v1/instances", "id").await.is_empty() && admin.list("/v1/state/counts", "key").await.is_empty()
    );
}

#[tokio::test]
async fn a_body_of_no_stated_length_is_cut_off() {
    let endless = Body::from_stream(stream::repeat_with(|| Ok::<_, Infallible>(vec![b' '; 1000])));
    Served::new().await.admin().send("PUT /v1/state/counts/k", endless).await.refused(413, "limits.value-size");
}

#[tokio::test]
async fn a_body_is_refused_before_it_is_sent() {
    let served = Served::new().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, served.router.clone()).into_future());
    for (token, length, status) in [(ADMIN_TOKEN, 1_000_000, "413"), ("guess", 10, "401")] {
        let status_line = tokio::task::spawn_blocking(move || {
            let mut socket = TcpStream::connect(address).unwrap();
            socket.set_read_timeout(Some(PATIENCE)).unwrap();
            let headers = format!("Host: sprag\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}");
            write!(socket, "POST /v1/processes/echo/instances HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
            BufReader::new(socket).lines().next().unwrap().unwrap()
        });
        assert!(status_line.await.unwrap().starts_with(&format!("HTTP/1.1 {status}")));
    }
}

#[tokio::test]
async fn a_stopping_node_is_alive_but_takes_no_work() {
    let served = Served::new().await;
    served.engine.force_stop();
    served.engine.stopped().await.unwrap();
    served.admin().ask("GET /healthz").await.ok();
    for line in ["GET /readyz", "POST /v1/processes/echo/instances", "POST /v1/channels/news/messages"] {
        let answer = served.admin().ask(line).await;
        assert_eq!((answer.status, &answer.headers["retry-after"]), (503, &"1".parse().unwrap()), "{line}");
    }
}

#[tokio::test]
async fn no_request_is_the_server_s_fault() {
    let served = Served::new().await;
    served.admin().send("POST /v1/processes/divide/instances?id=a", "0").await.ok();
    let mut random = fastrand::Rng::with_seed(1);
    let long = "f".repeat(5000);
    let words =
        ["a", "echo", "", "%00", "%F0%9F%92%A5", "..", "-1", "0", "ff", "18446744073709551616", "%", "true", &long];
    let routes = [
        "POST /v1/processes/echo/instances?id=@",
        "POST /v1/processes/@/instances?wait=@",
        "GET /v1/instances?process=@&cursor=@",
        "GET /v1/instances/@/history?cursor=@",
        "POST /v1/instances/@/repair",
        "POST /v1/channels/@/messages?key=@&id=@",
        "POST /v1/channels/a/messages?ttl=@s",
        "GET /v1/dead-letters?cursor=@",
        "POST /v1/dead-letters/@/resend",
        "GET /v1/state/@?prefix=@&cursor=@&limit=5",
        "PUT /v1/state/@/@",
        "DELETE /v1/state/@/@",
        "GET /v1/tasks?instance=@&cursor=@",
        "POST /v1/tasks/@/complete",
        "GET /v1/inbox?cursor=@",
        "DELETE /v1/inbox/@",
    ];
    let bodies = ["", "1e999", "{}", r#"{"action": "retry", "step": "", "branch": 7}"#, "\"\\ud800\""];
    for _ in 0..1500 {
        let mut parts = routes[random.usize(..routes.len())].split('@');
        let first = parts.next().unwrap().to_owned();
        let line = parts.fold(first, |line, part| line + words[random.usize(..words.len())] + part);
        let answer = served.admin().send(&line, bodies[random.usize(..bodies.len())]).await;
        assert!(answer.status < 500, "{line:.200}: {:.200}", answer.text);
    }
}
