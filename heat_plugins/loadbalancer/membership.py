"""A node's way into a balancer and out of it, for LBNode and for machines alike.

The ledger holds the node's ``address`` and ``id``; ``claim`` while an addition may have been
sent and the id is not known; ``weight``, the last one sent, where the service hides it;
``drained``, when draining took effect; ``disabled``, when its sessions were moved; and ``late``,
until when an unanswered write may land; and ``probed``, once a monitor that cannot reach every
address has passed the node. A node that came from other resources may still carry the ``mark``
of the first, or one of the ``later_marks``.
Each function can be started over at any point.
"""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

from heat_plugins.core import clock, pending
from heat_plugins.core.errors import Overdue, PluginError, RemoteError
from heat_plugins.core.ledger import Ledger
from heat_plugins.core.steps import Steps, pause_until
from heat_plugins.loadbalancer import goals, targets
from heat_plugins.loadbalancer.backend import (
    DISABLED,
    DRAINING,
    ONLINE,
    Broken,
    Change,
    Endpoint,
    Gone,
    Node,
    Settings,
    canonical,
)
from heat_plugins.loadbalancer.balancers import Balancer, balancer_for
from heat_plugins.loadbalancer.targets import TARGET, vet_target

__all__ = [
    "TARGET",
    "Balancer",
    "balancer_for",
    "differences",
    "disable",
    "foreign_node",
    "join",
    "joined",
    "leave",
    "marked_nodes",
    "own_node",
    "vet_target",
]

Props = Mapping[str, Any]
_KEYS = ("address", "id", "claim", "weight", "drained", "disabled", "late", "probed")
_UNMARKED = dict.fromkeys(("mark", "later_marks"))
#: The longest wait for requests that began just before a node's sessions were moved.
LAST_REQUESTS = 60


def joined(ledger: Ledger) -> bool:
    """Whether there may be a node for ``leave`` to remove."""
    return bool(ledger.get("id") or ledger.get("claim"))


def join(
    balancer: Balancer, props: Props, address: str, mark: str, ledger: Ledger, deadline: float
) -> Steps[None]:
    """Add the node, or bring it to ``props``. Over when the balancer is ACTIVE with it.

    A node that the ledger holds at another address, or that is on another subnet, leaves first.
    """
    targets.vet_address("address", address, names=not balancer.backend.keeps_marks)
    endpoint = Endpoint(canonical(address), props["port"])
    if ledger.get("address") not in (None, endpoint.address):
        yield from leave(balancer, props, mark, ledger, deadline)
    while not (yield from _serve(balancer, props, endpoint, mark, ledger, deadline)):
        yield from leave(balancer, props, mark, ledger, deadline)


def _serve(
    balancer: Balancer, props: Props, endpoint: Endpoint, mark: str, ledger: Ledger, deadline: float
) -> Steps[bool]:
    """False if the node must be removed and added again."""
    backend, settings = balancer.backend, targets.settings_of(props)
    owner = _owner(mark, ledger)
    # A claim that an earlier try left may stand for a node that is there, or still to come.
    inherited = ledger.get("claim")
    weight_known = ledger.get("weight") == settings.weight
    changes: dict[str, Any] = {"drained": None, "disabled": None}
    changes |= {} if weight_known else {"weight": None}
    adding = not owner.node_id
    if not backend.keeps_marks:
        look = goals.Survey(backend, endpoint, owner)
        yield from balancer.batcher.reach(look, deadline)
        if look.foreign is not None:
            yield from _save(ledger, **dict.fromkeys(_KEYS))
            raise look.taken()
        adding = look.node is None
        changes["id"] = owner.node_id = look.node.id if look.node else None
        changes["claim"] = None
    if adding:
        changes["claim"] = goals.claim_for(settings)
    yield from _save(ledger, address=endpoint.address, **changes)
    goal = goals.Serve(
        backend,
        endpoint,
        owner,
        settings,
        balancer.subnet,
        may_add=adding or backend.keeps_marks,
        weight_known=weight_known,
    )
    try:
        yield from balancer.batcher.reach(goal, deadline)
    except PluginError as error:
        yield from _note_if_unanswered(ledger, error)
        if adding and owner.node_id:
            yield from _save(ledger, id=owner.node_id, claim=None)
        elif adding and not (inherited or goal.writes or goal.unanswered or goal.node):
            yield from _save(ledger, claim=None)
        raise
    if goal.node is None:
        return False
    hidden = settings.weight if not backend.keeps_marks else None
    late = None if pending.is_settled(_unanswered_at(ledger)) else ledger.get("late")
    yield from _save(ledger, id=goal.node.id, claim=None, weight=hidden, late=late)
    if not goal.misplaced:
        yield from _save(ledger, **_UNMARKED)
    if goal.node.may_be_out_of_reach and goal.node.health == ONLINE:
        yield from _save(ledger, probed=True)
    return not goal.misplaced


