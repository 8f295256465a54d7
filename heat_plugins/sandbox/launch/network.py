"""Holds the sandbox's network namespace, and relays its ports to the machine: ``STATE_FILE``."""

import os
import sys
import time
from pathlib import Path

from heat_plugins.sandbox import namespaces
from heat_plugins.sandbox.namespaces import ip
from heat_plugins.sandbox.relay import Relay
from heat_plugins.sandbox.services.network import BRIDGE, GATEWAY, READY
from heat_plugins.sandbox.state import State


def main() -> None:
    state = State(Path(sys.argv[1]))
    outside = os.open(namespaces.current("net"), os.O_RDONLY)
    namespaces.unshare("net")
    ip("link", "set", "lo", "up")
    # With no address of its own, a bridge takes that of one of the ports that come and go.
    ip("link", "add", BRIDGE, "address", "02:00:00:00:00:01", "up", "type", "bridge")
    ip("address", "add", GATEWAY, "dev", BRIDGE)
    Path(READY).write_text(str(os.getpid()))

    relayed: set[int] = set()
    while True:
        state.reload()
        for port in state.ports() - relayed:
            relayed.add(port)
            try:
                with namespaces.network(outside):
                    relay = Relay(port)
            except OSError as error:
                print(f"Port {port} is not relayed: {error}", file=sys.stderr)
            else:
                relay.start()
        time.sleep(0.2)


if __name__ == "__main__":
    main()
