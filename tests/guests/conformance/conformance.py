import logging
import random
import socket
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import TypedDict

from sprag import Bucket, Fault, activity, http, needs, setting, step, variables

needs(settings=["region"])

COUNTS = Bucket("a", int)
calls = 0


@activity
def echo(value, /):
    return value


@activity
def add(terms: list[int], extra: int | None = None) -> int:
    """Adds integers."""
    return sum(terms) + (extra or 0)


@activity
def shout(text: str, /) -> str:
    return text + "!"


@activity
def tally(key: str, /) -> int:
    COUNTS[key] = COUNTS.get(key, 0) + 1
    return COUNTS[key]


@activity
def list_keys(prefix: str, /) -> list[str]:
    del COUNTS["gone"]
    return [key for key, _ in COUNTS.scan(prefix)]


@activity(faults=["out-of-stock"])
def refuse():
    raise Fault("out-of-stock", "only 3 left", data={"left": 3}, retryable=True)


def explode(reason):
    raise ValueError(reason)


@activity
def crash():
    explode("the fuse is lit")


@activity
def info():
    logging.getLogger(__name__).warning("attempt %d", step().attempt)
    return [step().process, step().instance, step().id, step().idempotency_key, setting("region")]


@activity
def draw():
    return random.random()


@activity
def post(url: str, /):
    return http.post(url, {"n": 1}, headers={"Authorization": setting("key") or ""}).json()


@activity
def twice():
    variables.set("n", variables.get("n") * 2)


@activity
def not_a_number():
    return float("nan")


@activity
def count():
    global calls
    calls += 1
    return calls


@activity
def hog():
    return len(bytearray(512 << 20))


class Size(Enum):
    SMALL = "small"


class Label(TypedDict):
    due: date
    photo: bytes


@dataclass
class Parcel:
    size: Size
    price: Decimal
    label: Label
    inside: "Parcel | None" = None


@activity
def rich(parcel: Parcel, /) -> Parcel:
    parcel.price *= 3
    parcel.label["due"] = parcel.label["due"].replace(day=1)
    return parcel


left_open = []


@activity
def leave_open(path: str, /):
    left_open.append(Path(path).open("w"))  # noqa: SIM115
    left_open[0].write("1.5")


@activity
def slip(kind: str, /):
    if kind == "key":
        Bucket("a", int).get(5)
    elif kind == "value":
        Bucket("a", int)["k"] = "five"
    else:
        socket.getaddrinfo("localhost", 1)
