"""Swift in memory, for fast sweeps of code that uses an inbox. It has no versioning.

swift = MemorySwift(self.heat)
swift.signal(url, {"status": "FAILURE", "reason": "no disk"})
assert swift.containers == {}
"""

import dataclasses
import datetime
import hashlib
import hmac
import json
import threading
import urllib.parse

import requests

from heat_plugins.tests.harness import network

ROOT = "http://swift.test"
KEY = "X-Container-Meta-Temp-URL-Key"


@dataclasses.dataclass
class Container:
    key: str | None = None
    #: Name to body and time of arrival.
    objects: dict = dataclasses.field(default_factory=dict)


class MemorySwift:
    """Puts itself in the engine's catalog. All projects share one set of containers."""

    def __init__(self, heat):
        self.containers = {}
        self._heat = heat
        self._lock = threading.Lock()
        heat.catalog["object-store"] = ROOT + "/v1/AUTH_{project_id}"
        heat.network.mount(ROOT, self)

    def signal(self, url, body=b""):
        """PUT bytes, text or a JSON value, as a machine would. Returns the status."""
        body = body if isinstance(body, bytes | str) else json.dumps(body)
        return self.send(requests.Request("PUT", url, data=body).prepare()).status_code

    def fetch(self, url):
        """GET a JSON value, as a machine would; None if that fails."""
        reply = self.send(requests.Request("GET", url).prepare())
        return reply.json() if reply.ok else None

    def send(self, request, **options):
        with self._lock:
            reply = network.reply(request, *self._answer(request))
        if request.method == "HEAD":
            reply.headers["Content-Length"] = str(len(reply.raw.read()))
        return reply

    def _answer(self, request):
        url = urllib.parse.urlsplit(request.url)
        path = urllib.parse.unquote(url.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        if path == "/info":
            return 200, json.dumps({"swift": {}, "tempurl": {}})
        container, _, name = path.split("/", 3)[3].partition("/")
        if "X-Auth-Token" not in request.headers:
            methods = ("PUT", "GET") if request.method == "HEAD" else (request.method,)
            if not any(self._signed(method, container, path, query) for method in methods):
                return (401,)
        if request.method == "PUT" and not name:
            self.containers.setdefault(container, Container())
        if container not in self.containers:
            return (404,)
        if name:
            return self._object(request, self.containers[container].objects, name)
        return self._container(request, container, query)

    def _signed(self, method, container, path, query):
        key = self.containers.get(container, Container()).key
        expires = int(query.get("temp_url_expires", 0))
        if key is None or expires < self._heat.now():
            return False
        if prefix := query.get("temp_url_prefix"):
            path = "prefix:" + "".join(path.partition(f"/{container}/{prefix}")[:2])
        message = f"{method}\n{expires}\n{path}".encode()
        return hmac.new(key.encode(), message, "sha256").hexdigest() == query.get("temp_url_sig")

    def _container(self, request, name, query):
        container = self.containers[name]
        if request.method == "DELETE":
            if container.objects:
                return (409,)
            del self.containers[name]
        elif request.method == "GET":
            rows = [
                {"name": each, "bytes": len(body), "hash": _md5(body), "last_modified": when}
                for each, (body, when) in sorted(container.objects.items())
                if query.get("marker", "") < each < query.get("end_marker", "\U0010ffff")
            ]
            return 200, json.dumps(rows[: int(query["limit"])])
        elif "X-Remove-Container-Meta-Temp-URL-Key" in request.headers:
            container.key = None
        else:
            container.key = request.headers.get(KEY, container.key)
        return 204, b"", {KEY: container.key} if container.key else {}

    def _object(self, request, objects, name):
        if request.method == "PUT":
            body = request.body.encode() if isinstance(request.body, str) else request.body
            now = datetime.datetime.fromtimestamp(self._heat.now(), datetime.timezone.utc)
            objects[name] = (body or b"", now.replace(tzinfo=None).isoformat())
            return (201,)
        if name not in objects:
            return (404,)
        if request.method == "DELETE":
            del objects[name]
            return (204,)
        body = objects[name][0]
        return 200, body, {"ETag": _md5(body)}


def _md5(body):
    return hashlib.md5(body, usedforsecurity=False).hexdigest()
