"""Where the files are that a service's wheel brings along."""

import importlib.metadata
import sys
from pathlib import Path


def data_file(distribution: str, path: str) -> Path:
    """It is under the environment's prefix, or a user's."""
    usual = Path(sys.prefix, path)
    if usual.exists():
        return usual
    listed = (it for it in importlib.metadata.files(distribution) or () if it.name == usual.name)
    return next((Path(file.locate()).resolve() for file in listed), usual)
