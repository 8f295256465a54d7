"""A web server on loopback that lasts for one test."""

import threading

# By name: with Heat 22 and 24, eventlet leaves a green copy as the attribute `http.server`.
from http.server import HTTPServer


def serve(case, handler):
    """Returns its URL."""
    server = HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    case.addCleanup(server.server_close)
    case.addCleanup(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"
