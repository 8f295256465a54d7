"""The layer in front of Mimic: ``PORT MIMIC_PORT KEY_FILE REQUEST_LOG``."""

import http
import json
import threading
from collections.abc import Iterable
from pathlib import Path

from heat_plugins.sandbox import request_log
from heat_plugins.sandbox.launch import runtime, serving
from heat_plugins.sandbox.rackspace.layer import Layer
from heat_plugins.sandbox.wsgi import StartResponse, WSGIEnvironment


def main() -> None:
    port, mimic_port, key_file, requests = runtime.begin()
    layer = Layer(int(mimic_port), Path(key_file).read_text())

    def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        headers = {
            "host": environ.get("HTTP_HOST", ""),
            "x-auth-token": environ.get("HTTP_X_AUTH_TOKEN", ""),
        }
        body = json.loads(environ["wsgi.input"].read() or "null")
        reply = layer.handle(environ["REQUEST_METHOD"], environ["REQUEST_URI"], headers, body)
        status = f"{reply.status} {http.HTTPStatus(reply.status).phrase}"
        start_response(status, [("Content-Type", "application/json"), *reply.headers.items()])
        return [reply.content()]

    recorded = request_log.recording(application, Path(requests))
    serving.serve({int(port): serving.one_at_a_time(recorded, threading.Lock())}, threads=8)


if __name__ == "__main__":
    main()
