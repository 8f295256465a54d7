"""Reading all that the planner needs to know, from MAAS and from Heat. Nothing here writes."""

import dataclasses
from collections.abc import Sequence

from heat_plugins.core import marks, tasks
from heat_plugins.core.engine import database
from heat_plugins.core.errors import InvalidProperty, RemoteError
from heat_plugins.core.fleet import members
from heat_plugins.core.ownership import IfExists
from heat_plugins.core.steps import finish
from heat_plugins.deployment.apply import takeover
from heat_plugins.deployment.apply.context import Context
from heat_plugins.deployment.plan import addresses, erasing, observation
from heat_plugins.deployment.plan.observation import Catalog, Observed
from heat_plugins.deployment.plan.spec import GroupSpec
from heat_plugins.deployment.plan.state import Member, MemberState, Ownership
from heat_plugins.maas import provenance
from heat_plugins.maas.api import assignable, images, machines, names
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import SCRIPTS_PASSED, Interface, Machine, Vlan
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.network import plan as network
from heat_plugins.maas.provenance import Provenance

#: The most members for which all machines under our mark are asked for in one reply.
LARGEST_LISTING = 1000
#: MAAS takes about 35 ms for each record.
MOST_READ_AT_ONCE = 200
#: MAAS's web server takes a URL of 8 KB.
MOST_LEFT_OUT = 500


def held(context: Context, *, leaks: bool, adopted: bool = True) -> Observed:
    """The members' machines and, with ``leaks``, any others under our mark."""
    wanted = [m for m in context.store.members if m.state.system_id]
    leaked: list[Machine] | None = [] if leaks and len(wanted) <= LARGEST_LISTING else None
    seen = context.ownership.survey([m for m in wanted if adopted or not m.state.adopted], leaked)
    return Observed(seen, leaked)


def differing(context: Context) -> Observed:
    """Like ``held``, but it reads only machines that are not simply deployed and ours.

    MAAS's filters are silent about a machine that has been deleted, so that is not noticed.
    """
    return reread(context, *_filtered(context))


