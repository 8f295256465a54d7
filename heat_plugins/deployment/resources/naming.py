"""Which member a name means. It is the machine that has the name now, in MAAS."""

from collections.abc import Sequence

from heat_plugins.deployment.plan.state import MemberState, going_by
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas


def members_named(
    maas: Maas, names: Sequence[str], states: Sequence[MemberState]
) -> dict[str, list[MemberState]]:
    """For each name, the members that go by it: one, unless it is a stranger's or ambiguous."""
    by_id = {state.system_id: state for state in states}
    found = {name: [by_id[name.lower()]] for name in names if name.lower() in by_id}
    present = machines.resolve_all(maas, [name for name in names if name not in found])
    for name, machine in present.items():
        found[name] = [by_id[machine.system_id]] if machine.system_id in by_id else []
    # A stored name counts only for a machine that MAAS no longer has.
    stored = {name: going_by(name, list(by_id.values())) for name in names if name not in found}
    suspects = {state.system_id for each in stored.values() for state in each}
    renamed = {machine.system_id for machine in machines.by_ids(maas, sorted(suspects))}
    return found | {
        name: [state for state in each if state.system_id not in renamed]
        for name, each in stored.items()
    }
