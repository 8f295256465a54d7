"""The nodes of one Rackspace Cloud Load Balancer."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from heat_plugins.core import http
from heat_plugins.core.errors import PluginError
from heat_plugins.loadbalancer.backend import (
    OFFLINE,
    PRIMARY,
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
from heat_plugins.loadbalancer.rackspace.account import Account

PAGE = 100
#: A load balancer holds 25 nodes unless support has raised its limit.
ADDITION = BatchKind("addition", 25)
UPDATE = BatchKind("update", 25)
REMOVAL = BatchKind("removal", 10)


class LoadBalancer:
    keeps_marks = False
    needs_primary = True
    login: Hashable = None

    def __init__(self, account: Account, number: str) -> None:
        self.title = f"Rackspace load balancer {number}"
        self.identity: Hashable = (account, number)
        self.poll_interval = account.settings.poll_interval
        self._account = account
        self._path = f"/loadbalancers/{number}"

    def require_idle(self) -> None:
        reply = self._request("GET", self._path)
        try:
            status = reply.json()["loadBalancer"]["status"].replace("-", "_")
        except (KeyError, TypeError, AttributeError):
            raise reply.garbled() from None
        if status != "ACTIVE":
            raise self._not_active(status)

    def _not_active(self, status: str) -> PluginError:
        if status in ("PENDING_DELETE", "DELETED"):
            return Gone(f"{self.title} is {status}")
        if status in ("ERROR", "SUSPENDED"):
            return Broken(
                f"{self.title} is in {status} and takes no changes; ask Rackspace support"
            )
        return Busy(f"{self.title} is {status}")

    def nodes(self) -> list[Node]:
        found: dict[str, Node] = {}
        while True:
            params = {"limit": PAGE, "offset": len(found)}
            page = _nodes(self._request("GET", f"{self._path}/nodes", params=params))
            fresh = {node.id: node for node in page if node.id not in found}
            found |= fresh
            if len(page) < PAGE or not fresh:
                return list(found.values())

    def node(self, node_id: str) -> Node | None:
        return next((node for node in self.nodes() if node.id == node_id), None)

    def probing(self) -> Probing | None:
        reply = self._request("GET", f"{self._path}/healthmonitor")
        try:
            if not (monitor := reply.json()["healthMonitor"]):
                return None
            each_try = monitor.get("delay", 0) + monitor.get("timeout", 0)
            return Probing(each_try * monitor.get("attemptsBeforeDeactivation", 1))
        except (KeyError, TypeError, AttributeError):
            raise reply.garbled() from None

    def batch_kind(self, change: Change) -> BatchKind:
        return ADDITION if change.node is None else UPDATE if change.settings else REMOVAL

    def write(self, changes: Sequence[Change]) -> Mapping[Endpoint, str]:
        path, kind = f"{self._path}/nodes", self.batch_kind(changes[0])
        if kind == ADDITION:
            new = [change.endpoint._asdict() | _mutable(change) for change in changes]
            reply = self._request("POST", path, json={"nodes": new})
            ids = {node.endpoint: node.id for node in _nodes(reply)}
            if any(change.endpoint not in ids for change in changes):
                raise reply.garbled()
            return ids
        known = {int(change.node.id): change for change in changes if change.node}
        if len(known) == 1:
            body = {"node": _mutable(changes[0])} if kind == UPDATE else None
            self._request("PUT" if body else "DELETE", f"{path}/{min(known)}", json=body)
        elif kind == UPDATE:
            nodes = [{"id": node_id, **_mutable(change)} for node_id, change in known.items()]
            self._request("PUT", path, json={"nodes": nodes})
        else:
            self._request("DELETE", path, params={"id": list(known)})
        return {}

    def _request(self, method: str, path: str, **options: Any) -> http.Reply:
        reply = self._account.request(method, path, **options)
        if not reply.ok:
            raise self._failure(reply)
        return reply

    def _failure(self, reply: http.Reply) -> PluginError:
        """Statuses are shared between causes, so the words count too."""
        error = self._account.error(reply)
        said = error.detail.lower()
        if reply.status in (404, 410, 422) and re.search(
            "load ?balancer not found|marked as deleted|is deleted", said
        ):
            return Gone(f"{self.title} does not exist")
        if not reply.writing or reply.status >= 500:
            return error
        if "nodes must not exceed" in said:
            return Full(f"{error}; Rackspace support can raise the limit")
        if re.search("duplicate nodes|not a part of your|node (with id #[0-9]+ )?not found", said):
            return Stale(str(error))
        if status := re.search("status of '([a-z_-]+)'", said):
            return self._not_active(status[1].upper().replace("-", "_"))
        if reply.status == 422 and re.search("not active|immutable", said):
            # The next poll reads the status, which says whether waiting is of any use.
            return Busy(str(error))
        if reply.status == 422:
            self.require_idle()
        return Refused(str(error)) if reply.status in (400, 405, 422) else error


def _nodes(reply: http.Reply) -> list[Node]:
    try:
        return [
            Node(
                id=str(int(node["id"])),
                endpoint=Endpoint(canonical(node["address"]), int(node["port"])),
                settings=Settings(
                    node["condition"], node.get("type") or PRIMARY, node.get("weight")
                ),
                health=node.get("status"),
                failing=OFFLINE,
                raw=node,
            )
            for node in reply.json().get("nodes") or ()
        ]
    except (KeyError, TypeError, ValueError, AttributeError):
        raise reply.garbled() from None


def _mutable(change: Change) -> dict[str, Any]:
    assert change.settings is not None
    given = {name: getattr(change.settings, name) for name in ("condition", "type", "weight")}
    return {name: value for name, value in given.items() if value is not None}
