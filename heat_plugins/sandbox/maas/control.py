"""What a test can order and ask. Arguments and results are plain JSON values."""

from __future__ import annotations

import copy
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from typing import Any, Protocol

from heat_plugins.sandbox.maas import journal, latency, metadata, request, routing, truth
from heat_plugins.sandbox.maas.faults import Fault, Hold
from heat_plugins.sandbox.maas.model import (
    boots,
    hardware,
    images,
    lifecycle,
    lookup,
    networking,
    seed,
)
from heat_plugins.sandbox.maas.model.nodes import CONTROLLER, MACHINE, Inventory, Node
from heat_plugins.sandbox.maas.model.world import DURATIONS, VERSIONS, OrderedFailure, World
from heat_plugins.sandbox.maas.replies import PREFIX


class Controlled(Protocol):
    """The simulator, as far as Control reads and changes it."""

    api_key: str
    version: str
    clock: Callable[[], float]
    durations: dict[str, float | None]
    region: latency.Region
    changed: threading.Condition
    world: World
    journal: journal.Journal
    faults: list[Fault]
    holds: list[Hold]
    outage: bool

    def present(self) -> AbstractContextManager[World]: ...


class Control:
    """A machine is given by hostname or system id. A wrong argument raises ValueError."""

    def __init__(self, simulator: Controlled) -> None:
        self._simulator = simulator

    def reset(self, machines: int = 0, **durations: float | None) -> None:
        """Start again with Ready machines, the simulator's own durations, and no faults."""
        simulator = self._simulator
        _check_durations(simulator.durations | durations)
        _check_choice("version", simulator.version, list(VERSIONS))
        self.release_held(discard=True)
        with simulator.changed:
            simulator.world = seed.fresh_world(simulator.clock(), machines)
            simulator.world.version = simulator.version
            simulator.world.durations = simulator.durations | durations
            self.clear_faults()
            self.clear_journal()
            self.add_machines(machines)

    def add_machines(
        self,
        count: int = 1,
        *,
        hostname: str | None = None,
        system_id: str = "",
        status: str = "Ready",
        owner: str = "user",
        agent_name: str = "",
        annotations: Mapping[str, str] | None = None,
        distro_series: str = "noble",
        pool: str | None = None,
        zone: str | None = None,
        tags: Sequence[str] = (),
        architecture: str = "amd64/generic",
        power_type: str = "ipmi",
        **inventory: Any,
    ) -> list[str]:
        """Add machines and return their system ids. Missing pools, zones and tags are made.

        ``inventory`` is as for ``set_inventory``. With several machines, ``hostname`` is a prefix.
        """
        _check_choice("status", status, seed.STATUSES)
        _check_choice("distro_series", distro_series, list(images.UBUNTU))
        with self._simulator.present() as world:
            _check_choice("owner", owner, list(world.users))
            values: dict[str, Any] = {"inventory": _changed(world.inventory, inventory)}
            if pool:
                values["pool"] = seed.label(world, world.pools, "pool", pool)
            if zone:
                values["zone"] = seed.label(world, world.zones, "zone", zone)
            known, added = len(world.timeline), []
            for _ in range(count):
                prefix = hostname or "node"
                name = hostname if count == 1 else None
                name = name or f"{prefix}-{world.next_id(f'hostname {prefix}'):03}"
                if name in world.fleet.by_hostname or system_id in world.fleet.by_id:
                    raise ValueError(f"{name} exists already")
                node = seed.add_machine(
                    world,
                    status,
                    owner,
                    agent_name,
                    hostname=name,
                    system_id=system_id,
                    distro_series=distro_series,
                    architecture=architecture,
                    power_type=power_type,
                    tags=seed.tags(world, tags),
                    annotations=dict(annotations or {}),
                    **values,
                )
                added.append(node.system_id)
            del world.timeline[known:]
            return added

    def add_vm_host(self) -> None:
        """From now on an allocation that no machine matches gets a VM, until it is released."""
        with self._simulator.present() as world:
            world.composes = True

    def set_inventory(self, hostname: str = "", **inventory: Any) -> None:
        """Set ``cpu_count``, ``memory``, ``nics`` or ``disks`` for machines to come, or for one."""
        with self._simulator.present() as world:
            if hostname:
                world.inventories[hostname] = _changed(world.inventory, inventory)
            else:
                world.inventory = _changed(world.inventory, inventory)

    def set_durations(self, **durations: float | None) -> None:
        """Set how long work started from now on takes. None waits for a ``hardware`` step."""
        _check_durations(durations)
        with self._simulator.present() as world:
            world.durations |= durations

    def set_latency(self, profile: str, region_processes: int = 1) -> None:
        _check_choice("latency", profile, latency.PROFILES)
        self._simulator.region = latency.Region(profile, region_processes)

    def hardware(self, what: str, machine: str = "", vlan: int | None = None) -> None:
        """Have something happen outside the API, now."""
        with self._simulator.present() as world:
            if what in ("rack-down", "rack-up"):
                world.rack_up = what == "rack-up"
            elif what == "rack-joins-vlan":
                if not (joined := lookup.first(world.vlans, id=vlan)):
                    raise ValueError(f"no VLAN has the id {vlan}")
                rack = next(world.fleet.of_type(CONTROLLER))
                nic = rack.interfaces[0]
                name = f"{nic.name}.{joined.id}"
                networking.add_interface(
                    world, rack, name, nic.mac, type="vlan", vlan=joined, parents=[nic]
                )
            elif what == "indexed":
                for source in world.boot_sources:
                    source.indexed = True
            elif what == "imported":
                images.finish_import(world)
            elif what in ("bmc-ok", "bmc-lags", "bmc-fails"):
                node = _machine(world, machine)
                node.bmc = what.removeprefix("bmc-")
                boots.expect_poll(world, node)
            else:
                _check_choice("step", what, list(hardware.STEPS))
                node, (step, statuses) = _machine(world, machine), hardware.STEPS[what]
                if node.status not in statuses:
                    raise ValueError(f"{node.hostname} is {node.status.label}: it cannot be {what}")
                step(world, node)

    def fail(self, what: str, machine: str | None = None, times: int = 1) -> None:
        """Make the next attempts fail, on any machine or on one, which need not exist yet."""
        _check_choice("failure", what, lifecycle.FAILURES)
        if times < 1:
            raise ValueError("times counts from 1")
        with self._simulator.present() as world:
            world.failures.append(OrderedFailure(what, machine, times))

    def fault(
        self,
        kind: str,
        *,
        method: str | None = None,
        path: str | None = None,
        op: str | None = None,
        nth: int = 1,
        times: int = 1,
        status: int | None = None,
        retry_after: float | str | None = None,
        seconds: float = 2.5,
        location: str = "",
    ) -> int:
        """Spoil ``times`` matching requests, from the ``nth`` on. Returns a place in ``faults``."""
        fault = Fault(kind, method, path, op, nth, times, status, retry_after, seconds, location)
        with self._simulator.changed:
            self._simulator.faults.append(fault)
            return len(self._simulator.faults) - 1

    def faults(self) -> list[dict[str, Any]]:
        """Each fault, with the matching requests ``seen`` and the times ``fired``."""
        with self._simulator.changed:
            return [asdict(fault) for fault in self._simulator.faults]

    def clear_faults(self) -> None:
        """Forget request faults and ordered failures, and end an outage."""
        with self._simulator.present() as world:
            self._simulator.faults, self._simulator.outage, world.failures = [], False, []

    def outage(self, on: bool = True) -> None:
        """While on, every request loses its connection and nothing is carried out."""
        self._simulator.outage = on

    def wait_held(self, timeout: float = 30, count: int = 1) -> list[dict[str, Any]]:
        """The held requests, once there are ``count`` or ``timeout`` real seconds have passed."""
        simulator = self._simulator
        with simulator.changed:
            simulator.changed.wait_for(lambda: len(simulator.holds) >= count, timeout)
            return [dict(hold.entry) for hold in simulator.holds]

    def release_held(self, discard: bool = False) -> int:
        """Let held requests go on, or drop them. On return they have had their effect."""
        with self._simulator.changed:
            holds, self._simulator.holds = self._simulator.holds, []
        for hold in holds:
            hold.discard = discard
            hold.released.set()
            hold.settled.wait()
        return len(holds)

    def call(
        self, method: str, path: str, params: Mapping[str, Any] | None = None, user: str = "admin"
    ) -> Any:
        """Use the API as a person would, past faults and the journal. A refusal raises."""
        call = request.decode(method, PREFIX + path, {}, b"")
        call.fields |= request.as_fields(params or {})
        with self._simulator.present() as world:
            _check_choice("user", user, list(world.users))
            reply = routing.dispatch(world, world.users[user], call)
        text = reply.body.decode(errors="replace")
        if reply.status >= 400:
            raise ValueError(f"{method} {path} answered {reply.status}: {text}")
        return json.loads(text) if "json" in reply.content_type else text

    def machine(self, machine: str) -> dict[str, Any]:
        """The truth about a machine, including what the API hides."""
        with self._simulator.present() as world:
            return truth.machine(_machine(world, machine))

    def machines(self, status: str | None = None) -> list[dict[str, Any]]:
        with self._simulator.present() as world:
            found = world.fleet.of_type(MACHINE)
            return [truth.machine(node) for node in found if status in (None, node.status.label)]

    def installs(self) -> list[metadata.Install]:
        """What a guest needs in order to boot, for each Deployed machine."""
        with self._simulator.present() as world:
            return metadata.installs(world, self._simulator.api_key)

    def timeline(self, machine: str | None = None) -> list[dict[str, Any]]:
        """Every change of status, with the time at which it was due."""
        with self._simulator.present() as world:
            return [
                dict(change)
                for change in world.timeline
                if machine in (None, change["system_id"], change["hostname"])
            ]

    def journal(self, since: int = 0) -> list[dict[str, Any]]:
        with self._simulator.present():
            return copy.deepcopy(self._simulator.journal.entries[since:])

    def counters(self, since: int = 0) -> dict[str, Any]:
        with self._simulator.present():
            return self._simulator.journal.counters(since)

    def clear_journal(self) -> None:
        with self._simulator.changed:
            self._simulator.journal.entries = []

    def snapshot(self) -> dict[str, dict[str, Any]]:
        """All that users can see and set, by kind and name, without ids, times and history."""
        with self._simulator.present() as world:
            return truth.snapshot(world)


def _machine(world: World, key: str) -> Node:
    node = world.fleet.by_id.get(key) or world.fleet.by_hostname.get(key)
    if node is None or node.type != MACHINE:
        raise ValueError(f"no machine is called {key!r}")
    return node


def _changed(inventory: Inventory, values: dict[str, Any]) -> Inventory:
    for name in values:
        _check_choice("option", name, list(asdict(inventory)))
    changed = replace(inventory, **values)
    return replace(changed, disks=tuple(changed.disks))


def _check_choice(what: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"unknown {what} {value!r}; choose from {', '.join(choices)}")


def _check_durations(durations: Mapping[str, float | None]) -> None:
    for name, seconds in durations.items():
        _check_choice("duration", name, list(DURATIONS))
        if seconds is not None and not seconds >= 0:
            raise ValueError(f"{name} must be 0 or more")
