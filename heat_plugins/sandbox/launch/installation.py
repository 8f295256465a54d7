"""Prints, as JSON, what heat.conf must know about this interpreter's Heat and plugins."""

import importlib.metadata
import json

from heat_plugins import catalog
from heat_plugins.sandbox import wheels


def describe() -> dict[str, str]:
    return {
        "version": importlib.metadata.version("openstack-heat"),
        "api_paste": str(wheels.data_file("openstack-heat", "etc/heat/api-paste.ini")),
        "plugin_dir": str(catalog.PLUGIN_DIR),
    }


if __name__ == "__main__":
    print(json.dumps(describe()))
