"""The results of the scripts that a machine ran."""

import base64

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.api import access
from heat_plugins.sandbox.maas.model import lookup, results
from heat_plugins.sandbox.maas.model.nodes import Node, ScriptResult, ScriptSet
from heat_plugins.sandbox.maas.replies import Refusal, Reply
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import times
from heat_plugins.sandbox.maas.views.region import View, fields

_TYPES = ("Commissioning", "Installation", "Testing", "Release")


@route("GET", "nodes/{node}/results/")
def script_sets(call: Call) -> list[View]:
    node, wanted = access.viewable(call, None), call.form.text("type").lower()
    kinds = [
        kind for number, kind in enumerate(_TYPES) if wanted in ("", str(number), kind.lower())
    ]
    if not kinds:
        raise Refusal(400, "Result type must be commissioning, testing, installation or release.")
    return [_view(call, node, each) for each in node.script_sets if each.type in kinds]


@route("GET", "nodes/{node}/results/{id}/")
def script_set(call: Call) -> View:
    node = access.viewable(call, None)
    return _view(call, node, _find(node, call.args["id"]))


@route("GET", "nodes/{node}/results/{id}/", "download")
def download(call: Call) -> Reply:
    found = _filtered(call, _find(access.viewable(call, None), call.args["id"]))
    if len(found) == 1:
        return Reply(200, found[0].output.encode(), replies.BINARY)
    text = "".join(f"{f' {result.name} ':-^80}\n{result.output}\n" for result in found)
    return Reply(200, text.encode(), replies.BINARY)


def _find(node: Node, key: str) -> ScriptSet:
    if key.isdecimal():
        return lookup.get(node.script_sets, key, "ScriptSet")
    if key not in ("current-commissioning", "current-testing", "current-installation"):
        raise Refusal(400, f'Unknown id "{key}"')
    if not (found := node.current_set(key.removeprefix("current-").capitalize())):
        raise Refusal(400, f"No {key.replace('-', ' ')} script set exists for this node.")
    return found


def _filtered(call: Call, item: ScriptSet) -> list[ScriptResult]:
    wanted = call.form.words("filters")
    found = [each for each in item.results if not wanted or {each.name, str(each.id)} & set(wanted)]
    return sorted(found, key=lambda result: result.name)


def _view(call: Call, node: Node, item: ScriptSet) -> View:
    status = results.overall(item.results)
    ended = None if item.ended is None else times.mail(item.ended)
    period = {"started": ended and times.mail(item.created), "ended": ended, "runtime": ""}
    shown = []
    for result in _filtered(call, item):
        view: View = period | {
            "id": result.id,
            "name": result.name,
            "created": times.mail(item.created),
            "updated": ended or times.mail(item.created),
            "status": results.STATUS_NUMBERS[result.status],
            "status_name": result.status,
            "exit_status": {"Passed": 0, "Failed": 1}.get(result.status),
            "starttime": item.created,
            "endtime": item.ended,
            "estimated_runtime": "Unknown",
            "parameters": {},
            "script_id": result.script_id,
            "script_revision_id": None,
            "suppressed": False,
        }
        if call.form.checkbox("include_output"):
            output = base64.b64encode(result.output.encode()).decode()
            view |= {"output": output, "stdout": output, "stderr": "", "result": ""}
        shown.append(view)
    return (
        fields(item, "id", f"nodes/{node.system_id}/results/{item.id}/")
        | period
        | {
            "system_id": node.system_id,
            "type": _TYPES.index(item.type),
            "type_name": item.type,
            "status": results.STATUS_NUMBERS[status],
            # An empty set has status -1, which MAAS uses as an index into its list of names.
            "status_name": status
            if item.results
            else "Failed to apply custom network configuration",
            "last_ping": ended,
            "results": shown,
        }
    )
