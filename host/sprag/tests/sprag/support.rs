//! Projects in temporary folders.

use std::{
    fs,
    path::PathBuf,
    process::Command,
    sync::{Arc, LazyLock},
    time::Duration,
};

use serde_json::Value;
use sprag::{Builder, Diagnostic, Engine, Error, Fault, MemoryStore, Sandbox, SandboxOptions};
use tempfile::TempDir;

pub const PATIENCE: Duration = Duration::from_secs(60);

/// Shared, so that each guest is compiled once.
pub static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    Sandbox::new(SandboxOptions { cache_dir: Some(sprag_test_guests::cache_dir()), ..Default::default() }).unwrap()
});

pub const ECHO: &str = "process: echo\nsteps: [{ set: { x: 1 } }]\noutput: ${input}\n";

pub struct Folder(TempDir);

impl Folder {
    pub fn new(config: &str) -> Self {
        let is_safe = std::env::var_os("SPRAG_STORE").is_none() || std::env::var_os(CHILD).is_some();
        assert!(is_safe, "unset SPRAG_STORE, or the tests would write to that store");
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("sprag.toml", config);
        folder
    }

    /// With the guest `probe`, under these lines of `sprag.toml`.
    pub fn with_probe(grants: &str) -> Self {
        let folder = Self::new("");
        folder.write("probe.wasm", fs::read(sprag_test_guests::probe()).unwrap());
        folder.grant(grants);
        folder
    }

    pub fn grant(&self, grants: &str) {
        self.write("sprag.toml", format!("[components.probe]\nsource = \"probe.wasm\"\n{grants}\n"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn builder(&self) -> Builder {
        Engine::builder().project(self.0.path()).sandbox(SANDBOX.clone())
    }

    pub async fn open(&self) -> Engine {
        self.builder().open().await.unwrap_or_else(|error| panic!("{error}"))
    }

    pub async fn diagnostics(&self) -> Vec<String> {
        self.builder().check().await.diagnostics.iter().map(brief).collect()
    }
}

pub fn brief(Diagnostic { file, line, column, message, help, .. }: &Diagnostic) -> String {
    format!("{file}:{line}:{column} {message}{}", help.as_ref().map(|help| format!(" | {help}")).unwrap_or_default())
}

/// Each of `found` has the text that `expected` has in its place.
#[track_caller]
pub fn assert_each_has(found: &[String], expected: &[&str]) {
    let matches = found.len() == expected.len() && found.iter().zip(expected).all(|(found, text)| found.contains(text));
    assert!(matches, "found {found:#?}\nexpected {expected:#?}");
}

/// A process that hands its input to one activity.
pub fn calling(name: &str, activity: &str) -> String {
    format!("process: {name}\nsteps: [{{ call: {activity}, with: \"${{input}}\", into: it }}]\noutput: ${{it}}\n")
}

pub fn in_memory() -> Builder {
    Engine::builder().store(Arc::new(MemoryStore::new()))
}

pub async fn fault_of(engine: &Engine, process: &str, input: Value) -> Fault {
    match engine.run::<Value>(process, &input).await {
        Err(Error::Instance(instance)) => instance.fault.unwrap(),
        other => panic!("{other:?}"),
    }
}

const CHILD: &str = "SPRAG_TEST_CHILD";

/// Runs the calling test again in a process that has this variable, and returns whether this is that process.
pub fn with_variable(name: &str, value: &str) -> bool {
    if std::env::var_os(CHILD).is_some() {
        return true;
    }
    let mut test = Command::new(std::env::current_exe().unwrap());
    test.args(["--exact", std::thread::current().name().unwrap()]).env(CHILD, "1").env(name, value);
    let report = String::from_utf8(test.output().unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
    false
}
