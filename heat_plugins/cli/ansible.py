"""Members as an inventory in Ansible's YAML format."""

import re
from collections.abc import Sequence
from typing import Any

import yaml

from heat_plugins.client.members import Row
from heat_plugins.core.status import Kind

#: Each is a host's variable, after "heat_".
VARIABLES = (
    *("resource", "index", "system_id", "phase", "health", "up_to_date", "held"),
    *("power_state", "zone", "distro_series"),
)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Ansible runs a value that looks like a template, unless it has this tag."""
        if re.search(r"\{[{%#]|#jinja2", data):
            return self.represent_scalar("!unsafe", data, style='"')
        return super().represent_str(data)


_Dumper.add_representer(str, _Dumper.represent_str)


def inventory(rows: Sequence[Row]) -> str:
    """It leaves out the machines that run no system of this stack's, which may be anyone's."""
    rows = [row for row in rows if row["kind"] == Kind.DEPLOYMENT and row["installed"]]
    hosts: dict[str, dict[str, Any]] = {}
    groups: dict[str, dict[str, Any]] = {}
    host_names, group_names = _Names(), _Names("all", "ungrouped")
    # Names that need no change are given out first, so that each goes to its own resource.
    for resource in sorted({row["resource"] for row in rows}, key=lambda it: (_word(it) != it, it)):
        groups[group_names.of(resource, _word(resource))] = {}
    for row in rows:
        host = host_names.of((row["system_id"], row["hostname"]), row["hostname"])
        address = {"ansible_host": row["first_address"]} if row["first_address"] else {}
        hosts.setdefault(host, address | {f"heat_{name}": row[name] for name in VARIABLES})
        groups[group_names.of(row["resource"], "")][host] = None
        if zone := row["zone"]:
            groups.setdefault(group_names.of((zone,), _word(f"zone_{zone}")), {})[host] = None
    children = {name: {"hosts": members} for name, members in groups.items()}
    document = {"all": {"hosts": hosts, "children": children}}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False).rstrip()


def _word(text: str) -> str:
    """A group's name must be one that a variable could have."""
    return re.sub(r"^(?=\d)|\W", "_", text, flags=re.ASCII)


class _Names:
    """Two things never share a name, or a play for one would run on both."""

    def __init__(self, *reserved: str) -> None:
        self._given: dict[object, str] = {}
        self._taken = set(reserved)

    def of(self, thing: object, wanted: str) -> str:
        if thing not in self._given:
            name, number = wanted, 1
            while name in self._taken:
                name = f"{wanted}_{(number := number + 1)}"
            self._taken.add(name)
            self._given[thing] = name
        return self._given[thing]
