//! Runs Sprag's activities as sandboxed WebAssembly components.
