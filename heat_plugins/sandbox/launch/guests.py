"""The guests' supervisor, as process 1 of a namespace: ``PORT MAAS_URL STATE_FILE IMAGE``."""

import logging
import os
import sys
import threading
from pathlib import Path

from heat_plugins.sandbox.guests.supervisor import Supervisor
from heat_plugins.sandbox.launch import serving
from heat_plugins.sandbox.state import State
from heat_plugins.sandbox.wsgi import StartResponse, WSGIEnvironment


def _alive(environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
    start_response("204 No Content", [])
    return []


def main() -> None:
    port, maas_url, state, image = sys.argv[1:]
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    # The directories that it makes on a guest's disk are read by the guest's own users.
    os.umask(0o022)
    threading.Thread(target=serving.serve, args=({int(port): _alive}, 2), daemon=True).start()
    Supervisor(maas_url, State(Path(state)), Path(image)).run()


if __name__ == "__main__":
    main()
