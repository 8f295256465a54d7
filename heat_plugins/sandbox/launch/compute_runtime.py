"""What Nova, Glance, Placement and Neutron need in order to run on loopback and SQLite."""

import threading
from pathlib import Path

from oslo_utils import netutils

from heat_plugins.sandbox import request_log
from heat_plugins.sandbox.launch import serving, sqlite
from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.wsgi import WSGIApplication


def prepare() -> None:
    """Call this before importing the service."""
    # On import, Nova and Neutron look for the host's address by connecting a socket to an outside
    # one, even when my_ip is set.
    netutils.get_my_ipv4 = lambda: HOST
    netutils.get_my_ipv6 = lambda: "::1"
    sqlite.configure()
    # These services read on one connection while they write on another, so taking the write lock
    # at BEGIN would deadlock.
    sqlite.take_turns(readers_too=False)


def serve_in_turn(application: WSGIApplication, port: str, requests: str) -> None:
    """SQLite has no row locks, so requests that count on them take turns."""
    recorded = request_log.recording(application, Path(requests))
    serving.serve({int(port): serving.one_at_a_time(recorded, threading.Lock())}, threads=16)
