#!/bin/sh
# Rebuilds ../snippet.wasm, or runs a command such as `cargo clippy` as the build would.
# On Debian it needs: apt-get install clang-19 llvm wasi-libc
set -eu
cd "$(dirname "$0")"
root=$(cd ../../.. && pwd)
export RQUICKJS_SYS_NO_WASI_SDK=1 CC_wasm32_wasip2=clang-19 AR_wasm32_wasip2=llvm-ar
# The file is committed, so it must not name the folders of whoever builds it.
home=${CARGO_HOME:-$HOME/.cargo}
export CFLAGS_wasm32_wasip2="-isystem /usr/include/wasm32-wasi -DNDEBUG -ffile-prefix-map=$root=."
[ $# = 0 ] || exec "$@"
flags="-Clink-arg=--initial-heap=1048576 --remap-path-prefix=$root=. --remap-path-prefix=$(rustc --print sysroot)=rust"
for registry in "$home"/registry/src/*; do flags="$flags --remap-path-prefix=$registry=crates"; done
RUSTFLAGS=$flags cargo build --locked --release --target wasm32-wasip2 --target-dir "$root/target/snippet"
cd "$root"
cargo run --locked --example snapshot -- target/snippet/wasm32-wasip2/release/sprag_snippet.wasm host/sandbox/snippet.wasm
