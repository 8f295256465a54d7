"""The control group that a guest's systemd manages, below the sandbox's own."""

import contextlib
import hashlib
import time
from pathlib import Path

import psutil

#: Seconds for which the processes of a guest that was killed may linger.
_PATIENCE = 10


def of_sandbox(data: Path) -> Path | None:
    """For the guests in that directory. None if this machine has no cgroup2."""
    mounts = [it.mountpoint for it in psutil.disk_partitions(all=True) if it.fstype == "cgroup2"]
    own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
    name = f"heat-plugins-{hashlib.sha256(bytes(data.resolve())).hexdigest()[:12]}"
    return Path(mounts[0], own, name) if mounts else None


def remove(group: Path | None) -> None:
    """With the groups below it. The kernel refuses while a process is left in one."""
    deadline = time.monotonic() + _PATIENCE
    while group and group.exists() and time.monotonic() < deadline:
        try:
            for directory in (*sorted(group.rglob("*/"), reverse=True), group):
                with contextlib.suppress(NotADirectoryError):
                    directory.rmdir()
        except OSError:
            time.sleep(0.05)