def sampled(context: Context, count: int) -> Observed:
    """Like ``differing``, but it also reads any that are powered off, and ``count`` others."""
    observed, unusual = _filtered(context, {"agent_name": context.mark, "power_state": "off"})
    keys = list(observed.members)
    sample = [context.store[key] for key in keys[:: max(len(keys) // count, 1)][:count]]
    seen = context.ownership.survey([*unusual, *sample])
    # The filters do not tell whose a stranger is, as another resource may have taken it over.
    leaked = context.ownership.ours_among(observed.leaked or ())
    return Observed({**observed.members, **seen}, leaked)


def unlisted(context: Context) -> list[Machine]:
    """Running machines under our mark that no member has. Like ``held``, it has a limit."""
    members = context.store.members
    if len(members) > LARGEST_LISTING:
        return []
    known = [member.state.system_id for member in members if member.state.system_id]
    return context.ownership.leaked(members, Status.DEPLOYED, not_id=known[:MOST_LEFT_OUT])


def _filtered(context: Context, *more: dict[str, object]) -> tuple[Observed, list[Member]]:
    """Every member as it is stored, and those of which that is in doubt."""
    members = [member for member in context.store.members if member.state.system_id]
    ids = {
        marked: [
            m.state.system_id
            for m in members
            if m.state.in_service and marked is (m.state.ownership is Ownership.ALLOCATED)
        ]
        for marked in (True, False)
    }
    deployed = Status.DEPLOYED.filter_name
    questions: list[dict[str, object]] = [{"agent_name": context.mark, "not_status": deployed}]
    questions += more
    questions += [{"id": it, "not_agent_name": context.mark} for it in machines.chunks(ids[True])]
    questions += [{"id": it, "not_status": deployed} for it in machines.chunks(ids[False])]
    found: dict[str, Machine] = {}

    def ask(question: dict[str, object]) -> None:
        found.update({m.system_id: m for m in machines.select(context.maas, **question)})

    finish(tasks.for_each(ask, questions))
    seen = {member.key: observation.assumed(member.state) for member in members}
    unusual = [
        m for m in members if found.pop(m.state.system_id, None) or not m.state.takes_traffic
    ]
    if context.spec.spreads:
        unusual += [m for m in members if m.state.zone is None and m.state.in_service]
    leaked = [it for it in found.values() if it.system_id not in context.ownership.elsewhere]
    return Observed(seen, leaked), unusual


def requested(context: Context) -> Observed:
    """For a request: only the places that it names are read. The rest are as they are stored."""
    members = [member for member in context.store.members if member.state.system_id]
    places = {member.state.index for member in members if member.state.asked}
    named = [member for member in members if member.state.index in places]
    seen = {member.key: observation.assumed(member.state) for member in members}
    return Observed(seen | context.ownership.survey(named))


def reread(context: Context, observed: Observed, members: Sequence[Member]) -> Observed:
    """With the first of these members' machines read in full, in time for one call to Heat."""
    seen = context.ownership.survey(members[:MOST_READ_AT_ONCE])
    return dataclasses.replace(observed, members={**observed.members, **seen})


def with_names(context: Context, observed: Observed, *, forecast: bool = False) -> Observed:
    """A name keeps meaning the machine that it first meant, whatever is renamed in MAAS.

    A ``forecast`` must be in time for one call to Heat, so it reads only the first newcomers.
    """
    spec = context.spec
    states = {key: context.store[key].state for key in observed.members}
    of_members = {state.name for state in states.values()}
    known = {name: it for name, it in observed.named.items() if name not in of_members}
    known |= {
        name: seen.found
        for key, seen in observed.members.items()
        if seen.found and (name := states[key].name)
    }
    unknown = [name for name in spec.size.named or () if name not in known]
    most = MOST_READ_AT_ONCE if forecast else len(unknown)
    found = spec.access.resolve_all(context.maas, unknown[:most]) if unknown else {}
    found |= _not_ready(context, unknown[most:])
    known |= {name: machine.without_record() for name, machine in found.items()}
    unread = frozenset(unknown) - found.keys()
    pool = min(spec.access.pools or [""])
    known |= {name: observation.assumed_ready(name, pool) for name in unread}
    named = {name: known[name] for name in spec.size.named or ()}
    settled = {state.system_id for state in states.values() if not state.adopted}
    if spec.if_exists is not IfExists.TAKE_OVER:
        settled = {state.system_id for state in states.values()}
    others = (m for m in named.values() if m.system_id not in settled)
    busy = provenance.with_promises(
        context.maas, (m for m in others if m.status is not Status.READY)
    )
    holders = {
        machine.system_id: holder
        for machine in busy
        if (holder := takeover.other_holder(machine, context.provenance))
    }
    inherited = {
        machine.system_id: state
        for machine in (named.values() if spec.single else ())
        if (state := _state_in_predecessor(machine, context.provenance))
    }
    return dataclasses.replace(
        observed, named=named, unread=observed.unread | unread, holders=holders, inherited=inherited
    )


def _not_ready(context: Context, references: list[str]) -> dict[str, Machine]:
    """A name that does not exist is left out, and so is a machine of another's pool."""
    found = machines.resolve_all(context.maas, references, not_status=Status.READY.filter_name)
    return {name: it for name, it in found.items() if context.spec.access.reaches(it)}


def _state_in_predecessor(machine: Machine, own: Provenance) -> MemberState | None:
    """When a replacement is undone, Heat makes a third resource instead of keeping the first."""
    mark = Provenance.on(machine).mark
    in_this_stack = marks.is_mark(mark) and marks.stack_of(mark) == own.stack
    if mark == own.mark or not in_this_stack or machine.status is not Status.DEPLOYED:
        return None
    data = database.data_of_namesakes(own.stack, own.resource).get(marks.resource_of(mark))
    for state in members.states_in(data or {}, MemberState):
        if state.served and state.system_id == machine.system_id:
            if state.ownership is Ownership.ALLOCATED:
                state = dataclasses.replace(state, ownership=Ownership.ANNOTATED)
            return takeover.handed_over(state, mark)
    return None


def catalog(
    maas: Maas, spec: GroupSpec, *, wiping: bool, on: Sequence[tuple[MemberState, Machine]] = ()
) -> Catalog:
    """Before a wipe nothing is left for the deploy to find out. ``on`` are to be reinstalled."""
    props, found = spec.props, Catalog()
    if wiping:
        maas.check_deploy_key()
    if wiping or props["distro_series"] or props["hwe_kernel"]:
        try:
            found = Catalog(images.available(maas))
        except RemoteError as error:
            if error.transient or wiping:
                raise
    if wiping and not props["distro_series"]:
        found = dataclasses.replace(found, default_series=images.default_series(maas))
    if wiping:
        found = dataclasses.replace(found, erases=erases_always(maas))
    series = props["distro_series"] or found.default_series
    diskless = any(it.layout and not it.layout.has_disks for _, it in on)
    if (props["ephemeral"] or diskless) and found.images and series:
        found = dataclasses.replace(
            found, images=images.with_file_types(maas, found.images, series)
        )
    if props["interfaces"]:
        vlans = []
        if any(each["vid"] for each in props["interfaces"]):
            vlans = [Vlan.parse(vlan) for it in maas.get("fabrics") for vlan in it["vlans"]]
        found = dataclasses.replace(found, subnets=names.subnets(maas), vlans=vlans)
    return _for_machines(maas, spec, found, on) if wiping else found


def _for_machines(
    maas: Maas, spec: GroupSpec, found: Catalog, on: Sequence[tuple[MemberState, Machine]]
) -> Catalog:
    """What ``safeguards.prove_machine`` needs besides."""
    series = spec.props["distro_series"] or found.default_series or ""
    if images.system_of(found.images or (), series) not in ("", "ubuntu"):
        found = dataclasses.replace(found, commissioning_series=images.commissioning_series(maas))
    if spec.props["interfaces"]:
        interfaces = (it for rack in maas.get("rackcontrollers") for it in rack["interface_set"])
        links = (link for it in interfaces for link in Interface.parse(it).links)
        versions = frozenset(link.ip_version for link in links if link.ip_version)
        found = dataclasses.replace(found, rack_ip_versions=versions)
    uncommissioned = frozenset(it.system_id for _, it in on if not _is_commissioned(maas, it))
    return _with_addresses(
        maas, spec, dataclasses.replace(found, uncommissioned=uncommissioned), on
    )


def _with_addresses(
    maas: Maas, spec: GroupSpec, found: Catalog, on: Sequence[tuple[MemberState, Machine]]
) -> Catalog:
    if new := {
        address
        for state, machine in on
        for address in spec.machine(state).static_addresses()
        if address not in machine.ip_addresses
    }:
        taken = assignable.obstacles(maas, found.subnets, new)
        found = dataclasses.replace(found, unassignable=taken)
    drawn: set[int | None] = set()
    for state, machine in on:
        drawn.update(addresses.drawn_from(spec.machine(state).interfaces(machine), found))
        drawn.update(network.found_subnets(state.network))
    subnets = found.subnets or (names.subnets(maas) if drawn else ())
    return dataclasses.replace(
        found,
        subnets=subnets,
        reserved=assignable.Reservations.read(maas),
        free_addresses={
            it.id: assignable.free_addresses(maas, it.id) for it in subnets if it.id in drawn
        },
    )


def _is_commissioned(maas: Maas, machine: Machine) -> bool:
    """A release goes by the last run alone, and the record also counts scripts of earlier ones."""
    if machine.passed_commissioning or machine.commissioning is None:
        return machine.passed_commissioning
    last = maas.get(("nodes", machine.system_id, "results", machine.commissioning))
    return bool(last["status"] == SCRIPTS_PASSED)


def erases_always(maas: Maas) -> bool:
    return bool(maas.get_config(erasing.SETTING))


def require_release_scripts(maas: Maas, wanted: list[str] | None) -> None:
    """Otherwise the mistake would show at delete, when the template can no longer be changed."""
    if wanted:
        scripts = maas.get("scripts", {"type": "release"})
        known = {each for script in scripts for each in (script["name"], *script["tags"])}
        if unknown := [name for name in wanted if name not in known]:
            raise InvalidProperty("release", f"MAAS has no release script {unknown[0]!r}")


def address_subnet(maas: Maas, reference: str | None) -> int | None:
    try:
        return names.find_subnet(maas, reference).id if reference else None
    except names.NoSuchObject as error:
        raise InvalidProperty("address_subnet", str(error)) from None
