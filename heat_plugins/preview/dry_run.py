"""Putting a plan into the replies of Heat's dry runs, which have no hook for a plugin.

Heat's preview leaves references unresolved, misreads scaling groups and never asks a resource that
would be deleted. So the plan is made by a walk of our own, and added to what Heat says.
"""

import json
from collections.abc import Callable
from typing import Any

from oslo_log import log

from heat_plugins.core import consent, ledger
from heat_plugins.core.engine import database, heat_preview
from heat_plugins.core.errors import PluginError
from heat_plugins.core.protocol import KEEP_PERMIT, PERMIT_FILE, PLAN_DELETE, PLAN_KEY, REQUEST_FILE
from heat_plugins.preview.walk import plan_stack

LOG = log.getLogger(__name__)


_OUR_TYPES = ("OS::MAAS::", "OS::Nova::Compute")


def install() -> None:
    heat_preview.on_update_preview(_add_to_update)
    heat_preview.on_create_preview(_add_to_create)


def _add_to_update(stored: Any, new: Any, attach: Callable[[str, dict[str, Any]], None]) -> None:
    """Each top-level resource carries the lines of all that is below it, in its metadata."""
    names = list(dict.fromkeys([*new.resources, *stored.resources]))
    if not names or not (_mentions_us(new) or database.tree_has_data(stored.id, ledger.KEY)):
        return
    if new.t.files.get(REQUEST_FILE) == KEEP_PERMIT:
        consent.keep_for_delete(stored.id, new.t.files.get(PERMIT_FILE, ""))
        return
    whole = _plan(stored, new)
    by_name: dict[str, list[Any]] = {names[0]: []}
    for line in whole.get("machines", []):
        top = line["resource"].partition("/")[0]
        by_name.setdefault(top if top in names else names[0], []).append(line)
    for name, lines in by_name.items():
        attach(name, {PLAN_KEY: whole | {"machines": lines}})


def _add_to_create(new: Any) -> dict[str, Any]:
    return {PLAN_KEY: _plan(None, new)} if _mentions_us(new) else {}


def _mentions_us(stack: Any) -> bool:
    files = stack.t.files
    texts = (json.dumps(stack.t.t, default=str), *(files[name] or "" for name in files))
    return REQUEST_FILE in files or any(it in text for text in texts for it in _OUR_TYPES)


def _plan(stored: Any, new: Any) -> dict[str, Any]:
    """A plan that cannot be made must not spoil the rest of Heat's reply."""
    try:
        plan = plan_stack(stored, new, deleting=new.t.files.get(REQUEST_FILE) == PLAN_DELETE)
    except PluginError as error:
        return {"error": str(error)}
    except Exception as error:
        LOG.exception("Could not plan stack %s", new.name)
        return {"error": f"{type(error).__name__}; the engine's log has the details"}
    lines = [{"resource": it.resource, **it.change.as_json()} for it in plan.entries]
    return {"machines": lines, "requested": plan.has_had_a_request}
