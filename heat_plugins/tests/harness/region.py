"""One example of each type that stands for an object of the region, and the base of their tests."""

import base64
import dataclasses

from heat_plugins import catalog
from heat_plugins.maas import config
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.stack import hot

KEYS = [
    "ssh-ed25519 "
    + base64.b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0 " + bytes([n]) * 32).decode()
    + f" key{n}@example.com"
    for n in (1, 2)
]
PASSWORD = "correct horse battery"
MIRROR = "http://mirror.example.com/stable/"
KEYRING = "/usr/share/keyrings/ubuntu-cloudimage-keyring.gpg"


def maas(kind, /, **props):
    return {"type": f"OS::MAAS::{kind}", "properties": props}


def ref(name):
    return {"get_resource": name}


@dataclasses.dataclass
class Example:
    kind: str
    first: dict
    #: Properties to change in place.
    edit: dict
    #: Where the snapshot has the object, and some of what it has before and after the edit.
    collection: str
    key: str
    before: dict
    after: dict
    #: The request with which a person would make it.
    by_hand: tuple
    #: Its name for external_id.
    known_as: str
    new_key: str | None = None

    def __post_init__(self):
        self.__name__ = self.kind if self.collection != "dnsresources" else self.key

    @property
    def type(self):
        return catalog.resource_types()[f"OS::MAAS::{self.kind}"]

    def template(self, edited=False, **props):
        return hot({"it": maas(self.kind, **self.first | (self.edit if edited else {}) | props)})


def simple(kind, route, key, first, edit, **others):
    """For a type whose properties are the request's fields and the record's keys."""
    before = {name: first[name] for name in edit.keys() & first.keys()}
    given = {"before": before, "after": edit, "by_hand": ("POST", f"{route}/", first)}
    return Example(kind, first, edit, route, key, **given | {"known_as": key} | others)


EXAMPLES = [
    simple("Fabric", "fabrics", "f", {"name": "f", "class_type": "1g"}, {"class_type": "10g"}),
    simple("Space", "spaces", "s", {"name": "s"}, {"name": "t"}, new_key="t"),
    simple("Zone", "zones", "z", {"name": "z"}, {"name": "hall b"}, new_key="hall b"),
    simple("ResourcePool", "resourcepools", "p", {"name": "p"}, {"name": "q"}, new_key="q"),
    simple("Tag", "tags", "t", {"name": "t"}, {"name": "u", "kernel_opts": "quiet"}, new_key="u"),
    simple("Domain", "domains", "a.test", {"name": "a.test", "ttl": 60}, {"ttl": 90}),
    simple(
        "Subnet",
        "subnets",
        "203.0.113.0/24",
        {"cidr": "203.0.113.0/24", "gateway_ip": "203.0.113.1", "allow_proxy": False},
        {"gateway_ip": "203.0.113.2", "dns_servers": ["203.0.113.53"], "allow_proxy": True},
    ),
    simple(
        "IPRange",
        "ipranges",
        "192.0.2.10 192.0.2.20",
        {"type": "reserved", "start_ip": "192.0.2.10", "end_ip": "192.0.2.20"},
        {"end_ip": "192.0.2.30"},
        new_key="192.0.2.10 192.0.2.30",
        known_as="192.0.2.10",
    ),
    simple(
        "ReservedIP",
        "reservedips",
        "192.0.2.40",
        {"ip": "192.0.2.40", "mac_address": "52:54:00:cc:00:01"},
        {"mac_address": "52:54:00:cc:00:02"},
    ),
    simple(
        "StaticRoute",
        "static-routes",
        "192.0.2.0/24 198.51.100.0/24 192.0.2.254",
        {"source": "192.0.2.0/24", "destination": "198.51.100.0/24", "gateway_ip": "192.0.2.254"},
        {"metric": 9},
        known_as="1",
    ),
    simple(
        "DHCPSnippet",
        "dhcp-snippets",
        "s",
        {"name": "s", "value": "# one\n"},
        {"value": "# two\n", "subnet": "192.0.2.0/24", "enabled": False},
    ),
    simple(
        "PackageRepository",
        "package-repositories",
        "r",
        {"name": "r", "url": "http://repo.example.com/ubuntu", "components": ["main"]},
        {"components": ["contrib", "main"], "arches": ["arm64"], "enabled": False},
    ),
    simple(
        "Script",
        "scripts",
        "check",
        {"name": "check", "script": "#!/bin/sh\necho é\n", "type": "commissioning"},
        {"script": "#!/bin/sh\necho 2\n", "title": "Second"},
    ),
    simple(
        "BootSource",
        "boot-sources",
        MIRROR,
        {"url": MIRROR, "keyring_filename": KEYRING},
        {"keyring_filename": "/etc/keyring.gpg"},
    ),
    simple(
        "Device",
        "devices",
        "pdu",
        {"hostname": "pdu", "mac_addresses": ["52:54:00:dd:00:01"]},
        {"hostname": "ups", "ip_address": "192.0.2.90"},
        after={"ip_addresses": ["192.0.2.90"]},
        new_key="ups",
    ),
    Example(
        "VLAN",
        {"fabric": "fabric-0", "vid": 10, "name": "ten"},
        {"mtu": 9000, "vid": 11},
        "vlans",
        "fabric-0/10",
        {"name": "ten", "mtu": 1500},
        {"name": "ten", "mtu": 9000},
        ("POST", "fabrics/0/vlans/", {"vid": 10, "name": "ten"}),
        "fabric-0:10",
        "fabric-0/11",
    ),
    Example(
        "VLANDHCP",
        {"vlan": "fabric-0:30", "relay_vlan": "fabric-0:0"},
        {"relay_vlan": None, "primary_rack": "rack"},
        "vlans",
        "fabric-0/30",
        {"dhcp_on": False, "relay_vlan": "fabric-0/0"},
        {"dhcp_on": True, "relay_vlan": None},
        ("PUT", "fabrics/0/vlans/30/", {"relay_vlan": 5001}),
        "fabric-0:30",
    ),
    Example(
        "DNSRecord",
        {"fqdn": "www.maas", "ip_addresses": ["192.0.2.80"]},
        {"ip_addresses": ["192.0.2.81", "2001:db8::1"], "ttl": 30},
        "dnsresources",
        "www.maas",
        {"address_ttl": None},
        {"address_ttl": 30},
        ("POST", "dnsresources/", {"fqdn": "www.maas", "ip_addresses": "192.0.2.80"}),
        "www.maas",
    ),
    Example(
        "DNSRecord",
        {"name": "note", "rrtype": "txt", "rrdata": "one"},
        {"rrdata": "two"},
        "dnsresources",
        "note.maas",
        {
            "resource_records": [
                {"fqdn": "note.maas", "rrtype": "TXT", "rrdata": "one", "ttl": None}
            ]
        },
        {
            "resource_records": [
                {"fqdn": "note.maas", "rrtype": "TXT", "rrdata": "two", "ttl": None}
            ]
        },
        ("POST", "dnsresourcerecords/", {"fqdn": "note.maas", "rrtype": "TXT", "rrdata": "one"}),
        "note.maas",
    ),
    Example(
        "BootSourceSelection",
        {"release": "jammy", "arches": ["amd64"]},
        {"arches": ["amd64", "arm64"]},
        "selections",
        "http://images.example.com/ephemeral-v3/stable/ ubuntu/jammy",
        {"arches": ["amd64"], "labels": ["*"]},
        {"arches": ["amd64", "arm64"], "labels": ["*"]},
        (
            "POST",
            "boot-sources/1/selections/",
            {"os": "ubuntu", "release": "jammy", "arches": "amd64", "labels": "*"},
        ),
        "ubuntu/jammy",
    ),
    Example(
        "SSHKey",
        {"key": KEYS[0] + "\n"},
        {"key": KEYS[1]},
        "sshkeys",
        f"admin {KEYS[0]}",
        {},
        {},
        ("POST", "account/prefs/sshkeys/", {"key": KEYS[0]}),
        "1",
        f"admin {KEYS[1]}",
    ),
    Example(
        "User",
        {"username": "ann", "email": "ann@example.com", "password": PASSWORD, "is_superuser": True},
        {"username": "bo", "email": "bo@example.com", "is_superuser": None},
        "users",
        "ann",
        {"is_superuser": True},
        {"is_superuser": False},
        (
            "POST",
            "users/",
            {"username": "ann", "email": "ann@example.com", "password": "x", "is_superuser": 1},
        ),
        "ann",
        "bo",
    ),
    Example(
        "Interface",
        {"machine": "node-001", "type": "bond", "name": "bond0", "parents": ["eth0", "eth1"]},
        {"bond_mode": "802.3ad", "mtu": 1400, "tags": ["fast"]},
        "interfaces",
        "node-001 bond0",
        {"parents": ["eth0", "eth1"], "effective_mtu": 1500},
        {"parents": ["eth0", "eth1"], "effective_mtu": 1400},
        ("POST", "nodes/{node}/interfaces/?op=create_bond", {"name": "bond0", "parents": [2, 3]}),
        "node-001/bond0",
    ),
]


