//! `sprag.toml`.

use std::time::Duration;

use sprag::{Error, Project};

use crate::support::{ECHO, Folder, assert_each_has, brief};

fn errors(config: impl AsRef<[u8]>) -> Vec<String> {
    match Project::load(Folder::new("").write("sprag.toml", config).path("")) {
        Ok(_) => Vec::new(),
        Err(Error::Project(found)) => found.iter().map(brief).collect(),
        Err(other) => panic!("{other}"),
    }
}

const MISTAKES: &str = r#"[components.a]
source = "a.wasm"
stat = ["stock"]
timeout = 30
memory = "lots"
http = ["example.com", "https://example.com", "https://example.com/v1"]

[components.b]
state = "stock"

[nodes]
[queues.slow]
concurrency = 0
cycle = { step = 1, time = "5M" }

[recovery]
recover = "yes"

[limits]
value_size = "1 MiB"
"#;

#[test]
fn reports_every_mistake_at_its_place() {
    assert_each_has(
        &errors(MISTAKES),
        &[
            "sprag.toml:3:1 unknown key `stat` in `components.a` | did you mean `state`?",
            "sprag.toml:4:11 `components.a.timeout` must be a string | put it in quotes, with its unit",
            "sprag.toml:5:10 `components.a.memory`: \"lots\" is not a size",
            "sprag.toml:6:9 `components.a.http`: \"example.com\" is not an origin",
            "sprag.toml:6:47 `components.a.http`: \"https://example.com/v1\" is not an origin",
            "sprag.toml:8:13 the component `b` has no `source`",
            "sprag.toml:9:9 `components.b.state` must be a list",
            "sprag.toml:11:2 unknown key `nodes` | did you mean `node`?",
            "sprag.toml:13:15 `queues.slow.concurrency` must be a whole number from 1",
            "sprag.toml:14:11 unknown key `step` in `queues.slow.cycle` | did you mean `steps`?",
            "sprag.toml:14:28 `queues.slow.cycle.time`: \"5M\" could mean minutes or months",
            "sprag.toml:17:11 `recovery.recover` must be `true` or `false`",
            "sprag.toml:20:1 unknown key `value_size` in `limits` | did you mean `value-size`?",
        ],
    );
}

#[test]
fn reads_a_file_the_same_however_it_was_saved() {
    let windows = format!("\u{feff}{}", MISTAKES.replace('\n', "\r\n"));
    assert_eq!(errors(&windows), errors(MISTAKES));
    assert_eq!(errors(windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), errors(MISTAKES));
    assert_each_has(&errors(b"\n# caf\xe9\n"), &["sprag.toml:2:6 the file is not UTF-8"]);
}

