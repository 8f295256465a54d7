"""A template that catches up with MAAS, as after a network card was swapped, is no change."""

from collections.abc import Iterator
from typing import Any

from heat_plugins.core.errors import PluginError
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.deployment.plan.machine_spec import MachineSpec
from heat_plugins.deployment.plan.spec import GroupSpec
from heat_plugins.maas.network import plan as network

_KEY = "interfaces"


def amended(spec: GroupSpec, line: Line) -> Line:
    """With the new ``interfaces`` as what is installed, if the machine's record has those."""
    state, machine = line.state, line.observation.found
    if not (
        spec.props[_KEY] and spec.earlier and state.revision and machine and machine.interfaces
    ):
        return line
    wanted, installed = spec.machine(state), state.revision.get(_KEY)
    if installed in (None, new := wanted.revision()[_KEY]):
        return line
    props, size = spec.earlier()
    before = MachineSpec(props, state.index, (size.named or {}).get(state.name or "", {}))
    # The record cannot show that a setting has been dropped, so only values may have changed.
    same_shape = set(_paths(props[_KEY])) <= set(_paths(spec.props[_KEY]))
    if not same_shape or before.revision().get(_KEY) != installed:
        return line
    try:
        differs = network.differences(machine, wanted.interfaces(machine))
    except PluginError:
        return line
    return line if differs else line.with_state(revision=state.revision | {_KEY: new})


def _paths(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(item, f"{path}/{key}")
    elif value is not None and value is not False:
        yield path
