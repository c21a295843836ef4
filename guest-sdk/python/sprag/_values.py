"""Between JSON and annotated types. A type's `Shape` has both its JSON Schema and its conversion."""

import base64
import dataclasses
import enum
import json
import re
import types
import typing
import uuid
from collections import abc
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from .fault import Fault


class Shape(NamedTuple):
    schema: dict[str, Any]
    convert: Callable[[Any], Any]


class Misfit(Exception):
    """A value is not of its type. `place` grows as this passes through the values around it."""

    def __init__(self, why: str) -> None:
        self.why = why
        self.place = ""


class _Real(float):
    """A number with a fraction, which keeps its digits in case it is wanted as a `Decimal`."""

    digits: str


def _real(digits: str) -> _Real:
    value = _Real(digits)
    value.digits = digits
    return value


def _expect(value: Any, kinds: tuple[type, ...], wanted: str) -> Any:
    if type(value) not in kinds:
        raise Misfit(f"expected {wanted}, not {json.dumps(value)[:80]}")
    return value


def _integer(value: Any) -> int:
    if type(value) is _Real and abs(value) < 1e300 and Decimal(value.digits) == Decimal(value.digits).to_integral():
        return int(Decimal(value.digits))
    return int(_expect(value, (int,), "an integer"))


def _decimal(value: Any) -> Decimal:
    return Decimal(value.digits if type(value) is _Real else _expect(value, (int,), "a number"))


def _text(parse: Callable[[str], Any], wanted: str, **schema: str) -> Shape:
    def convert(value: Any) -> Any:
        try:
            return parse(_expect(value, (str,), wanted))
        except ValueError:
            raise Misfit(f"expected {wanted}, not {value!r:.80}") from None

    return Shape({"type": "string", **schema}, convert)


ANY = Shape({}, lambda value: value)

_PLAIN: dict[object, Shape] = {
    Any: ANY,
    object: ANY,
    None: Shape({"type": "null"}, lambda value: _expect(value, (types.NoneType,), "null")),
    bool: Shape({"type": "boolean"}, lambda value: _expect(value, (bool,), "true or false")),
    int: Shape({"type": "integer"}, _integer),
    float: Shape({"type": "number"}, lambda value: float(_expect(value, (int, _Real), "a number"))),
    Decimal: Shape({"type": "number"}, _decimal),
    str: Shape({"type": "string"}, lambda value: _expect(value, (str,), "a string")),
    bytes: _text(lambda text: base64.b64decode(text, validate=True), "Base64", contentEncoding="base64"),
    datetime: _text(datetime.fromisoformat, "a time like 2027-03-28T09:30:00Z"),
    date: _text(date.fromisoformat, "a date like 2027-03-28"),
    uuid.UUID: _text(uuid.UUID, "a UUID"),
}
_PLAIN[types.NoneType] = _PLAIN[None]

_known: dict[object, Shape] = {}


def shape_of(hint: Any) -> Shape:
    """The shape of an annotation. One that JSON cannot carry is a `TypeError`, which fails the build."""
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in (typing.Annotated, typing.Required, typing.NotRequired):
        return shape_of(parts[0])
    if kind in _PLAIN:
        return _PLAIN[kind]
    if kind in (typing.Union, types.UnionType):
        return _union([shape_of(part) for part in parts])
    if kind is typing.Literal:
        return _choice({part: part for part in parts})
    if kind is tuple and parts and parts[-1] is not ...:
        return _tuple([shape_of(part) for part in parts])
    if kind in (list, tuple, set, frozenset, abc.Sequence, abc.Iterable, abc.Iterator):
        return _list(kind if kind in (tuple, set, frozenset) else list, shape_of(parts[0] if parts else Any))
    if kind in (dict, abc.Mapping) and (not parts or parts[0] is str):
        return _map(shape_of(parts[1] if parts else Any))
    if isinstance(kind, enum.EnumType):
        return _choice({member.value: member for member in typing.cast(type[enum.Enum], kind)})
    if hasattr(hint, "__supertype__"):
        return shape_of(hint.__supertype__)
    if hint not in _known:
        # A type that holds itself meets this stand-in, whose schema allows anything.
        _known[hint] = Shape({}, lambda value: _known[hint].convert(value))
        _known[hint] = _class(hint)
    return _known[hint]


def _class(hint: Any) -> Shape:
    if hasattr(hint, "__value__"):
        return shape_of(hint.__value__)
    if typing.is_typeddict(hint):
        return record(typing.get_type_hints(hint), hint.__required_keys__, dict)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        hints, fields = typing.get_type_hints(hint), [field for field in dataclasses.fields(hint) if field.init]
        required = {it.name for it in fields if it.default is it.default_factory is dataclasses.MISSING}
        return record({field.name: hints[field.name] for field in fields}, required, hint)
    raise TypeError(f"JSON cannot carry {hint!r}: use a dataclass, a TypedDict, or a type such as int, str or list")


