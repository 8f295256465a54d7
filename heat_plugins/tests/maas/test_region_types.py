"""What every type that stands for an object of the region does."""

import hashlib
import os

import ddt

from heat_plugins import catalog
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.identity import MEMBER
from heat_plugins.tests.harness.region import EXAMPLES, RegionTestCase, maas
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.sweep import VARIABLE, Create, Delete, Update, sweep

FULL = bool(os.environ.get(VARIABLE))
each_type = ddt.data(*EXAMPLES)


def a_share_of_types(share):
    """These tests exercise the base more than the type, so only a full run takes every type."""
    return each_type if FULL else ddt.data(*EXAMPLES[share::4])


ALL_PROPERTIES = [
    ("VLAN", {"fabric": 0, "vid": 7}, {"name": "n", "description": "x", "mtu": 9000}),
    (
        "Domain",
        {"name": "a"},
        {
            "ttl": 5,
            "authoritative": False,
            "is_default": True,
        },
    ),
    ("Tag", {"name": "t"}, {"comment": "x", "definition": "//node", "kernel_opts": "quiet"}),
    ("DHCPSnippet", {"name": "s", "value": "#"}, {"node": "node-001", "enabled": False}),
    ("DHCPSnippet", {"name": "s", "value": "#"}, {"subnet": 1, "iprange": "192.0.2.200"}),
    ("DNSRecord", {"name": "a", "rrtype": "MX", "rrdata": "1 b"}, {"ttl": 0}),
    (
        "Subnet",
        {"cidr": "10.0.0.0/8"},
        {
            "description": "x",
            "rdns_mode": 0,
            "allow_dns": False,
            "active_discovery": True,
            "disabled_boot_architectures": ["pxe"],
        },
    ),
    (
        "PackageRepository",
        {"name": "r", "url": "ppa:a/b"},
        {
            "distributions": ["noble", "jammy"],
            "components": ["main"],
            "arches": ["s390x"],
            "disabled_pockets": ["backports"],
            "disable_sources": True,
            "key": "k",
        },
    ),
    (
        "Script",
        {"name": "s", "script": "#!/bin/sh"},
        {
            "title": "x",
            "description": "x",
            "tags": ["a", "cpu"],
            "hardware_type": "cpu",
            "parallel": "any",
            "timeout": 5,
            "destructive": True,
            "may_reboot": True,
            "recommission": True,
            "apply_configured_networking": True,
            "for_hardware": ["pci:8086:1918"],
        },
    ),
    (
        "Device",
        {
            "hostname": "d",
            "mac_addresses": ["52:54:00:dd:00:01"],
            "zone": "default",
            "domain": "maas",
            "parent": "node-001",
        },
        {"description": "x"},
    ),
    (
        "Interface",
        {
            "machine": "node-001",
            "type": "bridge",
            "name": "br0",
            "parent": "eth1",
            "bridge_stp": True,
            "bridge_fd": 3,
        },
        {"tags": ["a", "b"], "accept_ra": False},
    ),
]


