//! A served project, and short ways to call it.

use std::{fs, sync::LazyLock, time::Duration};

use axum::{
    Router,
    body::Body,
    http::{HeaderMap, Request},
    response::Response,
};
use serde_json::{Value, json};
use sprag::{Engine, Sandbox, SandboxOptions};
use sprag_server::{Access, router_with};
use tempfile::TempDir;
use tower::ServiceExt;

pub const ADMIN_TOKEN: &str = "the-secret";
pub const PATIENCE: Duration = Duration::from_secs(60);

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    Sandbox::new(SandboxOptions { cache_dir: Some(sprag_test_guests::cache_dir()), ..Default::default() }).unwrap()
});

const CONFIG: &str = r#"
components.probe = { source = "probe.wasm", state = ["counts"] }
limits.value-size = "64 KiB"
"#;

const PROCESSES: [&str; 6] = [
    r#"{ process: echo, steps: [{ call: probe.echo, with: "${input}", into: it }], output: "${it}" }"#,
    r#"
process: count
mode: stateful
input: { type: object, required: [key], properties: { key: { type: string } } }
steps: [{ id: add, call: probe.increment, with: { bucket: counts, key: "${input.key}" }, into: sum }]
output: ${sum}
"#,
    r#"
process: listen
steps:
  - { reply: listening, if: "${input == 'reply'}" }
  - { id: hear, receive: { channel: news, key: "${instance.id}" }, into: heard }
output: ${heard}
"#,
    r#"
process: divide
steps: [{ id: divide, set: { share: "${12 / input}" }, on-fault: stop }]
output: ${share}
"#,
    r#"
process: fragile
mode: stateful
steps: [{ id: read, call: probe.get, with: { bucket: counts, key: divisor }, into: n, commit: before }, { end: "${12 / n}" }]
"#,
    r#"
process: review
start-commit: participates
variables: { secret: classified }
steps:
  - notify: { to: [staff], title: "Review ${instance.id}" }
  - { id: first, task: { title: First, for: [staff], except: [mallory], form: { type: integer } }, into: score }
  - { id: second, task: { title: Second, for: [staff] } }
output: ${secret}
"#,
];

pub struct Served {
    pub engine: Engine,
    pub router: Router,
    pub dir: TempDir,
}

impl Served {
    pub async fn new() -> Self {
        assert!(std::env::var_os("SPRAG_STORE").is_none(), "unset SPRAG_STORE, or the tests would write to that store");
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("sprag.toml"), CONFIG).unwrap();
        fs::copy(sprag_test_guests::probe(), dir.path().join("probe.wasm")).unwrap();
        fs::create_dir(dir.path().join("processes")).unwrap();
        for (number, process) in PROCESSES.iter().enumerate() {
            fs::write(dir.path().join(format!("processes/{number}.yaml")), process).unwrap();
        }
        Self::open(dir).await
    }

    pub async fn open(dir: TempDir) -> Self {
        let engine = Engine::builder().project(dir.path()).sandbox(SANDBOX.clone()).open().await;
        let engine = engine.unwrap_or_else(|error| panic!("{error}"));
        Self { router: router_with(engine.clone(), Access::admin_token(ADMIN_TOKEN.into())), engine, dir }
    }

    /// Starts again on a new version, which has one more process.
    pub async fn restart_with(self, process: &str) -> Self {
        self.engine.close(PATIENCE).await.unwrap();
        fs::write(self.dir.path().join("processes/new.yaml"), process).unwrap();
        Self::open(self.dir).await
    }

    /// Starts again with more in `sprag.toml`.
    pub async fn restart_under(self, settings: &str) -> Self {
        self.engine.close(PATIENCE).await.unwrap();
        fs::write(self.dir.path().join("sprag.toml"), format!("{CONFIG}{settings}")).unwrap();
        Self::open(self.dir).await
    }

    pub async fn settle(&self) {
        self.engine.idle(Duration::from_secs(1)).await.unwrap();
    }

    pub fn admin(&self) -> User {
        User::of(&self.router).with_token(ADMIN_TOKEN)
    }

    pub async fn user(&self, name: &str, roles: &[&str]) -> User {
        let made = self.admin().send("POST /v1/tokens", json!({"user": name, "roles": roles}).to_string()).await;
        User::of(&self.router).with_token(made.ok()["token"].as_str().unwrap())
    }
}

#[derive(Clone)]
pub struct User {
    router: Router,
    headers: Vec<(String, String)>,
}

impl User {
    pub fn of(router: &Router) -> Self {
        Self { router: router.clone(), headers: Vec::new() }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut user = self.clone();
        user.headers.push((name.into(), value.into()));
        user
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with("Authorization", &format!("Bearer {token}"))
    }

    pub async fn ask(&self, line: &str) -> Answer {
        self.send(line, Body::empty()).await
    }

    /// `line` is a method and a target.
    pub async fn open(&self, line: &str, body: impl Into<Body>) -> Response {
        let (method, target) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(target);
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(name, value.as_bytes()));
        self.router.clone().oneshot(request.body(body.into()).unwrap()).await.unwrap()
    }

    /// Every error is checked to be a well-formed problem.
    pub async fn send(&self, line: &str, body: impl Into<Body>) -> Answer {
        let (head, body) = self.open(line, body).await.into_parts();
        let text = String::from_utf8(axum::body::to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
        let status = head.status.as_u16();
        let body = if status == 204 { Value::Null } else { serde_json::from_str(&text).expect(line) };
        if status >= 400 {
            assert_eq!(head.headers["content-type"], "application/problem+json", "{line}");
            assert!(body["status"] == status && body["title"].is_string() && body["detail"].is_string(), "{text}");
        } else if status != 204 {
            assert_eq!(head.headers["content-type"], "application/json", "{line}");
        }
        Answer { status, headers: head.headers, body, text }
    }

    /// One field of each item of a list, over all its pages.
    pub async fn list(&self, target: &str, field: &str) -> Vec<String> {
        let (mut found, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(at) = cursor {
            let joint = if target.contains('?') { '&' } else { '?' };
            let page = self.ask(&format!("GET {target}{joint}limit=2&cursor={at}")).await.ok();
            let items = page["items"].as_array().unwrap();
            assert!(items.len() <= 2);
            found.extend(items.iter().map(|item| item[field].as_str().unwrap_or("-").to_owned()));
            cursor = page["next"].as_str().map(str::to_owned);
        }
        found
    }
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
    pub text: String,
}

impl Answer {
    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.body
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        self.is(200)
    }

    #[track_caller]
    pub fn refused(self, status: u16, because: &str) {
        let detail = self.is(status)["detail"].take();
        assert!(detail.as_str().unwrap().contains(because), "{detail}");
    }
}