#[test]
fn names_what_was_mistyped() {
    let found = errors("[limits]\nvalue-size =\u{a0}'1 MiB'\nkey-size = “1 KiB”\n[store]\nurl = \"C:\\Users\"");
    assert_each_has(&found, &["no-break or invisible space", "curly quotes", "`/` in a path"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_path_with_backslashes_gets_a_hint() {
    for source in [r"'plugins\a.wasm'", r#""plugins\new.wasm""#] {
        let project = Folder::new(&format!("[components.a]\nsource = {source}"));
        assert_each_has(&project.diagnostics().await, &["write `/` between folders"]);
    }
}

#[test]
fn shows_the_source_line() {
    let error = Project::load(Folder::new("[node]\nresidnet = 5\n").path("")).unwrap_err();
    assert!(error.is_bad_input());
    assert!(error.to_string().contains("2 | residnet = 5\n  | ^^^^^^^^"), "{error}");
}

#[test]
fn says_what_is_wrong_with_a_grant() {
    for (line, words) in [
        (r#"dirs = { "in" = { path = "inbox" } }"#, r#"write a path like "/in""#),
        (r#"dirs = { "/in" = { path = "inbox", writable = true } }"#, "unknown key `writable`"),
        (r#"secrets = { key = { env = "KEY", file = "key" } }"#, "either `env` or `file`"),
        (r#"secrets = { key = { env = "KEY", hosts = ["api.example.com"] } }"#, "is not an origin"),
        ("secrets.key.env = 'KEY'\nsettings.key = 1", "both a setting and a secret"),
        (r#"rate = "100""#, "is not a rate"),
        (r#"rate = "0/s""#, "is not a rate"),
        (r#"networks = ["10.0.0.0/33"]"#, "is not a range"),
    ] {
        assert_each_has(&errors(format!("[components.a]\nsource = 'builtin:http'\n{line}")), &[words]);
    }
    assert_each_has(&errors("components.a.source = 'builtin:ftp'"), &["builtin:http and builtin:mail"]);
}

#[test]
fn a_rate_can_be_spelt_in_the_usual_ways() {
    for rate in ["120/min", "2/s", "2 / sec", "2 Per Second", "7200/h", "20/10s", "1/500ms", "172800/day"] {
        assert_eq!(rate.parse::<sprag::Rate>().map(|rate| rate.interval().as_millis()), Ok(500), "{rate}");
    }
}

#[test]
fn explains_mistakes_in_operating_settings() {
    for (config, message) in [
        ("soft-stop.drain = 'some'", "`soft-stop.drain` cannot be `some` | write one of `all`, `not-started`"),
        ("archive.every = '0s'", "`archive.every`: it must be more than zero"),
        ("archive.batch = 0", "`archive.batch` must be a whole number from 1"),
        ("archive.after = 30", "put it in quotes"),
        ("archive.to = 'mysql://ada:secret@db'", "there is no store for mysql://"),
        ("archive.purge_after = '1 year'", "did you mean `purge-after`?"),
        ("mail.from = 'a@example.com'", "`mail` needs `url`"),
        ("mail.url = 'smtp://localhost'", "`mail` needs `from`"),
        ("mail = { url = 'smtp://localhost', from = 'a@example.com', admin = 'ops' }", "is not an address"),
        ("mail = { url = 'localhost:25', from = 'a@example.com' }", "write smtp://"),
    ] {
        assert_each_has(&errors(config), &[message]);
    }
}

#[test]
fn takes_only_origins_for_http() {
    let config = |origin: &str| format!("[components.a]\nsource = \"a.wasm\"\nhttp = [{origin:?}]");
    for good in
        ["https://*.example.com", "http://127.0.0.1:8081", "HTTPS://Example.com/", "http://[::1]:80", "https://*"]
    {
        assert_each_has(&errors(config(good)), &[]);
    }
    let hosts =
        ["", "a.*.com", "*example.com", "a.com:99999", "a.com:", "me@a.com", "a.com?x", "a.com#x", "a b", ":80"];
    for bad in hosts.map(|host| format!("https://{host}")).into_iter().chain(["ftp://a.com".into(), "*".into()]) {
        assert_each_has(&errors(config(&bad)), &["is not an origin"]);
    }
}

#[test]
fn refuses_values_that_would_do_harm() {
    for (config, expected) in [
        ("[components.a]\nsource = \"a.wasm\"\ntimeout = \"0s\"", "must be more than zero"),
        ("[components.\"a.b\"]\nsource = \"a.wasm\"", "1:13 `a.b` cannot be the name of a component"),
        ("[components.a]\nsource = \"a.wasm\"\nsettings.db.host = \"x\"", "quote a name that has a dot"),
        ("[components.a]\nsource = 5", "`components.a.source` must be a string"),
        ("store.url = \"mysql://me:secret@db/shop\"", "there is no store for mysql:// URLs"),
        ("store.url = \"postgres:/db/shop\"", "looks like a PostgreSQL address"),
        ("[components.a]\nsource = \"a\"\nstate = [\"x\", 5]", "3:15 an item of `components.a.state` must be a string"),
        ("[[node]]\nresident = 5", "a table's header has single brackets"),
        ("store.url = \"\"", "it is empty"),
        ("node.resident = -1", "must be a whole number"),
        ("store = \"x.redb\"", "`store` must be a table"),
        ("components = { a = 1 }", "`components.a` must be a table"),
    ] {
        assert_each_has(&errors(config), &[expected]);
    }
}

#[tokio::test]
async fn an_error_of_syntax_hides_only_what_follows_from_it() {
    let project = Folder::new("[components.a]\nsource = a.wasm\nstate = [\"x\"]\nstate = []\n");
    project.write("processes/p.yaml", "process: p\nsteps: [{ call: a.run }, { sett: { x: 1 } }]");
    assert_each_has(&project.diagnostics().await, &["sprag.toml:2:10", "sprag.toml:4:1 duplicate key", "`set`"]);
}

#[test]
fn says_what_the_command_line_needs() {
    let project = Folder::new(
        "[components.z]\nsource = \"z\"\nbuild = \"make z\"\n[components.m]\nsource = \"m\"\n\
         [components.a]\nsource = \"a\"\nbuild = \"make a\"\n[soft-stop]\ntimeout = \"1 minute\"",
    );
    let loaded = Project::load(project.path("")).unwrap();
    assert_eq!(loaded.builds(), [("z", "make z"), ("a", "make a")]);
    assert_eq!(loaded.soft_stop_timeout(), Duration::from_secs(60));
    assert_eq!(loaded.data_dir(), project.path(".sprag"));
    assert!(!loaded.data_dir().exists());
    let missing = Project::load(project.path("elsewhere")).unwrap_err();
    assert!(missing.to_string().contains("there is no sprag.toml in"), "{missing}");
}

#[tokio::test]
async fn limits_and_queues_reach_the_engine() {
    let project = Folder::new("[limits]\nvalue-size = \"1 KiB\"\n[queues.slow]\nconcurrency = 1");
    let engine = project.write("processes/echo.yaml", format!("{ECHO}queue: slow")).open().await;
    assert_eq!(engine.limits().value_size, 1024);
    let refused = engine.run::<String>("echo", &"x".repeat(1024)).await.unwrap_err();
    assert!(refused.is_bad_input() && refused.to_string().contains("limits.value-size"), "{refused}");
}

#[test]
fn a_mangled_file_gets_errors_that_can_be_shown() {
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = ["[", "]", "\"", "=", "\n", "{", "}", ".", ",", "é", "\r", "`", "[[node]]", "1979-05-27", "\0"];
    for _ in 0..300 {
        let mut text = MISTAKES.to_owned();
        for _ in 0..random.usize(1..4) {
            let at = text.floor_char_boundary(random.usize(..text.len()));
            let end = text.floor_char_boundary(at + random.usize(..4));
            text.replace_range(at..end, pieces[random.usize(..pieces.len())]);
        }
        let error = Project::load(Folder::new(&text).path("")).unwrap_err();
        assert!(error.to_string().contains("--> sprag.toml:"), "{text}\n{error}");
    }
}

#[test]
fn a_vast_or_deep_file_is_refused() {
    assert_each_has(&errors("#".repeat(2 << 20)), &["sprag.toml cannot be read: it is larger than 1 MiB"]);
    assert_eq!(errors((0..5000).map(|n| format!("key{n} = 1\n")).collect::<String>()).len(), 100);
    assert_eq!(errors(format!("a = {}", "[".repeat(100_000))).len(), 1);
    assert_eq!(errors(format!("{}a = 1", "a.".repeat(100_000))).len(), 1);
}
