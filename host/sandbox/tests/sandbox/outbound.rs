//! Requests, through `wasi:http` and `builtin:http`, to servers on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::Arc,
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use sprag_sandbox::http_request;
use sprag_test_guests::Site;
use sprag_types::{Activity, Call, Failure, Grants, Json, Limits};

use crate::support::{TestHost, assert_fault, probe, secret};

struct Web(Arc<dyn Activity>);

impl Web {
    fn new(grants: Grants) -> Self {
        Self(http_request(Arc::new(grants.into()), Limits { value_size: 4096, ..Limits::default() }.into()))
    }

    async fn send(&self, request: Value) -> Result<Value, Failure> {
        let call = Call { input: Json::of(&request).unwrap(), timeout: None, host: Arc::new(TestHost::default()) };
        Ok(self.0.call(call).await?.to().unwrap())
    }

    async fn get(&self, url: impl AsRef<str>) -> Result<Value, Failure> {
        self.send(json!({ "url": url.as_ref() })).await
    }
}

fn granting(origins: &[&str]) -> Grants {
    Grants { http: origins.iter().map(|origin| origin.to_string()).collect(), ..Grants::default() }
}

fn silent() -> Site {
    Site::new(|_| Site::response("204 No Content", ""))
}

#[tokio::test]
async fn wasi_http_reaches_only_the_granted_port() {
    let (granted, other, mut probe) = (silent(), silent(), probe().await);
    probe.grants.http.push(granted.url());
    assert_eq!(probe.ok("http", json!({ "port": granted.port })).await, "ok");
    assert_eq!(probe.ok("http", json!({ "port": other.port })).await, "ErrorCode::HttpRequestDenied");
    assert_eq!((granted.heard().len(), other.heard().len()), (1, 0));
    assert!(probe.host.log.lock()[0].1.contains("add it to the component's `http`"));

    probe.grants.http = vec![format!("http://*:{}", other.port)];
    assert_eq!(probe.ok("http", json!({ "port": other.port })).await, "ErrorCode::HttpRequestDenied");
    probe.grants.networks.push("127.0.0.0/8".into());
    assert_eq!(probe.ok("http", json!({ "port": other.port })).await, "ok");
}

#[tokio::test]
async fn a_name_is_judged_by_its_address() {
    let (site, mut probe) = (silent(), probe().await);
    // The system resolves this name by itself, to 127.0.0.1.
    probe.grants.http = vec![format!("http://127.1:{}", site.port)];
    let request = json!({ "host": "127.1", "port": site.port });
    assert_eq!(probe.ok("http", request.clone()).await, "ErrorCode::HttpRequestDenied");
    assert!(site.heard().is_empty() && probe.host.log.lock()[0].1.contains("is at 127.0.0.1, which is not public"));
    probe.grants.networks.push("127.0.0.1".into());
    assert_eq!(probe.ok("http", request).await, "ok");

    let localhost = format!("http://localhost:{}", site.port);
    assert_eq!(Web::new(granting(&[&localhost])).get(localhost).await.unwrap()["status"], 204);
}

