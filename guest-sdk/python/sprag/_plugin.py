"""The plugin's activities and what it asks for, which make its manifest."""

import inspect
import typing
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar, overload

from . import _values

F = TypeVar("F", bound=Callable[..., object])


class _Declared(NamedTuple):
    function: Callable[..., object]
    faults: list[str]


class Activity(NamedTuple):
    """An activity whose annotations have been read."""

    input: _values.Shape
    """It converts JSON to a function that makes the call."""
    description: dict[str, object]


_declared: dict[str, _Declared] = {}
asked: dict[str, set[str]] = {}


@overload
def activity(function: F, /) -> F: ...
@overload
def activity(*, name: str | None = None, faults: Iterable[str] = ()) -> Callable[[F], F]: ...
def activity(function: F | None = None, /, *, name: str | None = None, faults: Iterable[str] = ()) -> object:
    """Makes a function an activity, which processes call by its name with `-` for `_`.

    Its parameters are the keys of the step's `with`. One that is positional-only, as in `def f(value, /)`, is the
    whole of it. `faults` lists those that it may raise.
    """

    def declare(function: F) -> F:
        called = name or function.__name__.replace("_", "-")
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"the activity `{called}` is async, and there is no event loop: make it a plain `def`")
        if called in _declared:
            raise TypeError(f"two activities are named `{called}`")
        _declared[called] = _Declared(function, list(faults))
        return function

    return declare(function) if function else declare


def needs(
    *,
    state: Iterable[str] = (),
    settings: Iterable[str] = (),
    secrets: Iterable[str] = (),
    http: Iterable[str] = (),
    dirs: Iterable[str] = (),
) -> None:
    """Asks for grants, at the top of a module. Asking grants nothing, but tells the operator what to grant."""
    for kind, names in {"state": state, "settings": settings, "secrets": secrets, "http": http, "dirs": dirs}.items():
        asked.setdefault(kind, set()).update([names] if isinstance(names, str) else names)


def activities() -> dict[str, Activity]:
    """Reads the annotations, which waits until every class that they name exists."""
    return {name: _read(*declared) for name, declared in _declared.items()}


def _read(function: Callable[..., object], faults: list[str]) -> Activity:
    hints, parameters = typing.get_type_hints(function), list(inspect.signature(function).parameters.values())
    if any(it.kind in (it.VAR_POSITIONAL, it.VAR_KEYWORD) for it in parameters):
        raise TypeError(f"`{function.__name__}` has * or ** parameters: take the whole input, as in `(value, /)`")
    if not parameters:
        taken = _values.Shape({}, lambda _: function)
    elif parameters[0].kind is parameters[0].POSITIONAL_ONLY:
        whole = _values.shape_of(hints.get(parameters[0].name, Any))
        taken = _values.Shape(whole.schema, lambda value: partial(function, whole.convert(value)))
    else:
        required = {it.name for it in parameters if it.default is it.empty}
        each = {it.name: hints.get(it.name, Any) for it in parameters}
        taken = _values.record(each, required, lambda **arguments: partial(function, **arguments))
    summary = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split())
    output = _values.shape_of(hints.get("return", Any)).schema
    return Activity(taken, {"summary": summary or None, "input": taken.schema, "output": output, "faults": faults})
