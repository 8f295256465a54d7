"""Starting a commissioning, waiting for it, and saying why it failed."""

import re
from typing import Any

from heat_plugins.core import http, schema
from heat_plugins.core.errors import InvalidProperty, Overdue, PluginError
from heat_plugins.core.listing import first_few
from heat_plugins.core.steps import Steps
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Progress, Status, Transition
from heat_plugins.maas.watch import Watch

FAILED = frozenset({Status.FAILED_COMMISSIONING, Status.FAILED_TESTING})
SCRIPTS_SHOWN = 5

OPTIONS = schema.mapping(
    "How to commission. A change applies to the next commissioning, and starts none.",
    {
        "scripts": schema.listing(
            "Names or tags of commissioning scripts to run beside the built-in ones.",
            schema.text(longest=255),
        ),
        "testing_scripts": schema.listing(
            "Names or tags of tests. An empty list runs none. Default: MAAS's own choice.",
            schema.text(longest=255),
        ),
        "enable_ssh": schema.boolean("Leave the machine on afterwards, with SSH."),
        "skip_bmc_config": schema.boolean("Keep MAAS from making its own account on the BMC."),
        "skip_networking": schema.boolean(
            "Keep interfaces and links as they are. Default: true for a machine that has been "
            "commissioned before, else false."
        ),
        "skip_storage": schema.boolean("Keep disks and their layout as they are."),
    },
)


def vet(options: dict[str, Any] | None) -> None:
    for key in ("scripts", "testing_scripts"):
        for name in (options or {}).get(key) or []:
            if not name or re.search(r"[,\x00-\x1f]", name):
                cause = f"{name!r} must be one name or tag; list each on its own"
                raise InvalidProperty(f"commissioning.{key}", cause)


def start(maas: Maas, machine: Machine, options: dict[str, Any] | None, *, again: bool) -> Machine:
    params = {key: value for key, value in (options or {}).items() if value is not None}
    if again:
        # Otherwise MAAS drops the links that other resources have made.
        params.setdefault("skip_networking", True)
    # MAAS reads only the last of repeated values here.
    params["commissioning_scripts"] = ",".join(params.pop("scripts", [])) or None
    if "testing_scripts" in params:
        params["testing_scripts"] = ",".join(params["testing_scripts"]) or "none"
    return machines.act(maas, machine.system_id, "commission", params)


def test_again(maas: Maas, machine: Machine, options: dict[str, Any] | None) -> Machine:
    """MAAS refuses to commission a machine that has failed its tests."""
    options = options or {}
    if (scripts := options.get("testing_scripts")) == []:
        return machines.act(maas, machine.system_id, "override_failed_testing")
    params = {
        "testing_scripts": scripts and ",".join(scripts),
        "enable_ssh": options.get("enable_ssh"),
    }
    return machines.act(maas, machine.system_id, "test", params)


def finish(maas: Maas, machine: Machine, deadline: float) -> Steps[Machine]:
    """The machine once it has passed. Someone may have allocated it by then."""
    if machine.status in Transition.COMMISSION.working:
        try:
            found = yield from Watch.of(maas).until(
                machine.system_id, Transition.COMMISSION.working, deadline
            )
        except Overdue:
            latest = machines.read(maas, machine.system_id) or machine
            raise PluginError(f"commissioning timed out: {explain(maas, latest)}") from None
        if found is None:
            raise PluginError(f"{machine} was deleted from MAAS while it was being commissioned")
        machine = found
    if machine.status is Status.NEW:
        raise PluginError(f"commissioning was aborted: {explain(maas, machine)}")
    if Transition.COMMISSION.progress(machine.status) is Progress.FAILED:
        raise PluginError(f"commissioning failed: {explain(maas, machine)}")
    return machine


def explain(maas: Maas, machine: Machine) -> str:
    testing = machine.status in (Status.TESTING, Status.FAILED_TESTING)
    current = "current-testing" if testing else "current-commissioning"
    try:
        results = maas.get(("nodes", machine.system_id, "results", current))["results"]
        notable = [
            f"{result['name']} ({result['status_name'].lower()})"
            for result in results
            if result["status_name"].startswith(("Failed", "Timed out", "Running"))
        ]
    except (PluginError, KeyError, TypeError):
        notable = []
    scripts = http.readable(first_few(notable, SCRIPTS_SHOWN))
    return machines.explain(maas, machine, scripts and f"Scripts: {scripts}")
