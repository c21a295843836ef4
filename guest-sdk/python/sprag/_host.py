"""The component's imports. Outside Sprag the SDK still loads, so that plain functions can have plain tests."""

import sys
from typing import TYPE_CHECKING

__all__ = ["Err", "context", "http", "state", "variables"]

if TYPE_CHECKING or sys.platform == "wasi":
    from componentize_py_types import Err
    from wit_world.imports import context, http, state, variables
else:

    def __getattr__(name):
        if name in __all__:
            raise RuntimeError(f"`{name}` is there only when Sprag runs the activity: use `sprag test`")
        raise AttributeError(name)
