"""A background process that outlives the command that started it.

Process ids are reused, so an id in a file proves nothing. A process is known by its id together
with the boot and the clock tick at which it began.
"""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from heat_plugins.sandbox.errors import SandboxError

_children: dict[int, subprocess.Popen[bytes]] = {}


class _Entry(NamedTuple):
    pid: int
    parent: int
    session: int
    birth: str
    alive: bool


def _entry(pid: int) -> _Entry | None:
    try:
        # The second field is the program's name, which may hold spaces and brackets.
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    # The main thread is a zombie while the others still hold the process's sockets.
    alive = fields[0] not in "ZX" or int(fields[17]) > 1
    return _Entry(pid, int(fields[1]), int(fields[3]), f"{boot} {fields[19]}", alive)


def _lives(known: _Entry) -> bool:
    now = _entry(known.pid)
    return now is not None and now.alive and now.birth == known.birth


def await_reaping(pids: Sequence[int], patience: float = 5) -> None:
    """An ended process still answers ``kill -0`` until init collects it, if init ever does."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline and any(e and not e.alive for e in map(_entry, pids)):
        time.sleep(0.05)


class Process:
    """The leader of a session of its own, recorded in ``pid_file``, working in ``home``."""

    def __init__(self, pid_file: Path, home: Path) -> None:
        self.pid_file = pid_file
        self._birth_file = pid_file.with_suffix(".birth")
        self._home = home

    def start(self, command: Sequence[str], environment: Mapping[str, str], log: Path) -> None:
        with log.open("ab") as output:
            child = subprocess.Popen(
                command,
                cwd=self._home,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        entry = _entry(child.pid)
        _children[child.pid] = child
        self._birth_file.write_text(f"{child.pid} {entry.birth if entry else ''}\n")
        self.pid_file.write_text(f"{child.pid}\n")

    @property
    def pid(self) -> int | None:
        """The leader's id, or None when it does not run."""
        pid, birth = self._recorded()
        entry = _entry(pid)
        return pid if entry and entry.alive and entry.birth == birth else None

    def workers(self) -> list[int]:
        """The ids of the processes that the leader started."""
        leader, _ = self._recorded()
        return [entry.pid for entry in self._family() if entry.pid != leader]

    def stop(self, grace: float) -> list[int]:
        """End the leader and its workers, by force after ``grace`` seconds. Return their ids."""
        family = self._family()
        ended = [entry.pid for entry in family]
        if grace and (pid := self.pid):
            self._signal([entry for entry in family if entry.pid == pid], signal.SIGTERM, grace)
        # A supervisor may have forked again in the meantime.
        while family := [*filter(_lives, family), *self._family()]:
            if not self._signal(family, signal.SIGKILL, 30):
                raise SandboxError(f"{self.pid_file.stem} does not end, even on SIGKILL")
        if child := _children.pop(self._recorded()[0], None):
            child.poll()
        self.pid_file.unlink(missing_ok=True)
        self._birth_file.unlink(missing_ok=True)
        return ended

    def _recorded(self) -> tuple[int, str]:
        try:
            pid, _, birth = self._birth_file.read_text().strip().partition(" ")
            return int(pid), birth
        except (OSError, ValueError):
            return -1, ""

    def _family(self) -> list[_Entry]:
        leader, _ = self._recorded()
        if leader < 0:
            return []
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        everyone = [entry for entry in map(_entry, pids) if entry and entry.alive]
        family = [entry for entry in everyone if entry.session == leader]
        if self.pid is None:
            # Workers outlive a killed leader, but the session may also be a stranger's by now.
            family = [entry for entry in family if self._works_at_home(entry.pid)]
        for member in family:
            family += [e for e in everyone if e.parent == member.pid and e not in family]
        return family

    def _works_at_home(self, pid: int) -> bool:
        try:
            return Path(f"/proc/{pid}/cwd").readlink().is_relative_to(self._home)
        except OSError:
            return False

    @staticmethod
    def _signal(entries: list[_Entry], number: signal.Signals, patience: float) -> bool:
        for entry in filter(_lives, entries):
            with contextlib.suppress(ProcessLookupError):
                os.kill(entry.pid, number)
        deadline = time.monotonic() + patience
        while any(map(_lives, entries)):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True
