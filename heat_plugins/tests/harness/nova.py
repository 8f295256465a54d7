"""Nova and Glance in memory, as far as Heat's server uses them, and a base for tests on them."""

import time
import types

import fixtures

from heat_plugins.core import marks
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.identity import ADMIN
from heat_plugins.tests.harness.neutron import JsonService, MemoryNeutron, Refusal
from heat_plugins.tests.harness.stack import hot


class MemoryGlance(JsonService):
    def __init__(self, heat):
        self.images = {}
        heat.catalog["image"] = "http://glance.test"
        heat.network.mount("http://glance.test", self)

    def add(self, name, **fields):
        """Each image is newer than the last."""
        image = {"id": self.new_id(), "name": name, "status": "active", "visibility": "public"}
        image |= {"created_at": f"{2000 + len(self.images)}-01-01T00:00:00Z", "members": []}
        self.images[image["id"]] = image | {"min_ram": 0, "min_disk": 0} | fields
        return image["id"]

    def answer(self, request, path, query, body):
        if path[0] == "schemas":
            return 200, {"name": path[1], "properties": {}}
        if len(path) == 1:
            named = [i for i in self.images.values() if i["name"] in query.get("name", [i["name"]])]
            return 200, {"images": named}
        if path[1] not in self.images:
            raise Refusal(404, "No image found")
        return 200, self.images[path[1]]


class MemoryNova(JsonService):
    """One flavor to a page, so that a client that reads one page is found out."""

    def __init__(self, heat, neutron):
        self.servers, self.flavors = {}, {}
        #: Such as ("rebuild", image id), oldest first.
        self.actions = []
        self.build_seconds = 1
        #: How many of the next servers go to ERROR.
        self.failures = 0
        self._heat, self._neutron = heat, neutron
        self._made_by_nova = set()
        heat.catalog["compute"] = "http://nova.test/v2.1"
        heat.network.mount("http://nova.test", self)

    def add_flavor(self, name, ram, vcpus=1, disk=20):
        flavor = {"id": f"id-{name}", "name": name, "ram": ram, "vcpus": vcpus, "disk": disk}
        self.flavors[flavor["id"]] = flavor

    def ports(self, server_id):
        return [port for port in self._neutron.ports.values() if port["device_id"] == server_id]

    def answer(self, request, path, query, body):
        if not path:
            version = {"id": "v2.1", "status": "CURRENT", "version": "2.79", "min_version": "2.1"}
            links = [{"rel": "self", "href": "http://nova.test/v2.1/"}]
            return 200, {"version": version | {"links": links}}
        if path in (["flavors"], ["flavors", "detail"]):
            ids = [None, *self.flavors]
            page = ids[ids.index(query.get("marker", [None])[0]) + 1 :][:1]
            return 200, {"flavors": [self.flavors[each] for each in page]}
        if path == ["servers"]:
            return 202, {"server": self._create(body["server"])}
        table = self.flavors if path[0] == "flavors" else self.servers
        if path[1] not in table:
            raise Refusal(404, f"{path[1]} could not be found")
        if path[0] == "flavors":
            return 200, {"flavor": table[path[1]]}
        return self._on_server(request.method, table[path[1]], path[2:], body)

    def _create(self, asked):
        server = {"id": self.new_id(), "name": asked["name"], "status": "BUILD", "metadata": {}}
        server["image"] = {"id": asked["imageRef"]}
        server["flavor"] = {"original_name": self.flavors[asked["flavorRef"]]["name"]}
        self.servers[server["id"]] = server
        for each in asked["networks"]:
            self._attach(server, each.get("port"), each.get("uuid"), each.get("fixed_ip"))
        status = "ERROR" if self.failures else "ACTIVE"
        self.failures = max(self.failures - 1, 0)
        self._heat.later(self.build_seconds, lambda: server.update(status=status))
        return server

    def _attach(self, server, port_id, network_id, address):
        if port_id is None:
            port_id = self._neutron.add_port(network_id, address)["id"]
            self._made_by_nova.add(port_id)
        if self._neutron.ports[port_id]["device_id"]:
            raise Refusal(409, f"Port {port_id} is still in use.")
        self._neutron.ports[port_id]["device_id"] = server["id"]
        return self._neutron.ports[port_id]

    def _detach(self, port):
        port["device_id"] = ""
        if port["id"] in self._made_by_nova:
            self._neutron.delete_port(port["id"])

    def _on_server(self, method, server, path, body):
        def interface(port):
            return {"port_id": port["id"], "net_id": port["network_id"], **port}

        ports = self.ports(server["id"])
        if method == "DELETE":
            doomed = [port for port in ports if path[1:] in ([], [port["id"]])]
            if path and not doomed:
                raise Refusal(404, "Port is not attached")
            for port in doomed:
                self._detach(port)
            if not path:
                del self.servers[server["id"]]
            return 204, None
        if path == ["os-interface"] and method == "GET":
            return 200, {"interfaceAttachments": list(map(interface, ports))}
        if path == ["os-interface"]:
            asked = body["interfaceAttachment"]
            address = asked.get("fixed_ips", [{}])[0].get("ip_address")
            port = self._attach(server, asked.get("port_id"), asked.get("net_id"), address)
            return 200, {"interfaceAttachment": interface(port)}
        if path == ["action"]:
            return 202, self._act(server, *next(iter(body.items())))
        if path == ["tags"]:
            return 200, {"tags": []}
        addresses = {}
        for port in ports:
            addresses.setdefault(port["network_id"], []).append(
                {
                    "addr": port["fixed_ips"][0]["ip_address"],
                    "OS-EXT-IPS:type": "fixed",
                    "OS-EXT-IPS-MAC:mac_addr": port["mac_address"],
                }
            )
        return 200, {"server": server | {"addresses": addresses}}

    def _act(self, server, action, asked):
        if action == "rebuild":
            self.actions.append((action, asked["imageRef"]))
            server["image"] = {"id": asked["imageRef"]}
            return {"server": server}
        if action == "resize":
            name = self.flavors[asked["flavorRef"]]["name"]
            self.actions.append((action, name))
            server.update(flavor={"original_name": name}, status="VERIFY_RESIZE")
        elif action == "confirmResize":
            server["status"] = "ACTIVE"
        else:
            raise Refusal(400, f"There is no such action: {action}")
        return None


