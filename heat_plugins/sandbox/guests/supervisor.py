"""Keeps the guests in the working directory as the simulator says that its machines are."""

import logging
import shutil
import subprocess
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
        self._failed: set[tuple[str, int, bool]] = set()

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
            due = install["powered"] and _boot(install) not in self._failed
            if due and system_id not in self._guests:
                self._power_on(install)

    def _power_on(self, install: Install) -> None:
        system_id, hostname = install["system_id"], install["hostname"]
        LOG.info("%s boots in %s", hostname, Path(system_id).resolve())
        self._state.reload()
        try:
            guest = Guest(install, self._image, self._maas_url, self._state.ports())
        except (OSError, subprocess.CalledProcessError) as error:
            LOG.error("%s does not boot until its next power on: %s", hostname, error)
            self._failed.add(_boot(install))
        else:
            self._guests[system_id] = guest


def _boot(install: Install) -> tuple[str, int, bool]:
    """What stays the same from a power on to the next power off."""
    return install["key"], install["power_ons"], install["powered"]
