//! Builds the components that tests and benchmarks run, and says where they are. [`Site`] is a server for them to call,
//! and [`Postgres`] a database.
//!
//! Each function runs cargo once per process, and panics if the build fails. Cargo's own lock keeps test processes
//! from getting in each other's way.

#![allow(clippy::expect_used)]

mod postgres;
mod site;

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
    time::SystemTime,
};

pub use postgres::Postgres;
pub use site::{Heard, Site};

static TEST_GUESTS: Workspace = Workspace::new("tests/guests");
static SHOP: Workspace = Workspace::new("examples/shop/plugins");

/// The guest that does whatever a test asks: see `tests/guests/probe`.
pub fn probe() -> PathBuf {
    TEST_GUESTS.component("probe")
}

/// The benchmarks' guest, whose `step` turns `{"n": k}` into `{"n": k + 1}`.
pub fn steps() -> PathBuf {
    TEST_GUESTS.component("steps")
}

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Built with cargo.
    Rust,
    /// Built with clang.
    C,
    /// Built with componentize-js, from TypeScript.
    JavaScript,
    /// Built with componentize-py.
    Python,
}

impl Language {
    /// This language's form of the guest in `tests/guests/NAME`. It is built unless it is newer than its sources.
    pub fn guest(self, name: &str) -> PathBuf {
        let (sdk, extension) = match self {
            Self::Rust => return TEST_GUESTS.component(name),
            Self::C => ("c", "c"),
            Self::JavaScript => ("js", "ts"),
            Self::Python => ("python", "py"),
        };
        let (sdk, file) = (root().join("guest-sdk").join(sdk), format!("{name}.{extension}"));
        let (folder, output) = (root().join("tests/guests").join(name), build_dir().join(format!("{file}.wasm")));
        let _turn = self.toolchain();
        if [&sdk, &folder.join(&file)].into_iter().map(|path| changed(path)).max() > Some(changed(&output)) {
            let built = Command::new(sdk.join("build.sh")).arg(&file).arg(&output).current_dir(folder).output();
            let built = built.expect("the SDK has its script");
            assert!(built.status.success(), "cannot build {file}:\n{}", String::from_utf8_lossy(&built.stderr));
        }
        output
    }

    /// The right to use its SDK's folder, into which the first build installs the toolchain.
    pub fn toolchain(self) -> File {
        let lock =
            fs::create_dir_all(build_dir()).and_then(|()| File::create(build_dir().join(format!("{self:?}.lock"))));
        lock.and_then(|lock| lock.lock().map(|()| lock)).expect("the build folder is writable")
    }
}

/// When a file, or the newest source in a folder, was changed.
fn changed(path: &Path) -> Option<SystemTime> {
    let Ok(entries) = fs::read_dir(path) else { return path.metadata().and_then(|file| file.modified()).ok() };
    let is_source =
        |entry: &fs::DirEntry| ![".venv", "node_modules", "__pycache__"].iter().any(|it| entry.file_name() == *it);
    entries.flatten().filter(is_source).filter_map(|entry| changed(&entry.path())).max()
}

/// The shop's inventory plugin.
pub fn inventory() -> PathBuf {
    SHOP.component("inventory")
}

/// The shop's ledger plugin.
pub fn ledger() -> PathBuf {
    SHOP.component("ledger")
}

/// Where all guests are built, so that they share their dependencies. A test that runs another build of a guest can
/// share them too, by giving this as `CARGO_BUILD_BUILD_DIR`.
pub fn build_dir() -> PathBuf {
    root().join("target/guests")
}

/// A cache of compiled code for tests to share.
pub fn cache_dir() -> PathBuf {
    build_dir().join("compiled")
}

/// Cargo, set to build in [`build_dir`] and to ignore what was meant for the build of the host.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_BOOTSTRAP", "CARGO_BUILD_TARGET"] {
        cargo.env_remove(name);
    }
    cargo.env("CARGO_TARGET_DIR", build_dir()).env("CARGO_BUILD_BUILD_DIR", build_dir());
    cargo
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is two levels below the root")
}

struct Workspace {
    path: &'static str,
    built: OnceLock<Result<(), String>>,
}

impl Workspace {
    const fn new(path: &'static str) -> Self {
        Self { path, built: OnceLock::new() }
    }

    fn component(&self, name: &str) -> PathBuf {
        let built = self.built.get_or_init(|| self.build());
        assert!(built.is_ok(), "cannot build {}:\n{}", self.path, built.as_ref().err().map_or("", String::as_str));
        build_dir().join("wasm32-wasip2/release").join(name).with_extension("wasm")
    }

    fn build(&self) -> Result<(), String> {
        let arguments = ["build", "--locked", "--release", "--target", "wasm32-wasip2"];
        let output = cargo().args(arguments).current_dir(root().join(self.path)).output();
        let output = output.map_err(|error| format!("cargo does not start: {error}"))?;
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
    }
}
