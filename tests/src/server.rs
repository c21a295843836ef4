//! A project's server.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::SocketAddr,
    process::Stdio,
};

use tempfile::NamedTempFile;

use crate::{Client, Outcome, Project, Running, Signal};

/// `sprag serve`. Dropping it is `kill -9`.
pub struct Server {
    process: Running,
    log: NamedTempFile,
    /// Where it listens.
    pub address: SocketAddr,
    /// The administrator's token.
    pub token: String,
}

impl Server {
    pub(crate) fn start(project: &Project, options: &str) -> Self {
        // A pipe that nobody reads would fill up, and block the server.
        let log = NamedTempFile::new().unwrap();
        let mut command = project.command(&format!("serve --listen 127.0.0.1:0 {options}"));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let (mut process, mut line) = (Running::from(command.spawn().unwrap()), String::new());
        BufReader::new(process.child().stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let Some((_, address)) = line.trim().strip_prefix("listening on ").and_then(|url| url.split_once("://")) else {
            panic!("the server did not start:\n{line}{}", fs::read_to_string(&log).unwrap());
        };
        let stored = || fs::read_to_string(project.path(".sprag/token")).unwrap().trim().to_owned();
        Self {
            process,
            log,
            address: address.parse().unwrap(),
            token: project.env("SPRAG_TOKEN").unwrap_or_else(stored),
        }
    }

    /// What `--server` takes.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// A client with the administrator's token.
    pub fn client(&self) -> Client {
        Client::new(self.address, &self.token)
    }

    /// What it has logged so far.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Waits for it to end. Its log is the outcome's standard error.
    pub fn finish(self) -> Outcome {
        let outcome = self.process.finish();
        Outcome { stderr: fs::read_to_string(&self.log).unwrap(), ..outcome }
    }

    /// Stops it with SIGTERM, and asserts that it exits with 0.
    #[track_caller]
    pub fn stop(self) {
        self.signal(Signal::TERM);
        self.finish().exits(0);
    }
}
