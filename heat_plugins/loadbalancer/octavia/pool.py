"""The members of one Octavia pool, as nodes."""

import contextlib
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from heat_plugins.core import http, marks, shared
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.loadbalancer.backend import (
    DISABLED,
    DRAINING,
    ENABLED,
    PRIMARY,
    SECONDARY,
    BatchKind,
    Broken,
    Busy,
    Change,
    Endpoint,
    Full,
    Gone,
    Node,
    Probing,
    Refused,
    Settings,
    Stale,
    canonical,
)
from heat_plugins.loadbalancer.octavia.names import is_id
from heat_plugins.loadbalancer.octavia.session import Session, fault

#: Octavia takes a body of 112 KiB by default, and a member is at most some 400 bytes of it.
BATCH = BatchKind("batch", 250)
#: The only way to remove several members is a batch that removes everyone else's too.
REMOVAL = BatchKind("removal", 1)
#: OVN's provider puts a member that is down into service if a batch adds another after it.
ALONE = BatchKind("alone", 1)

#: Octavia's default seconds between an amphora's reports. Its API does not tell them.
HEARTBEAT = 10

#: This provider ignores weight and backup, so only a member that is down gets no new connections.
OVN = "ovn"
_NOT_UNDER_OVN = {
    "type": "would send traffic to a SECONDARY node as to any other",
    "weight": "gives every node the same share",
    "monitor_address": "probes only a node's own address",
    "monitor_port": "probes only a node's own port",
}


class Pool:
    keeps_marks = True
    needs_primary = False
    poll_interval = 0.5

    def __init__(self, session: Session, pool_id: str) -> None:
        self.title = f"Octavia pool {pool_id}"
        self.identity: Hashable = (session.url, pool_id, session.user)
        self.login = session.login
        self._session = session
        self._path = f"/lbaas/pools/{pool_id}"
        self._balancer_id: str | None = None
        self._sticky = False
        #: Ids of members: those that the pool last named, and those that a listing has covered.
        self._known: set[str] = set()
        self._listed: set[str] = set()

    def vet(self, settings: Settings) -> None:
        """Raise InvalidProperty for a setting that the balancer's provider cannot honour."""
        plain = Settings()
        for name, cause in _NOT_UNDER_OVN.items():
            # The write that follows reports a pool that is gone.
            with contextlib.suppress(Gone):
                if getattr(settings, name) != getattr(plain, name) and self._is_ovn():
                    raise InvalidProperty(
                        name, f"{self.title} has the OVN provider, which {cause}; leave it out"
                    )

    @property
    def _providers(self) -> dict[Hashable, str]:
        """A balancer's provider never changes, so all the nodes of a pool ask once."""
        return shared.get("providers of pools", dict)

    def _is_ovn(self) -> bool:
        if self.identity not in self._providers:
            if self._balancer_id is None:
                with contextlib.suppress(Broken):  # Its members can still be read.
                    self._read_pool()
            self._read_balancer()
        return self._providers[self.identity] == OVN

    def _read_balancer(self) -> str:
        """Its status."""
        if self._balancer_id is None:
            self._read_pool()
        path = f"/lbaas/loadbalancers/{self._balancer_id}"
        reply = self._request("GET", path, params={"fields": ["provisioning_status", "provider"]})
        try:
            balancer = reply.json()["loadbalancer"]
            self._providers[self.identity] = balancer.get("provider")
            return balancer["provisioning_status"]
        except (KeyError, TypeError, AttributeError):
            raise reply.garbled() from None

    def require_idle(self) -> None:
        status = self._read_balancer()
        subject = f"load balancer {self._balancer_id} of {self.title}"
        _require_usable(subject, status, "have it failed over, or replace it")
        if status != "ACTIVE":
            raise Busy(f"{subject} is {status}")

    def _read_pool(self) -> None:
        fields = {
            "fields": ["provisioning_status", "loadbalancers", "members", "session_persistence"]
        }
        reply = self._request("GET", self._path, params=fields)
        try:
            pool = reply.json()["pool"]
            status, self._balancer_id = pool["provisioning_status"], pool["loadbalancers"][0]["id"]
            self._sticky = bool(pool.get("session_persistence"))
            self._known = {member["id"] for member in pool["members"]}
        except (KeyError, TypeError, IndexError):
            raise reply.garbled() from None
        _require_usable(self.title, status, "replace it")

    def nodes(self) -> list[Node]:
        found: dict[str, Node] = {}
        params: dict[str, str] = {}
        ovn = self._is_ovn()
        while True:
            reply = self._request("GET", f"{self._path}/members", params=params)
            try:
                body = reply.json()
                page = [_node(member, ovn, self._sticky) for member in body["members"]]
                more = any(link["rel"] == "next" for link in body.get("members_links") or ())
            except (KeyError, TypeError, AttributeError):
                raise reply.garbled() from None
            fresh = {node.id: node for node in page if node.id not in found}
            found |= fresh
            if not (more and fresh):
                self._listed = {*found, *self._known}
                return list(found.values())
            # The link's own address may be one that only a proxy can reach.
            params = {"marker": page[-1].id}

    def node(self, node_id: str) -> Node | None:
        if not is_id(node_id):
            return None
        try:
            reply = self._request("GET", f"{self._path}/members/{node_id}")
        except Stale:
            return None
        try:
            member = reply.json()["member"]
            return _node(member, member["weight"] == 0 and self._is_ovn(), self._sticky)
        except (KeyError, TypeError, AttributeError):
            raise reply.garbled() from None

    def probing(self) -> Probing | None:
        reply = self._request("GET", self._path, params={"fields": ["healthmonitor_id"]})
        try:
            if not (monitor_id := reply.json()["pool"].get("healthmonitor_id")):
                return None
            reply = self._request("GET", f"/lbaas/healthmonitors/{monitor_id}")
            monitor = reply.json()["healthmonitor"]
            seconds = (monitor["delay"] + monitor["timeout"]) * monitor["max_retries_down"]
        except (KeyError, TypeError, AttributeError):
            raise reply.garbled() from None
        up = monitor.get("admin_state_up", True)
        return Probing(seconds + HEARTBEAT, while_draining=not self._is_ovn()) if up else None

    def batch_kind(self, change: Change) -> BatchKind:
        if change.settings is None:
            return REMOVAL
        return ALONE if change.settings.condition != ENABLED and self._is_ovn() else BATCH

    def write(self, changes: Sequence[Change]) -> Mapping[Endpoint, str]:
        members, first, ovn = f"{self._path}/members", changes[0], self._is_ovn()
        if len(changes) > 1:
            # A batch resets a member that it lists, whoever made it, and takes no condition.
            # So it goes only if no member has appeared since the listing.
            self._read_pool()
            if not self._known <= self._listed:
                raise Busy(f"someone else is adding members to {self.title}")
            body = {"members": [_whole(change, ovn) for change in changes]}
            self._request("PUT", members, params={"additive_only": "true"}, json=body)
        elif first.node is None:
            self._request("POST", members, json={"member": _whole(first, ovn)})
        elif first.settings is None:
            self._request("DELETE", f"{members}/{first.node.id}")
        else:
            member = _mutable(first.settings, ovn)
            if first.node.mark != first.mark:
                member["tags"] = _tags(first)
            self._request("PUT", f"{members}/{first.node.id}", json={"member": member})
        return {}

    def _request(self, method: str, path: str, **options: Any) -> http.Reply:
        reply = self._session.request(method, path, **options)
        if not reply.ok:
            raise self._failure(reply)
        return reply

    def _failure(self, reply: http.Reply) -> PluginError:
        said = fault(reply)
        error = reply.error(said)
        # A 404 in other words is a proxy's, or a wrong endpoint's, and says nothing of the pool.
        absent = re.fullmatch(r"([A-Za-z ]+) (\S+) not found\.", said)
        kind = absent[1].replace(" ", "") if absent and reply.status == 404 else None
        if kind in ("Pool", "LoadBalancer"):
            return Gone(f"{self.title} does not exist")
        if kind == "Member" or (reply.status == 409 and "Another member" in said):
            return Stale(str(error))
        if not reply.writing:
            return error
        if absent and kind == "Subnet":
            return Refused(str(error), culprit=absent[2])
        if reply.status == 409 and "immutable" in said:
            # "Immutable" is said of a pool in ERROR too. The next poll reads the balancer.
            self._read_pool()
            return Busy(str(error))
        if reply.status == 403 and "Quota" in said:
            return Full(f"{error}; raise the project's member quota")
        if reply.status in (400, 413, 501):
            reserved = re.fullmatch(r"(\S+) is not a valid option for member address", said)
            return Refused(str(error), culprit=canonical(reserved[1]) if reserved else None)
        return error


