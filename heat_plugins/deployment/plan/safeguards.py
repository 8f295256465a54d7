"""What a whole plan must pass: protect, the permit, restricted_actions and the preflight.

Like the planner, they make no request.
"""

import dataclasses
import ipaddress
from collections.abc import Collection

from heat_plugins.core import errors
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.fleet import safeguards
from heat_plugins.core.fleet.plan import Action
from heat_plugins.deployment.plan import deployable, erasing, user_data
from heat_plugins.deployment.plan.lines import Line
from heat_plugins.deployment.plan.machine_spec import STAND_IN
from heat_plugins.deployment.plan.observation import Catalog
from heat_plugins.deployment.plan.spec import GroupSpec
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.maas.api import images, names
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.network import plan as network
from heat_plugins.maas.provenance import is_locked_by_hand


def apply(spec: GroupSpec, lines: list[Line], catalog: Catalog | None) -> list[Line]:
    """The same lines, with those that may not be carried out refused."""
    lines = _restrict(spec, [_with_way_out(spec, it) for it in of_wipes(spec, lines)])
    leaving = {at for it in lines if it.goes_first for at in it.observation.machine.ip_addresses}
    lines = [_preflight(spec, it, catalog, leaving) if it.installs else it for it in lines]
    return with_notes(spec, lines, catalog)


def with_notes(spec: GroupSpec, lines: list[Line], catalog: Catalog | None) -> list[Line]:
    """Each wipe says what becomes of the disks."""
    return [_with_notes(spec, line, catalog) if line.wipes else line for line in lines]


def _with_way_out(spec: GroupSpec, line: Line) -> Line:
    """While a resource is marked unhealthy, even the update that lifts ``protect`` would wipe."""
    if not (spec.unhealthy and line.remedy == safeguards.LIFT_PROTECT):
        return line
    remedy = "first run `openstack stack resource mark unhealthy --reset`, and then lift protect"
    return dataclasses.replace(line, remedy=remedy)


def _with_notes(spec: GroupSpec, line: Line, catalog: Catalog | None) -> Line:
    final = line.action is not Action.REINSTALL
    notes = erasing.notes(
        spec.props["release"] or {},
        line.observation.found,
        final=final,
        maas_erases=bool(catalog and catalog.erases),
        is_shared=spec.least_erase(line.state, line.observation.found) is not None,
    )
    # A dry run reads only so many machines, and Heat does not store their pools.
    if final and not notes and line.observation.assumed and spec.erases_some_pool():
        notes = ["its disks are erased if it is in a shared pool"]
    return dataclasses.replace(line, notes=tuple(notes))


def of_wipes(spec: GroupSpec, lines: list[Line]) -> list[Line]:
    return safeguards.apply(lines, protect=spec.protect, permit=spec.permit)


def _restrict(spec: GroupSpec, lines: list[Line]) -> list[Line]:
    if spec.may_replace:
        return lines
    # Shrinking replaces nothing, but a release beside an addition does.
    swapping = any(line.action is Action.ADD for line in lines)
    return [
        line.refused(str(errors.restricted(f"{line.action.lower()} {line.state}")))
        if line.loses_data and (line.installs or swapping)
        else line
        for line in lines
    ]


def _preflight(
    spec: GroupSpec, line: Line, catalog: Catalog | None, leaving: Collection[str]
) -> Line:
    on_this_machine = (
        line.seen
        and not line.seen.assumed
        and line.action is not Action.REPLACE
        and not line.obstacle
    )
    machine = line.seen.found if line.seen and on_this_machine else None
    try:
        if machine and line.wipes:
            if not spec.access.reaches(machine):
                raise spec.access.unknown(str(line.state))
            if is_locked_by_hand(machine):
                raise PluginError(f"cannot reinstall {machine}: it is locked in MAAS")
            erases = bool(catalog and catalog.erases)
            erasing.prove_reinstall(spec.props, machine, maas_erases=erases)
        if catalog is not None:
            prove_install(spec, line.state, machine, catalog)
            if machine and line.loses_data:
                prove_machine(spec, line.state, machine, catalog, leaving)
    except PluginError as error:
        return line.refused(error)
    return line


def prove_install(
    spec: GroupSpec, state: MemberState, machine: Machine | None, catalog: Catalog
) -> None:
    """Raise for all that can be known to fail the install, on the machine if it is known."""
    series = spec.props["distro_series"] or catalog.default_series
    for_cloud_init = not series or images.has_cloud_init(catalog.images or (), series)
    user_data.prove(spec.props, for_cloud_init=for_cloud_init)
    if machine is not None:
        erasing.prove_install(spec.props, machine)
    if catalog.images is not None:
        images.require(catalog.images, series, spec.props["hwe_kernel"], machine)
        if series:
            options = [name for name in ("enable_hw_sync", "license_key") if spec.props[name]]
            images.require_options(catalog.images, series, options)
            if spec.props["ephemeral"]:
                images.require_in_memory(catalog.images, series)
    if not spec.props["interfaces"]:
        return
    interfaces = spec.machine(state).interfaces(machine)
    try:
        for link in (link for interface in interfaces for link in interface["links"] or []):
            if link["subnet"] and STAND_IN not in link["subnet"]:
                _require_inside(link["ip_address"], catalog.subnet(link["subnet"]).cidr)
        if machine is not None:
            network.prove(machine, interfaces, spec.mark, state.network, catalog)
    except (names.NoSuchObject, ValueError) as error:
        raise InvalidProperty("interfaces", str(error)) from None


def prove_machine(
    spec: GroupSpec,
    state: MemberState,
    machine: Machine,
    catalog: Catalog,
    leaving: Collection[str] = (),
) -> None:
    """After ``prove_install``, if a wipe comes first: raise if the machine itself will not do."""
    wanted = spec.machine(state)
    if series := spec.props["distro_series"] or catalog.default_series:
        deployable.prove(machine, series, catalog, ephemeral=bool(spec.props["ephemeral"]))
    subnets = network.prove(machine, wanted.interfaces(machine), spec.mark, state.network, catalog)
    deployable.prove_reaches_rack(machine, subnets, catalog)
    deployable.prove_addresses(machine, wanted.static_addresses(), catalog, leaving)


def _require_inside(address: str | None, cidr: str) -> None:
    if address and ipaddress.ip_address(address.strip()) not in ipaddress.ip_network(cidr):
        raise ValueError(f"the address {address} is outside the subnet {cidr}")
