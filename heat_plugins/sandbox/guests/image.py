"""The root file system that all guests share. ``python -m`` this module to build it."""

import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from heat_plugins.sandbox import cache
from heat_plugins.sandbox.errors import SandboxError

SUITE = "bookworm"
PACKAGES = (
    "cloud-init",
    "curl",
    "iproute2",
    "mount",
    "nginx",
    "python3-os-apply-config",
    "python3-os-collect-config",
    "python3-os-refresh-config",
    "systemd-sysv",
)
#: Debian has no package of Heat's hooks, and their wheel is empty, so they come from the source.
HOOKS = "heat-agents==13.0.0"
_STEPS = "usr/libexec/os-refresh-config/configure.d"
_HOOK_FILES = {
    "heat-config/os-refresh-config/configure.d/20-os-apply-config": _STEPS,
    "heat-config/os-refresh-config/configure.d/55-heat-config": _STEPS,
    "heat-config/bin/heat-config-notify": "usr/local/bin",
    "heat-config/os-apply-config/var/run/heat-config/heat-config": (
        "usr/libexec/os-apply-config/templates/var/run/heat-config"
    ),
    "heat-config-script/install.d/hook-script.py": "var/lib/heat-config/hooks",
}
_DPKG_OPTIONS = (
    "force-unsafe-io",
    "path-exclude=/usr/share/doc/*",
    "path-exclude=/usr/share/locale/*",
    "path-exclude=/usr/share/man/*",
    "path-exclude=/usr/lib/locale/*_*",
    "path-include=/usr/lib/locale/C.utf8/*",
)
#: What the image would otherwise keep of the machine that built it. With no sources, a guest's
#: ``apt-get install`` succeeds for just the packages that it has.
_EMPTIED = (
    "etc/apt/apt.conf.d/99mmdebstrap",
    "etc/apt/sources.list",
    "etc/hostname",
    "etc/resolv.conf",
)


def place() -> Path:
    """Named for the recipe, so that a change to it makes a new image."""
    recipe = repr((SUITE, PACKAGES, HOOKS, _HOOK_FILES, _DPKG_OPTIONS, _EMPTIED))
    return cache.home() / "guests" / hashlib.sha256(recipe.encode()).hexdigest()[:12]


def build() -> None:
    """Does nothing if it is there."""
    # The image holds setuid programs that no update will ever reach.
    place().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    cache.make_once(place(), _build_in)


def _build_in(root: Path) -> None:
    print(f"Building the guests' root file system in {place()}, once", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        hooks = pool.submit(_download_hooks, Path(scratch))
        _bootstrap(root, Path(scratch))
        _add_hooks(root, hooks.result())
    for name in _EMPTIED:
        (root / name).write_text("")


def _bootstrap(root: Path, scratch: Path) -> None:
    """Reach Debian as this machine's apt does; failing that, as mmdebstrap does by default."""
    mirror: list[str] = []
    settings = scratch / "apt.conf"
    settings.touch()
    if shutil.which("apt-get"):
        mirror = _run("apt-get", "indextargets", "--format=$(REPO_URI)", "Label: Debian").split()
        names = ("http", "https", "Check-Date", "Check-Valid-Until")
        settings.write_text(
            _run("apt-config", "dump", "--no-empty", *(f"Acquire::{name}" for name in names))
        )
    # In these namespaces, its mounts and its children end with it.
    _run(
        *("unshare", "--pid", "--kill-child", "--mount-proc"),
        *("mmdebstrap", "--mode=root", "--variant=apt", f"--aptopt={settings}"),
        *(f"--dpkgopt={option}" for option in _DPKG_OPTIONS),
        *(f"--include={','.join(PACKAGES)}", SUITE, str(root), *mirror[:1]),
    )


def _download_hooks(scratch: Path) -> Path:
    options = ("--quiet", "--no-deps", "--no-binary=heat-agents", f"--dest={scratch}")
    _run(sys.executable, "-m", "pip", "download", *options, HOOKS)
    return next(scratch.glob("*.tar.gz"))


def _add_hooks(root: Path, archive: Path) -> None:
    with tarfile.open(archive) as source:
        top = archive.name.removesuffix(".tar.gz")
        for name, directory in _HOOK_FILES.items():
            content = source.extractfile(f"{top}/{name}")
            assert content is not None
            target = root / directory / Path(name).stem.removeprefix("hook-")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(text := content.read())
            # os-apply-config would run a template that is executable.
            target.chmod(0o755 if text.startswith(b"#!") else 0o644)


def _run(*command: str) -> str:
    """The command ends if this process is killed."""
    command = ("setpriv", "--pdeathsig=KILL", *command)
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        raise SandboxError(
            f"could not build the guests' root file system:\n{result.stderr[-2000:]}"
        )
    return result.stdout


if __name__ == "__main__":
    build()
