"""A stack for each type, and how to save and restore the remote side of it."""

import json

import requests

from heat_plugins.loadbalancer import backend
from heat_plugins.tests.harness import nova, region
from heat_plugins.tests.harness.deployment.base import SUBNET
from heat_plugins.tests.harness.rackspace import RackspaceBalancer
from heat_plugins.tests.harness.region import maas, ref
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.standin_balancer import StandInBalancers
from heat_plugins.tests.harness.swift import Container, MemorySwift

BOND = {"name": "bond0", "type": "bond", "parents": ["eth0", "eth1"], "links": [{"subnet": SUBNET}]}
KEPT_HEADERS = ("content-type", "x-container", "x-object", "x-versions", "x-auth-token")


class World(region.RegionTestCase, nova.ComputeTestCase):
    """Every back end, in the state that each sample starts from. Ids are the same every time."""

    def reset(self):
        super().reset()
        self.simulator.set_durations(
            deploy_seconds=1, commission_seconds=1, release_seconds=1, erase_seconds=1
        )
        self.swift = MemorySwift(self.heat)
        self.swift.containers["images"] = Container(objects={"one": (b"x", "2026-01-01T00:00:00")})
        self.web = self.useFixture(StandInBalancers(delay=0)).pool("web")

    def record_writes(self):
        """The list to which each write from now on is added."""
        writes = []

        def hook(request, send):
            reply = send()
            if reply.ok and request.method not in ("GET", "HEAD") and ".test/" in request.url:
                writes.append(as_json(request) | {"time": self.heat.elapsed})
            return reply

        self.heat.network.intercept(hook)
        return writes

    def replay(self, writes):
        """Each write at the time at which it was recorded, if that is known."""
        for number, write in enumerate(writes):
            self.heat.advance(write["time"] - self.heat.elapsed if "time" in write else 0)
            headers = dict(write["headers"])
            if "maas.test" in write["url"]:
                consumer, token, secret = self.maas.api_key.split(":")
                headers["Authorization"] = (
                    f'OAuth oauth_consumer_key="{consumer}", oauth_token="{token}", '
                    f'oauth_signature="%26{secret}", oauth_signature_method="PLAINTEXT", '
                    f'oauth_version="1.0", oauth_nonce="{number}", '
                    f'oauth_timestamp="{int(self.heat.now())}"'
                )
            body = write["body"].encode("latin-1")
            reply = requests.request(write["method"], write["url"], headers=headers, data=body)
            self.assertTrue(reply.ok, (write, reply.text))
            self.heat.advance(0 if "time" in write else 2)

    def nodes(self):
        return [
            [node.id, at.address, at.port, node.mark, node.settings.condition]
            for at, node in self.web.members.items()
        ]

    def put_nodes(self, nodes):
        for node_id, address, port, mark, *condition in nodes:
            at = backend.Endpoint(address, port)
            self.web.members[at] = backend.Node(
                node_id, at, backend.Settings(*condition), None, mark
            )

    def with_rackspace(self, sample=None):
        """Mimic's ids are random, so those in a stored sample are mapped to new ones."""
        self.rackspace = RackspaceBalancer(self.heat)
        if sample is None:
            return {"type": self.rackspace.type, "properties": self.rackspace.target | NODE}
        self.rackspace.add(NODE["address"])
        old_number = sample["template"]["resources"]["it"]["properties"]["load_balancer"]
        text = json.dumps(sample).replace(str(old_number), str(self.rackspace.number))
        [node] = self.rackspace.records()
        return json.loads(text.replace(sample["resources"]["it"]["id"], str(node["id"])))


def as_json(request):
    body = request.body or b""
    return {
        "method": request.method,
        "url": request.url,
        "headers": {k: v for k, v in request.headers.items() if k.lower().startswith(KEPT_HEADERS)},
        "body": (body.encode() if isinstance(body, str) else body).decode("latin-1"),
    }


NODE = {"address": "192.0.2.7", "port": 80}
SERVING = {"user_data": "%signal_url% %index%", "load_balancers": [{"pool": "web", "port": 80}]}
MACHINE = {"pxe_mac": "52:54:00:aa:00:01", "hostname": "new", "power_type": "manual"}
LINK = {"interface": "eth0", "subnet": SUBNET, "mode": "STATIC", "ip_address": "192.0.2.9"}
IMAGE = {"name": "custom/mine", "swift_object": {"container": "images", "object": "one"}}


def one(resource, *attributes):
    return hot({"it": resource}, {name: {"get_attr": ["it", name]} for name in attributes})


TEMPLATES = {example.__name__: example.template() for example in region.EXAMPLES} | {
    "Machine": one(maas("Machine", **MACHINE, tags=["t"], storage={"layout": "lvm"}), "fqdn"),
    "MachineGroup": one(
        maas(
            "MachineGroup",
            inventory="hostname,pxe_mac,power_address\nnew,52:54:00:aa:00:01,203.0.113.1\n",
            tags=["t"],
            storage={"layout": "lvm"},
            interfaces=[BOND],
            min_count=1,
        ),
        "machines",
    ),
    "InterfaceLink": one(
        maas("InterfaceLink", machine="node-001", replace_existing=True, **LINK), "ip_address"
    ),
    "Config": one(maas("Config", name="maas_name", value="east")),
    "MachineWait": one(maas("MachineWait", machines=["node-001"]), "summary"),
    "BootResource": one(maas("BootResource", **IMAGE), "sha256"),
    "Deployment": one(
        maas(
            "Deployment",
            distro_series="jammy",
            interfaces=[BOND],
            annotations={"a": "b"},
            **SERVING,
        ),
        *("system_id", "fqdn", "first_address", "interfaces"),
    ),
    "DeploymentGroup": one(
        maas("DeploymentGroup", count=1, remove=["node-001"], **SERVING), "machines"
    ),
    "Signal": hot(
        {
            "handle": {"type": "OS::Swift::SignalHandle"},
            "it": {
                "type": "OS::Swift::Signal",
                "properties": {"handle": ref("handle"), "timeout": 60},
            },
        },
        {"url": ref("handle"), "data": {"get_attr": ["it", "data"]}},
    ),
    "OctaviaNode": one(
        {"type": "OS::Octavia::LBNode", "properties": {"pool": "web"} | NODE}, "condition"
    ),
    "RackspaceNode": None,
    "Compute": one(nova.compute(auto_floating_ip=True), "private_ip", "public_ip"),
}
