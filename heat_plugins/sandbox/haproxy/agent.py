"""Runs the HAProxies of the working directory: ``PUT /ID``, ``DELETE /ID``, and ``GET /``."""

import json
import logging
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.haproxy.instance import Instance
from heat_plugins.sandbox.ports import HOST

LOG = logging.getLogger(__name__)


class Agent(HTTPServer):
    """Takes one request at a time. The balancers of its last run start again."""

    def __init__(self, port: int) -> None:
        self.instances = {
            path.parent.name: Instance(path.parent.name) for path in Path().glob("*/haproxy.cfg")
        }
        for balancer, instance in self.instances.items():
            try:
                instance.start()
            except SandboxError as error:
                LOG.error("Balancer %s: %s", balancer, error)
        super().__init__((HOST, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: Agent

    def do_GET(self) -> None:
        self._reply(200, {name: each.health() for name, each in self.server.instances.items()})

    def do_PUT(self) -> None:
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        instance = self.server.instances.setdefault(self._balancer, Instance(self._balancer))
        try:
            instance.configure(order["configuration"], order["addresses"])
        except SandboxError as error:
            self._reply(400, str(error))
        else:
            self._reply(200, None)

    def do_DELETE(self) -> None:
        if instance := self.server.instances.pop(self._balancer, None):
            instance.remove()
        self._reply(200, None)

    def log_message(self, *args: object) -> None:
        """HAProxy logs each reload itself."""

    @property
    def _balancer(self) -> str:
        return str(uuid.UUID(self.path.lstrip("/")))

    def _reply(self, status: int, value: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())