def leave(
    balancer: Balancer, props: Props, mark: str, ledger: Ledger, deadline: float
) -> Steps[None]:
    """Drain the node for ``draining_timeout``, remove it, and empty the ledger."""
    if (address := ledger.get("address")) and joined(ledger):
        endpoint = Endpoint(address, props["port"])
        with contextlib.suppress(Gone):
            yield from _withdraw(balancer, props, endpoint, mark, ledger, deadline)
    yield from _save(ledger, **dict.fromkeys(_KEYS), **_UNMARKED)


def disable(
    balancer: Balancer, props: Props, mark: str, ledger: Ledger, deadline: float
) -> Steps[bool]:
    """Drain the node, and take it out of all traffic, where many can share that write but not a
    removal. ``leave`` must follow: at once if this returns false, and else at any time.
    """
    backend, owner = balancer.backend, _owner(mark, ledger)
    if not (owner.node_id and ledger.get("address")):
        return False
    endpoint = Endpoint(ledger.get("address"), props["port"])
    node = Node(owner.node_id, endpoint, Settings(DISABLED))
    with contextlib.suppress(Gone):
        writes = (Change(endpoint, node, settings, mark) for settings in (node.settings, None))
        disabled_together, removed_together = (backend.batch_kind(it).most > 1 for it in writes)
        if removed_together or not disabled_together:
            return False
        if timeout := props.get("draining_timeout"):
            drain = goals.Drain(backend, endpoint, owner)
            yield from _drain(balancer, drain, timeout, ledger, deadline)
        goal = goals.Disable(backend, endpoint, owner)
        yield from _reach_timed(balancer, goal, "disabled", ledger, deadline)
        # The provider may still send traffic to a node in ERROR, or an unanswered write may.
        return goal.node is not None and not (goal.node.failed or ledger.get("late"))
    return False


def _withdraw(
    balancer: Balancer, props: Props, endpoint: Endpoint, mark: str, ledger: Ledger, deadline: float
) -> Steps[None]:
    backend, owner = balancer.backend, _owner(mark, ledger)
    if not owner.node_id:
        look = goals.Goal(backend, endpoint, owner)
        yield from balancer.batcher.reach(look, deadline)
        if look.node is None and look.foreign is None:
            # An addition that was never answered may still be on its way.
            yield from pending.wait_out(clock.now())
            yield from balancer.batcher.reach(look, deadline)
        if look.node is None:
            return
        owner.node_id = look.node.id
        yield from _save(ledger, id=owner.node_id, claim=None)
    if timeout := props.get("draining_timeout"):
        yield from _drain(
            balancer, goals.Drain(backend, endpoint, owner), timeout, ledger, deadline
        )
    # Octavia adds whatever a batch lists, so an unanswered one could bring the node back.
    yield from pending.until_settled(
        lambda: balancer.batcher.reach(goals.Remove(backend, endpoint, owner), deadline),
        lambda: _unanswered_at(ledger),
    )


def _drain(
    balancer: Balancer, goal: goals.Drain, timeout: float, ledger: Ledger, deadline: float
) -> Steps[None]:
    yield from _reach_timed(balancer, goal, "drained", ledger, deadline)
    if goal.node is None:
        return
    if goal.node.settings.condition == DRAINING:
        yield from _wait_out(goal, "drained", timeout, ledger, deadline)
    # Clients with a session have been sending requests all along. Move them, and let those end.
    if goal.node.sticky and ledger.get("drained"):
        last = goals.Disable(goal.backend, goal.endpoint, goal.owner)
        yield from _reach_timed(balancer, last, "disabled", ledger, deadline)
        if last.node is not None:
            yield from _wait_out(last, "disabled", min(timeout, LAST_REQUESTS), ledger, deadline)


