"""A template that catches up with MAAS, as after a network card was swapped, is no change."""

from collections.abc import Iterator
from typing import Any

from heat_plugins.core.errors import PluginError
from heat_plugins.deployment.plan.identity import Identity, fingerprint
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.deployment.plan.machine_spec import MachineSpec
from heat_plugins.deployment.plan.spec import GroupSpec
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.maas.network import plan as network

_KEY = "interfaces"


def amended(spec: GroupSpec, line: Line) -> Line:
    return _with_interfaces(spec, _with_later_install(spec, line))


def _with_later_install(spec: GroupSpec, line: Line) -> Line:
    """After a restore of Heat's database, the machine may have a later install than is stored."""
    state, machine = line.state, line.observation.found
    if state.revision is None or state.adopted or not (machine and line.observation.ours):
        return line
    noted = Identity.parse(machine.annotations)
    if not noted.user_data or noted.user_data == fingerprint(spec.secret, machine, state.revision):
        return line
    wanted = spec.machine(state).revision()
    if noted.user_data != fingerprint(spec.secret, machine, wanted):
        return line
    revision = {name: each for name, each in state.revision.items() if name != "user_data"}
    revision |= {name: each for name, each in wanted.items() if name == "user_data"}
    if state.agent and noted.agent not in (None, state.agent):
        line = line.with_state(agent=noted.agent, inbox=None)
    return line.with_state(revision=revision)


def _with_interfaces(spec: GroupSpec, line: Line) -> Line:
    """With the new ``interfaces`` as what is installed, if the machine's record has those."""
    state, machine = line.state, line.observation.found
    if state.revision is None or not (machine and machine.interfaces):
        return line
    # What an adopted machine has was only ever the template's word.
    if not (state.adopted or (spec.props[_KEY] and _KEY in state.revision)):
        return line
    wanted = spec.machine(state)
    if (new := wanted.revision().get(_KEY)) == state.revision.get(_KEY):
        return line
    if not (state.adopted or _has_only_new_values(spec, state)):
        return line
    try:
        differs = network.differences(machine, wanted.interfaces(machine))
    except PluginError:
        return line
    rest = {name: each for name, each in state.revision.items() if name != _KEY}
    return line if differs else line.with_state(revision=rest | ({_KEY: new} if new else {}))


def _has_only_new_values(spec: GroupSpec, state: MemberState) -> bool:
    """The record cannot show that a setting which we installed has been dropped."""
    if not (spec.earlier and state.revision):
        return False
    props, size = spec.earlier()
    before = MachineSpec(props, state.index, (size.named or {}).get(state.name or "", {}))
    same_shape = set(_paths(props[_KEY])) <= set(_paths(spec.props[_KEY]))
    return same_shape and before.revision().get(_KEY) == state.revision[_KEY]


def _paths(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(item, f"{path}/{key}")
    elif value is not None and value is not False:
        yield path
