"""Free loopback ports that stay free until a service binds them."""

import random
import socket

from heat_plugins.sandbox.errors import SandboxError

HOST = "127.0.0.1"
# Below the range from which Linux gives ports to outgoing connections.
_RANGE = range(12000, 32000)
_claims: list[socket.socket] = []


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def claim() -> int:
    """Pick a free port that no other sandbox picks for as long as this process lives."""
    for port in random.SystemRandom().sample(_RANGE, 200):
        # A name in the abstract namespace is a machine-wide lock that needs no file.
        lock = socket.socket(socket.AF_UNIX)
        try:
            lock.bind(f"\0heat-plugins-port-{port}")
        except OSError:
            lock.close()
            continue
        if is_free(port):
            _claims.append(lock)
            return port
        lock.close()
    raise SandboxError(f"found no free port between {_RANGE.start} and {_RANGE.stop}")