class RegionTestCase(EngineTestCase):
    """Two machines, and VLAN 30 with a subnet, a dynamic range and the rack on it."""

    maas_options = {"machines": 2}

    def reset(self):
        super().reset()
        vlan = self.by_hand("POST", "fabrics/0/vlans/", {"vid": 30})["id"]
        self.by_hand("POST", "subnets/", {"cidr": "198.51.100.0/24", "vlan": vlan})
        leases = {"type": "dynamic", "start_ip": "198.51.100.200", "end_ip": "198.51.100.250"}
        self.by_hand("POST", "ipranges/", leases)
        self.simulator.hardware("rack-joins-vlan", vlan=vlan)
        self.found = self.snapshot()

    def by_hand(self, method, path, params=None):
        node = self.simulator.machine("node-001")["system_id"]
        return self.simulator.call(method, path.replace("{node}", node), params)

    def snapshot(self):
        state = self.simulator.snapshot()
        state["interfaces"] = {
            f"{name} {each['name']}": each
            for name, machine in state["machines"].items()
            for each in machine["interface_set"]
        }
        return state

    def directory(self):
        return Directory(config.connect())

    def create(self, **resources):
        return self.heat.create(hot(resources))

    def writes(self):
        return [
            f"{e['method']} {e['path']}" for e in self.simulator.journal() if e["method"] != "GET"
        ]

    def assertAsFound(self, found=None):
        """Names only what differs."""
        before, now = found or self.found, self.snapshot()
        differences = {
            (kind, key): (before[kind].get(key), now[kind].get(key))
            for kind in before
            for key in before[kind].keys() | now[kind].keys()
            if before[kind].get(key) != now[kind].get(key)
        }
        self.assertEqual({}, differences)

    def assertHas(self, collection, key, **values):
        found = self.snapshot()[collection]
        self.assertIn(key, list(found))
        self.assertEqual(values, {name: found[key][name] for name in values})
        self.assertNotIn(f"{key} (again)", found)

    def assertShows(self, example, edited=False):
        key = (edited and example.new_key) or example.key
        self.assertHas(example.collection, key, **example.after if edited else example.before)
        if key != example.key:
            self.assertNotIn(example.key, list(self.snapshot()[example.collection]))