def compute(**changes):
    """A server's definition. A property given as None is left out."""
    properties = {
        "image_name": "ubuntu",
        "flavor_ram": 1024,
        "networks": [{"network": "private"}],
        "user_data_format": "RAW",
    }
    properties = {key: value for key, value in (properties | changes).items() if value is not None}
    return {"type": "OS::Nova::Compute", "properties": properties}


def template(then_fail=None, **changes):
    """With ``then_fail`` true or false, a dependant keeps a replaced server for a rollback."""
    resources = {"server": compute(**changes)}
    if then_fail is not None:
        failing = {"type": "OS::Heat::TestResource", "properties": {"fail": then_fail}}
        resources["failing"] = failing | {"depends_on": "server"}
    return hot(
        resources, {name: {"get_attr": ["server", name]} for name in ("private_ip", "public_ip")}
    )


class ComputeTestCase(EngineTestCase):
    """``private`` is routed to ``public`` (its gateway) and ``public-2``, but not to ``far``."""

    def setUp(self):
        super().setUp()
        # keystoneauth pauses before it sends a dropped request again.
        instant = types.SimpleNamespace(sleep=lambda seconds: None, time=time.time)
        self.useFixture(fixtures.MonkeyPatch("keystoneauth1.session.time", instant))

    def reset(self):
        super().reset()
        self.glance, self.neutron = MemoryGlance(self.heat), MemoryNeutron(self.heat)
        self.nova = MemoryNova(self.heat, self.neutron)
        self.debian, self.ubuntu = self.glance.add("debian-12"), self.glance.add("ubuntu-22.04")
        for name, ram in (("large", 8192), ("small", 2048), ("tiny", 512)):
            self.nova.add_flavor(name, ram)
        self.private = self.neutron.add_network("private", "10.0.0.0/24")
        self.far = self.neutron.add_network("far", "192.0.2.0/24", external=True)
        self.public_2 = self.neutron.add_network("public-2", "198.51.100.0/24", external=True)
        self.public = self.neutron.add_network("public", "203.0.113.0/24", external=True)
        self.neutron.route(self.private, self.public_2, gateway=False)
        self.neutron.route(self.private, self.public)

    def create(self, **changes):
        return self.assertComplete(self.heat.create(template(**changes)), "CREATE")

    def update(self, stack, **changes):
        return self.assertComplete(stack.update(template(**changes)), "UPDATE")

    def server(self, stack):
        return self.nova.servers[stack["server"].id]

    def spare(self, network=None, project=ADMIN.project_id, **fields):
        """A floating IP that the project had already."""
        return self.neutron.add_floating(network or self.public, project, **fields)

    def attached(self, stack, name="server"):
        """The floating addresses on the server's ports, sorted."""
        ports = [port["id"] for port in self.nova.ports(stack[name].id)]
        floating = self.neutron.floating.values()
        return sorted(each["floating_ip_address"] for each in floating if each["port_id"] in ports)

    def allocated(self):
        """The addresses that carry a mark, sorted."""
        floating = self.neutron.floating.values()
        return sorted(f["floating_ip_address"] for f in floating if marks.find(f["description"]))
