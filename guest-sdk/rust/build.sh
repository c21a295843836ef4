#!/bin/sh
# Builds a plugin written in Rust: build.sh CRATE-FOLDER OUTPUT.wasm
set -eu
missing() {
  echo "error: $1 is not installed. To install it: $2" >&2
  exit 1
}
command -v cargo >/dev/null || missing Rust "curl --proto '=https' -sSf https://sh.rustup.rs | sh"
[ -d "$(rustc --print target-libdir --target wasm32-wasip2)" ] ||
  missing "Rust's target for components" "rustup target add wasm32-wasip2"

# With this much heap to start with, most calls never pay for growing their memory.
report=$(cargo rustc --manifest-path "$1/Cargo.toml" --lib --release --target wasm32-wasip2 \
  --message-format json-render-diagnostics -- -Clink-arg=--initial-heap=262144)
cp "$(printf '%s\n' "$report" | grep -o '"[^"]*\.wasm"' | tail -n 1 | tr -d '"')" "$2"
