"""What Rackspace's API guide describes and Mimic lacks. Mimic keeps the state.

Keys and tokens are checked, and tokens expire. Rates are limited. A load balancer is busy after
each write. Weights show only under a weighted algorithm. A duplicate is a 422. A secondary node
needs a primary and a health monitor, and the virtual IP is no node. Nodes update in batches.
"""

import collections
import datetime
import re
import time
import urllib.parse
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from heat_plugins.sandbox.rackspace import mimic
from heat_plugins.sandbox.rackspace.mimic import Reply

DELAY = 2.0
TOKEN_LIFE = 86400.0
PER_SECOND = {"GET": 10, "PUT": 10, "POST": 5, "DELETE": 5}
_BALANCER = re.compile(r"(?P<balancer>/.*/loadbalancers/\d+)(?P<nodes>/nodes(/(?P<id>\d+))?)?")


class Layer:
    """Takes one request at a time."""

    def __init__(self, mimic_port: int, api_key: str, now: Callable[[], float] = time.time) -> None:
        #: Seconds that a load balancer stays busy after a write.
        self.delay = DELAY
        self.token_life = TOKEN_LIFE
        #: When each token expires. Clear it to revoke them.
        self.tokens: dict[str, float] = {}
        self._port = mimic_port
        self._api_key = api_key
        self._now = now
        self._controls: dict[str, str] = {}
        self._busy_until: dict[str, float] = {}
        self._recent: dict[str, collections.deque[float]] = {
            method: collections.deque(maxlen=most) for method, most in PER_SECOND.items()
        }

    def handle(self, method: str, target: str, headers: Mapping[str, str], body: Any) -> Reply:
        """``target`` is the path and query, and header names are in lower case."""
        path = target.partition("?")[0]
        if (method, path) == ("POST", "/identity/v2.0/tokens"):
            return self._log_in(body, headers.get("host"))
        if self.tokens.get(headers.get("x-auth-token", ""), 0) <= self._now():
            return Reply(401)
        if refusal := self._over_limit(method):
            return refusal
        self._finish_writes()
        route = _BALANCER.fullmatch(path)
        found = route and self._ask("GET", route["balancer"])
        if not route or not found or found.status != 200:
            return self._ask(method, target, body)
        balancer = found.body["loadBalancer"]
        if route["nodes"] and method != "GET":
            reply = self._write(method, target, body, balancer, route["id"])
            if reply.status == 202:
                self._set_status(route["balancer"], "PENDING_UPDATE")
                self._busy_until[route["balancer"]] = self._now() + self.delay
        else:
            reply = self._ask(method, target, body)
        if not balancer["algorithm"].startswith("WEIGHTED"):
            reply = reply._replace(body=_without_weights(reply.body))
        return reply

    def hold(self, balancer_path: str, status: str) -> None:
        """Put a load balancer in a status until further notice."""
        self._busy_until.pop(balancer_path, None)
        self._set_status(balancer_path, status)

    def _ask(self, method: str, path: str, body: Any = None) -> Reply:
        return mimic.ask(self._port, method, path, body)

    def _log_in(self, body: Any, host: str | None) -> Reply:
        credentials = (body or {}).get("auth", {}).get("RAX-KSKEY:apiKeyCredentials", {})
        if credentials.get("apiKey") != self._api_key:
            fault = {"code": 401, "message": "Username or api key is invalid."}
            return Reply(401, {"unauthorized": fault})
        reply = self._ask("POST", "/identity/v2.0/tokens", body)
        access, token = reply.body["access"], uuid.uuid4().hex
        if host:
            _point_at(host, access["serviceCatalog"])
        self.tokens[token] = self._now() + self.token_life
        access["token"] |= {"id": token, "expires": _iso(self.tokens[token])}
        self._controls[path_of(access, "cloudLoadBalancers")] = path_of(
            access, "cloudLoadBalancerControl"
        )
        return reply

    def _over_limit(self, method: str) -> Reply | None:
        recent, now = self._recent.get(method), self._now()
        if recent is None:
            return None
        if len(recent) == recent.maxlen and now - recent[0] < 1:
            fault = {"code": 413, "message": "OverLimit Retry...", "retryAfter": _iso(now + 1)}
            return Reply(413, {"overLimit": fault}, {"Retry-After": "1"})
        recent.append(now)
        return None

    def _finish_writes(self) -> None:
        for path in [path for path, end in self._busy_until.items() if end <= self._now()]:
            self.hold(path, "ACTIVE")

    def _set_status(self, balancer_path: str, status: str) -> None:
        account, _, number = balancer_path.partition("/loadbalancers/")
        control = f"{self._controls[account]}/loadbalancer/{number}/attributes"
        self._ask("PATCH", control, {"status": status})

    def _write(
        self, method: str, target: str, body: Any, balancer: dict[str, Any], node_id: str | None
    ) -> Reply:
        if method == "DELETE":
            return self._ask(method, target)
        given = [body["node"] | {"id": int(node_id)}] if node_id else body["nodes"]
        if fault := self._invalid(method, target, given, balancer):
            details = {"validationErrors": {"messages": [fault]}}
            return Reply(400, {"message": "Validation Failure", "code": 400, **details})
        if method == "PUT" and not node_id:
            return self._update_all(target, given, balancer)
        reply = self._ask(method, target, body)
        if reply.status == 413 and "Duplicate" in reply.body["message"]:
            return Reply(422, reply.body | {"code": 422})
        return reply

    def _invalid(
        self, method: str, target: str, given: list[dict[str, Any]], balancer: dict[str, Any]
    ) -> str | None:
        virtual = {each["address"] for each in balancer["virtualIps"]}
        if any(node.get("address") in virtual for node in given):
            return "A virtual IP of the load balancer cannot be the address of a node."
        if method == "POST" and any("condition" not in node for node in given):
            return "A node must have a condition."
        changed = {node.get("id"): node for node in given}
        after = [node | changed.get(node["id"], {}) for node in balancer.get("nodes", ())]
        types = {node.get("type", "PRIMARY") for node in after + given * (method == "POST")}
        if types == {"SECONDARY"}:
            return "A load balancer with a secondary node must have a primary node."
        monitor = target.partition("/nodes")[0] + "/healthmonitor"
        if "SECONDARY" in types and not self._ask("GET", monitor).body["healthMonitor"]:
            return "A load balancer with a secondary node must have a health monitor."
        return None

    def _update_all(
        self, target: str, given: list[dict[str, Any]], balancer: dict[str, Any]
    ) -> Reply:
        known = {node["id"] for node in balancer.get("nodes", ())}
        # Mimic's refusal of an unknown node comes first, before anything has changed.
        for node in sorted(given, key=lambda node: node["id"] in known):
            fields = {name: value for name, value in node.items() if name != "id"}
            reply = self._ask("PUT", f"{target}/{node['id']}", {"node": fields})
            if reply.status != 202:
                return reply
        return Reply(202, self._ask("GET", target).body)


def path_of(access: Mapping[str, Any], service: str) -> str:
    """The path of a service in the catalog of a login."""
    [entry] = [each for each in access["serviceCatalog"] if each["name"] == service]
    return "/" + entry["endpoints"][0]["publicURL"].split("/", 3)[3]


def _point_at(host: str, catalog: list[Any]) -> None:
    """Mimic's catalog names Mimic's own port, by which a client would go past the layer."""
    for endpoint in (each for service in catalog for each in service["endpoints"]):
        for key in endpoint.keys() & {"publicURL", "internalURL"}:
            endpoint[key] = urllib.parse.urlsplit(endpoint[key])._replace(netloc=host).geturl()


def _iso(moment: float) -> str:
    return datetime.datetime.fromtimestamp(moment, datetime.timezone.utc).isoformat(
        timespec="milliseconds"
    )


def _without_weights(body: Any) -> Any:
    if isinstance(body, dict):
        return {key: _without_weights(value) for key, value in body.items() if key != "weight"}
    return [_without_weights(each) for each in body] if isinstance(body, list) else body
