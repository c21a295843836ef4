"""Write Sprag activities as plain Python functions.

::

    from sprag import Bucket, Fault, activity

    STOCK = Bucket("stock", int)

    @activity(faults=["out-of-stock"])
    def reserve(sku: str, count: int) -> int:
        "Takes items out of stock, and returns how many are left."
        left = STOCK.get(sku, 0) - count
        if left < 0:
            raise Fault("out-of-stock", f"{sku} is short by {-left}")
        STOCK[sku] = left
        return left
"""

from . import http, variables
from ._plugin import activity, needs
from .context import Step, setting, step
from .fault import Fault
from .state import Bucket

__all__ = ["Bucket", "Fault", "Step", "activity", "http", "needs", "setting", "step", "variables"]
