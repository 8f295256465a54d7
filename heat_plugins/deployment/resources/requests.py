"""What a signal can ask of a Deployment or a group."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from heat_plugins.core import clock, ledger, requests, retry
from heat_plugins.core.engine import gates
from heat_plugins.core.engine.database import StackRow
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.listing import summarize
from heat_plugins.core.protocol import NO_CANARY, NO_REPAIR
from heat_plugins.core.requests import Request
from heat_plugins.deployment.apply import waves
from heat_plugins.deployment.plan import repair
from heat_plugins.deployment.plan.state import MemberState, by_name
from heat_plugins.deployment.resources import watching

if TYPE_CHECKING:
    from heat_plugins.deployment.resources.base import GroupResource

STEPS = ("reboot", "reinstall", "replace")
ACTIONS = (*STEPS, "approve", "continue", "repair")
MOST_NAMED = 1000


def accept(resource: "GroupResource", action: str, details: Mapping[str, Any]) -> str | None:
    """The words for an event, if anything came of it."""
    if resource.external_id is not None:
        raise PluginError("a resource with an external_id takes no request")
    if action in (*STEPS, "approve"):
        names = _names(details)
        return _approve(resource, names) if action == "approve" else _ask(resource, action, names)
    if "machines" in details:
        raise PluginError(f"machines: {action} is for the whole resource, and takes no names")
    return _continue(resource) if action == "continue" else _repair(resource)


def _names(details: Mapping[str, Any]) -> list[str]:
    names = details.get("machines")
    is_list = isinstance(names, list) and all(isinstance(name, str) for name in names)
    if not (names and is_list and len(names) <= MOST_NAMED):
        raise PluginError(f"machines: must list 1 to {MOST_NAMED} hostnames or system ids")
    return names


def _find(names: list[str], states: list[MemberState]) -> list[MemberState]:
    known = by_name(states)
    if unknown := [repr(name[:64]) for name in names if name.lower() not in known]:
        raise PluginError(f"machines: this resource has no member {summarize(unknown, ', ')}")
    return [known[name.lower()] for name in names]


def _ask(resource: "GroupResource", action: str, names: list[str]) -> str:
    named = _find(names, resource.places())
    with requests.at_rest(resource) as root:
        _start(resource, root, action, {state.index: action.upper() for state in named})
    return f"{action} {summarize(map(str, named), ', ')}"


def _start(resource: "GroupResource", root: StackRow, action: str, steps: dict[int, str]) -> None:
    """What the plan refuses is refused here, and so leaves the stack as it is."""
    request = Request(action, resource.uuid, steps, since=root.template)
    changes = retry.read(lambda: resource.foresee_request(request))
    if refused := [change for change in changes if change.action == "REFUSE"]:
        raise PluginError("; ".join(refused[0].reasons))
    requests.start(resource, root, request)


def _approve(resource: "GroupResource", names: list[str]) -> str:
    named = _find(names, [*resource.places(), *watching.in_before_release(resource)])
    if idle := [str(state) for state in named if not state.gate]:
        raise PluginError(f"{summarize(idle, ', ')} is not waiting in before_release")
    for state in named:
        gates.open_gate(resource, str(state.gate))
    return f"approve {summarize(map(str, named), ', ')}"


def _continue(resource: "GroupResource") -> str:
    token = resource.ledger.get(waves.CANARY, {}).get("gate")
    if not (token and resource.status == resource.IN_PROGRESS):
        raise PluginError(f"{resource.name} {NO_CANARY}")
    gates.open_gate(resource, token)
    return "continue"


def _repair(resource: "GroupResource") -> str | None:
    if (options := resource.wanted["repair"]) is None:
        raise PluginError(f"{resource.name} {NO_REPAIR}")
    memory = ledger.ResourceLedger(resource, repair.KEY)
    with requests.at_rest(resource) as root:
        troubles = retry.read(resource.troubles)
        records = {int(i): repair.Record(*it) for i, it in memory.get("places", {}).items()}
        unhealthy = {index: trouble.can_reboot for index, trouble in troubles.items()}
        decision = repair.decide(options, records, unhealthy, round(clock.now()))
        story = None
        if decision.steps:
            story = "repair: " + summarize(
                f"{it} {troubles[i]}" for i, it in decision.steps.items()
            )
            try:
                _start(resource, root, "repair", decision.steps)
            except PluginError as error:
                if isinstance(error, RemoteError):
                    raise
                story = f"cannot {story}: {error}"
        elif decision.stalled not in (None, memory.get("stalled")):
            sick = summarize(map(str, troubles.values()), ", ")
            story = f"no repair, as {decision.stalled}: {sick}"
        if records or decision.records:
            places = {i: dataclasses.astuple(it) for i, it in decision.records.items()}
            memory.put(places=places, stalled=decision.stalled)
    return story
