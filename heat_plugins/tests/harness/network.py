"""Everything that the engine sends through ``requests`` passes here."""

import contextlib
import dataclasses
import functools
import io
import threading
import urllib.parse

import requests
import six
import urllib3

from heat_plugins.tests.harness.timeline import Killed

LOOPBACK = ("127.0.0.1", "::1", "localhost")


@dataclasses.dataclass
class Sent:
    """One request of the engine's. ``status`` is None where no reply reached it."""

    time: float
    method: str
    url: str
    body: bytes | str | None
    status: int | None = None

    def __str__(self):
        return f"{self.method} {self.url}"

    @property
    def is_read(self):
        return self.method in ("GET", "HEAD")


def reply(request, status, body=b"", headers=None):
    """A response for a hook or an adapter to return."""
    raw = urllib3.HTTPResponse(
        io.BytesIO(six.ensure_binary(body)),
        headers=headers,
        status=status,
        preload_content=False,
    )
    return requests.adapters.HTTPAdapter().build_response(request, raw)


def dropped():
    """The error for a hook to raise when the connection breaks after the request has left."""
    cause = ConnectionResetError(104, "Connection reset by peer")
    error = requests.ConnectionError(urllib3.exceptions.ProtocolError("Connection aborted.", cause))
    error.__cause__ = cause
    return error


class Network:
    """Routes requests to in-process adapters or to loopback. No other host can be reached."""

    def __init__(self, timeline):
        #: The engine's requests, oldest first. The test's own and its hooks' are left out.
        self.sent = []
        self._timeline = timeline
        self._adapters = {}
        self._hooks = []
        self._local = threading.local()

    def mount(self, prefix, adapter):
        """Serve every URL that starts with ``prefix`` from a ``requests`` adapter."""
        self._adapters[prefix] = adapter

    def intercept(self, hook):
        """Pass each of the engine's requests to ``hook(request, send)``.

        The hook returns a response, usually that of ``send()``, or raises one of requests'
        errors; any other error fails the test. Returns a function that removes the hook.
        """
        self._hooks.append(hook)
        return lambda: hook in self._hooks and self._hooks.remove(hook)

    def adapter_for(self, url, default):
        for prefix in sorted(self._adapters, key=len, reverse=True):
            if url.startswith(prefix):
                return _Route(self, self._adapters[prefix])
        on_loopback = urllib.parse.urlsplit(url).hostname in LOOPBACK
        return _Route(self, default if on_loopback else _Unreachable())

    def send(self, adapter, request, options):
        send = functools.partial(adapter.send, request, **options)
        if self._timeline.current is None or getattr(self._local, "busy", False):
            return send()
        self._stop_if_dead()
        record = Sent(self._timeline.now(), request.method, request.url, request.body)
        self.sent.append(record)
        for hook in self._hooks:
            send = functools.partial(self._call, hook, request, send)
        with self._serving():
            # The product may hold a lock or a semaphore around a request.
            response = self._timeline.without_switching(send)
        self._stop_if_dead()
        record.status = response.status_code
        return response

    def _stop_if_dead(self):
        if self._timeline.dead:
            raise Killed

    @contextlib.contextmanager
    def _serving(self):
        self._local.busy = True
        try:
            yield
        finally:
            self._local.busy = False

    def _call(self, hook, request, send):
        try:
            return hook(request, send)
        except requests.RequestException:
            raise
        except Exception as error:
            self._timeline.fail(error)
            raise


class _Route:
    def __init__(self, network, adapter):
        self._network = network
        self._adapter = adapter

    def send(self, request, **options):
        return self._network.send(self._adapter, request, options)


class _Unreachable:
    def send(self, request, **options):
        refusal = urllib3.exceptions.NewConnectionError(None, "Connection refused")
        refusal.__cause__ = ConnectionRefusedError(111, "Connection refused")
        cause = urllib3.exceptions.MaxRetryError(None, request.url, refusal)
        raise requests.ConnectionError(cause, request=request) from refusal
