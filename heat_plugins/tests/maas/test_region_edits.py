"""Random valid edits to every region type, one property at a time.

After each, MAAS must have a new value for that property and the old ones for all others, and the
check must pass. HEAT_PLUGINS_SEED picks other values and another order.
"""

import base64
import dataclasses
import os
import random
import string

import ddt

from heat_plugins import catalog
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.fields import Use
from heat_plugins.tests.harness.region import RegionTestCase, maas
from heat_plugins.tests.harness.stack import hot

SEED = os.environ.get("HEAT_PLUGINS_SEED", "1")


def word(rng):
    return "".join(rng.choices(string.ascii_lowercase, k=8))


def prose(rng):
    return f"{word(rng)}{rng.choice([' ', ', ', ' é ', '=1&'])}{word(rng)}"


def flag(rng):
    return rng.random() < 0.5


def number(least, most):
    return lambda rng: rng.randint(least, most)


def one_of(*values):
    return lambda rng: rng.choice(values)


def some_of(*values):
    """Two at least, as MAAS loses all but the last of some lists."""
    return lambda rng: rng.sample(values, rng.randint(2, len(values)))


def several(make):
    return lambda rng: list(dict.fromkeys(make(rng) for _ in range(3)))


def address(prefix, least, most):
    return lambda rng: f"{prefix}.{rng.randint(least, most)}"


def mac(rng):
    return "52:54:00:" + ":".join(f"{rng.randint(128, 254):02x}" for _ in range(3))


def lines(first):
    return lambda rng: rng.choice(["\n", "\r\n"]).join([first, f"# {prose(rng)}", ""])


def url(rng):
    return f"{rng.choice(['http', 'https', 'HTTP'])}://{word(rng)}.example.com/{word(rng)}/"


def keyring(rng):
    return base64.b64encode(rng.randbytes(12)).decode()


@dataclasses.dataclass
class Case:
    kind: str
    #: Properties that stay, and for each that is edited, a source of valid values.
    fixed: dict
    edits: dict

    def __post_init__(self):
        self.__name__ = self.kind

    @property
    def type(self):
        return catalog.resource_types()[f"OS::MAAS::{self.kind}"]


