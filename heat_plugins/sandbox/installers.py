"""The programs that can install Python packages."""

import shutil
from pathlib import Path


def commands(python: str | Path) -> list[list[str]]:
    """The start of each install command for that interpreter, to be tried in turn."""
    pip = [str(python), "-m", "pip", "install", "--quiet"]
    # uv is several times faster, but does not read pip's configuration of mirrors.
    if uv := shutil.which("uv"):
        return [[uv, "pip", "install", "--quiet", "--python", str(python)], pip]
    return [pip]
