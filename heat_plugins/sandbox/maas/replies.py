"""Replies in the several formats that MAAS uses, and the exception that carries one."""

import json
from dataclasses import dataclass, field
from typing import Any

PREFIX = "/MAAS/api/2.0/"

JSON = "application/json; charset=utf-8"
BARE_JSON = "application/json"
TEXT = "text/plain; charset=utf-8"
BARE_TEXT = "text/plain"
HTML = "text/html; charset=utf-8"
BINARY = "application/binary"

_CONFLICT_PAGE = """\
<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN" \
"http://www.w3.org/TR/xhtml1/DTD/xhtml1-transitional.dtd">
<html xmlns="http://www.w3.org/1999/xhtml" xml:lang="en" lang="en">
  <head>
    <title>Error: Conflict Error</title>
  </head>
  <body>
    <h2 class="p-heading--four">
      Conflict error. Try your request again, as it will most likely succeed.
    </h2>
  </body>
</html>
"""


@dataclass
class Reply:
    status: int
    body: bytes = b""
    content_type: str = TEXT
    headers: dict[str, str] = field(default_factory=dict)


class Refusal(Exception):
    """Ends a request with an error reply."""

    def __init__(
        self,
        status: int,
        text: str = "",
        content_type: str = TEXT,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(f"{status} {text}")
        self.reply = Reply(status, text.encode(), content_type, headers or {})


def as_json(value: Any, status: int = 200, content_type: str = JSON) -> Reply:
    return Reply(status, json.dumps(value).encode(), content_type)


def ok() -> Reply:
    return Reply(200, b"OK", BARE_TEXT)


def deleted() -> Reply:
    return Reply(204, b"", BARE_TEXT)


def not_found(kind: str) -> Refusal:
    return Refusal(404, f"No {kind} matches the given query.", BARE_TEXT)


def admins_only() -> Refusal:
    return Refusal(403, "This method is reserved for admin users.")


def invalid(name: str, message: str) -> Refusal:
    """A field that a form refused."""
    return Refusal(400, json.dumps({name: [message]}), JSON)


def unsaveable(name: str, message: str) -> Refusal:
    """A field that passed the form and failed on saving: MAAS then leaves out the charset."""
    return Refusal(400, json.dumps({name: [message]}), BARE_JSON)


def database_conflict() -> Refusal:
    return Refusal(409, _CONFLICT_PAGE, HTML, {"Retry-After": "5"})


def too_long_for_nginx() -> Reply:
    title = "414 Request-URI Too Large"
    page = f"<html><head><title>{title}</title></head><body><h1>{title}</h1></body></html>"
    return Reply(414, page.encode(), "text/html")
