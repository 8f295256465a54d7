"""Whether the engine that is running has our types, as Heat's API tells it."""

import collections
import urllib.parse
from typing import Any

from heat_plugins import catalog
from heat_plugins.cli.checks.finding import Check, Findings
from heat_plugins.cli.checks.installation import CLIENTS
from heat_plugins.cli.checks.site import CREDENTIALS, RESTART, Site
from heat_plugins.client import api
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.listing import first_few


def types(site: Site, check: Check) -> Findings:
    ours = catalog.resource_types()
    found = collections.defaultdict(list)
    try:
        if site.heat is None:
            yield check.skip("no OpenStack credentials were given", CREDENTIALS)
            return
        listed = site.heat.get("/resource_types", "resource_types")
        for name, kind in ours.items():
            found[_state(site.heat, name, kind, name in listed)].append(name)
    except PluginError as error:
        yield check.fail(error, f"see that heat-api and heat-engine are up, and {CREDENTIALS}")
        return

    def some(state: str) -> str:
        return first_few(found[state], 3)

    everywhere = "install this version of heat-plugins on every engine host"
    if found["absent"]:
        yield check.fail(
            f"the running engine lacks {some('absent')}",
            f"{everywhere}, set plugin_dirs and {RESTART}; its log says why a plugin did not load",
        )
    if found["no client"]:
        yield check.fail(
            f"the running engine has no heat.clients entry point for {some('no client')}",
            f"{everywhere}, with pip, and {RESTART}",
        )
    if found["different"]:
        yield check.fail(
            f"the running engine has other properties for {some('different')}",
            f"{everywhere}, and {RESTART}",
        )
    if not (found["absent"] or found["no client"] or found["different"]):
        notes = [f"it lists {len(found['listed'])} of the {len(ours)} types"]
        if found["denied"]:
            notes.append(f"policy hides {len(found['denied'])} from you")
        if found["no service"]:
            notes.append(f"the catalog has no service for {some('no service')}")
        yield check.ok("; ".join(notes))


def _state(heat: api.Heat, name: str, kind: Any, listed: bool) -> str:
    """Heat's list leaves a type out for several reasons; its schema's reply says which."""
    try:
        theirs = heat.get(f"/resource_types/{urllib.parse.quote(name, safe='')}", "properties")
    except RemoteError as error:
        if error.gone:
            return "absent"
        if error.status == 403 and not listed:
            return "denied"
        if "HEAT-E99001" in error.detail:
            return "no client" if kind.default_client_name in CLIENTS else "no service"
        raise
    shown = {
        key
        for key, schema in kind.properties_schema.items()
        if schema.implemented and schema.support_status.status != "HIDDEN"
    }
    if shown != theirs.keys():
        return "different"
    return "listed" if listed else "absent"
