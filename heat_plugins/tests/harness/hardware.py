"""What the tests of machines, their storage and their links have in common."""

from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.stack import hot

MAC = "52:54:00:aa:00:01"
PASSWORD = "correct-horse-battery"
POWER = {"power_address": "203.0.113.1", "power_user": "root", "power_pass": PASSWORD}
SUBNET = "192.0.2.0/24"


def machine(**properties):
    """A resource. A property given as None is left out."""
    given = {"hostname": "n1", "pxe_mac": MAC, "power_parameters": POWER} | properties
    return {
        "type": "OS::MAAS::Machine",
        "properties": {key: value for key, value in given.items() if value is not None},
    }


def existing(if_exists, **properties):
    """A resource for the machine m1."""
    names = {"hostname": "m1", "pxe_mac": None, "power_parameters": None}
    return machine(if_exists=if_exists, **names | properties)


def link(**properties):
    given = {"machine": "m1", "interface": "eth1", "subnet": SUBNET} | properties
    return {
        "type": "OS::MAAS::InterfaceLink",
        "properties": {key: value for key, value in given.items() if value is not None},
    }


def static(address="192.0.2.50", **properties):
    return link(mode="STATIC", ip_address=address, **properties)


def alone(resource, **options):
    """A template whose one resource is named ``it``."""
    return hot({"it": resource | options})


class HardwareTestCase(EngineTestCase):
    maas_options = {"commission_seconds": 4, "release_seconds": 4}

    def add(self, hostname="m1", **options):
        return self.simulator.add_machines(hostname=hostname, **options)[0]

    def create(self, resource, **options):
        return self.assertComplete(self.heat.create(alone(resource), **options), "CREATE")

    def record(self, hostname):
        return self.simulator.call(
            "GET", f"machines/{self.simulator.machine(hostname)['system_id']}/"
        )

    def by_hand(self, hostname, op, user="admin", **params):
        system_id = self.simulator.machine(hostname)["system_id"]
        if op == "allocate":
            return self.simulator.call(
                "POST", "machines/?op=allocate", {"system_id": system_id}, user
            )
        return self.simulator.call("POST", f"machines/{system_id}/?op={op}", params, user)

    def edit(self, hostname, /, **fields):
        self.simulator.call(
            "PUT", f"machines/{self.simulator.machine(hostname)['system_id']}/", fields
        )

    def deploy(self, hostname):
        self.by_hand(hostname, "deploy", user="user")
        self.simulator.hardware("deployed", hostname)

    def nic(self, name, hostname="m1"):
        return next(each for each in self.record(hostname)["interface_set"] if each["name"] == name)

    def on_nic(self, name, op, hostname="m1", /, **params):
        nic = self.nic(name, hostname)
        path = f"nodes/{nic['system_id']}/interfaces/{nic['id']}/"
        if op == "PUT":
            return self.simulator.call("PUT", path, params)
        return self.simulator.call("POST", f"{path}?op={op}", params)

    def links(self, name, hostname="m1"):
        """Each as its mode, then its address if it is static, else its subnet."""
        return sorted(
            f"{each['mode']} "
            + (
                each["ip_address"]
                if each["mode"] == "static"
                else each.get("subnet", {}).get("cidr", "-")
            )
            for each in self.nic(name, hostname)["links"]
        )

    def add_subnet(self, cidr, *, vid=None, fabric=None, **params):
        """On the default VLAN, on a tagged one, or on a new fabric."""
        fabric = self.simulator.call("POST", "fabrics/", {"name": fabric}) if fabric else None
        fabric = fabric or self.simulator.call("GET", "fabrics/0/")
        vlan = next(each for each in fabric["vlans"] if each["vid"] == 0)
        if vid:
            vlan = self.simulator.call("POST", f"fabrics/{fabric['id']}/vlans/", {"vid": vid})
        return self.simulator.call("POST", "subnets/", {"cidr": cidr, "vlan": vlan["id"]} | params)

    def writes(self):
        """Since the last call, each as its operation or its method."""
        found = [e["op"] or e["method"] for e in self.simulator.journal() if e["method"] != "GET"]
        self.simulator.clear_journal()
        return found

    def hostnames(self):
        return sorted(each["hostname"] for each in self.simulator.machines())
