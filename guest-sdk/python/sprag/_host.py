"""The component's imports. Outside Sprag the SDK still loads, so that plain functions can have plain tests."""

import sys
from typing import TYPE_CHECKING

__all__ = ["Err", "context", "http", "state", "variables"]

is_building = sys.platform == "wasi"


def text(value: str, what: str) -> str:
    """An argument for the host, whose bindings would crash on another type, or during the build."""
    if is_building:
        raise RuntimeError("the top of a module runs when the plugin is built: do this inside an activity")
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {value!r:.80}")
    value.encode()
    return value


if TYPE_CHECKING or sys.platform == "wasi":
    from componentize_py_types import Err
    from wit_world.imports import context, http, state, variables
else:

    def __getattr__(name):
        if name in __all__:
            raise RuntimeError(f"`{name}` is there only when Sprag runs the activity: use `sprag test`")
        raise AttributeError(name)
