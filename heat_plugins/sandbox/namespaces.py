"""Linux namespaces. A thread's new sockets, threads and children are in the one that it is in."""

import contextlib
import ctypes
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

# os.unshare and os.setns come only with Python 3.12.
_libc = ctypes.CDLL(None, use_errno=True)
_FLAGS = {"net": 0x40000000, "pid": 0x20000000}


def _checked(result: int) -> None:
    if result:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))


def unshare(kind: str) -> None:
    """Move this thread into a new "net" namespace, or its next children into a new "pid" one."""
    _checked(_libc.unshare(_FLAGS[kind]))


def current(kind: str) -> Path:
    """A file that, once open, stands for this thread's present namespace."""
    return Path("/proc/thread-self/ns", kind)


@contextlib.contextmanager
def _coming_back(kind: str) -> Iterator[None]:
    with current(kind).open() as before:
        try:
            yield
        finally:
            _checked(_libc.setns(before.fileno(), _FLAGS[kind]))


@contextlib.contextmanager
def fresh(kind: str) -> Iterator[None]:
    """Run a block in a new namespace, which lasts as long as what the block leaves in it."""
    with _coming_back(kind):
        unshare(kind)
        yield


@contextlib.contextmanager
def network(descriptor: int) -> Iterator[None]:
    """Run a block in the network namespace that an open file stands for."""
    with _coming_back("net"):
        _checked(_libc.setns(descriptor, _FLAGS["net"]))
        yield


def ip(*words: object) -> None:
    """Change the network that this thread is in."""
    subprocess.run(["ip", *map(str, words)], check=True)
