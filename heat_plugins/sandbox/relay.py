"""Makes a loopback port of one network namespace answer in another."""

import contextlib
import socket
import threading

from heat_plugins.sandbox.ports import HOST


class Relay:
    """Listens in the namespace where it is made, and connects in the one where it is started."""

    def __init__(self, port: int) -> None:
        self._address = (HOST, port)
        self._listener = socket.create_server(self._address, backlog=1024)

    def start(self) -> None:
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        _hang_up(self._listener)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with (
            client,
            contextlib.suppress(OSError),
            socket.create_connection(self._address) as server,
        ):
            replies = threading.Thread(target=_copy, args=(server, client), daemon=True)
            replies.start()
            _copy(client, server)
            replies.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    try:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        _hang_up(source)
        _hang_up(target)


def _hang_up(connection: socket.socket) -> None:
    """Unlike ``close``, this wakes a thread that waits on the socket."""
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
