"""HTTP requests, to the origins that the component is granted. Packages that open sockets cannot work here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from . import _host, _values
from .fault import Fault


@dataclass(frozen=True)
class Response:
    """What a server answered."""

    status: int
    headers: dict[str, str]
    """With their names in lower case."""
    body: bytes

    @property
    def text(self) -> str:
        """The body, which must be UTF-8 unless its `Content-Type` says otherwise."""
        charset = re.search(r'charset="?([\w-]+)', self.headers.get("content-type", ""), re.IGNORECASE)
        return self.body.decode(charset[1] if charset else "utf-8").removeprefix("\ufeff")

    def json(self) -> Any:
        """The body, which must be JSON."""
        return _values.read("the response", self.text, _values.ANY)


def request(
    method: str,
    url: str,
    *,
    params: Mapping[str, object] | None = None,
    headers: Mapping[str, str] | None = None,
    json: object = None,
    body: bytes | str = b"",
    check: bool = True,
) -> Response:
    """Sends a request. Unless `check` is false, a status of 400 or more is the fault `http-NNN`."""
    sent = {name.lower(): _host.text(value, f"the header {name}") for name, value in (headers or {}).items()}
    if json is not None:
        body = _values.write("the body", json)
        sent.setdefault("content-type", "application/json")
    if params:
        url += ("&" if "?" in url else "?") + urlencode(params, doseq=True)
    content = body.encode() if isinstance(body, str) else bytes(memoryview(body))
    try:
        got = _host.http.request(_host.text(method, "a method"), _host.text(url, "a URL"), list(sent.items()), content)
    except _host.Err as error:
        raise Fault(error.value.name, error.value.message, retryable=error.value.retryable) from None
    received: dict[str, str] = {}
    for name, value in got.headers:
        received[name] = f"{received[name]}, {value}" if name in received else value
    response = Response(got.status, received, got.body)
    if check and response.status >= 400:
        raise _fault(response)
    return response


def get(url: str, *, params: Mapping[str, object] | None = None, headers: Mapping[str, str] | None = None) -> Response:
    """Sends a `GET` request."""
    return request("GET", url, params=params, headers=headers)


def post(url: str, json: object = None, *, headers: Mapping[str, str] | None = None) -> Response:
    """Sends a `POST` request with a JSON body."""
    return request("POST", url, json=json, headers=headers)


def _fault(response: Response) -> Fault:
    try:
        body = response.json()
    except (Fault, UnicodeError):
        body = response.body.decode(errors="replace")
    status = response.status
    data = {"status": status, "body": body}
    return Fault(
        f"http-{status}", f"the server answered {status}", data=data, retryable=status in (408, 429) or status >= 500
    )