def _require_usable(subject: str, status: str, remedy: str) -> None:
    if status in ("PENDING_DELETE", "DELETED"):
        raise Gone(f"{subject} is {status}")
    if status == "ERROR":
        raise Broken(f"{subject} is in ERROR and takes no changes; {remedy}")


def _is_up(condition: str, ovn: bool) -> bool:
    return condition == ENABLED or (condition == DRAINING and not ovn)


def _node(member: Mapping[str, Any], ovn: bool, sticky: bool) -> Node:
    condition = DISABLED if not member["admin_state_up"] else ENABLED
    if member["weight"] == 0 and member["admin_state_up"] == _is_up(DRAINING, ovn):
        condition = DRAINING
    monitor_address = member.get("monitor_address")
    return Node(
        id=member["id"],
        endpoint=Endpoint(canonical(member["address"]), member["protocol_port"]),
        settings=Settings(
            condition=condition,
            type=SECONDARY if member.get("backup") else PRIMARY,
            weight=None if condition == DRAINING else member["weight"],
            monitor_address=monitor_address and canonical(monitor_address),
            monitor_port=member.get("monitor_port"),
        ),
        subnet=member.get("subnet_id"),
        mark=next(filter(marks.is_mark, member.get("tags") or ()), None),
        pending=member["provisioning_status"].startswith("PENDING"),
        failed=member["provisioning_status"] == "ERROR",
        health=member.get("operating_status"),
        # OVN probes only addresses that have a Neutron port.
        may_be_out_of_reach=ovn,
        sticky=sticky and not ovn,
        raw=member,
    )


def _mutable(settings: Settings, ovn: bool) -> dict[str, Any]:
    return {
        "admin_state_up": _is_up(settings.condition, ovn),
        "weight": 0 if settings.condition == DRAINING else settings.weight,
        "backup": settings.type == SECONDARY,
        "monitor_address": settings.monitor_address,
        "monitor_port": settings.monitor_port,
    }


def _tags(change: Change) -> list[str]:
    """The mark, in place of any other, beside the tags that people have added."""
    tags = (change.node.raw.get("tags") if change.node else None) or []
    if change.mark in tags:
        return list(tags)
    return [*(tag for tag in tags if not marks.is_mark(tag)), change.mark]


def _whole(change: Change, ovn: bool) -> dict[str, Any]:
    """With the mark even for an update: a batch adds the member again if it has just gone."""
    assert change.settings is not None
    known = change.node.raw if change.node else {}
    member = _mutable(change.settings, ovn) | {
        "address": known.get("address", change.endpoint.address),
        "protocol_port": change.endpoint.port,
        "subnet_id": known.get("subnet_id", change.subnet),
        "tags": _tags(change),
    }
    return {key: value for key, value in member.items() if value is not None}
