"""Serves WSGI applications on loopback, in a process that eventlet has patched."""

from collections.abc import Mapping
from typing import Any
from wsgiref.types import WSGIApplication

import eventlet
import eventlet.wsgi

from heat_plugins.sandbox.launch import runtime
from heat_plugins.sandbox.ports import HOST


def serve(applications: Mapping[int, WSGIApplication], **options: Any) -> None:
    """Serve each application on its port, for ever."""
    runtime.loaded()
    pool = eventlet.GreenPool()
    for port, application in applications.items():
        listener = eventlet.listen((HOST, port), backlog=1024, reuse_port=False)
        pool.spawn(eventlet.wsgi.server, listener, application, log_output=False, **options)
    pool.waitall()
