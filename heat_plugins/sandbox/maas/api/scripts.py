"""Commissioning, testing and release scripts."""

import base64
import re
from dataclasses import replace
from datetime import timedelta

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.forms import with_newlines
from heat_plugins.sandbox.maas.model import lookup, results
from heat_plugins.sandbox.maas.model.region import Revision, Script
from heat_plugins.sandbox.maas.replies import Refusal, Reply
from heat_plugins.sandbox.maas.routing import Call, route
from heat_plugins.sandbox.maas.views import times
from heat_plugins.sandbox.maas.views.region import View, fields

ONE = "scripts/{name}"

# The label of each number, and then other words for it.
_NUMBERED: dict[str, dict[int, tuple[str, ...]]] = {
    "type": {
        results.COMMISSIONING: ("Commissioning script", "commissioning", "commission"),
        results.TESTING: ("Testing script", "testing", "test"),
        results.RELEASE: ("Release script", "release"),
    },
    "hardware_type": {
        0: ("Node", "machine", "generic"),
        1: ("CPU", "processor"),
        2: ("Memory", "ram"),
        3: ("Storage", "disk"),
        4: ("Network", "interface"),
        5: ("GPU", "graphics"),
    },
    "parallel": {
        0: ("Disabled", "none"),
        1: ("Run along other instances of this script", "instance"),
        2: ("Run along any other script.", "any"),
    },
}
_FLAGS = ("destructive", "may_reboot", "recommission", "apply_configured_networking")


@route("GET", "scripts/")
def scripts(call: Call) -> list[View]:
    wanted = set(call.form.words("filters"))
    kinds = {name: _number(call, name, None) for name in ("type", "hardware_type")}
    call.form.check()
    found = lookup.having(call.world.scripts, **{k: v for k, v in kinds.items() if v is not None})
    return [_view(call, each) for each in found if not wanted or wanted & {each.name, *each.tags}]


@route("GET", ONE)
def read(call: Call) -> View:
    return _view(call, _script(call))


@route("GET", ONE, "download")
def download(call: Call) -> Reply:
    return Reply(200, _script(call).history[0].text.encode(), replies.BINARY)


@route("POST", "scripts/", admin=True)
def create(call: Call) -> View:
    call.form.require("name")
    _edit(call, script := Script(0, "", results.TESTING, [], []))
    script.id = call.world.next_id("script")
    call.world.scripts.append(script)
    return _view(call, script)


@route("PUT", ONE, admin=True)
def update(call: Call) -> View:
    script = _script(call)
    if script.default:
        for name in {*call.form.fields, *call.request.files} - {"tags", "timeout", "comment"}:
            call.form.error(name, "Not allowed to change on default scripts.")
    _edit(call, script)
    return _view(call, script)


@route("POST", ONE, "add_tag", admin=True)
@route("POST", ONE, "remove_tag", admin=True)
def tag(call: Call) -> View:
    script = _script(call)
    script.tags = call.retagged(script.tags)
    return _view(call, script)


@route("DELETE", ONE, admin=True)
def delete(call: Call) -> Reply:
    if (script := _script(call)).default:
        raise Refusal(400, "Unable to delete default script")
    call.world.scripts.remove(script)
    return replies.deleted()


def _script(call: Call) -> Script:
    return lookup.get(call.world.scripts, call.args["name"], "Script")


def _view(call: Call, item: Script) -> View:
    names = f"id name title description tags default for_hardware {' '.join((*_FLAGS, *_NUMBERED))}"
    history: list[View] = []
    for each in item.history:
        history.append(
            {"id": each.id, "comment": each.comment, "created": times.mail(each.created)}
        )
        if call.form.checkbox("include_script"):
            history[-1]["data"] = base64.b64encode(each.text.encode()).decode()
    return fields(item, names, f"scripts/{item.name}") | {
        "history": history,
        "timeout": str(timedelta(seconds=item.timeout)),
        **{name: {} for name in ("packages", "parameters", "results")},
        **{f"{name}_name": words[getattr(item, name)][0] for name, words in _NUMBERED.items()},
    }


def _number(call: Call, name: str, default: int | None) -> int | None:
    if not (text := call.form.text(name).lower()):
        return default
    for number, words in _NUMBERED[name].items():
        if text in (str(number), *map(str.lower, words)):
            return number
    if name == "type":
        call.form.error("script_type", "Script type must be commissioning, testing or release")
    else:
        call.form.error(name, f"'{text}' is not a valid {name}.")
    return default


def _edit(call: Call, old: Script) -> None:
    form, world, new = call.form, call.world, replace(old)
    text = call.request.files.get("script", b"").decode(errors="replace") or form.raw("script")
    text = with_newlines(text)
    if text and not (old.history and old.history[0].text == text):
        comment = form.text("comment") or None
        new.history = [Revision(world.next_id("revision"), text, world.now, comment), *old.history]
    if not new.history:
        form.error("script", "Must be given a value")
    elif not new.history[0].text.startswith("#!"):
        form.error("script", "Must start with shebang.")
    new.name = form.short_text("name") or old.name
    if new.name.isdecimal():
        form.error("name", "Cannot be a number.")
    elif new.name == "none" or re.search(r"[^\w.+:@%=/,-]", new.name):
        form.error("name", f"Name '{new.name}' contains disallowed characters or is reserved.")
    form.unique("name", "Script", lookup.first(world.scripts, name=new.name) not in (None, old))
    for name in _NUMBERED:
        setattr(new, name, _number(call, name, getattr(old, name)))
    for name in _FLAGS:
        setattr(new, name, form.checkbox(name, getattr(old, name)))
    if re.fullmatch(r"[0-9]{1,9}(:[0-9]{1,2}){0,2}", timeout := form.text("timeout")):
        new.timeout = sum(int(part) * 60**n for n, part in enumerate(timeout.split(":")[::-1]))
    elif timeout:
        form.error("timeout", "Enter a valid duration.")
    form.check()
    new.title = form.text("title", old.title)
    new.description = form.text("description", old.description)
    new.for_hardware = [w for w in form.words("for_hardware", old.for_hardware) if w != "[]"]
    # MAAS tags a script with its kind of hardware.
    implied = [_NUMBERED["hardware_type"][new.hardware_type][0].lower()]
    implied += ["destructive"] * new.destructive
    new.tags = list(dict.fromkeys(form.words("tags", old.tags) + implied))
    vars(old).update(vars(new))
