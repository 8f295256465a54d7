"""The pages that only read."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from heat_plugins.client.api import Heat, path_of
from heat_plugins.client.members import Members
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.dashboard import access, fleets, history, members
from heat_plugins.dashboard.fleets import Fleet, Group
from heat_plugins.dashboard.members import Member
from heat_plugins.dashboard.views.steering import REQUESTS

ROWS_A_PAGE = 100


@require_safe
@access.page
def index(request: HttpRequest, heat: Heat) -> HttpResponse:
    found = fleets.of_project(heat)
    busy = any(fleet.is_busy for fleet in found)
    return access.render(request, "index", "Fleets", fleets=found, busy=busy)


def _fleet_page(request: HttpRequest, name: str, fleet: Fleet, **context: Any) -> HttpResponse:
    context |= {"fleet": fleet, "stack": fleet.stack, "tab": name, "busy": fleet.is_busy}
    return access.render(request, name, fleet.name, **context)


@require_safe
@access.page
def grid(request: HttpRequest, heat: Heat, stack_id: str) -> HttpResponse:
    fleet = Fleet.read(heat, access.own_stack(heat, stack_id), members=True)
    return _fleet_page(request, "grid", fleet)


@require_safe
@access.page
def table(request: HttpRequest, heat: Heat, stack_id: str) -> HttpResponse:
    fleet = Fleet.read(heat, access.own_stack(heat, stack_id), members=True)
    wanted = {name: request.GET.get(name, "") for name in ("search", "look", "resource")}
    words = wanted["search"].lower().split()
    found = [
        each
        for each in fleet.members
        if wanted["look"] in ("", each.look.key)
        and wanted["resource"] in ("", each.row["resource"])
        and each.matches(words)
    ]
    page = Paginator(found, ROWS_A_PAGE).get_page(request.GET.get("page"))
    offered = {action for each in page for action in each.requests}
    query = request.GET.copy()
    query.pop("page", None)
    return _fleet_page(
        request,
        "table",
        fleet,
        page=page,
        wanted=wanted,
        query=query.urlencode(),
        looks=members.LOOKS,
        requests=[each for each in REQUESTS.values() if each.action in offered],
    )


@require_safe
@access.page
def events(request: HttpRequest, heat: Heat, stack_id: str) -> HttpResponse:
    fleet = Fleet.read(heat, access.own_stack(heat, stack_id), members=False)
    return _fleet_page(
        request, "events", fleet, events=history.of_fleet(heat, path_of(fleet.stack))
    )


def _find(request: HttpRequest, heat: Heat, stack_id: str) -> tuple[Fleet, Group, Member]:
    stack = access.own_stack(heat, stack_id)
    fleet = Fleet.read(heat, stack, members=True, only=request.GET.get("resource", ""))
    for each in fleet.members:
        if each.key == request.GET.get("member"):
            return fleet, fleet.groups[0], each
    raise access.Missing(f"{fleet.name} has no such member; it may have been released")


def _member_page(
    request: HttpRequest, name: str, fleet: Fleet, shown: Member, **context: Any
) -> HttpResponse:
    context |= {"fleet": fleet, "stack": fleet.stack, "tab": name, "busy": fleet.is_busy}
    requests = [REQUESTS[action] for action in shown.requests]
    return access.render(request, name, shown.name, member=shown, requests=requests, **context)


@require_safe
@access.page
def member(request: HttpRequest, heat: Heat, stack_id: str) -> HttpResponse:
    fleet, group, shown = _find(request, heat, stack_id)
    past = history.of_member(heat, path_of(fleet.stack), group.resource, shown.name)
    return _member_page(request, "member", fleet, shown, events=past)


@require_safe
@access.page
def log(request: HttpRequest, heat: Heat, stack_id: str) -> HttpResponse:
    fleet, group, shown = _find(request, heat, stack_id)
    try:
        text = Members(heat, path_of(fleet.stack), group.name).log(shown.key)
    except RemoteError:
        raise
    except PluginError as error:
        return _member_page(request, "log", fleet, shown, error=error)
    return _member_page(request, "log", fleet, shown, log=text)
