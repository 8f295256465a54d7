"""A log of the requests that a service answered, one JSON object a line, for counting."""

import json
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from heat_plugins.sandbox.wsgi import StartResponse, WSGIApplication, WSGIEnvironment


class Request(NamedTuple):
    time: float
    method: str
    #: With the query string.
    path: str
    status: int
    agent: str


def recording(application: WSGIApplication, path: Path) -> WSGIApplication:
    """Log each request to ``application`` before its reply leaves."""

    def record(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # Read these first: middleware rewrites the request on its way in.
        method, agent = environ["REQUEST_METHOD"], environ.get("HTTP_USER_AGENT", "")
        target = quote(environ.get("PATH_INFO", ""), encoding="latin-1")
        if query := environ.get("QUERY_STRING"):
            target += "?" + re.sub(r"(temp_url_sig=)[^&]*", r"\1...", query)

        def respond(status: str, *rest: Any) -> Any:
            request = Request(time.time(), method, target, int(status[:3]), agent)
            with path.open("a") as log:
                log.write(json.dumps(request._asdict()) + "\n")
            return start_response(status, *rest)

        return application(environ, respond)

    return record


class RequestLog:
    """The requests that were answered since this object was made, or last cleared."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.clear()

    def clear(self) -> None:
        self._path.touch()
        self._offset = self._path.stat().st_size

    def requests(
        self, method: str | None = None, path: str = "", status: int | None = None
    ) -> list[Request]:
        """Those that match; ``path`` is a regular expression, searched in path and query."""
        with self._path.open() as log:
            log.seek(self._offset)
            found = [Request(**json.loads(line)) for line in log if line.endswith("\n")]
        return [
            request
            for request in found
            if method in (None, request.method)
            and status in (None, request.status)
            and re.search(path, request.path)
        ]

    def count(self, method: str | None = None, path: str = "", status: int | None = None) -> int:
        return len(self.requests(method, path, status))
