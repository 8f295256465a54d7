"""Clients that keep asking a balancer of ``serving-fleet.yaml``, and note what becomes of it."""

import contextlib
import dataclasses
import http.client
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from heat_plugins.sandbox.services.network import Network

TEMPLATE = Path(__file__).with_name("serving-fleet.yaml")
_DOWNLOAD_BYTES = 1048576
#: A server that loses power says nothing, so this much silence counts as a failure.
_SILENCE = 20


@dataclasses.dataclass(frozen=True)
class Clients:
    """Clients that behave alike. Each makes one request at a time."""

    name: str
    count: int
    #: Seconds from a reply to the next request.
    pause: float = 0.05
    #: Fetch the file, at a rate at which that takes so many seconds.
    download: float = 0
    #: Reuse the connection. Like a browser, ask once more if a reused one proves to be closed.
    keep_alive: bool = False
    #: Send the balancer's cookie back.
    cookies: bool = False


class Exchange(NamedTuple):
    clients: str
    number: int
    began: float
    ended: float
    #: The hostname and series of the server that answered.
    server: str | None
    error: str | None
    #: Whether it first found its kept connection closed.
    reconnected: bool


@contextlib.contextmanager
def flowing(network: Network, address: str, kinds: Sequence[Clients]) -> Iterator[list[Exchange]]:
    """Yields a list that grows. On leaving, the requests under way are waited for."""
    exchanges: list[Exchange] = []
    stop = threading.Event()
    threads = [
        threading.Thread(target=_Client(kind, n, address).run, args=(exchanges, stop), daemon=True)
        for kind in kinds
        for n in range(kind.count)
    ]
    with network.entered():
        for thread in threads:
            thread.start()
    try:
        yield exchanges
    finally:
        stop.set()
    for thread in threads:
        thread.join()


class _Client:
    def __init__(self, kind: Clients, number: int, address: str) -> None:
        self._kind = kind
        self._number = number
        self._connection = http.client.HTTPConnection(address, timeout=_SILENCE)
        self._headers: dict[str, str] = {}
        self._path = "/name"
        if kind.download:
            # nginx sends the first second's share at once.
            self._path = f"/download?rate={round(_DOWNLOAD_BYTES / (kind.download + 1))}"

    def run(self, exchanges: list[Exchange], stop: threading.Event) -> None:
        # Staggered, so that at any moment some download has only just begun.
        stop.wait(self._kind.download * self._number / self._kind.count)
        with contextlib.closing(self._connection):
            while not stop.wait(self._kind.pause):
                exchanges.append(self._exchange())

    def _exchange(self) -> Exchange:
        began, server, error, reconnected = time.time(), None, None, False
        reused = self._connection.sock is not None
        try:
            try:
                reply = self._ask()
            except ConnectionError:
                if not reused:
                    raise
                reconnected = True
                self._connection.close()
                reply = self._ask()
            server = reply.getheader("Served-By")
            if self._kind.cookies and (cookie := reply.getheader("Set-Cookie")):
                self._headers["Cookie"] = cookie.partition(";")[0]
            reply.read()  # Raises if the body is shorter than its Content-Length.
            if reply.status != 200:
                error = f"status {reply.status}"
        except (OSError, http.client.HTTPException) as problem:
            error = repr(problem)
        if error or not self._kind.keep_alive:
            self._connection.close()
        ended = time.time()
        return Exchange(self._kind.name, self._number, began, ended, server, error, reconnected)

    def _ask(self) -> http.client.HTTPResponse:
        self._connection.request("GET", self._path, headers=self._headers)
        return self._connection.getresponse()
