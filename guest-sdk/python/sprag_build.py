"""Builds a Sprag plugin.

The module can import others beside it, and the pure-Python packages of a requirements.txt beside it.
"""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

SDK = Path(__file__).resolve().with_name("sprag")


def run(*command: object, **variables: str) -> None:
    if subprocess.run([str(word) for word in command], env={**os.environ, **variables}, check=False).returncode:
        sys.exit(1)


def install(requirements: Path, folder: Path) -> None:
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    run(*pip, "install", "--target", folder, "-r", requirements)
    for native in [it.relative_to(folder) for it in folder.rglob("*.so")][:5]:
        print(f"warning: this is not pure Python, and cannot be imported: {native}", file=sys.stderr)


def build(module: Path, output: Path, scratch: Path) -> None:
    folder = module.parent.resolve()
    if (folder / "requirements.txt").is_file():
        install(folder / "requirements.txt", scratch)
    (scratch / "sprag_entry.py").write_text(f"from sprag._exports import Activities, load\nload({module.stem!a})\n")
    shutil.copytree(SDK, scratch / "sprag", dirs_exist_ok=True)
    (scratch / "lib/site-packages").mkdir(parents=True)  # Or it would take those of whichever Python is on the path.
    tool = [Path(sysconfig.get_path("scripts"), "componentize-py"), "--quiet", "-d", SDK / "wit"]
    arguments = ["-w", "plugin-with-http", "componentize", "sprag_entry", "-p", scratch, "-p", folder, "-o", output]
    run(*tool, *arguments, RUST_BACKTRACE="0", VIRTUAL_ENV=str(scratch))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path, metavar="MODULE.py")
    parser.add_argument("output", type=Path, metavar="OUTPUT.wasm")
    given = parser.parse_args()
    if not given.module.is_file():
        sys.exit(f"error: there is no file {given.module}")
    with tempfile.TemporaryDirectory() as scratch:
        build(given.module, given.output, Path(scratch))


if __name__ == "__main__":
    main()
