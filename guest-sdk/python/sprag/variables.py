"""The process's variables. Only an activity that a `snippet` step runs may use them."""

from typing import Any

from . import _host, _values


def names() -> list[str]:
    """The variables that it may read."""
    return list(_host.variables.names())


def get(name: str) -> Any:
    """The value of a variable, a constant or `input`."""
    return _values.read(
        f"the variable `{name}`", _host.variables.get(_host.text(name, "a name")) or "null", _values.ANY
    )


def set(name: str, value: object) -> None:
    """Assigns a variable."""
    _host.variables.set(_host.text(name, "a name"), _values.write(f"the value for `{name}`", value))
