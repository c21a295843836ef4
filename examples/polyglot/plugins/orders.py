"""Reads the orders in a granted directory. In a `session`, the open file lasts from one call to the next."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from sprag import Fault, activity, needs

needs(dirs=["/in"])


@dataclass
class Order:
    customer: str
    card: str
    count: int
    cents: int


def every_order() -> Iterator[Order]:
    for path in sorted(Path("/in").glob("*.csv", case_sensitive=False)):
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file)
            for row in rows:
                try:
                    yield Order(row["customer"], row["card"], int(row["count"]), int(row["cents"]))
                except (KeyError, TypeError, ValueError) as error:
                    raise Fault("bad-row", f"{path.name}, line {rows.line_num}: {error!r}") from None


unread = every_order()


@activity(faults=["bad-row"])
def next_page(size: int) -> list[Order]:
    """Returns the next orders, and none once all have been read."""
    return list(islice(unread, size))
