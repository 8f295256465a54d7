"""Prints, as JSON, what heat.conf must know about this interpreter's Heat and plugins."""

import importlib.metadata
import json
import sys
from pathlib import Path


def describe() -> dict[str, str]:
    heat = importlib.metadata.distribution("openstack-heat")
    # A wheel's data files go under the environment's prefix, or a user's.
    paste = Path(sys.prefix, "etc/heat/api-paste.ini")
    if not paste.exists():
        listed = (file for file in heat.files or () if file.name == paste.name)
        paste = next((Path(file.locate()).resolve() for file in listed), paste)
    return {
        "version": heat.version,
        "api_paste": str(paste),
        "plugin_dir": str(Path(__file__).resolve().parents[2] / "entry"),
    }


if __name__ == "__main__":
    print(json.dumps(describe()))