def _reach_timed(
    balancer: Balancer, goal: goals.Goal, key: str, ledger: Ledger, deadline: float
) -> Steps[None]:
    """``key`` has the time at which the goal took effect, which a new write makes void."""
    try:
        yield from balancer.batcher.reach(goal, deadline)
    except RemoteError as error:
        yield from _note_if_unanswered(ledger, error)
        if goal.writes or goal.unanswered:
            yield from _save(ledger, **{key: None})
        raise


def _wait_out(
    goal: goals.Goal, key: str, seconds: float, ledger: Ledger, deadline: float
) -> Steps[None]:
    if goal.writes or not ledger.get(key):
        yield from _save(ledger, **{key: math.ceil(clock.now() * 10) / 10})
    end = ledger.get(key) + seconds
    yield from pause_until(min(end, deadline))
    if end > deadline:
        raise Overdue(
            f"timed out while {goal} drains, with {end - deadline:.0f} s of draining_timeout "
            "left; the next try goes on from there"
        )


def differences(
    balancer: Balancer, props: Props, address: str, mark: str, ledger: Ledger, deadline: float
) -> Steps[list[str]]:
    """How the node differs from ``props``, a sentence for each."""
    endpoint = Endpoint(canonical(address), props["port"])
    look = goals.Goal(balancer.backend, endpoint, _owner(mark, ledger))
    try:
        yield from balancer.batcher.reach(look, deadline)
    except (Gone, Broken) as error:
        return [str(error)]
    if look.node is None:
        return [f"{look} is " + ("now someone else's" if look.foreign else "missing")]
    found = look.node.settings.differences(targets.settings_of(props))
    if balancer.subnet not in (None, look.node.subnet):
        found.append(f"subnet is {look.node.subnet or 'unset'}, not {balancer.subnet}")
    if look.node.failed:
        found.append("it is in ERROR")
    return [f"{look}: {each}" for each in found]


def own_node(
    balancer: Balancer, props: Props, mark: str, ledger: Ledger, deadline: float
) -> Steps[Node | None]:
    """The node that has joined, with what its monitor says now."""
    endpoint = Endpoint(ledger.get("address"), props["port"])
    look = goals.Goal(balancer.backend, endpoint, _owner(mark, ledger))
    yield from balancer.batcher.reach(look, deadline)
    return look.node


def marked_nodes(balancer: Balancer, props: Props, mark: str, deadline: float) -> Steps[list[Node]]:
    """The nodes that carry the mark, whatever any ledger says."""
    search = goals.Search(balancer.backend, Endpoint("*", props["port"]), goals.Owner(mark))
    if balancer.backend.keeps_marks:
        with contextlib.suppress(Gone, Broken):
            yield from balancer.batcher.reach(search, deadline)
    return list(search.found)


def foreign_node(
    balancer: Balancer, props: Props, address: str, mark: str, deadline: float
) -> Steps[Node | None]:
    """The node at this address, unless it carries the mark."""
    endpoint = Endpoint(canonical(address), props["port"])
    look = goals.Survey(balancer.backend, endpoint, goals.Owner(mark))
    yield from balancer.batcher.reach(look, deadline)
    return look.foreign


def _note_if_unanswered(ledger: Ledger, error: PluginError) -> Steps[None]:
    if error.may_land_late:
        yield from ledger.save(late=math.ceil(pending.settles_at(clock.now())))


def _unanswered_at(ledger: Ledger) -> float | None:
    late = ledger.get("late")
    return late and late - pending.LANDS_WITHIN


def _owner(mark: str, ledger: Ledger) -> goals.Owner:
    node_id = ledger.get("id")
    former = list(filter(None, [ledger.get("mark"), *ledger.get("later_marks", ())]))
    return goals.Owner(mark, node_id and str(node_id), ledger.get("claim"), former)


def _save(ledger: Ledger, **changes: Any) -> Steps[None]:
    """A group's save waits for a flush, so one that changes nothing is left out."""
    if any(ledger.get(key) != value for key, value in changes.items()):
        yield from ledger.save(**changes)
