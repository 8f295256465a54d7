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
from heat_plugins.deployment.plan import addresses, deployable, erasing, user_data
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
    first = [line.observation.machine for line in lines if line.goes_first]
    leaving = {address for machine in first for address in machine.ip_addresses}
    room = addresses.Room(catalog or Catalog(), first)
    for line in lines if catalog and catalog.free_addresses else ():
        if line.action is Action.ADD:
            room.add(spec.machine(line.state).interfaces(None))
    lines = [_preflight(spec, it, catalog, leaving, room) if it.installs else it for it in lines]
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
    spec: GroupSpec,
    line: Line,
    catalog: Catalog | None,
    leaving: Collection[str],
    room: addresses.Room,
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
        if catalog and machine and line.loses_data:
            room.reinstall(machine, prove_machine(spec, line.state, machine, catalog, leaving))
        elif catalog:
            prove_install(spec, line.state, machine, catalog)
    except PluginError as error:
        return line.refused(error)
    return line


def prove_install(
    spec: GroupSpec, state: MemberState, machine: Machine | None, catalog: Catalog
) -> None:
    """Raise for all that can be known to fail the install, on the machine if it is known."""
    _prove_system(spec, machine, catalog)
    if spec.props["interfaces"]:
        _prove_network(spec, state, machine, catalog)


def _prove_system(spec: GroupSpec, machine: Machine | None, catalog: Catalog) -> None:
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


def _prove_network(
    spec: GroupSpec, state: MemberState, machine: Machine | None, catalog: Catalog
) -> list[network.Wiring]:
    interfaces = spec.machine(state).interfaces(machine)
    try:
        for link in (link for interface in interfaces for link in interface["links"] or []):
            if link["subnet"] and STAND_IN not in link["subnet"]:
                _require_inside(link["ip_address"], catalog.subnet(link["subnet"]).cidr)
        if machine is None:
            return []
        return network.prove(machine, interfaces, spec.mark, state.network, catalog)
    except (names.NoSuchObject, ValueError) as error:
        raise InvalidProperty("interfaces", str(error)) from None


def prove_machine(
    spec: GroupSpec,
    state: MemberState,
    machine: Machine,
    catalog: Catalog,
    leaving: Collection[str] = (),
) -> list[network.Wiring]:
    """Like ``prove_install``, if a wipe comes first: also raise if the machine will not do."""
    _prove_system(spec, machine, catalog)
    if series := spec.props["distro_series"] or catalog.default_series:
        deployable.prove(machine, series, catalog, ephemeral=bool(spec.props["ephemeral"]))
    wired = _prove_network(spec, state, machine, catalog)
    deployable.prove_reaches_rack(machine, wired, catalog)
    addresses.prove(machine, wired, catalog, leaving)
    return wired


def _require_inside(address: str | None, cidr: str) -> None:
    if address and ipaddress.ip_address(address.strip()) not in ipaddress.ip_network(cidr):
        raise ValueError(f"the address {address} is outside the subnet {cidr}")
