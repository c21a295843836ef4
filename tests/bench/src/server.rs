//! The `sprag` binary, which is built beside this one.

use std::{
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{
    Settings,
    figures::{ms, pss_mib, quantile, report},
    project::Project,
};

pub const TOKEN: &str = "a-token-for-the-benchmark-alone";

fn sprag(project: &Project) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("sprag"));
    command.arg("-C").arg(project.path()).env("SPRAG_TOKEN", TOKEN).env_remove("SPRAG_STORE");
    Ok(command)
}

/// Runs a command that must succeed, and gives what it printed.
pub fn run(project: &Project, arguments: &[&str]) -> Result<String> {
    let output = sprag(project)?.args(arguments).output()?;
    ensure!(output.status.success(), "{output:?}");
    Ok(String::from_utf8(output.stdout)?)
}

/// Dropping it is `kill -9`.
pub struct Server {
    process: Child,
    pub address: SocketAddr,
}

impl Server {
    pub fn start(project: &Project) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let mut command = sprag(project)?;
        command.args(["serve", "--listen", &address.to_string()]).env("SPRAG_LOG", "warn");
        let mut server = Self { process: command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?, address };
        let began = Instant::now();
        while TcpStream::connect(address).is_err() {
            ensure!(server.process.try_wait()?.is_none() && began.elapsed().as_secs() < 60, "the server did not start");
            std::thread::sleep(Duration::from_micros(500));
        }
        Ok(server)
    }

    pub fn pss_mib(&self) -> Result<u64> {
        pss_mib(self.process.id())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.process.kill().and_then(|()| self.process.wait()));
    }
}

pub fn measure_command(settings: &Settings) -> Result<()> {
    let project = Project::new(settings)?;
    let run = |process| {
        let began = Instant::now();
        let output = sprag(&project)?.args(["run", process, "--input", r#"{"n":1}"#]).output()?;
        ensure!(serde_json::from_slice(&output.stdout).ok() == Some(json!({"n": 4})), "{output:?}");
        Ok(began.elapsed())
    };
    report("command", &[json!({"process": "durable-3", "cache": "cold", "ms": ms(run("durable-3")?)})]);
    for process in ["durable-3", "stateless-3"] {
        let mut times = (0..50).map(|_| run(process)).collect::<Result<Vec<_>>>()?;
        report("command", &[json!({"process": process, "cache": "warm", "ms": ms(quantile(&mut times, 0.5))})]);
    }
    Ok(())
}
