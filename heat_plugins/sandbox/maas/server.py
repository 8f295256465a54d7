"""The simulator as an HTTP server on loopback."""

import json
import socket
import socketserver
import ssl
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

from typing_extensions import Self

from heat_plugins.sandbox.maas import control_client, metadata, replies
from heat_plugins.sandbox.maas.faults import Outcome
from heat_plugins.sandbox.maas.replies import Refusal, Reply
from heat_plugins.sandbox.maas.simulator import Simulator

#: Controls that change nothing that is saved. Saving a large region holds every request up.
_UNSAVED = (
    *("machine", "machines", "installs", "timeline", "snapshot", "faults"),
    *("journal", "counters", "clear_journal"),
    "set_latency",
)


class Server(socketserver.ThreadingTCPServer):
    """Listens once made. ``with`` or ``start`` serves in a thread; ``serve_forever`` blocks."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 512

    def __init__(
        self,
        simulator: Simulator,
        port: int = 0,
        certfile: str | None = None,
        keyfile: str | None = None,
    ) -> None:
        self.simulator = simulator
        #: Set after each request that may have changed the world.
        self.written = threading.Event()
        self.connections: set[socket.socket] = set()
        self._thread: threading.Thread | None = None
        self._tls: ssl.SSLContext | None = None
        if certfile:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._tls.load_cert_chain(certfile, keyfile)
        super().__init__(("127.0.0.1", port), _Handler)
        self.port = self.server_address[1]
        self.url = f"{'https' if certfile else 'http'}://127.0.0.1:{self.port}/MAAS"

    def start(self) -> Self:
        self._thread = threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True)
        self._thread.start()
        return self

    def stop(self) -> None:
        if self._thread:
            self.shutdown()
            self._thread = None
        self.server_close()
        self.simulator.control.release_held(discard=True)
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *details: object) -> None:
        self.stop()

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        if self._tls:
            # The handshake happens on first use, in the connection's own thread.
            connection = self._tls.wrap_socket(connection, True, do_handshake_on_connect=False)
        self.connections.add(connection)
        return connection, address

    def close_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Clients that hang up or distrust the certificate are what tests are made of.
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self) -> None:
        length = self.headers.get("Content-Length", "0")
        # Like Django, the simulator reads no body that comes without a length.
        self.close_connection |= "Transfer-Encoding" in self.headers or not length.isdecimal()
        expected = int(length) if length.isdecimal() else 0
        body = self.rfile.read(expected)
        if len(body) < expected:
            outcome = Outcome(None)
        elif self.path.startswith(control_client.PATH):
            outcome = Outcome(self._control(self.path.removeprefix(control_client.PATH), body))
        elif self.command == "GET" and self.path.startswith(metadata.PATH):
            outcome = Outcome(self._metadata())
        else:
            headers = dict(self.headers.items())
            outcome = self.server.simulator.handle(self.command, self.path, headers, body)
        if self.command != "GET" and self.path.partition(control_client.PATH)[2] not in _UNSAVED:
            self.server.written.set()
        self._send(outcome)

    do_GET = do_POST = do_PUT = do_DELETE = do_PATCH = answer

    def log_message(self, *args: Any) -> None:
        """The journal is the log."""

    def _metadata(self) -> Reply:
        simulator, authorization = self.server.simulator, self.headers.get("Authorization", "")
        with simulator.present() as world:
            return metadata.answer(world, simulator.api_key, self.path, authorization)

    def _control(self, name: str, body: bytes) -> Reply:
        if self.command != "POST" or name not in control_client.OPERATIONS:
            return Reply(404, b"POST to /control/ and the name of a control method")
        try:
            call = json.loads(body or "{}")
            method = getattr(self.server.simulator.control, name)
            return replies.as_json(method(*call.get("args", ()), **call.get("kwargs", {})))
        except (AttributeError, Refusal, TypeError, ValueError) as error:
            return Reply(400, str(error).encode())

    def _send(self, outcome: Outcome) -> None:
        reply = outcome.reply
        self.close_connection |= reply is None or outcome.cut_short or outcome.endless
        if reply is None:
            return
        self.send_response(reply.status)
        if reply.content_type:
            self.send_header("Content-Type", reply.content_type)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        length, content = outcome.framed(reply)
        if not outcome.endless:
            self.send_header("Content-Length", length)
        self.end_headers()
        while outcome.endless:
            self.wfile.write(b" " * 65536)
        self.wfile.write(content)
