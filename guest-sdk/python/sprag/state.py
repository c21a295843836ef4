"""Business data. Reads and writes belong to the step's transaction."""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar, overload

from . import _host, _plugin, _values

T = TypeVar("T")
D = TypeVar("D")

_PAGE = 256


def _key(key: str) -> str:
    return _host.text(key, "a key")


class Bucket(Generic[T]):
    """Values of one type, by their keys. Making one at the top of a module asks for the bucket to be granted."""

    @overload
    def __init__(self, name: str, of: type[T]) -> None: ...
    @overload
    def __init__(self: "Bucket[Any]", name: str, of: object = ...) -> None: ...
    def __init__(self, name: str, of: object = Any) -> None:
        self.name = name
        self._shape = _values.shape_of(of)
        _plugin.needs(state=[name])

    @overload
    def get(self, key: str) -> T | None: ...
    @overload
    def get(self, key: str, default: D) -> T | D: ...
    def get(self, key: str, default: object = None) -> object:
        """The value of a key, or `default`. Changing it changes nothing until it is assigned again."""
        text = _host.state.get(self.name, _key(key))
        return default if text is None else self._read(key, text)

    def __getitem__(self, key: str) -> T:
        text = _host.state.get(self.name, _key(key))
        if text is None:
            raise KeyError(key)
        return self._read(key, text)

    def __setitem__(self, key: str, value: T) -> None:
        text = _values.write(f"the value for {key!r} in `{self.name}`", value)
        # What could not be read again must not be stored.
        self._read(key, text)
        _host.state.set(self.name, _key(key), text)

    def __delitem__(self, key: str) -> None:
        _host.state.delete(self.name, _key(key))

    def __contains__(self, key: str) -> bool:
        return _host.state.get(self.name, _key(key)) is not None

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self.scan())

    def scan(self, prefix: str = "", after: str | None = None) -> Iterator[tuple[str, T]]:
        """The entries whose keys start with `prefix` and sort after `after`, fetched a page at a time."""
        size = 16
        while True:
            page = _host.state.scan(self.name, _key(prefix), after and _key(after), size)
            yield from ((key, self._read(key, text)) for key, text in page)
            if len(page) < size:
                return
            after, size = page[-1][0], min(size * 2, _PAGE)

    def _read(self, key: str, text: str) -> T:
        value: T = _values.read(f"the value of {key!r} in `{self.name}`", text, self._shape)
        return value
