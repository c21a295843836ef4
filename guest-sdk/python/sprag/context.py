"""The step that is running, and settings."""

from dataclasses import dataclass

from . import _host


@dataclass(frozen=True)
class Step:
    """The step that is running."""

    process: str
    instance: str
    id: str
    attempt: int
    """Counts from 1."""
    idempotency_key: str
    """Stays the same whenever the same work is tried again: send it with outside requests."""


def step() -> Step:
    """The step that is running."""
    info = _host.context.current()
    return Step(info.process, info.instance, info.step, info.attempt, info.idempotency_key)


def setting(name: str) -> str | None:
    """A setting or secret that the operator gave this component."""
    value: str | None = _host.context.setting(_host.text(name, "a setting's name"))
    return value
