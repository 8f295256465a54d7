"""One balancer's HAProxy. Its files are in a directory named for the balancer's id."""

import contextlib
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

from octavia.amphorae.backends.utils.haproxy_query import HAProxyQuery

from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.namespaces import ip

_PATIENCE = 60


def stats_socket(balancer: str) -> str:
    """Relative, as a socket's path holds only 107 bytes."""
    return f"{balancer}/stats"


class Instance:
    def __init__(self, balancer: str) -> None:
        self._home = Path(balancer)
        self._file = self._home / "haproxy.cfg"
        self._query = HAProxyQuery(stats_socket(balancer))
        self._master: subprocess.Popen[bytes] | None = None

    def configure(self, text: str, addresses: list[str]) -> None:
        """Return once a worker serves this configuration. Old workers finish their connections."""
        worker = self._worker()
        if worker and text == self._file.read_text():
            return
        self._home.mkdir(exist_ok=True)
        draft = self._file.with_suffix(".new")
        draft.write_text(text)
        trial = subprocess.run(["haproxy", "-c", "-f", draft], capture_output=True, text=True)
        if trial.returncode:
            raise SandboxError(f"HAProxy refuses the configuration: {trial.stderr.strip()}")
        draft.replace(self._file)
        (self._home / "addresses").write_text("\n".join(addresses))
        if self._master and worker:
            self._add_addresses()
            self._query.save_state(self._home / "servers-state")
            self._master.send_signal(signal.SIGUSR2)
            self._await_worker_after(worker)
        else:
            self.start()

    def start(self) -> None:
        self._stop()
        self._add_addresses()
        (self._home / "servers-state").write_text("1\n")  # The format's version, and no server.
        # Without -dR, two balancers with one address and port would share its traffic in silence.
        self._master = subprocess.Popen(["haproxy", "-W", "-db", "-dR", "-f", self._file])
        self._await_worker_after(None)

    def remove(self) -> None:
        self._stop()
        shutil.rmtree(self._home, ignore_errors=True)

    def health(self) -> dict[str, Any] | None:
        """Each backend's status with those of its servers, or None if HAProxy does not answer."""
        with contextlib.suppress(Exception):  # The query raises nothing narrower.
            return self._query.get_pool_status()
        return None

    def _add_addresses(self) -> None:
        for address in (self._home / "addresses").read_text().split():
            ip("route", "replace", "local", address, "dev", "lo")

    def _stop(self) -> None:
        if self._master:
            self._master.terminate()
            self._master.wait()

    def _worker(self) -> str | None:
        with contextlib.suppress(Exception):
            return self._query.show_info()["Pid"]
        return None

    def _await_worker_after(self, old: str | None) -> None:
        deadline = time.monotonic() + _PATIENCE
        while self._worker() in (old, None):
            if not self._master or self._master.poll() is not None or time.monotonic() > deadline:
                raise SandboxError("HAProxy did not take the configuration; see haproxy.log")
            time.sleep(0.02)
