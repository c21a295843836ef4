#!/bin/sh
# Builds a plugin written in C: build.sh SOURCE.c OUTPUT.wasm [more sources and options for clang]
# It uses the WASI SDK at WASI_SDK_PATH, or else Debian's clang with the component linker that comes with Rust.
set -eu
sdk=$(cd "$(dirname "$0")" && pwd)
source=$1 output=$2
shift 2
missing() {
  echo "error: $1 is not installed. To install it: $2" >&2
  exit 1
}

if [ -n "${WASI_SDK_PATH:-}" ]; then
  clang=$WASI_SDK_PATH/bin/clang linker=$WASI_SDK_PATH/bin/wasm-component-ld
else
  clang=$(command -v clang-19 || true)
  { [ -n "$clang" ] && [ -f /usr/lib/wasm32-wasi/libc.a ]; } ||
    missing "clang for WebAssembly" \
      "apt-get install clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32, or unpack the WASI SDK and set WASI_SDK_PATH"
  command -v rustc >/dev/null ||
    missing "Rust, which has the linker for components," "curl --proto '=https' -sSf https://sh.rustup.rs | sh"
  linker=$(rustc --print target-libdir)/../bin/wasm-component-ld
  # The linker looks for wasm-ld, which is beside the real clang.
  PATH=$(dirname "$(readlink -f "$clang")"):$PATH
fi

# With this much heap to start with, most calls never pay for growing their memory. Names stay, for backtraces.
# Address 0 is ordinary memory in WebAssembly, so it takes a check to make a null pointer crash.
exec "$clang" --target=wasm32-wasi -std=gnu2x -O2 -Wall -mexec-model=reactor -fuse-ld="$linker" \
  -Wl,--component-type,"$sdk/wit",--initial-heap=262144,--stack-first,-z,stack-size=262144,--strip-debug \
  -Wl,--wrap=rand,--wrap=srand,--wrap=random,--wrap=srandom \
  -fsanitize=null -fsanitize-trap=null -lc-printscan-long-double \
  -I"$sdk/include" "$sdk"/src/*.c "$source" "$@" -o "$output"
