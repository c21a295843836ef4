#!/bin/sh
# Builds a plugin written in Python: build.sh MODULE.py OUTPUT.wasm
set -eu
sdk=$(cd "$(dirname "$0")" && pwd)
missing() {
  echo "error: $1 is not installed. To install it: $2" >&2
  exit 1
}

# A virtual environment that has been moved no longer runs.
if ! "$sdk/.venv/bin/componentize-py" --version >/dev/null 2>&1 || ! grep -qF "$sdk/" "$sdk/.venv/bin/pip"; then
  command -v python3 >/dev/null || missing "Python 3" "apt-get install python3-venv, or brew install python"
  python3 -m venv --clear "$sdk/.venv" >/dev/null 2>&1 || missing "Python's venv" "apt-get install python3-venv"
  echo "Installing componentize-py into $sdk/.venv" >&2
  "$sdk/.venv/bin/pip" install --quiet --disable-pip-version-check componentize-py==0.25.1
fi
exec "$sdk/.venv/bin/python" "$sdk/sprag_build.py" "$@"
