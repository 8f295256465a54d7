"""Keeps the guests in the working directory as the simulator says that its machines are."""

import logging
import shutil
import time
from pathlib import Path

import requests

from heat_plugins.sandbox.guests.guest import Guest
from heat_plugins.sandbox.maas import ControlClient
from heat_plugins.sandbox.maas.metadata import Install
from heat_plugins.sandbox.state import State

LOG = logging.getLogger(__name__)
_INTERVAL = 0.2


class Supervisor:
    def __init__(self, maas_url: str, state: State, image: Path) -> None:
        self._maas_url = maas_url
        self._state = state
        self._image = image
        self._guests: dict[str, Guest] = {}

    def run(self) -> None:
        control = ControlClient(self._maas_url)
        while True:
            try:
                installs = control.installs()
            except requests.RequestException:
                pass  # Servers run on while MAAS is down.
            else:
                self._follow({install["system_id"]: install for install in installs})
            time.sleep(_INTERVAL)

    def _follow(self, installs: dict[str, Install]) -> None:
        for system_id, guest in list(self._guests.items()):
            now = installs.get(system_id)
            if not now or _boot(now) != _boot(guest.install) or guest.wants_reboot:
                LOG.info("%s goes off", guest.install["hostname"])
                self._guests.pop(system_id).power_off()
        for directory in Path().iterdir():
            if directory.name not in installs:
                shutil.rmtree(directory, ignore_errors=True)
        for system_id, install in installs.items():
            if install["powered"] and system_id not in self._guests:
                LOG.info("%s boots in %s", install["hostname"], Path(system_id).resolve())
                self._state.reload()
                ports = self._state.ports()
                self._guests[system_id] = Guest(install, self._image, self._maas_url, ports)


def _boot(install: Install) -> tuple[str, int, bool]:
    """What stays the same from a power on to the next power off."""
    return install["key"], install["power_ons"], install["powered"]
