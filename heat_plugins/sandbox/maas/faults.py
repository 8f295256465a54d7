"""Faults of the network and the server, and the requests that they hold back."""

import re
import threading
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.replies import PREFIX, Reply
from heat_plugins.sandbox.maas.request import Request

# The kinds that MAAS never gets to carry out at once, then those that it does.
NOT_CARRIED_OUT = ("refuse", "drop", "late", "hold-before", "html", "redirect")
CARRIED_OUT = ("fail-after", "lose-reply", "hold-after", "cut-short", "endless")


@dataclass
class Fault:
    kind: str
    method: str | None
    path: str | None
    op: str | None
    nth: int
    times: int
    status: int | None
    retry_after: float | str | None
    seconds: float
    location: str
    seen: int = 0
    fired: int = 0

    def __post_init__(self) -> None:
        if self.kind not in NOT_CARRIED_OUT + CARRIED_OUT:
            known = ", ".join(NOT_CARRIED_OUT + CARRIED_OUT)
            raise ValueError(f"unknown fault {self.kind!r}; choose from {known}")
        if self.nth < 1 or self.times < 1:
            raise ValueError("nth and times count from 1")
        if self.kind == "redirect" and not self.location:
            raise ValueError("a redirect needs a location")
        if self.status is not None:
            HTTPStatus(self.status)
        try:
            re.compile(self.path or "")
        except re.error as error:
            raise ValueError(f"path is not a regular expression: {error}") from None

    def due(self, request: Request) -> bool:
        """Count the request if it matches, and say whether its turn has come."""
        if (
            self.method not in (None, request.method)
            or self.op not in (None, request.op or "")
            or not re.search(self.path or "", request.path.removeprefix(PREFIX))
        ):
            return False
        self.seen += 1
        return self.seen >= self.nth and self.fired < self.times

    def reply(self) -> Reply:
        if self.kind == "redirect":
            return Reply(self.status or 302, b"", replies.HTML, {"Location": self.location})
        status = self.status or (200 if self.kind == "html" else 503)
        if status == 409:
            reply = replies.database_conflict().reply
        elif self.kind == "html" or status in (502, 504):
            title = f"{status} {HTTPStatus(status).phrase}"
            page = f"<html><head><title>{title}</title></head><body><h1>{title}</h1></body></html>"
            reply = Reply(status, page.encode(), "text/html")
        elif status == 503 and self.retry_after is not None:
            text = b"Unable to connect to any rack controller; no connections available."
            reply = Reply(status, text)
        else:
            reply = Reply(status, HTTPStatus(status).phrase.encode())
        if self.retry_after is not None:
            reply.headers["Retry-After"] = str(self.retry_after)
        return reply


@dataclass
class Outcome:
    """What a transport is to do: no reply means that it drops the connection."""

    reply: Reply | None
    cut_short: bool = False
    endless: bool = False

    def framed(self, reply: Reply) -> tuple[str, bytes]:
        """The Content-Length to announce, and the bytes to send."""
        sent = reply.body[: len(reply.body) // 2] if self.cut_short else reply.body
        return str(max(len(reply.body), self.cut_short)), sent


@dataclass(eq=False)
class Hold:
    entry: dict[str, Any]
    released: threading.Event = field(default_factory=threading.Event)
    settled: threading.Event = field(default_factory=threading.Event)
    discard: bool = False
