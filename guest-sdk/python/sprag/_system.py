"""Where a call differs from a program: it never exits, and it has no sockets."""

import builtins
import io
import sys
import weakref
from contextlib import suppress
from typing import IO, Any, NoReturn

from .fault import Fault

_open = io.open
_files: weakref.WeakSet[IO[Any]] = weakref.WeakSet()


def _open_and_remember(*arguments: Any, **options: Any) -> IO[Any]:
    file: IO[Any] = _open(*arguments, **options)
    _files.add(file)
    return file


def _refuse(*_: object, **__: object) -> NoReturn:
    raise Fault("denied", "a plugin has no sockets, which packages such as `requests` need: use `sprag.http`")


def adapt() -> None:
    """Call this before the plugin is imported."""
    for module in (builtins, io):
        vars(module)["open"] = _open_and_remember
    vars(__import__("_socket")).update(getaddrinfo=_refuse, gethostbyname=_refuse)


def flush() -> None:
    """Writes what a program's exit would."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(ValueError):
            stream.flush()
    for file in _files if _files else ():
        if not file.closed:
            file.flush()
