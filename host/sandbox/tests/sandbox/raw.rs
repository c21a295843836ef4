//! Components in WebAssembly text, for what the SDK would never do.

use crate::support::{Plugin, SANDBOX, load};

/// In `run`, `$input` and `$length` are the input, and `$text` and `$text-length` are `text`. The functions `$ok` and
/// `$fault` (whose name is the activity's) end it with some bytes as the result or the fault's data.
pub struct Raw<'a> {
    pub manifest: &'a str,
    pub text: &'a [u8],
    /// Instructions that `describe` starts with.
    pub describe: &'a str,
    pub run: &'a str,
    /// More of the core module.
    pub items: &'a str,
    /// More of the component.
    pub imports: &'a str,
}

pub const RAW: Raw = Raw {
    manifest: r#"{"activities": {"go": {}}}"#,
    text: b"null",
    describe: "",
    run: "(call $ok (global.get $text) (global.get $text-length))",
    items: "",
    imports: "",
};

impl Raw<'_> {
    pub async fn plugin(&self) -> Plugin {
        Plugin::new(load(&SANDBOX, self.wasm()).await.unwrap())
    }

    pub fn wasm(&self) -> Vec<u8> {
        wat::parse_str(self.wat()).unwrap()
    }

    pub fn wat(&self) -> String {
        let Self { describe, run, items, imports, .. } = self;
        let escape = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:02x}")).collect::<String>();
        let (manifest, manifest_length) = (escape(self.manifest.as_bytes()), self.manifest.len());
        let (text, text_length) = (escape(self.text), self.text.len());
        format!(
            r#"(component
  {imports}
  (import "sprag:activity/state@1.0.0" (instance $state
    (export "set" (func (param "bucket" string) (param "key" string) (param "value" string)))
    (export "scan" (func (param "bucket" string) (param "prefix" string) (param "after" (option string))
      (param "limit" u32) (result (list (tuple string string)))))))
  (core module $heap
    (memory (export "memory") 16)
    (global $next (mut i32) (i32.const 32768))
    (func (export "realloc") (param i32 i32 i32 i32) (result i32)
      (global.get $next)
      (global.set $next (i32.and (i32.add (i32.add (global.get $next) (local.get 3)) (i32.const 7)) (i32.const -8)))))
  (core instance $heap (instantiate $heap))
  (alias core export $heap "memory" (core memory $memory))
  (alias core export $heap "realloc" (core func $realloc))
  (core func $set (canon lower (func $state "set") (memory $memory)))
  (core func $scan (canon lower (func $state "scan") (memory $memory) (realloc $realloc)))
  (core module $main
    (import "heap" "memory" (memory 1))
    (import "state" "set" (func $set (param i32 i32 i32 i32 i32 i32)))
    (import "state" "scan" (func $scan (param i32 i32 i32 i32 i32 i32 i32 i32 i32)))
    (global $bucket i32 (i32.const 512))
    (global $text i32 (i32.const 16384))
    (global $text-length i32 (i32.const {text_length}))
    (data (i32.const 512) "a")
    (data (i32.const 1024) "{manifest}")
    (data (i32.const 16384) "{text}")
    (func $ok (param i32 i32) (result i32)
      (i32.store (i32.const 4) (local.get 0))
      (i32.store (i32.const 8) (local.get 1))
      (i32.const 0))
    (func $fault (param i32 i32) (result i32)
      (i32.store (i32.const 0) (i32.const 1))
      (i32.store (i32.const 20) (i32.const 1))
      (i32.store (i32.const 24) (local.get 0))
      (i32.store (i32.const 28) (local.get 1))
      (i32.const 0))
    (func (export "describe") (result i32)
      {describe}
      (i32.add (call $ok (i32.const 1024) (i32.const {manifest_length})) (i32.const 4)))
    (func $run (export "run") (param i32 i32) (param $input i32) (param $length i32) (result i32)
      (drop (call $ok (local.get 0) (local.get 1)))
      {run})
    {items})
  (core instance $main (instantiate $main
    (with "heap" (instance $heap))
    (with "state" (instance (export "set" (func $set)) (export "scan" (func $scan))))))
  (type $fault (record
    (field "name" string) (field "message" string) (field "data" (option string)) (field "retryable" bool)))
  (func $describe (result string) (canon lift (core func $main "describe") (memory $memory)))
  (func $run (param "name" string) (param "input" string) (result (result string (error $fault)))
    (canon lift (core func $main "run") (memory $memory) (realloc $realloc)))
  (instance $activities (export "fault" (type $fault)) (export "describe" (func $describe)) (export "run" (func $run)))
  (export "sprag:activity/activities@1.0.0" (instance $activities)))"#
        )
    }
}
