"""Building a Terraform state for a test, in both of the forms that Terraform writes."""

import json
from pathlib import Path

import heat_plugins

EXAMPLE = Path(heat_plugins.__file__).parents[1] / "examples" / "terraform"
MAAS = "registry.example.com/canonical/maas"


class State:
    def __init__(self):
        self._instances = []

    def add(self, address, identity, values=(), /, **options):
        """``address`` is TYPE.NAME. The options are key, module, mode, provider, alias, tainted,
        deposed, and sensitive: a list of paths into the values."""
        kind, name = address.split(".")
        defaults = {"mode": "managed", "provider": MAAS, "module": "", "sensitive": []}
        values = {"id": str(identity), **dict(values)}
        self._instances.append(defaults | {"type": kind, "name": name, "values": values} | options)
        return self

    def instance(self, name, system_id, *, nics=(), key=None, options=(), **deploy):
        blank = {"distro_series": "noble", "hwe_kernel": "", "ephemeral": False, "user_data": ""}
        values = {
            "hostname": f"host-{system_id}",
            "zone": "default",
            "pool": "default",
            "cpu_count": 4,
            "memory": 8192,
            "tags": [],
            "allocate_params": [],
            "deploy_params": [blank | deploy],
            "network_interfaces": list(nics),
            "timeouts": None,
        }
        return self.add(f"maas_instance.{name}", system_id, values, key=key, **dict(options))

    @property
    def types(self):
        return {each["type"] for each in self._instances}

    def stored(self):
        resources = {}
        for each in self._instances:
            alias = f".{each['alias']}" if "alias" in each else ""
            head = {key: each[key] for key in ("module", "mode", "type", "name") if each[key]}
            head["provider"] = f'provider["{each["provider"]}"]{alias}'
            entry = {
                "index_key": each.get("key"),
                "status": "tainted" if each.get("tainted") else None,
                "deposed": each.get("deposed"),
                "attributes": each["values"],
                "sensitive_attributes": [list(map(_step, path)) for path in each["sensitive"]],
            }
            resource = resources.setdefault(str(head), head | {"instances": []})
            resource["instances"].append(_given(entry))
        document = {"version": 4, "serial": 1, "outputs": {}, "resources": list(resources.values())}
        return json.dumps(document, indent=2)

    def shown(self):
        modules = {"": {"resources": []}}
        for each in reversed(self._instances):
            entry = {key: each[key] for key in ("mode", "type", "name", "values")} | {
                "index": each.get("key"),
                "provider_name": each["provider"],
                "tainted": each.get("tainted"),
                "deposed_key": each.get("deposed"),
                "sensitive_values": _mask(each["values"], each["sensitive"]),
            }
            module = {"address": each["module"], "resources": []}
            modules.setdefault(each["module"], module)["resources"].append(_given(entry))
        root = modules.pop("") | {"child_modules": list(modules.values())}
        return json.dumps({"format_version": "1.0", "values": {"root_module": root}})


def _given(entry):
    return {key: value for key, value in entry.items() if value is not None}


def _step(step):
    if isinstance(step, int):
        return {"type": "index", "value": {"value": step, "type": "number"}}
    return {"type": "get_attr", "value": step}


def _mask(value, paths):
    def inner(step):
        return _mask(value[step], [path[1:] for path in paths if path[0] == step])

    if () in paths:
        return True
    if isinstance(value, list):
        return [inner(index) for index in range(len(value))]
    return {key: inner(key) for key in value} if isinstance(value, dict) else False
