"""A directory that holds the configuration, state and logs of a small cloud on loopback."""

import contextlib
import fcntl
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from typing_extensions import Self

from heat_plugins.sandbox import catalog, process, services
from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.identity import Identity
from heat_plugins.sandbox.service import Service
from heat_plugins.sandbox.services.dashboard import Dashboard
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.sandbox.services.network import Network
from heat_plugins.sandbox.startup import Startup
from heat_plugins.sandbox.state import State

S = TypeVar("S", bound=Service)

ESSENTIAL = ("keystone", "heat")
USUAL = ("maas", "swift", "octavia")
_CONTENTS = ("etc", "data", "log", "run", "openrc", "openrc-member")
# Each means something in a database URL or in some service's configuration file.
_UNSAFE = "$%?#;,\"'\\\n\r"


class Sandbox:
    def __init__(self, directory: Path | str) -> None:
        self.directory = Path(directory).resolve()
        self.state = State(self.directory / "sandbox.json")
        self.identity = Identity(self.state)

    @classmethod
    @contextlib.contextmanager
    def temporary(cls) -> Iterator[Self]:
        """A sandbox that is stopped and removed afterwards, even if this process is killed."""
        sandbox = cls(tempfile.mkdtemp(prefix="heat-plugins-"))
        # The pipe closes when this process ends, however it ends.
        script = 'read -r _; "$0" -m heat_plugins sandbox down --dir "$1" && rm -rf "$1"'
        keeper = subprocess.Popen(
            ["sh", "-c", script, sys.executable, sandbox.directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            yield sandbox
        finally:
            try:
                sandbox.down()
            finally:
                keeper.communicate()

    @property
    def exists(self) -> bool:
        return self.state.path.exists()

    @property
    def network(self) -> Network | None:
        """The namespace in which all services run, if one of them needs that."""
        return next((each for each in self.services() if isinstance(each, Network)), None)

    def service(self, name: str) -> Service:
        return services.named(name)(self)

    def rivals(self, name: str) -> set[str]:
        """The services that cannot run beside this one."""
        others = {kind.name for kind in services.known().values() if name in kind.replaces}
        return others | set(self.service(name).replaces)

    def get(self, kind: type[S]) -> S:
        return kind(self)

    def setting(self, name: str, default: Any = None) -> Any:
        value = self.state.get("settings", name)
        return default if value is None else value

    def has(self, name: str) -> bool:
        """Whether the service was asked for by name."""
        return name in self.setting("services", ())

    def services(self) -> list[Service]:
        """Those that were asked for, and all that they need."""
        names = [*ESSENTIAL, *self.setting("services", ())]
        found: dict[str, Service] = {}
        for name in names:
            if name not in found:
                found[name] = service = self.service(name)
                names += [*service.requires, *service.after]
        return list(found.values())

    def up(
        self,
        add: Iterable[str] = (),
        remove: Iterable[str] = (),
        settings: Mapping[str, Any] | None = None,
        *,
        reload: bool = False,
    ) -> None:
        """Start what is down, restart what is configured anew, and return when all answer.

        Services and settings are remembered; a setting of None goes back to its default.
        With ``reload``, a service is also restarted if its code in this package has changed.
        """
        added = {self.service(name).name for name in add}
        removed = {self.service(name).name for name in remove}
        for name in sorted(added - removed):
            if both := self.rivals(name) & (added - removed):
                raise SandboxError(f"{name} and {min(both)} cannot both run; choose one")
            removed |= self.rivals(name)
        self.create()
        with self._locked():
            names = sorted({*self.setting("services", ()), *added} - removed)
            wanted = self._adopt({**(settings or {}), "services": names}, removed)
            network = self.network
            # A running process cannot be moved into a new namespace.
            moving = network is not None and network.process.pid is None
            self._stop_all_but(set() if moving else {service.name for service in wanted})
            startup = Startup(self.state, wanted, network, reload=reload)
            startup.run()
            self._publish()
            startup.populate()
            self._write_openrc()

    def down(self) -> None:
        """End every process. State and ports are kept for the next ``up``."""
        with self._locked():
            process.await_reaping(self._stop_all_but(set()))

    def start(self, name: str) -> None:
        """Start one service, whatever else is down, and return when it answers."""
        with self._locked():
            Startup(self.state, [self.service(name)], self.network).run()

    def stop(self, name: str) -> None:
        service = self.service(name)
        service.process.stop(service.grace)
        service.stopped()

    def kill(self, name: str) -> None:
        """End a service and its workers with SIGKILL."""
        self.service(name).process.stop(0)

    def restart(self, name: str) -> None:
        self.stop(name)
        if name == Network.name:
            self.up()
        else:
            self.start(name)

    def admin_environment(self) -> dict[str, str]:
        """What ``openrc`` exports."""
        maas = self.get(Maas)
        variables = {"MAAS_URL": maas.url, "MAAS_API_KEY": maas.api_key} if maas.in_use else {}
        return self.identity.admin.environment() | variables

    def create(self) -> None:
        """Make the directory a sandbox, if it is not one yet."""
        if unsafe := [character for character in _UNSAFE if character in str(self.directory)]:
            raise SandboxError(
                f"the services cannot use a directory with {unsafe[0]!r} in its path"
            )
        strangers = [name for name in _CONTENTS if (self.directory / name).exists()]
        if strangers and not self.exists:
            raise SandboxError(
                f"{self.directory} is not a sandbox, and already holds {strangers[0]};"
                " choose another directory"
            )
        try:
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._locked():
                self.state.set("sandbox", "format", 1)
            for name in ("etc", "data", "log", "run"):
                (self.directory / name).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise SandboxError(f"cannot make a sandbox in {self.directory}: {error}") from error

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        with (self.directory / "sandbox.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.state.reload()
            yield

    def _adopt(self, settings: Mapping[str, Any], removed: set[str]) -> list[Service]:
        """Remember the settings, unless they cannot work here."""
        before = {name: self.setting(name) for name in settings}
        try:
            self.state.update("settings", settings)
            wanted = self.services()
            for service in wanted:
                if service.name in removed:
                    raise SandboxError(f"this sandbox cannot run without {service.name}")
                service.check()
        except BaseException:
            self.state.update("settings", before)
            raise
        return wanted

    def _stop_all_but(self, wanted: set[str]) -> list[int]:
        every = [kind(self) for kind in set(services.known().values())]
        # Those with state to save go last, when nothing writes to them any more.
        every.sort(key=lambda service: service.grace)
        doomed = [service for service in every if service.name not in wanted]
        ended = [pid for service in doomed for pid in service.process.stop(service.grace)]
        for service in doomed:
            service.stopped()
        return ended

    def _publish(self) -> None:
        endpoints = {k: url for each in self.services() for k, url in each.endpoints().items()}
        if endpoints != self.state.get("sandbox", "catalog"):
            self.state.set("sandbox", "catalog", None)
            catalog.publish(self.identity.admin, endpoints)
            self.state.set("sandbox", "catalog", endpoints)

    def _write_openrc(self) -> None:
        horizon = {"HORIZON_URL": self.get(Dashboard).url} if self.has(Dashboard.name) else {}
        for name, variables in (
            ("openrc", self.admin_environment() | horizon),
            ("openrc-member", self.identity.member.environment() | horizon),
        ):
            lines = [f"export {key}={shlex.quote(value)}\n" for key, value in variables.items()]
            # The member's file is often read after the admin's, in the same shell.
            (self.directory / name).touch(mode=0o600)
            (self.directory / name).write_text(
                "unset OS_CLOUD OS_PROJECT_ID MAAS_URL MAAS_API_KEY HORIZON_URL\n" + "".join(lines)
            )
