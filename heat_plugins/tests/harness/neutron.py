"""Neutron in memory, with the rules that its l3 and revision plugins apply to floating IPs."""

import ipaddress
import itertools
import json
import urllib.parse
import uuid

import requests

from heat_plugins.tests.harness import network


class Refusal(Exception):
    """Takes a status and a message."""


class JsonService:
    """A ``requests`` adapter. ``answer`` returns a status and a JSON value, or raises Refusal."""

    _numbers = None

    def new_id(self):
        self._numbers = self._numbers or itertools.count(1)
        # The stored samples hold ids that were made from exactly this text.
        seed = str(type(self)).replace(".harness.", ".engine.")
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{seed}{next(self._numbers)}"))

    def send(self, request, **options):
        url = urllib.parse.urlsplit(request.url)
        path = url.path.strip("/").split("/")[1:]
        body = json.loads(request.body) if request.body else None
        try:
            status, value = self.answer(request, path, urllib.parse.parse_qs(url.query), body)
        except Refusal as refusal:
            status, message = refusal.args
            value = {"NeutronError": {"type": "Refusal", "message": message, "detail": ""}}
        text = "" if value is None else json.dumps(value)
        response = network.reply(request, status, text, {"Content-Type": "application/json"})
        response.cookies = requests.cookies.RequestsCookieJar()
        return response


class MemoryNeutron(JsonService):
    """Everyone sees everything, as an admin does."""

    def __init__(self, heat):
        kinds = ("networks", "subnets", "ports", "routers", "floatingips")
        self.tables = {kind: {} for kind in kinds}
        self.ports, self.floating = self.tables["ports"], self.tables["floatingips"]
        self.quota = 50
        self.routers_are_hidden = False
        self._hosts = {}
        heat.catalog["network"] = "http://neutron.test"
        heat.network.mount("http://neutron.test", self)

    def add(self, kind, **fields):
        record = {"id": self.new_id(), **fields}
        self.tables[kind][record["id"]] = record
        return record

    def add_network(self, name, cidr, external=False):
        made = self.add("networks", name=name, **{"router:external": external})
        hosts = map(str, ipaddress.ip_network(cidr).hosts())
        self.add("subnets", name=name, network_id=made["id"], gateway_ip=next(hosts))
        self._hosts[made["id"]] = hosts
        return made["id"]

    def route(self, network_id, external_id, gateway=True):
        router = self.add("routers", external_gateway_info={"network_id": external_id})
        address = self._subnet(network_id)["gateway_ip"] if gateway else None
        self.add_port(network_id, address, router["id"], "network:router_interface")

    def add_port(self, network_id, address=None, device_id="", device_owner=""):
        if any(port["fixed_ips"][0]["ip_address"] == address for port in self.ports.values()):
            raise Refusal(409, f"IP address {address} already allocated")
        address = address or next(self._hosts[network_id])
        return self.add(
            "ports",
            network_id=network_id,
            fixed_ips=[{"ip_address": address, "subnet_id": self._subnet(network_id)["id"]}],
            mac_address=f"mac of {address}",
            device_id=device_id,
            device_owner=device_owner,
            security_groups=[],
        )

    def delete_port(self, port_id):
        del self.ports[port_id]
        for each in self.floating.values():
            if each["port_id"] == port_id:
                each.update(port_id=None, fixed_ip_address=None)

    def add_floating(self, floating_network_id, project_id, description="", **target):
        if len(self.floating) >= self.quota:
            raise Refusal(409, "Quota exceeded for resources: ['floatingip'].")
        self._vet(floating_network_id, target, None)
        return self.add(
            "floatingips",
            floating_network_id=floating_network_id,
            floating_ip_address=next(self._hosts[floating_network_id]),
            project_id=project_id,
            description=description,
            revision_number=0,
            **{"port_id": None, "fixed_ip_address": None} | target,
        )

    def move(self, floating, port_id, **changes):
        address = port_id and self.ports[port_id]["fixed_ips"][0]["ip_address"]
        self._change(floating, {"port_id": port_id, "fixed_ip_address": address, **changes})

    def _change(self, floating, changes):
        self._vet(floating["floating_network_id"], changes, floating)
        if not changes.get("port_id", True):
            changes["fixed_ip_address"] = None
        floating.update(changes, revision_number=floating["revision_number"] + 1)

    def _vet(self, external_id, target, itself):
        if not (port_id := target.get("port_id")):
            return
        network_id = self._get("ports", port_id)["network_id"]
        gateways = [
            self.tables["routers"][port["device_id"]]["external_gateway_info"]["network_id"]
            for port in self.ports.values()
            if port["network_id"] == network_id and port["device_id"] in self.tables["routers"]
        ]
        if external_id not in gateways:
            raise Refusal(404, f"External network {external_id} is not reachable from subnet x.")
        for other in self.floating.values():
            place = (other["floating_network_id"], other["port_id"])
            if other is not itself and place == (external_id, port_id):
                raise Refusal(409, "that fixed IP already has a floating IP on external network x.")

    def _subnet(self, network_id):
        return next(s for s in self.tables["subnets"].values() if s["network_id"] == network_id)

    def _get(self, kind, identifier):
        if identifier not in self.tables[kind]:
            raise Refusal(404, f"{identifier} could not be found")
        return self.tables[kind][identifier]

    def answer(self, request, path, query, body):
        kind, one = path[0], path[0][:-1]
        if len(path) == 1 and request.method == "GET":
            query.pop("fields", None)
            rows = (
                [] if kind == "routers" and self.routers_are_hidden else self.tables[kind].values()
            )
            found = [row for row in rows if all(str(row.get(k)) in v for k, v in query.items())]
            return 200, {kind: found}
        if request.method == "POST" and kind == "ports":
            return 201, {one: self.add_port(body[one]["network_id"])}
        if request.method == "POST":
            return 201, {one: self.add_floating(**body[one])}
        if kind == "routers" and self.routers_are_hidden:
            raise Refusal(404, f"Router {path[1]} could not be found")
        record = self._get(kind, path[1])
        if request.method == "DELETE":
            self.delete_port(path[1]) if kind == "ports" else self.floating.pop(path[1])
            return 204, None
        if request.method == "PUT":
            current = f"revision_number={record['revision_number']}"
            if request.headers.get("If-Match", current) != current:
                raise Refusal(412, f"Constrained to another revision than {current}")
            self._change(record, body[one])
        return 200, {one: record}
