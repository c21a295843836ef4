//! A PostgreSQL server of a test's own, on loopback, which it can restart and configure.

use std::{
    fs,
    net::TcpListener,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Its programs are those on the path, or else Debian's. It stops when it is dropped.
pub struct Postgres {
    folder: TempDir,
    is_root: bool,
    /// Its port on 127.0.0.1.
    pub port: u16,
}

impl Postgres {
    /// The password of its user `sprag`.
    pub const PASSWORD: &str = "hunter2-of-the-database";

    /// Makes one in `parent`, and starts it with these lines in `postgresql.conf`.
    pub fn start(parent: &Path, settings: &str) -> Self {
        let folder = tempfile::tempdir_in(parent).expect("the folder can be made");
        let is_root = folder.path().metadata().expect("it is there").uid() == 0;
        let port = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).expect("a port is free").port();
        let server = Self { folder, is_root, port };
        server.give(server.folder.path());
        server.write("password", Self::PASSWORD);
        server.run(
            "initdb",
            &[
                "-D",
                "data",
                "-U",
                "sprag",
                "-E",
                "UTF8",
                "--no-sync",
                "--pwfile=password",
                "--auth-host=scram-sha-256",
                "--auth-local=trust",
            ],
        );
        let socket = server.folder.path().display();
        server.configure(&format!(
            "listen_addresses = '127.0.0.1'\nport = {port}\nunix_socket_directories = '{socket}'\n{settings}"
        ));
        server.run("pg_ctl", &["start", "-D", "data", "-l", "log", "-w"]);
        server
    }

    /// Its URL through this port.
    pub fn url_at(port: u16) -> String {
        format!("postgres://sprag:{}@127.0.0.1:{port}/postgres", Self::PASSWORD)
    }

    /// Its URL through its Unix socket.
    pub fn socket_url(&self) -> String {
        format!("postgres://sprag@/postgres?host={}&port={}", self.folder.path().display(), self.port)
    }

    /// Adds to `postgresql.conf`.
    pub fn configure(&self, settings: &str) {
        let before = fs::read_to_string(self.folder.path().join("data/postgresql.conf")).expect("it is there");
        self.write("data/postgresql.conf", format!("{before}\n{settings}\n"));
    }

    /// Writes a file for its eyes only.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path().join(name);
        let written =
            fs::write(&path, content).and_then(|()| fs::set_permissions(&path, fs::Permissions::from_mode(0o600)));
        written.expect("the file can be written");
        self.give(&path);
    }

    /// With the mode `immediate`, it recovers as after a crash.
    pub fn restart(&self, mode: &str) {
        self.run("pg_ctl", &["restart", "-D", "data", "-l", "log", "-w", "-m", mode]);
    }

    /// What a query prints.
    pub fn query(&self, sql: &str) -> String {
        self.run("psql", &["-X", "-A", "-t", "-v", "ON_ERROR_STOP=1", "-d", &self.socket_url(), "-c", sql])
            .trim()
            .into()
    }

    fn give(&self, path: &Path) {
        let owner = self.is_root.then_some(NOBODY);
        chown(path, owner, owner).expect("root can give files away");
    }

    fn command(&self, program: &str) -> Command {
        let debians =
            fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|it| it.path().join("bin"));
        let mut folders =
            Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).chain(debians));
        folders.retain(|folder| folder.join(program).exists());
        let mut command = Command::new(folders.first().map_or(PathBuf::from(program), |folder| folder.join(program)));
        command.current_dir(self.folder.path()).env_clear();
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        let output = self.command(program).args(arguments).output().expect("PostgreSQL is installed");
        let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        assert!(output.status.success(), "{program}: {}{log}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        drop(self.command("pg_ctl").args(["stop", "-D", "data", "-m", "immediate"]).output());
    }
}
