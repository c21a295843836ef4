//! Plugins, against docker-registry, oras and cosign. A stand-in does what that registry cannot be made to do.

mod catalogues;
mod editing;
mod installing;
mod interchange;
mod messages;
mod protocol;

use std::{
    fs,
    net::{TcpListener, TcpStream},
    path::PathBuf,
};

use serde_json::{Value, json};
use sprag_tests::{Outcome, Project, Running, eventually};

/// A real registry.
pub struct Registry {
    pub host: String,
    /// Its folder, from which plugins are published too.
    author: Project,
    running: Option<Running>,
}

impl Registry {
    pub fn new() -> Self {
        Self::with(|_| "")
    }

    /// `prepare` makes any files, and gives more settings.
    fn with(prepare: impl FnOnce(&Project) -> &'static str) -> Self {
        let (author, address) = (user(&[]), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
        let storage = format!("storage: {{ filesystem: {{ rootdirectory: '{}' }} }}", author.path("data").display());
        let more = prepare(&author);
        author.write(
            "registry.yml",
            format!("version: 0.1\nlog: {{ level: error }}\n{storage}\nhttp:\n  addr: {address}\n{more}"),
        );
        let running =
            Running::start(author.program("sh").args(["-c", "exec docker-registry serve registry.yml >log 2>&1"]));
        eventually("the registry is up", || TcpStream::connect(address).is_ok());
        Self { host: address.to_string(), author, running: Some(running) }
    }

    fn at(&self, rest: &str) -> String {
        format!("oci://{}/acme/{rest}", self.host)
    }

    /// Returns the digest.
    fn push(&self, rest: &str, component: &[u8], options: &str) -> String {
        self.author.write("plugin.wasm", component);
        self.author.sprag(&format!("plugin push plugin.wasm {} {options}", self.at(rest))).exits(0).stdout.trim().into()
    }

    /// The file in which it keeps a blob.
    fn blob(&self, content: &[u8]) -> PathBuf {
        let hex = sprag::registry::Digest::of(content).hex();
        self.author.path(&format!("data/docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }

    fn stop(&mut self) {
        self.running = None;
    }
}

/// A project with a cache and a Docker configuration of its own.
pub fn user(processes: &[&str]) -> Project {
    let project = Project::new(processes);
    let [cache, docker] = ["cache", "docker"].map(|name| project.path(name).display().to_string());
    project.with_env("XDG_CACHE_HOME", &cache).with_env("DOCKER_CONFIG", &docker).with_env("COSIGN_PASSWORD", "")
}

/// Runs oras or cosign. Whatever they ask of another host than 127.0.0.1 goes to the registry, which is no proxy.
fn tool(project: &Project, registry: &Registry, command: &str) -> Outcome {
    let mut words = command.split(' ');
    let mut program = project.program(words.next().unwrap());
    program.args(words).env("HOME", project.dir()).env("HTTPS_PROXY", format!("http://{}", registry.host));
    Running::start(program.env_remove("NO_PROXY").env_remove("no_proxy")).finish()
}

/// A plugin with this manifest, whose every activity returns `result`.
fn plugin(manifest: &Value, result: &str) -> Vec<u8> {
    let manifest = manifest.to_string();
    let escape = |text: &str| text.bytes().map(|byte| format!("\\{byte:02x}")).collect::<String>();
    let text = format!(
        r#"(component
          (core module $code
            (memory (export "memory") 2)
            (data (i32.const 1024) "{}") (data (i32.const 32768) "{}")
            (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 65536))
            (func (export "describe") (result i32)
              (i32.store (i32.const 0) (i32.const 1024)) (i32.store (i32.const 4) (i32.const {})) (i32.const 0))
            (func (export "run") (param i32 i32 i32 i32) (result i32)
              (i32.store (i32.const 20) (i32.const 32768)) (i32.store (i32.const 24) (i32.const {})) (i32.const 16)))
          (core instance $it (instantiate $code))
          (type $fault (record (field "name" string) (field "message" string) (field "data" (option string)) (field "retryable" bool)))
          (func $describe (result string) (canon lift (core func $it "describe") (memory (core memory $it "memory"))))
          (func $run (param "name" string) (param "input" string) (result (result string (error $fault)))
            (canon lift (core func $it "run") (memory (core memory $it "memory")) (realloc (core func $it "realloc"))))
          (instance $activities (export "fault" (type $fault)) (export "describe" (func $describe)) (export "run" (func $run)))
          (export "sprag:activity/activities@1.0.0" (instance $activities)))"#,
        escape(&manifest),
        escape(result),
        manifest.len(),
        result.len(),
    );
    wat::parse_str(text).unwrap()
}

/// A plugin whose activity `get` returns this number.
fn numbered(number: u32) -> Vec<u8> {
    plugin(&json!({ "activities": { "get": { "summary": "Gives a number." } } }), &number.to_string())
}

const GET: &str = "
process: get
steps: [{ call: number.get, into: got }]
output: ${got}
";

fn greedy() -> Vec<u8> {
    let needs = json!({ "state": ["stock", "audit"], "http": ["https://api.example.com"], "settings": ["region"], "secrets": ["key"], "dirs": ["/in"] });
    plugin(&json!({ "activities": { "get": {} }, "needs": needs }), "1")
}

fn with_source(source: &str) -> Project {
    user(&[GET]).with_settings(&format!("[components.number]\nsource = '{source}'"))
}

fn read(project: &Project, file: &str) -> String {
    fs::read_to_string(project.path(file)).unwrap()
}

/// Runs a command that must fail with these words, and leave the project, its lock file and the cache as they were.
#[track_caller]
fn changes_nothing(project: &Project, command: &str, words: &[&str]) {
    let state = || {
        let cached = ["sha256", "signatures"]
            .map(|kind| fs::read_dir(project.path("cache/sprag/plugins").join(kind)).map(Iterator::count).ok());
        (read(project, "sprag.toml"), fs::read(project.path("sprag.lock")).ok(), cached)
    };
    let (before, outcome) = (state(), project.sprag(command));
    for words in ["error"].iter().chain(words) {
        outcome.says(words);
    }
    assert_eq!(state(), before, "{}", outcome.stderr);
}
