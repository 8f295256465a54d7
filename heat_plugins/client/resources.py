"""The resources of a stack and of its nested stacks, through Heat's API."""

import urllib.parse
from collections.abc import Collection, Iterator
from typing import Any

from oslo_utils import uuidutils

from heat_plugins.client.api import Heat, path_of
from heat_plugins.core.errors import RemoteError, unless_gone
from heat_plugins.core.protocol import NOT_APPLICABLE, STALLED_ATTRIBUTE, STATUS_KEY
from heat_plugins.core.status import Need

#: Heat lowers this to its own max_nested_stack_depth.
ALL_LEVELS = 100
#: Resources that are asked whether their engine lives.
MOST_ASKED = 4
DEPLOYMENTS = ("OS::MAAS::Deployment", "OS::MAAS::DeploymentGroup")
ENLISTING, MACHINE = ("OS::MAAS::MachineGroup",), "OS::MAAS::Machine"
REMOTE = "OS::Heat::Stack"


def link(item: dict[str, Any], relation: str) -> str:
    """The id of the stack that a link of a resource or an event points to."""
    hrefs = [link["href"] for link in item.get("links", []) if link["rel"] == relation]
    return hrefs[0].rpartition("/")[2] if hrefs else ""


def listed(heat: Heat, path: str) -> list[tuple[str, dict[str, Any]]]:
    """At every depth, each after its name, which is its way down from the top."""
    resources = []
    with unless_gone():
        resources = heat.get(f"{path}/resources", "resources", nested_depth=ALL_LEVELS)
    parents = {link(each, "nested"): each for each in resources if link(each, "nested")}

    def full_name(resource: dict[str, Any]) -> str:
        parent = parents.get(link(resource, "stack"))
        return (f"{full_name(parent)}/" if parent else "") + resource["resource_name"]

    return sorted(((full_name(each), each) for each in resources), key=lambda pair: pair[0])


def _innermost(heat: Heat, path: str, status: str) -> list[tuple[str, dict[str, Any]]]:
    found = [it for it in listed(heat, path) if it[1]["resource_status"].endswith(status)]
    explained = {link(each, "stack") for _, each in found}
    return [(name, each) for name, each in found if link(each, "nested") not in explained]


def failed(heat: Heat, path: str) -> list[dict[str, str]]:
    return [
        {
            "resource": name,
            "status": each["resource_status"],
            "reason": each["resource_status_reason"],
        }
        for name, each in _innermost(heat, path, "FAILED")
    ]


def in_progress(heat: Heat, path: str) -> list[str]:
    return [name for name, _ in _innermost(heat, path, "IN_PROGRESS")]


def is_busy(heat: Heat, stack: dict[str, Any]) -> bool:
    """Heat calls a stack FAILED at once, while its other resources finish what they began."""
    if stack["stack_status"].endswith("FAILED"):
        return bool(in_progress(heat, path_of(stack)))
    return stack["stack_status"].endswith("IN_PROGRESS")


def is_fixed(heat: Heat, stack: dict[str, Any]) -> bool:
    """Whether it keeps its resources until its next update. An alarm resizes a scaling group."""
    kinds = (resource["resource_type"] for _, resource in listed(heat, path_of(stack)))
    return not is_busy(heat, stack) and "OS::Heat::AutoScalingGroup" not in kinds


def stalled(heat: Heat, path: str) -> Iterator[dict[str, Any]]:
    """Resources of ours that are in progress under an engine that has died."""
    busy = [resource for _, resource in _innermost(heat, path, "IN_PROGRESS")]
    busy.sort(key=lambda resource: not resource["resource_type"].startswith("OS::MAAS::"))
    return (it for it in busy[:MOST_ASKED] if attribute(heat, it, STALLED_ATTRIBUTE) is True)


def deployments(
    heat: Heat, path: str, *, in_other_stacks: bool = True, also: Collection[str] = ()
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Deployments and groups, and others of our types that go by a name of the environment's.

    Heat lists the stack of an ``OS::Heat::Stack`` as one of its own, and not as a nested one.
    ``also`` names further types.
    """
    for name, resource in listed(heat, path):
        kind, physical_id = resource["resource_type"], resource["physical_resource_id"]
        mapped = not kind.startswith(("OS::", "AWS::")) and not link(resource, "nested")
        if not physical_id:
            continue
        if kind in (*DEPLOYMENTS, *also) or (
            mapped and attribute(heat, resource, STALLED_ATTRIBUTE) is not None
        ):
            yield name, resource
        elif in_other_stacks and (kind == REMOTE or mapped) and uuidutils.is_uuid_like(physical_id):
            if other := heat.find(physical_id):
                inner = deployments(heat, path_of(other), also=also)
                yield from ((f"{name}/{inner_name}", it) for inner_name, it in inner)
            elif kind == REMOTE:
                heat.warn(f"{name} is a stack in another region or cloud; ask there")


def signal(heat: Heat, resource: dict[str, Any], request: dict[str, Any]) -> None:
    heat.write("POST", f"{_path(resource)}/signal", request)


def offer(heat: Heat, resource: dict[str, Any], request: dict[str, Any]) -> bool:
    """Signal a resource. False if the request has nothing to do there."""
    try:
        signal(heat, resource, request)
    except RemoteError as error:
        if error.kind != NOT_APPLICABLE:
            raise
        return False
    return True


def last_request(heat: Heat, resource: dict[str, Any]) -> dict[str, Any] | None:
    """None if the resource has had none, or is gone."""
    return _told(heat, resource).get("request")


def status(heat: Heat, resource: dict[str, Any]) -> dict[str, Any] | None:
    """How far the resource is, and what it needs of a person. None if it has nothing to tell."""
    told = _told(heat, resource)
    if (found := told.get("status")) is None:
        return None
    if found["at_work"] and attribute(heat, resource, STALLED_ATTRIBUTE) is True:
        # What else it waits for would not be heard.
        need = Need.RESUME.asking("Its engine has died; go on with", "supervise", "--once")
        found |= {"needs": [need], "summary": f"{need['text']} `{need['command']}`"}
    return found | {"request": told.get("request")}


def _told(heat: Heat, resource: dict[str, Any]) -> dict[str, Any]:
    try:
        metadata = heat.get(f"{_path(resource)}/metadata", "metadata")
    except RemoteError as error:
        if error.status == 404:
            return {}
        raise
    return metadata.get(STATUS_KEY, {})


def attribute(heat: Heat, resource: dict[str, Any], name: str) -> Any:
    """None if the resource is gone, has no such attribute, or could not read it."""
    try:
        shown = heat.get(_path(resource), "resource", with_attr=name)
    except RemoteError as error:
        if error.status == 404:
            return None
        raise
    return (shown.get("attributes") or {}).get(name)


def _path(resource: dict[str, Any]) -> str:
    href = next(each["href"] for each in resource["links"] if each["rel"] == "self")
    path = urllib.parse.urlsplit(href).path
    return path[path.index("/stacks/") :]
