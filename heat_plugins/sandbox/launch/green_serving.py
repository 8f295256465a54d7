"""Serves WSGI applications on loopback, in a process that eventlet has patched."""

import os
from collections.abc import Mapping
from typing import Any

import eventlet
import eventlet.hubs
import eventlet.wsgi

from heat_plugins.sandbox.launch import runtime
from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.wsgi import WSGIApplication


def serve(
    applications: Mapping[int, WSGIApplication], *, apart: bool = False, **options: Any
) -> None:
    """Serve each application on its port, for ever; with ``apart``, in a process of its own."""
    runtime.loaded()
    listeners = {
        port: eventlet.listen((HOST, port), backlog=1024, reuse_port=False) for port in applications
    }
    if apart:
        *others, last = listeners
        mine = next((port for port in others if os.fork() == 0), last)
        for port in listeners.keys() - {mine}:
            listeners.pop(port).close()
        # A fresh hub, as processes must not share one set of polled sockets.
        eventlet.hubs.use_hub(type(eventlet.hubs.get_hub()))
    pool = eventlet.GreenPool()
    for port, listener in listeners.items():
        pool.spawn(eventlet.wsgi.server, listener, applications[port], log_output=False, **options)
    pool.waitall()
