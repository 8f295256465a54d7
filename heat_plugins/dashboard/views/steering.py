"""Continue, stop, and the requests about members. Each shows what it will do before it does it."""

import dataclasses
from typing import Any

from django import shortcuts
from django.http import HttpRequest, HttpResponse
from horizon import messages

from heat_plugins.client import asking, resources
from heat_plugins.client.api import Heat, path_of
from heat_plugins.client.members import Chosen, Members
from heat_plugins.client.operations import Operator
from heat_plugins.client.progress import Progress
from heat_plugins.core.errors import PluginError
from heat_plugins.core.status import Need
from heat_plugins.dashboard import access
from heat_plugins.dashboard.fleets import Fleet, Group
from heat_plugins.dashboard.plans import ShownPlan


@dataclasses.dataclass(frozen=True)
class Request:
    action: str
    effect: str
    has_plan: bool = False
    wipes: bool = False


REQUESTS = {
    each.action: each
    for each in (
        Request(
            "approve",
            "Each member goes on to the reboot, reinstall or release that it waits for. "
            "A reinstall or a release wipes it.",
            wipes=True,
        ),
        Request(
            "hold",
            "Each member drains, and is then never powered, repaired, rolled, configured or "
            "picked for a shrink until you unhold it.",
        ),
        Request(
            "unhold",
            "Each member joins again once it is healthy. The next change brings it up to date.",
        ),
        Request("reboot", "Each member drains, and is switched off and on.", has_plan=True),
        Request("reinstall", "Each member drains, is wiped and is installed again.", True, True),
        Request(
            "replace",
            "Another machine is installed for each member, which then drains and is released.",
            has_plan=True,
            wipes=True,
        ),
    )
}


def back_to(request: HttpRequest, stack_id: str, message: str) -> HttpResponse:
    messages.success(request, message)
    return shortcuts.redirect("horizon:project:fleets:grid", stack_id)


def _require_as_shown(request: HttpRequest, group: Group) -> None:
    """A form that is sent again, or from an old tab, must not agree to what it never showed."""
    if request.method == "POST" and request.POST.get("version") != group.version:
        raise PluginError(
            f"Nothing more was sent, as an operation or a request has begun on {group.name} since "
            "this form was opened. If you sent the form before, it may be your own"
        )


@access.page
def pass_canary(request: HttpRequest, heat: Heat, stack_id: str) -> HttpResponse:
    access.require(request, "request")
    stack = access.own_stack(heat, stack_id)
    fleet = Fleet.read(heat, stack, members=False, only=request.GET.get("resource", ""))
    if not any(need["what"] == Need.CONTINUE for need in fleet.needs):
        raise PluginError(f"{fleet.name} is not waiting at that canary any more")
    [group] = fleet.groups
    _require_as_shown(request, group)
    if request.method != "POST":
        return access.render(request, "continue", "Continue the roll", stack=stack, group=group)
    resources.signal(heat, group.resource, {"action": "continue"})
    return back_to(request, stack_id, "The roll goes on.")


@access.page
def stop(request: HttpRequest, heat: Heat, stack_id: str) -> HttpResponse:
    access.require(request, "stop")
    stack = access.own_stack(heat, stack_id)
    if request.method != "POST":
        return access.render(request, "stop", f"Stop {stack['stack_name']}", stack=stack)
    outcome = Operator(heat, Progress(heat), stack["id"], 1, False, wait=False).stop()
    return back_to(request, stack_id, "It is stopping." if outcome.changed else "It was at rest.")


def _chosen(
    request: HttpRequest, heat: Heat, stack: dict[str, Any], action: str
) -> tuple[Group, Chosen]:
    """Of one resource, as two would work at the same time, each within a budget of its own."""
    if not (keys := set(request.GET.getlist("member"))):
        raise PluginError("Tick at least one member first")
    fleet = Fleet.read(heat, stack, members=True, only=request.GET.get("resource"))
    found = [each for each in fleet.members if each.is_deployment and each.key in keys]
    if keys - {each.key for each in found}:
        raise access.Missing(f"{fleet.name} has no such member; it may have been released")
    name, *others = sorted({each.row["resource"] for each in found})
    if others:
        raise PluginError(
            f"These are members of {name} and of {others[0]}; take one resource at a time"
        )
    [group] = (each for each in fleet.groups if each.name == name)
    _require_as_shown(request, group)
    if unfit := next((each for each in found if action not in each.requests), None):
        why = f"{name} is busy" if group.is_busy else f"it is {unfit.condition}"
        raise PluginError(f"Cannot {action} {unfit.name} now, as {why}")
    return group, Chosen(name, group.resource, {each.key: each.name for each in found})


@access.page
def ask(request: HttpRequest, heat: Heat, stack_id: str, action: str) -> HttpResponse:
    """The members that the address names are the request's permit."""
    if (kind := REQUESTS.get(action)) is None:
        raise access.Missing("There is no such request")
    access.require(request, "request")
    stack = access.own_stack(heat, stack_id)
    group, chosen = _chosen(request, heat, stack, action)
    members = Members(heat, path_of(stack))
    if request.method != "POST":
        plan = ShownPlan(members.plan([chosen], action)) if kind.has_plan else None
        count = len(chosen.members)
        who = next(iter(chosen.members.values())) if count == 1 else f"{count} members"
        context = {"stack": stack, "kind": kind, "group": group, "chosen": chosen, "plan": plan}
        return access.render(request, "request", f"{action.capitalize()} {who}", 200, **context)
    if action == "approve":
        members.approve(chosen, wait=False)
    else:
        options = {
            "hold": {"reason": request.POST.get("reason", "").strip() or None},
            "reboot": {"hard": "hard" in request.POST or None},
        }
        asking.send(heat, chosen.resource, chosen.request(action, **options.get(action, {})))
    return back_to(request, stack_id, f"The request to {action} was sent.")
