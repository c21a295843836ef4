from dataclasses import dataclass

from sprag import Bucket, Fault, activity

VISITS = Bucket("visits", int)


@dataclass
class Greeting:
    text: str
    visits: int


@activity(faults=["no-name"])
def greet(name: str) -> Greeting:
    """Greets someone, and counts their visits."""
    if not name:
        raise Fault("no-name", "there is nobody to greet")
    visits = VISITS.get(name, 0) + 1
    VISITS[name] = visits
    return Greeting(f"Hello, {name}!", visits)
