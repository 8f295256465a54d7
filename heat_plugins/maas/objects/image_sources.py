"""An image's bytes from Glance or Swift, read with the stack's credentials, a piece at a time."""

import contextlib
import dataclasses
import hashlib
import http.client
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import requests
import urllib3
from glanceclient import exc as glance_errors
from heat.common import exception as heat_errors
from swiftclient import exceptions as swift_errors

from heat_plugins.core import keystone
from heat_plugins.core.errors import InvalidProperty, RemoteError, Verdict
from heat_plugins.core.http import classify, readable

#: Bytes in one request to MAAS, and about the most that is ever in memory.
PIECE = 4 * 2**20

_FAILURES = (
    glance_errors.BaseException,
    glance_errors.ClientException,
    heat_errors.HeatException,
    swift_errors.ClientException,
    requests.RequestException,
    urllib3.exceptions.HTTPError,
    http.client.HTTPException,
    OSError,
)


@dataclasses.dataclass(frozen=True)
class Source:
    #: The property that names it.
    where: str
    size: int
    #: Changes whenever the content does.
    version: str
    download: Callable[[], Iterable[bytes]]

    def pieces(self) -> Iterator[bytes]:
        """Exactly ``size`` bytes, or RemoteError."""
        buffer, total = bytearray(), 0
        with _reading(self.where), contextlib.ExitStack() as cleanup:
            stream = self.download()
            cleanup.callback(getattr(stream, "close", lambda: None))
            for chunk in stream:
                total += len(chunk)
                if total > self.size:
                    break
                buffer += chunk
                while len(buffer) >= PIECE:
                    yield bytes(buffer[:PIECE])
                    del buffer[:PIECE]
        if total != self.size:
            message = f"{self.where}: it did not have the {self.size} bytes that were announced"
            raise RemoteError(message, Verdict.RETRY, request=self.where, patience=3)
        if buffer:
            yield bytes(buffer)


def from_glance(resource: Any, reference: str) -> Source:
    with _reading("glance_image"):
        image = resource.client_plugin("glance").get_image(reference)
    if image["status"] != "active":
        raise InvalidProperty("glance_image", f"{reference!r} is {image['status']}, not active")
    images = resource.client("glance").images
    return Source("glance_image", image["size"], image["id"], lambda: images.data(image["id"]))


def from_swift(resource: Any, container: str, name: str) -> Source:
    with _reading("swift_object"):
        swift = resource.client("swift")
        swift.retries = 0  # Its own retries sleep.
        headers = swift.head_object(container, name)
    version = hashlib.sha256(repr((container, name, headers.get("etag"))).encode()).hexdigest()
    return Source(
        "swift_object",
        int(headers["content-length"]),
        version[:32],
        lambda: swift.get_object(container, name, resp_chunk_size=2**16)[1],
    )


@contextlib.contextmanager
def _reading(where: str) -> Iterator[None]:
    try:
        with keystone.translating(where):
            yield
    except _FAILURES as error:
        status = getattr(error, "http_status", None) or getattr(error, "code", None)
        lasting = isinstance(error, heat_errors.HeatException)
        message = f"cannot read it: {readable(str(error))}"
        if lasting or (
            isinstance(status, int) and classify(status, writing=False) is Verdict.FINAL
        ):
            raise InvalidProperty(where, message) from None
        raise RemoteError(f"{where}: {message}", Verdict.RETRY, request=where, patience=5) from None
