use sprag_types::{Fault, units::format_size};

/// Why a sandbox could not be set up, or a component could not be loaded.
///
/// A message reads well after the file's name and a colon.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is larger than `limits.component-size`.
    #[error(
        "the file is larger than {} (limits.component-size); build it in release mode, or raise the limit",
        format_size(*limit)
    )]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// The file does not begin as WebAssembly does.
    #[error(
        "the file is not WebAssembly; `source` must name a built component, such as the `.wasm` file from \
         `cargo build --release --target wasm32-wasip2`"
    )]
    NotWasm,
    /// The file is WebAssembly, but of the kind that components are made from.
    #[error(
        "the file is a core WebAssembly module, not a component; in Rust, build it with `--target wasm32-wasip2`, \
         and otherwise wrap it with `wasm-tools component new`"
    )]
    CoreModule,
    /// The component is damaged, or needs something that the engine does not support.
    #[error("the component cannot be compiled: {0}; if the file is damaged or incomplete, build or fetch it again")]
    Invalid(String),
    /// The component does not export Sprag's activities.
    #[error(
        "the component is for another world: {0}; build it for the world `sprag:activity/plugin` (in Rust, as a \
         `cdylib` that calls `sprag_guest::export!`)"
    )]
    OtherWorld(String),
    /// The component imports something that Sprag lacks.
    #[error(
        "the component imports something that Sprag does not provide: {0}; a plugin may import `sprag:activity` 1.0 \
         and WASI 0.2 with `wasi:http`, so remove the import or compose it with a component that exports it"
    )]
    Import(String),
    /// The component's `describe` export did not return.
    #[error("the component's `describe`, which runs with no grants, ended with the fault {0}")]
    Describe(Fault),
    /// The manifest is not JSON, or has the wrong shape.
    #[error("the component's manifest is invalid: {0}; correct what its `describe` returns")]
    Manifest(String),
    /// The WebAssembly engine failed, through no fault of a component.
    #[error("the WebAssembly engine failed: {0}")]
    Engine(String),
}

/// An error of wasmtime's with its causes, on one line.
pub(crate) fn one_line(error: &wasmtime::Error) -> String {
    format!("{error:#}").split_whitespace().collect::<Vec<_>>().join(" ")
}
