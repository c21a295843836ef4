#!/bin/sh
# Builds a plugin written in TypeScript or JavaScript: build.sh MODULE OUTPUT.wasm
# What the module imports is bundled with it.
set -eu
sdk=$(cd "$(dirname "$0")" && pwd)
if ! command -v npm >/dev/null || ! node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'; then
  echo "error: Node.js 20 or later is not installed. To install it: apt-get install npm, or brew install node" >&2
  exit 1
fi
if [ ! -f "$sdk/node_modules/.package-lock.json" ]; then
  echo "Installing the JavaScript toolchain into $sdk/node_modules" >&2
  npm ci --prefix "$sdk" --omit dev --ignore-scripts --no-audit --no-fund --loglevel error >&2
fi
exec node "$sdk/tool/build.js" "$1" "$2"