def _at(place: str | int, shape: Shape, value: Any) -> Any:
    try:
        return shape.convert(value)
    except Misfit as misfit:
        misfit.place = (f"[{place}]" if isinstance(place, int) else f".{place}") + misfit.place
        raise


def record(hints: abc.Mapping[str, Any], required: abc.Set[str], make: Callable[..., Any]) -> Shape:
    """The shape of a map with these keys, which become the arguments of `make`. Other keys are ignored."""
    shapes = {name: shape_of(hint) for name, hint in hints.items()}

    def convert(value: Any) -> Any:
        members = {} if value is None and not required else _expect(value, (dict,), "a map")
        if missing := required - members.keys():
            raise Misfit(f"`{min(missing)}` is missing")
        return make(**{name: _at(name, shape, members[name]) for name, shape in shapes.items() if name in members})

    properties = {name: shape.schema for name, shape in shapes.items()}
    kinds = "object" if required else ["object", "null"]
    return Shape({"type": kinds, "properties": properties, "required": sorted(required)}, convert)


def _list(make: Callable[[Any], Any], item: Shape) -> Shape:
    def convert(value: Any) -> Any:
        return make([_at(index, item, each) for index, each in enumerate(_expect(value, (list,), "a list"))])

    return Shape({"type": "array", "items": item.schema}, convert)


def _tuple(items: list[Shape]) -> Shape:
    def convert(value: Any) -> Any:
        if len(_expect(value, (list,), "a list")) != len(items):
            raise Misfit(f"expected {len(items)} items, not {len(value)}")
        return tuple(_at(index, item, value[index]) for index, item in enumerate(items))

    size = {"minItems": len(items), "maxItems": len(items)}
    return Shape({"type": "array", "prefixItems": [item.schema for item in items], **size}, convert)


def _map(member: Shape) -> Shape:
    def convert(value: Any) -> Any:
        return {key: _at(key, member, each) for key, each in _expect(value, (dict,), "a map").items()}

    return Shape({"type": "object", "additionalProperties": member.schema}, convert)


def _choice(choices: dict[Any, Any]) -> Shape:
    def convert(value: Any) -> Any:
        for choice, meaning in choices.items():
            if choice == value and isinstance(choice, bool) == isinstance(value, bool):
                return meaning
        raise Misfit(f"expected one of {json.dumps(list(choices))}, not {json.dumps(value)[:80]}")

    return Shape({"enum": list(choices)}, convert)


def _union(shapes: list[Shape]) -> Shape:
    def convert(value: Any) -> Any:
        if value is None and _PLAIN[None] in shapes:
            return None
        misfits = []
        for shape in shapes:
            try:
                return shape.convert(value)
            except Misfit as misfit:
                misfits.append(misfit)
        if any(misfit.place for misfit in misfits):
            raise max(misfits, key=lambda misfit: len(misfit.place))
        raise Misfit("; or ".join(dict.fromkeys(misfit.why for misfit in misfits)))

    return Shape({"anyOf": [shape.schema for shape in shapes]}, convert)


_decoder = json.JSONDecoder(parse_float=_real)


def read(what: str, text: str, shape: Shape) -> Any:
    """JSON as a value of this shape, or else the fault `invalid-data`."""
    try:
        return shape.convert(_decoder.decode(text))
    except Misfit as misfit:
        place = f" at `{misfit.place.removeprefix('.')}`" if misfit.place else ""
        raise Fault("invalid-data", f"{what} does not fit{place}: {misfit.why}") from None
    except json.JSONDecodeError as error:
        raise Fault("invalid-data", f"{what} is not JSON: {error}") from None


def write(what: str, value: object) -> str:
    """A value as JSON, or else the fault `invalid-data`."""
    mark = ""

    def plain(value: object) -> object:
        nonlocal mark
        if isinstance(value, Decimal) and value.is_finite():
            # The encoder cannot be given a number's digits, so they pass through it as a string that no data has.
            mark = mark or uuid.uuid4().hex
            return f"{mark}{value}"
        return _plain(value)

    try:
        text = json.dumps(value, default=plain, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        text.encode()
    except (TypeError, ValueError) as error:
        raise Fault("invalid-data", f"{what} cannot be written as JSON: {error}") from None
    return re.sub(f'"{mark}([^"]*)"', r"\1", text) if mark else text


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, abc.Mapping):
        return dict(value)
    if isinstance(value, abc.Iterable):
        return list(value)
    raise TypeError(f"it has {value!r:.80}")