NAMED = {"name": word, "description": prose}
SUBNETS = one_of("192.0.2.0/24", "198.51.100.0/24")
BOND = {"machine": "node-001", "type": "bond", "parents": ["eth0", "eth1"]}
BRIDGE = {"machine": "node-001", "type": "bridge", "parent": "eth1"}
CASES = [
    Case("Fabric", {}, NAMED | {"class_type": word}),
    Case("Space", {}, NAMED),
    Case("Zone", {}, NAMED),
    Case("ResourcePool", {}, NAMED),
    Case(
        "Tag",
        {},
        {
            "name": word,
            "comment": prose,
            "kernel_opts": prose,
            "definition": lambda rng: f"//{word(rng)}",
        },
    ),
    Case("Domain", {}, {"name": word, "ttl": number(1, 604800), "authoritative": flag}),
    Case(
        "Domain",
        {"name": "a", "authoritative": False},
        {"ttl": number(1, 99), "forward_dns_servers": several(address("192.0.2", 3, 99))},
    ),
    Case(
        "VLAN",
        {"fabric": "fabric-0"},
        NAMED
        | {"vid": number(31, 4094), "mtu": number(552, 9000), "space": one_of("left", "right")},
    ),
    Case("VLANDHCP", {"vlan": "fabric-0:20"}, {"relay_vlan": one_of("fabric-0:0", "fabric-0:30")}),
    Case(
        "Subnet",
        {},
        NAMED
        | {
            "cidr": lambda rng: f"10.0.0.0/{rng.randint(8, 24)}",
            "vlan": one_of("fabric-0:20", "fabric-0:30"),
            "gateway_ip": address("10.0.0", 1, 254),
            "dns_servers": several(address("192.0.2", 3, 99)),
            "rdns_mode": number(0, 2),
            "disabled_boot_architectures": some_of("pxe", "ipxe", "uefi_amd64_tftp"),
            **dict.fromkeys(("allow_dns", "allow_proxy", "managed", "active_discovery"), flag),
        },
    ),
    Case(
        "IPRange",
        {},
        {
            "type": one_of("dynamic", "reserved"),
            "start_ip": address("192.0.2", 10, 40),
            "end_ip": address("192.0.2", 60, 99),
            "comment": prose,
        },
    ),
    Case(
        "ReservedIP", {}, {"ip": address("192.0.2", 10, 99), "mac_address": mac, "comment": prose}
    ),
    Case(
        "StaticRoute",
        {"source": "192.0.2.0/24"},
        {
            "destination": one_of("198.51.100.0/24", "203.0.113.0/24"),
            "gateway_ip": address("192.0.2", 3, 99),
            "metric": number(0, 999),
        },
    ),
    Case(
        "DHCPSnippet",
        {},
        NAMED | {"value": lines("option x 1;"), "enabled": flag, "subnet": SUBNETS},
    ),
    Case(
        "DHCPSnippet",
        {"name": "s", "value": "#"},
        {"node": one_of("node-001", "node-002"), "enabled": flag},
    ),
    Case(
        "PackageRepository",
        {},
        {
            "name": word,
            "url": url,
            "distributions": several(word),
            "components": several(word),
            "arches": some_of("amd64", "arm64", "s390x"),
            "disabled_pockets": some_of("updates", "security", "backports"),
            "disable_sources": flag,
            "key": prose,
            "enabled": flag,
        },
    ),
    Case(
        "PackageRepository",
        {"name": "main_archive", "if_exists": "TAKE_OVER"},
        {"url": url, "disabled_components": some_of("restricted", "universe", "multiverse")},
    ),
    Case(
        "Script",
        {},
        NAMED
        | {
            "script": lines("#!/bin/sh"),
            "title": prose,
            "tags": several(word),
            "type": one_of("commissioning", "testing", "release"),
            "hardware_type": one_of("node", "cpu", "storage"),
            "parallel": one_of("disabled", "instance", "any"),
            "timeout": number(0, 200_000),
            "for_hardware": several(lambda rng: f"pci:8086:{rng.randint(1000, 9999)}"),
            **dict.fromkeys(
                ("destructive", "may_reboot", "recommission", "apply_configured_networking"), flag
            ),
        },
    ),
    Case("BootSource", {}, {"url": url, "keyring_data": keyring}),
    Case("BootSource", {}, {"url": url, "keyring_filename": lambda rng: f"/etc/{word(rng)}"}),
    Case(
        "BootSourceSelection",
        {"release": "jammy"},
        {
            "arches": one_of(["amd64"], ["amd64", "arm64"]),
            "subarches": one_of(["*"], ["generic"]),
            "labels": one_of(["*"], ["stable"]),
        },
    ),
    Case(
        "Device",
        {},
        {
            "hostname": word,
            "description": prose,
            "domain": one_of("maas", "other.test"),
            "zone": one_of("default", "east"),
            "parent": one_of("node-001", "node-002"),
            "mac_addresses": several(mac),
            "ip_address": address("192.0.2", 10, 99),
        },
    ),
    Case(
        "DNSRecord",
        {"name": "www"},
        {"ip_addresses": several(address("192.0.2", 10, 99)), "ttl": number(0, 999)},
    ),
    Case("DNSRecord", {"name": "_a.b", "rrtype": "TXT"}, {"rrdata": prose, "ttl": number(0, 999)}),
    Case(
        "Config",
        {"name": "remote_syslog"},
        {"value": lambda rng: word(rng) + rng.choice(["", ":601"])},
    ),
    Case(
        "Interface",
        BOND,
        {
            "name": word,
            "mac_address": mac,
            "mtu": number(552, 1500),
            "accept_ra": flag,
            "tags": several(word),
            "bond_mode": one_of("802.3ad", "active-backup"),
            "bond_lacp_rate": one_of("fast", "slow"),
            "bond_xmit_hash_policy": one_of("layer2", "layer3+4"),
            **dict.fromkeys(
                ("bond_miimon", "bond_downdelay", "bond_updelay", "bond_num_grat_arp"),
                number(0, 255),
            ),
        },
    ),
    Case(
        "Interface",
        BRIDGE,
        {
            "name": word,
            "tags": several(word),
            "bridge_type": one_of("standard", "ovs"),
            "bridge_stp": flag,
            "bridge_fd": number(0, 30),
        },
    ),
]
#: MAAS has no request that edits these. Each change makes the object, or its content, anew.
NEVER_EDITED = {"SSHKey", "User", "BootResource"}


@ddt.ddt
class RandomEditTest(RegionTestCase):
    def reset(self):
        super().reset()
        for route, params in (
            ("spaces/", {"name": "left"}),
            ("spaces/", {"name": "right"}),
            ("zones/", {"name": "east"}),
            ("domains/", {"name": "other.test"}),
            ("fabrics/0/vlans/", {"vid": 20}),
            ("subnets/", {"cidr": "203.0.113.0/24"}),
        ):
            self.by_hand("POST", route, params)

    def test_every_type_has_a_case(self):
        kinds = {
            name.rpartition("::")[2]
            for name, kind in catalog.resource_types().items()
            if issubclass(kind, RegionObject)
        }
        self.assertEqual(kinds - NEVER_EDITED, {case.kind for case in CASES})

    @ddt.data(*CASES)
    def test_an_edit_changes_one_property_and_nothing_else(self, case):
        rng = random.Random(f"{SEED} {case.kind}")
        props = {name: make(rng) for name, make in case.edits.items()}

        def template():
            return hot({"it": maas(case.kind, **case.fixed, **props)})

        stack = self.assertComplete(self.heat.create(template()))
        for name in rng.sample(list(props), len(props)):
            before, old = self.fields(case, stack), props[name]
            while _same(props[name], old):
                props[name] = case.edits[name](rng)
            story = f"seed {SEED}: {name} from {old!r} to {props[name]!r}"
            self.assertEqual(
                "UPDATE_COMPLETE", stack.update(template()).status, f"{story}: {stack.reason}"
            )
            after = self.fields(case, stack)
            changed = {key for key in before if before[key] != after[key]}
            shown = case.type.FIELDS[name].use is Use.READ_WRITE
            self.assertEqual({name} if shown else set(), changed, story)
            self.assertEqual("CHECK_COMPLETE", stack.check().status, f"{story}: {stack.reason}")

    def fields(self, case, stack):
        """Every field that MAAS returns for the object, whether the template has it or not."""
        return case.type.values_of(case.type.fetch(self.directory(), stack["it"].id))


def _same(one, other):
    return sorted(one) == sorted(other) if isinstance(one, list) else one == other