#[tokio::test]
async fn a_request_has_its_key_and_shares_a_connection() {
    let site = silent();
    let web = Web::new(granting(&[&site.url()]));
    let form = json!({ "content-type": "application/x-www-form-urlencoded" });
    for request in [
        json!({ "url": site.url() + "/a b?x=1", "query": { "q": "a&b=c", "n": [1, 2], "no": null } }),
        json!({ "url": site.url(), "body": { "n": 12345678901234567890u64 }, "headers": { "X-Count": 3 } }),
        json!({ "url": site.url(), "method": "put", "body": "é", "headers": { "Idempotency-Key": "mine" } }),
        json!({ "url": site.url(), "body": { "name": "a&b c" }, "headers": form }),
    ] {
        web.send(request).await.unwrap();
    }
    let heard = site.heard();
    let seen = heard.iter().map(|it| [&it.line, it.header("content-type"), &it.body, it.header("idempotency-key")]);
    assert_eq!(
        seen.collect::<Vec<_>>(),
        [
            ["GET /a%20b?x=1&n=1&n=2&q=a%26b%3Dc", "", "", "key-1"],
            ["POST /", "application/json", r#"{"n":12345678901234567890}"#, "key-1"],
            ["PUT /", "text/plain; charset=utf-8", "é", "mine"],
            ["POST /", "application/x-www-form-urlencoded", "name=a%26b+c", "key-1"],
        ]
    );
    assert!(heard[1].header("x-count") == "3" && heard.iter().all(|it| it.connection == 0));
}

#[tokio::test]
async fn a_response_is_a_value_and_a_bad_status_a_fault() {
    let elsewhere = silent();
    let location = elsewhere.url();
    let site = Site::new(move |heard| match &heard.line[5..] {
        "json" => Site::response("200 OK|Content-Type: Application/Problem+JSON|X-A: 1|X-A: 2", "\u{feff}[1]"),
        "latin" => Site::response("200 OK|Content-Type: text/plain; charset=ISO-8859-1", b"\xe9"),
        "text" => Site::response("200 OK", "[1]"),
        "binary" => Site::response("200 OK", b"\xff\x00"),
        "large" => Site::response("200 OK", [b'a'; 5000]),
        "moved" => Site::response(&format!("302 Found|Location: {location}"), ""),
        status => Site::response(&format!("{} No|Content-Type: application/json", &status[..3]), r#"{"why": 1}"#),
    });
    let web = Web::new(granting(&[&site.url(), &elsewhere.url()]));
    let get = async |path: &str| web.get(format!("{}/{path}", site.url())).await.map_err(Failure::into_fault);
    let answer = get("json").await.unwrap();
    assert_eq!(
        (&answer["status"], &answer["headers"]["x-a"], &answer["body"]),
        (&json!(200), &json!("1, 2"), &json!([1]))
    );
    assert_eq!([&get("latin").await.unwrap()["body"], &get("text").await.unwrap()["body"]], ["é", "[1]"]);
    assert_fault(&get("binary").await.unwrap_err(), "invalid-data", "not text");
    assert_fault(&get("large").await.unwrap_err(), "limit", "limits.value-size");
    assert!(get("moved").await.unwrap()["status"] == 302 && elsewhere.heard().is_empty());
    for (status, retryable) in [(400, false), (404, false), (408, true), (429, true), (500, true), (503, true)] {
        let fault = get(&format!("{status}?key=private")).await.unwrap_err();
        assert_eq!((&*fault.name, fault.retryable), (&*format!("http-{status}"), retryable));
        assert!(fault.data.to::<Value>().unwrap()["body"]["why"] == 1 && !fault.message.contains("private"), "{fault}");
    }
}

#[tokio::test]
async fn only_a_request_that_may_have_arrived_has_an_unknown_outcome() {
    let closed = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let (rude, mute) = (Site::new(|_| Vec::new()), TcpListener::bind("127.0.0.1:0").unwrap());
    let web = Web::new(granting(&[&closed, &rude.url()]));
    assert!(matches!(web.get(closed).await, Err(Failure::Returned(it)) if it.name == "http-failed" && it.retryable));
    assert!(matches!(web.get(rude.url()).await, Err(Failure::CutOff(it)) if it.name == "http-failed" && it.retryable));
    assert_eq!(rude.heard().len(), 1);
    let mute = format!("http://{}", mute.local_addr().unwrap());
    let web = Web::new(Grants { timeout: Duration::from_millis(50), ..granting(&[&mute]) });
    assert!(matches!(web.get(mute).await, Err(Failure::CutOff(it)) if it.name == "timeout"));
}

fn answering(response: impl Into<Vec<u8>>) -> String {
    let response = response.into();
    Site::new(move |_| response.clone()).url()
}

/// Whether the outcome is unknown, and the fault.
fn judged<T: std::fmt::Debug>(outcome: Result<T, Failure>) -> (bool, sprag_types::Fault) {
    let failure = outcome.unwrap_err();
    (matches!(failure, Failure::CutOff(_)), failure.into_fault())
}

#[tokio::test]
async fn a_fault_after_a_request_that_got_no_answer_has_an_unknown_outcome_whoever_sent_it() {
    let status = |status| answering(Site::response(status, "why"));
    let closed = format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let mut probe = probe().await;
    for (url, name, is_unknown) in [
        (closed, "http-failed", false),
        (answering(""), "http-failed", true),
        (answering("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nbroken\r\n"), "http-failed", true),
        (status("500 No"), "http-500", false),
        (status("502 No"), "http-502", true),
        (status("503 No"), "http-503", false),
        (status("504 No"), "http-504", true),
    ] {
        probe.grants = granting(&[&url]);
        let through_sdk = judged(probe.attempt("post", url.as_str().into()).await);
        for (unknown, fault) in [through_sdk, judged(Web::new(granting(&[&url])).get(&url).await)] {
            assert_eq!((unknown, &*fault.name, fault.retryable), (is_unknown, name, true));
            assert_eq!(fault.data.is_null(), name == "http-failed");
        }
        let (unknown, fault) = judged(probe.attempt("exchange", Json::object([("url", url.into())])).await);
        assert_eq!((unknown, &*fault.name), (is_unknown, "exchanged"), "{name}");
    }
    for refused in ["no URL".into(), silent().url()] {
        assert!(!judged(probe.attempt("post", refused.into()).await).0);
    }
}

#[tokio::test]
async fn wasi_http_keeps_to_each_time_out() {
    let (mute, mut probe) = (TcpListener::bind("127.0.0.1:0").unwrap(), probe().await);
    let (mute, stalling) = (mute.local_addr().unwrap(), answering("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"));
    // Less than connecting may take by default.
    probe.timeout = Some(Duration::from_secs(9));
    for (url, timeouts, error, is_unknown) in [
        (format!("https://{mute}"), json!([50, null, null]), "ErrorCode::ConnectionTimeout", false),
        (format!("http://{mute}"), json!([null, 50, null]), "ErrorCode::ConnectionReadTimeout", true),
        (stalling, json!([null, null, 50]), "ErrorCode::ConnectionReadTimeout", true),
    ] {
        probe.grants = granting(&[&url]);
        let input = Json::of(&json!({ "url": url, "timeouts": timeouts })).unwrap();
        let (unknown, fault) = judged(probe.attempt("exchange", input).await);
        assert_eq!((unknown, &*fault.message), (is_unknown, error), "{timeouts}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_never_completes_a_connection_was_sent_nothing() {
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", mute.local_addr().unwrap());
    let (unknown, fault) = judged(Web::new(granting(&[&url])).get(url).await);
    assert!(!unknown && fault.name == "http-failed" && fault.message.contains("timed out"), "{fault}");
}

#[tokio::test]
async fn an_upload_that_a_trap_cuts_short_does_not_end_as_if_whole() {
    let (listener, mut probe) = (TcpListener::bind("127.0.0.1:0").unwrap(), probe().await);
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        assert!(stream.by_ref().lines().any(|line| line.unwrap() == "half"));
        stream.get_mut().write_all(&Site::response("200 OK|Connection: close", "")).unwrap();
        stream.lines().map_while(Result::ok).collect::<Vec<_>>()
    });
    probe.grants = granting(&[&url]);
    assert_eq!(probe.fault("exchange", json!({ "url": url, "traps": true })).await.name, "trap");
    let rest = tokio::task::spawn_blocking(|| server.join().unwrap()).await.unwrap();
    assert!(rest.is_empty(), "{rest:?}");
}

#[tokio::test]
async fn text_stays_text_and_nothing_tunnels() {
    let site = silent();
    let (web, url) = (Web::new(granting(&[&site.url()])), site.url());
    for (request, name) in [
        (json!({ "url": url, "headers": { "X-Note": "a\r\nX-Other: b" } }), "invalid-data"),
        (json!({ "url": url, "headers": { "Host": "other.test" } }), "invalid-data"),
        (json!({ "url": url, "headers": { "Content-Length": 0 }, "body": "a" }), "invalid-data"),
        (json!({ "url": url, "method": "GET /other" }), "invalid-data"),
        (json!({ "url": "/no/host" }), "invalid-data"),
        (json!({ "url": url, "method": "connect" }), "denied"),
        (json!({ "url": url, "method": "TRACE" }), "denied"),
        (json!({ "url": url.replace("//", "//ada:pw@") }), "denied"),
    ] {
        assert_eq!(web.send(request.clone()).await.unwrap_err().into_fault().name, name, "{request}");
    }
    assert!(site.heard().is_empty());
}

#[tokio::test]
async fn a_secret_goes_only_into_headers_for_its_hosts() {
    let (own, other) = (silent(), silent());
    let secrets = [("key".into(), secret("hunter2", &[&own.url()]))].into();
    let web = Web::new(Grants { secrets, ..granting(&[&own.url(), &other.url()]) });
    for site in [&own, &other] {
        let url = site.url() + "/stands-for-key";
        web.send(json!({ "url": url, "headers": { "X-Key": "Bearer stands-for-key" }, "body": "stands-for-key" }))
            .await
            .unwrap();
    }
    let (own, other) = (&own.heard()[0], &other.heard()[0]);
    assert_eq!(
        [own.header("x-key"), &own.line, &own.body],
        ["Bearer hunter2", "POST /stands-for-key", "stands-for-key"]
    );
    assert!(!format!("{other:?}").contains("hunter2"));
}
