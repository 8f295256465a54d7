"""Brings a server's floating IPs to what the template says, from wherever they are now."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from heat_plugins.core import clock, marks, pending, retry
from heat_plugins.core.errors import InvalidProperty, PluginError, RemoteError
from heat_plugins.core.ledger import ResourceLedger
from heat_plugins.core.listing import first_few
from heat_plugins.core.neutron import Record, Unrouted
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.nova.neutron import FixedIP, FloatingIP, Neutron, fixed_ips
from heat_plugins.nova.ownership import Ownership, Usage


@dataclasses.dataclass(frozen=True)
class Wanted:
    auto: bool = False
    addresses: Sequence[str] = ()
    pools: Sequence[str] = ()

    @classmethod
    def of(cls, props: Mapping[str, Any]) -> "Wanted":
        addresses, pools = props["floating_ips"] or (), props["floating_ip_pools"] or ()
        return cls(bool(props["auto_floating_ip"]), addresses, pools)

    def __bool__(self) -> bool:
        return bool(self.auto or self.addresses or self.pools)


@dataclasses.dataclass(frozen=True)
class Need:
    """One floating IP that the server should have."""

    label: str
    #: The external networks that would do, the best first.
    networks: Sequence[str]
    #: None if it has to be allocated.
    existing: FloatingIP | None


@dataclasses.dataclass
class FloatingIPs:
    """The ledger keys mark, borrowed, ports, floating and doubt belong to this class."""

    neutron: Neutron
    ledger: ResourceLedger
    mark: str
    server_id: str | None
    #: The server's ports, in the order of its interfaces.
    ports: Callable[[], list[Record]]
    replacements: Callable[[], list[Usage]]
    report: Callable[[str], None]

    def reconcile(self, wanted: Wanted) -> Steps[None]:
        if not wanted and not self.ledger.get("mark"):
            return
        self.ledger.put(mark=self.mark)
        yield from pending.until_settled(
            lambda: retry.repeat(lambda: self._arrange(wanted)), lambda: self.ledger.get("doubt")
        )
        self.ledger.put(doubt=None)

    def missing(self, wanted: Wanted) -> list[str]:
        """What the server should have and has not. Changes nothing."""
        ownership, fixed, every = self._look()
        needs = self._needs(wanted, ownership, fixed, every)
        return [n.label for n in needs if n.existing is None or not ownership.on_server(n.existing)]

    def _look(self) -> tuple[Ownership, list[FixedIP], list[FloatingIP]]:
        own, replacements = Usage.read(self.server_id, self.ledger.entries()), self.replacements()
        ports = self.ports()
        ownership = Ownership(self.neutron, own, replacements, (port["id"] for port in ports))
        fixed = [each for each in fixed_ips(ports) if each.is_ipv4]
        return ownership, fixed, self.neutron.floating_ips()

    def _arrange(self, wanted: Wanted) -> Steps[None]:
        ownership, fixed, every = self._look()
        needs = list(self._needs(wanted, ownership, fixed, every))
        taken = {need.existing.id for need in needs if need.existing}
        networks = {need.existing.network_id for need in needs if need.existing}
        now = {each.id: each for each in every}

        # A fixed address takes one floating IP from each network, so some have to make way.
        # None is freed until the new ones are on, so that a rollback gets the old ones back.
        for each in every:
            in_the_way = each.id not in taken and each.network_id in networks
            if in_the_way and ownership.on_server(each) and ownership.holds(each):
                now[each.id] = self._write(self.neutron.change, each, port_id=None)

        attached = []
        for need in needs:
            floating = self._meet(need, ownership, fixed, list(now.values()))
            now[floating.id] = floating
            attached.append(floating)
        taken = {each.id for each in attached}
        for each in now.values():
            if each.id not in taken and ownership.own.covers(each):
                self._let_go(each, ownership)

        self.ledger.put(
            floating=[each.id for each in attached] or None,
            borrowed=sorted(taken.intersection(self.ledger.get("borrowed", ()))) or None,
            ports=sorted({each.port_id for each in attached if each.port_id}) or None,
        )
        yield from nothing()

    # Deciding.

    def _needs(
        self, wanted: Wanted, ownership: Ownership, fixed: list[FixedIP], every: list[FloatingIP]
    ) -> Iterator[Need]:
        if wanted and not fixed:
            raise PluginError("the server has no IPv4 address to attach a floating IP to")
        for floating in {_given(text, ownership, every): None for text in wanted.addresses}:
            yield Need(f"floating IP {floating.address}", [floating.network_id], floating)

        external = self.neutron.external_networks() if wanted.pools or wanted.auto else []
        for network, pool in {_pool(pool, external): pool for pool in wanted.pools}.items():
            existing = _kept([network], ownership, every) or self._spare(network, every)
            yield Need(f"a floating IP from {pool!r}", [network], existing)

        if wanted.auto:
            # On a shared network the router may be another project's, and hidden. Then each
            # external network is tried: Neutron refuses those that are not routed.
            routed = [network for each in fixed for network in self.neutron.gateways(each)]
            networks = list(dict.fromkeys(routed or (network["id"] for network in external)))
            yield Need("a floating IP", networks, _kept(networks, ownership, every))

    def _spare(self, network: str, every: list[FloatingIP]) -> FloatingIP | None:
        # Without a revision, two servers could both be told that they have it.
        spare = [
            each
            for each in every
            if each.network_id == network and each.idle
            if each.mark is None and each.revision is not None
        ]
        # An order of our own, so that servers that start together seldom reach for the same one.
        return min(
            spare,
            key=lambda e: hashlib.sha256(f"{self.mark}{e.id}".encode()).digest(),
            default=None,
        )

    # Acting.

    def _meet(
        self, need: Need, ownership: Ownership, fixed: list[FixedIP], every: list[FloatingIP]
    ) -> FloatingIP:
        floating = need.existing
        if floating and ownership.on_server(floating):
            if ownership.holds(floating):
                self._intend(
                    floating.port_id, None if ownership.allocated(floating) else floating.id
                )
            if renaming := self._marking(floating, ownership):
                return self._write(self.neutron.change, floating, **renaming)
            return floating

        occupied = {(each.network_id, each.port_id, each.fixed_address) for each in every}
        crowded = False
        for network in [floating.network_id] if floating else need.networks:
            for each in fixed:
                if (network, each.port_id, each.address) in occupied:
                    crowded = True
                    continue
                try:
                    return self._attach(floating, network, each, ownership)
                except Unrouted:
                    continue
        addresses = ", ".join(each.address for each in fixed)
        cause = "no router joins its subnet to that external network"
        if crowded:
            cause = "Neutron allows one from each external network on each routed fixed address"
        elif not floating and len(need.networks) != 1:
            cause = "no router joins its subnet to an external network"
        raise PluginError(f"cannot attach {need.label} to the server ({addresses}): {cause}")

    def _attach(
        self, floating: FloatingIP | None, network: str, fixed: FixedIP, ownership: Ownership
    ) -> FloatingIP:
        if floating is None:
            self._intend(fixed.port_id, None)
            return self._write(self.neutron.allocate, network, fixed, marks.embed("", self.mark))
        self._intend(fixed.port_id, None if ownership.allocated(floating) else floating.id)
        target = {"port_id": fixed.port_id, "fixed_ip_address": fixed.address}
        return self._write(
            self.neutron.change, floating, **target, **self._marking(floating, ownership)
        )

    def _marking(self, floating: FloatingIP, ownership: Ownership) -> dict[str, str]:
        """An address that passes between replacements is freed by the one that has it last."""
        if ownership.allocated(floating) and not ownership.own.allocated(floating):
            return {"description": marks.embed(floating.description, self.mark)}
        return {}

    def _let_go(self, floating: FloatingIP, ownership: Ownership) -> None:
        held = ownership.holds(floating)
        if not ownership.own.allocated(floating):
            if held and floating.port_id and not ownership.serves_replacement(floating):
                self._write(self.neutron.change, floating, port_id=None)
        elif held:
            self._write(self.neutron.free, floating)
        else:
            self._write(
                self.neutron.change, floating, description=marks.strip(floating.description)
            )
            self.report(f"Floating IP {floating.address} is now in use elsewhere; it was not freed")

    def _intend(self, port_id: str | None, borrowed_id: str | None) -> None:
        for key, item in (("ports", port_id), ("borrowed", borrowed_id)):
            if item:
                self.ledger.put(**{key: sorted({*self.ledger.get(key, ()), item})})

    def _write(self, request: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """The write counts as unanswered until its reply is here, even after a crash."""
        earlier = self.ledger.get("doubt")
        self.ledger.put(doubt=clock.now())
        try:
            reply = request(*args, **kwargs)
        except RemoteError as error:
            self.ledger.put(doubt=clock.now() if error.may_land_late else earlier)
            raise
        self.ledger.put(doubt=earlier)
        return reply


def _given(text: str, ownership: Ownership, every: list[FloatingIP]) -> FloatingIP:
    found = [each for each in every if text.lower() in (each.address, each.id)]
    if len(found) != 1:
        cause = "is on several networks; give its id" if found else "is not one of this project's"
        raise InvalidProperty("floating_ips", f"{text} {cause}")
    floating = found[0]
    if ownership.on_server(floating) or ownership.holds(floating):
        return floating
    if not floating.idle:
        use = f"on port {floating.port_id}" if floating.port_id else "for port forwarding"
        raise InvalidProperty("floating_ips", f"{text} is in use {use}; detach it there first")
    if floating.mark:
        stack = marks.stack_of(floating.mark)
        raise InvalidProperty("floating_ips", f"{text} belongs to a server of stack {stack}")
    return floating


def _pool(text: str, external: list[Record]) -> str:
    found = [network["id"] for network in external if text in (network["id"], network["name"])]
    if len(found) == 1:
        return found[0]
    names = first_few([repr(network["name"]) for network in external], 20) or "none"
    cause = f"no external network is called {text!r}; this project can see {names}"
    if found:
        cause = f"{len(found)} external networks are called {text!r}; give its id"
    raise InvalidProperty("floating_ip_pools", cause)


def _kept(
    networks: Sequence[str], ownership: Ownership, every: list[FloatingIP]
) -> FloatingIP | None:
    """The address that the server has there, or that it or the one it replaces had."""
    there = [each for each in every if each.network_id in networks]
    there.sort(key=lambda each: (not ownership.on_server(each), networks.index(each.network_id)))
    return next(
        (each for each in there if ownership.on_server(each) or ownership.holds(each)), None
    )
