"""Brings a set of services up side by side, leaving alone those that run as configured."""

import concurrent.futures
import hashlib
import threading
import time
from collections.abc import Callable, Sequence

from heat_plugins.sandbox import ports
from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.service import Service
from heat_plugins.sandbox.services.network import Network
from heat_plugins.sandbox.state import State

# A service that crashes is noticed at once, so this only has to outlast a very busy machine.
_PATIENCE = 600
_LOG_LINES = 30


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class _Abandoned(Exception):
    """Another service failed, or the user interrupted."""


class Startup:
    """One attempt. If it fails, what it started is stopped again."""

    def __init__(
        self,
        state: State,
        services: Sequence[Service],
        network: Network | None = None,
        *,
        reload: bool = False,
    ) -> None:
        self._state = state
        self._network = network
        self._services = services
        self._reload = reload
        self._answering = {service.name: threading.Event() for service in services}
        self._abandoned = threading.Event()
        self._started: list[Service] = []

    def run(self) -> None:
        for service in self._services:
            self._write_files(service)
        # Before any start, as one service may be about to take over another's port.
        for service in self._services:
            self._stop_if_stale(service)
        self._each(self._bring_up)

    def populate(self) -> None:
        self._each(lambda service: self._once(service, "populated", service.populate))

    def _each(self, step: Callable[[Service], None]) -> None:
        try:
            with concurrent.futures.ThreadPoolExecutor(len(self._services)) as pool:
                try:
                    jobs = {pool.submit(step, service): service for service in self._services}
                    for job in concurrent.futures.as_completed(jobs):
                        if error := job.exception():
                            raise self._failure(jobs[job], error) from error
                except BaseException:
                    self._abandoned.set()
                    raise
        except BaseException:
            for service in reversed(self._started):
                service.process.stop(service.grace)
            raise

    def _write_files(self, service: Service) -> None:
        service.etc.mkdir(parents=True, exist_ok=True)
        service.data.mkdir(parents=True, exist_ok=True)
        for name, text in service.files().items():
            path, key = service.etc / name, f"{service.name}/{name}"
            # An edit by hand stays until the sandbox has something new to say in that file.
            if not path.exists() or self._state.get("written", key) != _digest(text):
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.touch(mode=0o600)
                path.write_text(text)
                self._state.set("written", key, _digest(text))

    def _bring_up(self, service: Service) -> None:
        for name in (*service.after, *([Network.name] if self._around(service) else [])):
            if name in self._answering:
                while not self._answering[name].is_set():
                    self._pause()
        if service.process.pid:
            self._await(service)
        else:
            self._start(service)
        self._answering[service.name].set()

    def _around(self, service: Service) -> Network | None:
        """The network namespace in which the service runs, if not in the machine's own."""
        return None if isinstance(service, Network) else self._network

    def _stop_if_stale(self, service: Service) -> None:
        files = [(path, path.read_bytes()) for path in service.configuration()]
        setup = _digest(service.command(), files, self._network is None)
        code = _digest([(path, path.stat().st_mtime_ns) for path in sorted(service.sources())])
        was_setup, was_code = self._state.get("running", service.name, (None, None))
        if not service.process.pid or setup != was_setup or (self._reload and code != was_code):
            service.process.stop(service.grace)
            self._state.set("running", service.name, [setup, code])

    def _start(self, service: Service) -> None:
        network = self._around(service)
        for port in () if network else service.ports():
            if not ports.is_free(port):
                raise SandboxError(f"another program has taken its port, {port}")
        service.fetch()
        self._once(service, "prepared", service.prepare)
        self._started.append(service)
        command = [*(network.entry() if network else ()), *service.command()]
        service.process.start(command, service.environment(), service.log)
        self._await(service)
        service.started()

    def _await(self, service: Service) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not service.ready():
            if service.process.pid is None:
                raise SandboxError("its process ended")
            if time.monotonic() > deadline:
                raise SandboxError(f"it did not answer within {_PATIENCE} s")
            self._pause()

    def _once(self, service: Service, section: str, step: Callable[[], None]) -> None:
        if not self._state.get(section, service.name):
            step()
            self._state.set(section, service.name, True)

    def _pause(self) -> None:
        if self._abandoned.wait(0.1):
            raise _Abandoned

    @staticmethod
    def _failure(service: Service, error: BaseException) -> SandboxError:
        message = f"{service.name} did not start: {error}"
        if service.log.exists():
            lines = service.log.read_text(errors="replace").splitlines()[-_LOG_LINES:]
            message += f"\nThe end of {service.log}:\n" + "\n".join(f"  {line}" for line in lines)
        return SandboxError(message)
