"""The component's exports. The build imports this, calls `load`, and takes a snapshot that every call starts from."""

import codecs
import importlib
import logging
import re
import traceback

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import context, types

from . import _host, _plugin, _system, _values
from .fault import Fault

# Nothing can be imported once the snapshot is taken, and the standard library imports these only on first use.
_LATE_MODULES = ["_strptime", "copyreg", "encodings.idna", "linecache", "tokenize", "unicodedata"]
_CODECS = ["ascii", "cp1252", "cp437", "iso8859-15", "latin-1", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le"]

_activities: dict[str, _plugin.Activity] = {}
_manifest = ""


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = context.Level(sum(record.levelno >= it for it in (logging.INFO, logging.WARNING, logging.ERROR)))
        context.log(level, _whole(self.format(record)))


def load(module: str) -> None:
    global _manifest
    for name in _LATE_MODULES:
        importlib.import_module(name)
    for name in _CODECS:
        codecs.lookup(name)
    _system.adapt()
    importlib.import_module(module)
    _host.is_building = False
    logging.basicConfig(level=logging.DEBUG, format="%(message)s", handlers=[_Log()], force=True)
    _activities.update(_plugin.activities())
    if not _activities:
        raise TypeError(f"{module}.py has no function with @activity")
    described = {name: activity.description for name, activity in _activities.items()}
    needs = {kind: sorted(names) for kind, names in _plugin.asked.items()}
    _manifest = _values.write("the manifest", {"activities": described, "needs": needs})


class Activities(exports.Activities):
    def describe(self) -> str:
        return _manifest

    def run(self, name: str, input: str) -> str:
        try:
            try:
                return _values.write("the result", _values.read("the input", input, _activities[name].input)())
            finally:
                _system.flush()
        except BaseException as error:  # noqa: BLE001 (even `sys.exit` is a fault, and not a trap)
            raise Err(_to_fault(error)) from None


def _whole(text: str) -> str:
    """Text without halves of surrogate pairs, which cannot cross to the host."""
    return text.encode(errors="replace").decode()


def _to_fault(error: BaseException) -> types.Fault:
    if not isinstance(error, Fault):
        # The build shows each folder of sources under a number.
        places = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)][:0:-1]
        frames = [f"{code.co_qualname} ({re.sub(r'^/[0-9]+/', '', code.co_filename)}:{line})" for code, line in places]
        advice = "; import it at the top of a module" if isinstance(error, ModuleNotFoundError) else ""
        error = Fault(type(error).__name__, f"{error}{advice}", data={"backtrace": frames[:32]})
    try:
        data = None if error.data is None else _values.write("the fault's data", error.data)
    except Fault as unwritable:
        return _to_fault(unwritable)
    return types.Fault(_whole(str(error.name)), _whole(str(error.message)), data, bool(error.retryable))
