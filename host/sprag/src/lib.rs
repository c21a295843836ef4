//! A durable process engine whose activities are sandboxed WebAssembly components.
