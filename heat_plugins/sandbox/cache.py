"""Directories that are slow to make, and that every sandbox of the user shares."""

import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path


def home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "heat-plugins")


def make_once(place: Path, fill: Callable[[Path], None]) -> None:
    """Have ``fill`` make the directory, unless it is there. It appears whole or not at all."""
    place.parent.mkdir(parents=True, exist_ok=True)
    with place.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not place.exists():
            partial = place.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            fill(partial)
            partial.rename(place)
