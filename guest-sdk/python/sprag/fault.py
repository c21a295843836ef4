"""Failing."""


class Fault(Exception):
    """Why an activity did not produce a result. Sprag discards what the call wrote to state.

    `name` is what a `catch` matches, such as `out-of-stock`. Any other exception is a fault too, named after its class.
    """

    def __init__(self, name: str, message: str = "", *, data: object = None, retryable: bool = False) -> None:
        super().__init__(f"{name}: {message}")
        self.name = name
        self.message = message
        self.data = data
        self.retryable = retryable