@ddt.ddt
class EveryTypeTest(RegionTestCase):
    def test_every_type_has_an_example(self):
        kinds = {
            name.rpartition("::")[2]
            for name, kind in catalog.resource_types().items()
            if issubclass(kind, RegionObject)
        }
        # These two have modules of their own: one always exists, the other needs Swift.
        self.assertEqual(kinds - {"Config", "BootResource"}, {each.kind for each in EXAMPLES})

    @each_type
    def test_it_is_made_edited_and_deleted(self, example):
        self.assertRefused("not authorized", self.heat.create, example.template(), user=MEMBER)
        stack = self.assertComplete(self.heat.create(example.template()))
        self.assertShows(example)
        self.assertTrue(stack.attribute("it", "show"))
        first = stack["it"].uuid

        self.assertComplete(stack.update(example.template(edited=True)))
        self.assertShows(example, edited=True)
        self.assertEqual(example.kind in ("SSHKey", "User"), stack["it"].uuid != first)
        self.assertComplete(stack.check())
        self.simulator.clear_journal()
        self.assertComplete(stack.update(converge=True))
        self.assertEqual([], self.writes())

        self.assertComplete(stack.delete())
        self.assertAsFound()
        fleet = [
            e for e in self.simulator.journal() if e["path"] == "machines/" and not e["params"]
        ]
        self.assertEqual([], fleet)

    @a_share_of_types(0)
    def test_one_that_was_deleted_by_hand_fails_the_check_and_is_made_again(self, example):
        stack = self.heat.create(example.template())
        self.remove_by_hand(example, stack)
        self.assertFailed(stack.check())
        self.assertIn("is gone from MAAS", stack["it"].reason)
        self.assertComplete(stack.update(converge=True))
        self.assertShows(example)
        self.remove_by_hand(example, stack)
        self.assertComplete(stack.delete())

    def remove_by_hand(self, example, stack):
        if example.kind == "VLANDHCP":
            self.by_hand("PUT", "fabrics/0/vlans/30/", {"relay_vlan": ""})
            return
        identity = example.key if example.kind in ("Zone", "Script") else stack["it"].id
        path = "/".join(example.type.route_to(identity))
        self.by_hand("DELETE", path + "/" * (example.kind != "Script"))

    @a_share_of_types(1)
    def test_one_that_exists_is_named_then_adopted_without_a_write_then_taken_over(self, example):
        self.by_hand(*example.by_hand)
        theirs = self.snapshot()
        stack = self.assertFailed(self.heat.create(example.template()), "exists already", "ADOPT")
        self.assertComplete(stack.delete())

        stack = self.assertComplete(self.heat.create(example.template(if_exists="ADOPT")))
        self.assertComplete(stack.check())
        self.assertComplete(stack.update(example.template(True, if_exists="ADOPT"), converge=True))
        self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())
        self.assertAsFound(theirs)

        stack = self.heat.create(example.template(if_exists="ADOPT"))
        self.assertComplete(stack.update(example.template(if_exists="TAKE_OVER")))
        self.assertComplete(stack.update(example.template(True, if_exists="TAKE_OVER")))
        self.assertShows(example, edited=True)
        self.assertComplete(stack.delete())
        if example.kind == "Interface":  # The bond that was made by hand had dropped a link.
            self.assertNotIn(example.key, self.snapshot()["interfaces"])
        else:
            self.assertAsFound()

    @a_share_of_types(2)
    def test_another_resources_is_not_taken_over_nor_adopted_if_it_is_marked(self, example):
        self.heat.create(example.template())
        owner = self.snapshot()
        for policy in ("ADOPT", "TAKE_OVER"):
            rival = self.heat.create(example.template(if_exists=policy))
            if policy == "ADOPT" and (not example.type.MARK_IN or example.kind == "Tag"):
                self.assertComplete(rival)
            else:
                self.assertFailed(rival, "belongs to another Heat resource")
            self.assertComplete(rival.delete())
        self.assertAsFound(owner)

    @a_share_of_types(3)
    def test_an_external_one_is_only_read(self, example):
        def external(name):
            resource = {"type": f"OS::MAAS::{example.kind}", "external_id": name}
            return hot({"it": resource})

        self.assertRefused("has no", self.heat.create, external("../?op=release"))
        self.by_hand(*example.by_hand)
        stack = self.assertComplete(self.heat.create(external(example.known_as)))
        self.assertTrue(stack.attribute("it", "show"))
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())

    def test_the_properties_of_each_live_object_adopt_it_and_show_no_drift(self):
        for example in EXAMPLES:
            self.by_hand(*example.by_hand)
        self.by_hand("POST", "boot-resources/", IMAGE)
        directory, resources = self.directory(), {}
        for name, kind in catalog.resource_types().items():
            if issubclass(kind, RegionObject):
                records = kind.live(directory) or self.by_hand("GET", "nodes/{node}/interfaces/")
                for record in records[-3:]:
                    props = kind.to_properties(directory, record) | {"if_exists": "ADOPT"}
                    resources[f"r{len(resources)}"] = maas(name.rpartition("::")[2], **props)
        self.by_hand_upload()
        stack = self.assertComplete(self.heat.create(hot(resources)))
        self.assertEqual([], [r.reason for r in stack.check().resources if "FAILED" in r.status])
        self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())

    def by_hand_upload(self):
        [image] = self.by_hand("GET", "boot-resources/", {"type": "uploaded"})
        [version] = self.by_hand("GET", f"boot-resources/{image['id']}/")["sets"].values()
        route = version["files"]["root.tgz"]["upload_uri"].strip("/").split("/")[3:]
        self.directory().maas.exchange("PUT", route, body=b"image")
        self.simulator.clear_journal()

    @ddt.data(*ALL_PROPERTIES)
    @ddt.unpack
    def test_every_property_is_set_and_goes_back_when_taken_out(self, kind, least, rest):
        stack = self.assertComplete(self.create(it=maas(kind, **least)))
        bare = self.snapshot()
        self.assertComplete(stack.update(hot({"it": maas(kind, **least, **rest)})))
        self.assertNotEqual(bare, self.snapshot())
        self.assertComplete(stack.check())
        self.assertComplete(stack.update(hot({"it": maas(kind, **least)})))
        self.assertAsFound(bare)
        self.assertComplete(stack.delete())
        self.assertComplete(self.create(it=maas(kind, **least, **rest)).check())

    @each_type
    def test_no_fault_leaks_or_loses_it(self, example):
        edit = Update(example.template(edited=True))

        def check(run):
            if run.deleted:
                self.assertAsFound()
            else:
                self.assertShows(example, edited=run.operation is edit)

        kinds = list(faults.ALL)
        kinds = kinds if FULL else [kinds[EXAMPLES.index(example) % len(kinds)]]
        steps = [Create(example.template()), edit, Delete()]
        sweep(self, steps, check=check, kinds=kinds, sample=1)


IMAGE = {
    "name": "mine",
    "architecture": "amd64/generic",
    "sha256": hashlib.sha256(b"image").hexdigest(),
    "size": 5,
}
