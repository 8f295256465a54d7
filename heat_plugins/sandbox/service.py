"""The shape of a sandbox service. Each module under ``services`` defines one or more."""

from __future__ import annotations

import http.client
import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from heat_plugins.sandbox.errors import MissingProgram, SandboxError
from heat_plugins.sandbox.identity import Identity
from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.process import Process
from heat_plugins.sandbox.request_log import RequestLog
from heat_plugins.sandbox.state import State

Sections = Mapping[str, Mapping[str, Any]]
PACKAGE = Path(__file__).resolve().parents[1]
S = TypeVar("S", bound="Service")


class Surroundings(Protocol):
    """The sandbox, as far as a service may use it."""

    directory: Path
    state: State
    identity: Identity

    def get(self, kind: type[S]) -> S: ...
    def has(self, name: str) -> bool: ...
    def setting(self, name: str, default: Any = None) -> Any: ...
    def service(self, name: str) -> Service: ...
    def services(self) -> list[Service]: ...


def ini(*layers: Sections) -> str:
    """The text of a configuration file, in which later layers override earlier ones."""
    merged: dict[str, dict[str, Any]] = {}
    for layer in layers:
        for section, options in layer.items():
            merged.setdefault(section, {}).update(options)
    return "\n".join(
        f"[{section}]\n" + "".join(f"{name} = {value}\n" for name, value in options.items())
        for section, options in merged.items()
    )


def sqlite(path: Path) -> dict[str, Any]:
    """The options of oslo.db for a database that need not outlive a power cut."""
    return {"connection": f"sqlite:///{path}", "sqlite_synchronous": False}


def find_program(user: str, program: str, package: str, path: str | None = None) -> str:
    """The program's file, or an error that names the Debian package that has it."""
    if found := shutil.which(program, path=path):
        return found
    raise MissingProgram(
        f"{user} needs the program {program}; on Debian or Ubuntu: "
        f"sudo apt install --no-install-recommends {package}"
    )


def require_programs(user: str, **packages: str) -> None:
    """Raise unless each program is there. Each is given with its Debian package."""
    for program, package in packages.items():
        find_program(user, program, package)


class Service:
    """One process on loopback. A subclass needs only ``name`` and ``command``.

    A start goes: ``check``, write ``files``, wait for the services in ``after``, ``fetch``,
    ``prepare`` (the first time), run ``command``, poll ``ready``, ``started``. When every service
    answers and ``endpoints`` are in Keystone's catalog comes ``populate`` (the first time).
    """

    name: ClassVar[str]
    #: Other names for ``--with``.
    aliases: ClassVar[tuple[str, ...]] = ()
    #: Services whose place in the catalog this one takes. Adding either removes the other.
    replaces: ClassVar[tuple[str, ...]] = ()
    #: Services that run whenever this one does. They start at the same time.
    requires: tuple[str, ...] = ()
    #: Like ``requires``, but these answer before this one is prepared and started.
    after: tuple[str, ...] = ()
    #: Python modules that must be installed, and the extra of this package that has them.
    modules: ClassVar[tuple[str, ...]] = ()
    extra: ClassVar[str] = "sandbox"
    #: The path that ``ready`` asks for.
    probe: ClassVar[str] = "/"
    #: Seconds between SIGTERM and SIGKILL. A service that keeps nothing in memory needs none.
    grace: ClassVar[float] = 0

    def __init__(self, sandbox: Surroundings) -> None:
        self.sandbox = sandbox
        self.etc = sandbox.directory / "etc" / self.name
        #: The process's working directory, and the place for its state.
        self.data = sandbox.directory / "data" / self.name
        self.log = sandbox.directory / "log" / f"{self.name}.log"
        self.request_log = self.log.with_name(f"{self.name}-requests.log")
        self.process = Process(sandbox.directory / "run" / f"{self.name}.pid", self.data)

    @property
    def port(self) -> int:
        return self.sandbox.state.port(self.name)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def ports(self) -> list[int]:
        """Every port that the process binds."""
        return [self.port]

    def check(self) -> None:
        """Raise SandboxError, saying what to install, if the service cannot run here."""
        for module in self.modules:
            if importlib.util.find_spec(module) is None:
                raise SandboxError(
                    f"{self.name} needs the Python module {module}; install this package with its"
                    f" {self.extra} extra, as in: pip install '.[{self.extra}]'"
                )

    def files(self) -> Mapping[str, str]:
        """Name and text of the files in ``etc``."""
        return {}

    def configuration(self) -> list[Path]:
        """The files that the process reads. ``up`` restarts it when they change."""
        return sorted(path for path in self.etc.rglob("*") if path.is_file())

    def fetch(self) -> None:
        """Get what the process needs from outside, where it may have no route itself."""

    def prepare(self) -> None:
        """Work before the very first start, such as making a database."""

    def command(self) -> Sequence[str]:
        """The command line. It stays in the foreground and logs to standard error."""
        raise NotImplementedError

    def environment(self) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("OS_", "MAAS_"))}
        if path := inherited.get("PYTHONPATH"):
            inherited["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, path.split(os.pathsep)))
        direct = inherited.get("no_proxy") or inherited.get("NO_PROXY")
        inherited["no_proxy"] = f"{direct},{HOST}" if direct else HOST
        return {**inherited, "PYTHONUNBUFFERED": "1"}

    def ready(self) -> bool:
        return self.answers(self.port, self.probe)

    def started(self) -> None:
        """Work after every start, for a service that keeps its state in memory."""

    def stopped(self) -> None:
        """Clear away what the process has left outside the sandbox's directory."""

    def populate(self) -> None:
        """Work through the service's API after the very first start, such as adding an image."""

    def endpoints(self) -> Mapping[str, str]:
        """Entries for Keystone's catalog: service type to URL."""
        return {}

    def heat_options(self) -> Sections:
        """What heat.conf needs in order to use this service."""
        return {}

    def sources(self) -> list[Path]:
        """Files of this package that the process loads, and that a developer may edit."""
        return []

    def requests(self) -> RequestLog:
        """A view of the requests that the service answers from now on."""
        return RequestLog(self.request_log)

    def launcher(self, module: str, *arguments: object, python: str = sys.executable) -> list[str]:
        """The command line that runs a module of ``heat_plugins.sandbox.launch``."""
        return [python, "-m", f"heat_plugins.sandbox.launch.{module}", *map(str, arguments)]

    def run(self, command: Sequence[object]) -> None:
        """Run a command to its end, with the service's environment and log."""
        with self.log.open("ab") as log:
            status = subprocess.call(
                [str(word) for word in command],
                cwd=self.data,
                env=self.environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        if status:
            raise SandboxError(f"{command[0]} ended with status {status}")

    @staticmethod
    def answers(port: int, path: str = "/") -> bool:
        connection = http.client.HTTPConnection(HOST, port, timeout=10)
        try:
            connection.request("GET", path)
            return connection.getresponse().status < 500
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()
