//! A project in a temporary folder.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Outcome, Running, Server, binary};

/// A project, which is deleted when it is dropped.
pub struct Project {
    dir: TempDir,
    environment: Vec<(String, String)>,
}

fn is_on_postgres() -> bool {
    std::env::var("SPRAG_TEST_STORE").is_ok_and(|store| store == "postgres")
}

impl Project {
    /// A project with these processes, each in the file that is named after it, and no components. With
    /// `SPRAG_TEST_STORE=postgres`, its store is a new namespace of the database at `SPRAG_TEST_POSTGRES`.
    pub fn new(processes: &[&str]) -> Self {
        let mut project = Self { dir: TempDir::new().unwrap(), environment: Vec::new() };
        if is_on_postgres() {
            let namespace = format!("{} {}", project.dir().display(), std::process::id());
            project = project
                .with_env("SPRAG_STORE", &std::env::var("SPRAG_TEST_POSTGRES").unwrap())
                .with_env("SPRAG_NAMESPACE", &namespace);
        }
        project.write("sprag.toml", "");
        processes.iter().for_each(|process| project.write_process(process));
        project
    }

    /// Keeps its store in a file, for a test that is about that file.
    #[must_use]
    pub fn on_redb(mut self) -> Self {
        self.environment.retain(|(name, _)| !["SPRAG_STORE", "SPRAG_NAMESPACE"].contains(&name.as_str()));
        self
    }

    /// Adds the probe as the component `probe`, with the bucket `data`.
    #[must_use]
    pub fn with_probe(self) -> Self {
        self.with_component("probe", &sprag_test_guests::probe(), &["data"])
    }

    /// Adds a copy of a component as `NAME.wasm`, with these buckets.
    #[must_use]
    pub fn with_component(self, name: &str, file: &Path, buckets: &[&str]) -> Self {
        self.write(&format!("{name}.wasm"), fs::read(file).unwrap());
        Self::share_compiled_code(self.dir());
        self.with_settings(&format!("[components.{name}]\nsource = \"{name}.wasm\"\nstate = {buckets:?}"))
    }

    /// Adds lines to the end of `sprag.toml`.
    #[must_use]
    pub fn with_settings(self, toml: &str) -> Self {
        self.write("sprag.toml", fs::read_to_string(self.path("sprag.toml")).unwrap() + toml + "\n");
        self
    }

    /// Sets a variable for all its commands and servers.
    #[must_use]
    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Spares the project in `dir` compiling what another test has compiled.
    pub fn share_compiled_code(dir: &Path) {
        let (cache, link) = (sprag_test_guests::cache_dir(), dir.join(".sprag/cache"));
        if !link.exists() {
            fs::create_dir_all(&cache).and(fs::create_dir_all(dir.join(".sprag"))).unwrap();
            std::os::unix::fs::symlink(cache, link).unwrap();
        }
    }

    /// Its folder.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// A path in its folder.
    pub fn path(&self, file: &str) -> PathBuf {
        self.dir().join(file)
    }

    /// Creates or replaces a file.
    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.path(file);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    }

    /// Creates or replaces `processes/NAME.yaml`, from YAML that begins with `process: NAME`.
    pub fn write_process(&self, yaml: &str) {
        let name = yaml.trim_start().strip_prefix("process: ").and_then(|rest| rest.lines().next());
        self.write(&format!("processes/{}.yaml", name.expect("the YAML begins with the process's name")), yaml);
    }

    /// The bytes of its store file, if it has one.
    pub fn store_bytes(&self) -> Option<Vec<u8>> {
        fs::read(self.path(".sprag/store.redb")).ok()
    }

    /// The value that it gives an environment variable.
    pub fn env(&self, name: &str) -> Option<String> {
        self.environment.iter().rfind(|(given, _)| given == name).map(|(_, value)| value.clone())
    }

    /// A program to run in its folder, untouched by any settings for Sprag that the tests were run with.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        for (name, _) in std::env::vars_os() {
            if ["SPRAG_", "OTEL_", "CLICOLOR_FORCE"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
                command.env_remove(name);
            }
        }
        command.current_dir(self.dir()).envs(self.environment.iter().cloned());
        command
    }

    /// `sprag` with these arguments, which are split as a shell would split them.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(binary());
        command.args(shlex::split(arguments).expect("the quotes match"));
        command
    }

    /// Starts a command.
    pub fn start(&self, arguments: &str) -> Running {
        Running::start(&mut self.command(arguments))
    }

    /// Runs a command to its end.
    pub fn sprag(&self, arguments: &str) -> Outcome {
        self.start(arguments).finish()
    }

    /// Runs a command that must succeed with `--json`, and returns its result.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.sprag(&format!("--json {arguments}")).exits(0).json()
    }

    /// The items of a list that a command prints.
    #[track_caller]
    pub fn items(&self, arguments: &str) -> Vec<Value> {
        self.json(arguments)["items"].as_array().expect("it prints a list").clone()
    }

    /// Starts its server on a free port, and waits until that listens.
    pub fn serve(&self) -> Server {
        self.serve_with("")
    }

    /// The same, with more options.
    pub fn serve_with(&self, options: &str) -> Server {
        Server::start(self, options)
    }

    /// Writes a certificate for 127.0.0.1 that signs itself, `cert.pem`, and its key, `key.pem`.
    pub fn make_certificate(&self) {
        let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj \
                         /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:false";
        Running::start(self.program("openssl").args(arguments.split(' '))).finish().exits(0);
    }
}
