"""One guest: a disk that lasts as long as an install, and namespaces that last for one boot."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sysconfig
import time
from collections.abc import Iterable
from ipaddress import ip_interface
from pathlib import Path

from heat_plugins.sandbox import namespaces
from heat_plugins.sandbox.guests import cgroups
from heat_plugins.sandbox.maas.metadata import Install
from heat_plugins.sandbox.namespaces import ip
from heat_plugins.sandbox.relay import Relay
from heat_plugins.sandbox.services.network import BRIDGE, GATEWAY

_HERE = Path(__file__).parent
_SHORTEST_BOOT = 5
_ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "LANG": "C.UTF-8",
    "container": "other",
}
_AGENT = "[DEFAULT]\ncommand = os-refresh-config\ncollectors = request\n"
_POWER_BUTTON = signal.SIGRTMIN + 4
_SCRIPT_PROGRAMS = {
    "usr/sbin/init": (_HERE / "init.sh").read_text(),
    "usr/sbin/reboot": "#!/bin/sh\nkill -HUP 1\n",
    "usr/sbin/poweroff": f"#!/bin/sh\nkill -{_POWER_BUTTON} 1\n",
}
_SYSTEMD_PROGRAMS = {
    # Without the right to reboot the machine, systemd ends in the same way for both verbs.
    "usr/lib/systemd/system-shutdown/halted": '#!/bin/sh\n[ "$1" = reboot ] || touch /halted\n',
    "opt/heat/bin/heat-plugins": (
        "#!/bin/sh\nexport PYTHONPATH=/opt/heat/source:/opt/heat/packages\n"
        'exec python3 -m heat_plugins "$@"\n'
    ),
}
#: Units that would set up the network again, or act on the machine's own disks and clock.
_MASKED = (
    *("networking.service", "getty.target", "timers.target"),
    *("e2scrub_reap.service", "systemd-remount-fs.service", "systemd-random-seed.service"),
    "systemd-pstore.service",
)


class Guest:
    """Boots when it is made. Its directory is named for the machine's system id."""

    def __init__(
        self, install: Install, image: Path, maas_url: str, ports: Iterable[int], *, systemd: bool
    ) -> None:
        self.install = install
        self._pressed = 0.0
        self._group: Path | None = None
        self._booted = time.monotonic()
        self._home = Path(install["system_id"])
        self._cable = f"v-{install['system_id']}"[:15]
        if install["ephemeral"] or self._installed() != install["key"]:
            self._install(maas_url, systemd)
        (self._home / "disk/halted").unlink(missing_ok=True)
        if not (self._home / "disk/usr/sbin/init").exists():
            self._make_group()
        with namespaces.current("net").open() as outside, namespaces.fresh("net"):
            self._configure_network(f"/proc/{os.getpid()}/fd/{outside.fileno()}")
            with namespaces.network(outside.fileno()):
                self._plug_in()
            # The sandbox's URLs, such as a signal's, name the loopback address.
            self._relays = [Relay(port) for port in ports]
            self._init = self._start(image)
        for relay in self._relays:
            relay.start()

    @property
    def wants_reboot(self) -> bool:
        """Its init has ended. One that ends at every boot is not started again at once."""
        return self._init.poll() is not None and time.monotonic() > self._booted + _SHORTEST_BOOT

    @property
    def has_halted(self) -> bool:
        return self._init.poll() is not None and (self._home / "disk/halted").exists()

    def shut_down(self) -> None:
        """Call it until the guest has halted: an init that is still starting misses the signal."""
        if time.monotonic() > self._pressed + _SHORTEST_BOOT:
            self._pressed = time.monotonic()
            self._init.send_signal(_POWER_BUTTON)

    def power_off(self) -> None:
        """The cable goes first: a server that loses power closes no connection."""
        with contextlib.suppress(subprocess.CalledProcessError):  # User data can delete eth0.
            ip("link", "delete", self._cable)
        self._init.kill()
        self._init.wait()
        for relay in self._relays:
            relay.close()
        cgroups.remove(self._group)

    def _make_group(self) -> None:
        if (groups := cgroups.of_sandbox(Path())) is None:
            raise OSError("systemd needs cgroup2, which this machine has not mounted")
        self._group = groups / self._home.name
        cgroups.remove(self._group)
        self._group.mkdir(parents=True)

    def _installed(self) -> str | None:
        marker = self._home / "install"
        return marker.read_text() if marker.exists() else None

    def _install(self, maas_url: str, systemd: bool) -> None:
        shutil.rmtree(self._home, ignore_errors=True)
        for name in ("disk", "work", "root"):
            (self._home / name).mkdir(parents=True)
        programs = _SYSTEMD_PROGRAMS if systemd else _SCRIPT_PROGRAMS
        for name, text, mode in (
            ("etc/cloud/ds-identify.cfg", "datasource: MAAS\n", 0o644),
            ("etc/cloud/cloud.cfg.d/99_maas.cfg", self._cloud_init_settings(maas_url), 0o600),
            ("etc/hosts", "127.0.0.1 localhost\n", 0o644),
            ("etc/os-collect-config.conf", _AGENT, 0o600),
            *((name, text, 0o755) for name, text in programs.items()),
            # An empty unit is a masked one.
            *((f"etc/systemd/system/{unit}", "", 0o644) for unit in _MASKED),
        ):
            path = self._home / "disk" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode)
            path.write_text(text)
        (self._home / "install").write_text(self.install["key"])

    def _cloud_init_settings(self, maas_url: str) -> str:
        names = ("consumer_key", "token_key", "token_secret")
        credentials = dict(zip(names, self.install["key"].split(":"), strict=True))
        settings = {
            # With no other datasource listed, no metadata address is probed.
            "datasource_list": ["MAAS"],
            "datasource": {"MAAS": {"metadata_url": f"{maas_url}/metadata/", **credentials}},
            # As MAAS sets them: the name resolves, and only the first boot asks for metadata.
            "manage_etc_hosts": True,
            "manual_cache_clean": True,
            # A guest has no disk to grow and no SSH server, and its network is set.
            "network": {"config": "disabled"},
            "growpart": {"mode": "off"},
            "resize_rootfs": False,
            "locale": "false",
            "ssh_keys": {},
        }
        return json.dumps(settings, indent=2)

    def _configure_network(self, outside: str) -> None:
        """Lay a cable to the namespace ``outside``. There is no default route."""
        peer = ("peer", "name", self._cable, "netns", outside)
        ip("link", "set", "lo", "up")
        ip("link", "add", "eth0", "address", self.install["mac"], "up", "type", "veth", *peer)
        for address in self.install["addresses"]:
            ip("address", "add", address, "dev", "eth0")
        ip("route", "replace", GATEWAY, "dev", "eth0")

    def _plug_in(self) -> None:
        ip("link", "set", self._cable, "master", BRIDGE, "up")
        for address in self.install["addresses"]:
            # Another machine may have had the address a moment ago.
            ip("neighbour", "flush", "to", ip_interface(address).ip)
            ip("route", "replace", ip_interface(address).ip, "dev", BRIDGE)

    def _start(self, image: Path) -> subprocess.Popen[bytes]:
        # A link keeps the image's path, whatever it holds, out of the overlay's options.
        (self._home / "image").unlink(missing_ok=True)
        os.symlink(image, self._home / "image")
        for_systemd = (self._group, sysconfig.get_path("purelib"), _HERE.parents[1])
        script = [str(word) for word in (_HERE / "boot.sh", *(for_systemd if self._group else ()))]
        with (self._home / "console.log").open("ab") as console, namespaces.fresh("pid"):
            return subprocess.Popen(
                ["unshare", "--mount", "--uts", "--ipc", "sh", *script],
                cwd=self._home,
                env=_ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                start_new_session=True,
            )
