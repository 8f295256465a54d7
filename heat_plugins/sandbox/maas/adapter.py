"""A ``requests`` transport that reaches the simulator with no socket."""

from __future__ import annotations

import io
from collections.abc import Callable
from http import HTTPStatus
from http.client import RemoteDisconnected
from typing import Any

import requests
import six
import urllib3
from requests.adapters import HTTPAdapter

from heat_plugins.sandbox.maas.faults import Outcome

OnHold = Callable[[dict[str, Any]], None]
#: Takes a request's method, target, headers and body.
Handler = Callable[[str, str, dict[str, str], bytes, OnHold | None], Outcome]


class Adapter(HTTPAdapter):
    """``on_hold`` is called with a held request's journal entry, in place of waiting.

    When it returns the request goes on. Whatever it raises reaches the caller, which lets a test
    in one thread end the client just before or after MAAS acts.
    """

    def __init__(self, handle: Handler, on_hold: OnHold | None = None) -> None:
        super().__init__()
        self._handle = handle
        self.on_hold = on_hold

    def send(
        self, request: requests.PreparedRequest, *args: Any, **kwargs: Any
    ) -> requests.Response:
        headers = {name: six.ensure_text(value) for name, value in request.headers.items()}
        outcome = self._handle(
            request.method or "GET", request.path_url, headers, _bytes(request.body), self.on_hold
        )
        if (reply := outcome.reply) is None:
            cause = RemoteDisconnected("Remote end closed connection without response")
            error = urllib3.exceptions.ProtocolError("Connection aborted.", cause)
            raise requests.ConnectionError(error, request=request)
        sent = dict(reply.headers)
        if reply.content_type:
            sent["Content-Type"] = reply.content_type
        body: Any = _Endless()
        if not outcome.endless:
            sent["Content-Length"], content = outcome.framed(reply)
            body = io.BytesIO(content)
        raw = urllib3.HTTPResponse(
            body,
            sent,
            reply.status,
            reason=HTTPStatus(reply.status).phrase,
            preload_content=False,
            enforce_content_length=True,
        )
        return self.build_response(request, raw)


class _Endless(io.RawIOBase):
    def readinto(self, buffer: Any) -> int:
        buffer[:] = b" " * len(buffer)
        return len(buffer)


def _bytes(body: Any) -> bytes:
    if hasattr(body, "read"):
        body = body.read()
    if body is None or isinstance(body, str | bytes):
        return six.ensure_binary(body or b"")
    return bytes(body) if isinstance(body, bytearray | memoryview) else b"".join(body)
