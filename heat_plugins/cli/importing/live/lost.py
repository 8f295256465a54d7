"""Machines that Heat deployed and no longer knows, as resources that take them back."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

from heat_plugins.cli.importing import vetting
from heat_plugins.cli.importing.draft import Draft, Place
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.ownership import IfExists
from heat_plugins.deployment.plan.identity import Identity
from heat_plugins.deployment.plan.machine_spec import TRANSPORT
from heat_plugins.deployment.resources.deployment import Deployment
from heat_plugins.deployment.resources.group import DeploymentGroup
from heat_plugins.loadbalancer.targets import TARGET
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.provenance import Provenance, is_protected

#: Gives the properties that describe the install and the annotations that the machines share.
Describe = Callable[[Sequence[Machine]], dict[str, Any]]


def add_resources(draft: Draft, members: dict[Any, Machine], describe: Describe) -> None:
    """One for each resource that there was. ``members`` is by what a template calls each."""
    by_mark = collections.defaultdict(list)
    for name, machine in members.items():
        by_mark[Provenance.on(machine).mark].append(name)
    for names in by_mark.values():
        names.sort(key=lambda name: Identity.parse(members[name].annotations).index or 0)
        _add(draft, names, [members[name] for name in names], describe)


def _add(draft: Draft, names: list[Any], found: list[Machine], describe: Describe) -> None:
    held = Provenance.on(found[0])
    identities = [Identity.parse(machine.annotations) for machine in found]
    first = next((it for it in identities if it.index is not None), identities[0])
    single = first.single and len(found) == 1
    resource = draft.add(
        Deployment if single else DeploymentGroup,
        held.resource,
        {
            **describe(found),
            TRANSPORT: "POLL_TEMP_URL" if any(it.agent for it in identities) else None,
            "load_balancers": _targets(draft, held, first.load_balancers or []),
            "address_subnet": first.address_subnet,
            "protect": any(map(is_protected, found)) or None,
            **({"machine": names[0]} if single else {"machines": names}),
        },
        name=held.resource,
        place=Place(found[0].zone or "", found[0].pool or ""),
        comment=f"It was {held}, in project {held.project}. Add its user_data, interfaces, "
        "software_configs and release before you create it.",
    )
    resource.properties["if_exists"] = IfExists.TAKE_OVER.value
    resource.was = held
    draft.note(held, "Heat no longer has it, so the import takes its machines over")
    if unknown := [m.hostname for m, it in zip(found, identities, strict=True) if it.index is None]:
        draft.note(held, f"the index, nodes and agent of {', '.join(unknown)} are unknown")


def _targets(draft: Draft, held: Provenance, targets: list[Any]) -> list[Any]:
    try:
        vetting.cleaned(DeploymentGroup, "load_balancers", targets)
        if not all(isinstance(target, dict) for target in targets):
            raise InvalidProperty("load_balancers", "its annotation was edited")
    except InvalidProperty as error:
        draft.skip(f"a property of {held}", str(error))
        return []
    return [
        {key: value for key, value in target.items() if value != TARGET.schema[key].default}
        for target in targets
    ]
