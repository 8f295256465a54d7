"""Serves WSGI applications on loopback, in threads."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager

from cheroot import wsgi

from heat_plugins.sandbox.launch import runtime
from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.wsgi import StartResponse, WSGIApplication, WSGIEnvironment


def serve(applications: Mapping[int, WSGIApplication], threads: int = 32) -> None:
    """Serve each application on its port, for ever."""
    runtime.loaded()
    servers = [
        wsgi.Server((HOST, port), application, threads, request_queue_size=1024, timeout=300)
        for port, application in applications.items()
    ]
    for server in servers:
        server.prepare()
    for server in servers[1:]:
        threading.Thread(target=server.serve, daemon=True).start()
    servers[0].serve()


def one_at_a_time(
    application: WSGIApplication, lock: AbstractContextManager[object]
) -> WSGIApplication:
    """SQLite fails a transaction that reads and then writes while another one writes."""

    def locked(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with lock:
            reply = application(environ, start_response)
            try:
                return list(reply)
            finally:
                if hasattr(reply, "close"):
                    reply.close()

    return locked
