"""Keeps the guests in the working directory as the simulator says that its machines are."""

import contextlib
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
#: A machine with this tag in MAAS is installed with systemd.
SYSTEMD_TAG = "systemd"


class Supervisor:
    def __init__(self, maas_url: str, state: State, image: Path) -> None:
        self._maas_url = maas_url
        self._control = ControlClient(maas_url)
        self._state = state
        self._image = image
        self._guests: dict[str, Guest] = {}
        self._failed: set[tuple[str, int, bool]] = set()

    def run(self) -> None:
        while True:
            # Servers run on while MAAS is down.
            with contextlib.suppress(requests.RequestException):
                self._follow({it["system_id"]: it for it in self._control.installs()})
            time.sleep(_INTERVAL)

    def _follow(self, installs: dict[str, Install]) -> None:
        for system_id, guest in list(self._guests.items()):
            now = installs.get(system_id)
            if not now or _boot(now) != _boot(guest.install):
                self._power_off(system_id)
            elif guest.has_halted:
                # The next look finds it off, and clears up.
                with contextlib.suppress(ValueError):  # It has been released meanwhile.
                    self._control.hardware("powered-off", system_id)
            elif guest.wants_reboot:
                self._power_off(system_id)
            elif now["shutting_down"]:
                guest.shut_down()
        for directory in Path().iterdir():
            if directory.name not in installs:
                shutil.rmtree(directory, ignore_errors=True)
        for system_id, install in installs.items():
            due = install["powered"] and _boot(install) not in self._failed
            if due and system_id not in self._guests:
                self._power_on(install)

    def _power_off(self, system_id: str) -> None:
        guest = self._guests.pop(system_id)
        LOG.info("%s goes off", guest.install["hostname"])
        guest.power_off()

    def _power_on(self, install: Install) -> None:
        system_id, hostname = install["system_id"], install["hostname"]
        LOG.info("%s boots in %s", hostname, Path(system_id).resolve())
        self._state.reload()
        # A guest takes as long as it needs to shut down, and a reset of the simulator forgets that.
        self._control.set_durations(shutdown_seconds=None)
        systemd = SYSTEMD_TAG in self._control.machine(system_id)["tags"]
        try:
            guest = Guest(
                install, self._image, self._maas_url, self._state.ports(), systemd=systemd
            )
        except (OSError, subprocess.CalledProcessError) as error:
            LOG.error("%s does not boot until its next power on: %s", hostname, error)
            self._failed.add(_boot(install))
        else:
            self._guests[system_id] = guest


def _boot(install: Install) -> tuple[str, int, bool]:
    """What stays the same from a power on to the next power off."""
    return install["key"], install["power_ons"], install["powered"]
