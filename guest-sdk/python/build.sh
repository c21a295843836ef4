#!/bin/sh
# Builds a plugin written in Python: build.sh MODULE.py OUTPUT.wasm
# The module can import others beside it, and the pure-Python packages of a requirements.txt beside it.
set -eu
sdk=$(cd "$(dirname "$0")" && pwd)
folder=$(cd "$(dirname "$1")" && pwd)
missing() {
  echo "error: $1 is not installed. To install it: $2" >&2
  exit 1
}
[ -f "$1" ] || { echo "error: there is no file $1" >&2 && exit 1; }

# A virtual environment that has been moved no longer runs.
if ! "$sdk/.venv/bin/componentize-py" --version >/dev/null 2>&1 || ! grep -qF "$sdk/" "$sdk/.venv/bin/pip"; then
  command -v python3 >/dev/null || missing "Python 3" "apt-get install python3-venv, or brew install python"
  python3 -m venv --clear "$sdk/.venv" >/dev/null 2>&1 || missing "Python's venv" "apt-get install python3-venv"
  echo "Installing componentize-py into $sdk/.venv" >&2
  "$sdk/.venv/bin/pip" install --quiet --disable-pip-version-check componentize-py==0.25.1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if [ -f "$folder/requirements.txt" ]; then
  "$sdk/.venv/bin/pip" install --quiet --disable-pip-version-check --target "$scratch" -r "$folder/requirements.txt"
  find "$scratch" -name '*.so' | sed "s|^$scratch/|warning: this is not pure Python, and cannot be imported: |" | head -5 >&2
fi
printf 'from sprag._exports import Activities, load\nload("%s")\n' "$(basename "$1" .py)" >"$scratch/sprag_entry.py"
cp -R "$sdk/sprag" "$scratch"
mkdir -p "$scratch/lib/site-packages" # Or it would take the packages of whichever Python is on the path.
RUST_BACKTRACE=0 VIRTUAL_ENV=$scratch "$sdk/.venv/bin/componentize-py" --quiet -d "$sdk/wit" -w plugin-with-http \
  componentize sprag_entry -p "$scratch" -p "$folder" -o "$2"
