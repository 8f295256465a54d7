"""What an earlier release stored, in Heat and in each service, opens whole in this one."""

import contextlib
import json
from pathlib import Path

import ddt
import mock

from heat_plugins import catalog
from heat_plugins.core import ledger
from heat_plugins.tests.stored import samples

STORED = {
    (path.stem, name): sample
    for path in sorted(Path(__file__).parent.glob("format-*.json"))
    for name, sample in json.loads(path.read_text()).items()
}


def as_recorded(value, recorded):
    """Without the keys that a later release has added to a member's attributes."""
    if isinstance(value, dict) and isinstance(recorded, dict):
        keys = recorded.keys() & value.keys() if "system_id" in recorded else value
        return {key: as_recorded(value[key], recorded.get(key)) for key in keys}
    if isinstance(value, list) and isinstance(recorded, list) and len(value) == len(recorded):
        return list(map(as_recorded, value, recorded))
    return value


@ddt.ddt
class StoredData(samples.World):
    def restore(self, sample):
        """A complete stack whose resources hold the stored ids and data, and have done nothing."""

        def handle_create(resource):
            stored = sample["resources"][resource.name]
            resource.resource_id_set(stored["id"])
            for key, value in stored["data"].items():
                resource.data_set(key, value)

        with contextlib.ExitStack() as patches:
            for each in sample["template"]["resources"].values():
                kind = catalog.resource_types()[each["type"]]
                patches.enter_context(
                    mock.patch.multiple(
                        kind, handle_create=handle_create, check_create_complete=lambda *_: True
                    )
                )
            return self.assertComplete(self.heat.create(sample["template"]))

    @ddt.data(*STORED)
    def test_it_is_shown_checked_left_alone_and_deleted(self, key):
        sample, rackspace = STORED[key], key[1] == "RackspaceNode"
        if rackspace:
            sample = self.with_rackspace(sample)
        self.replay(sample["writes"])
        self.put_nodes(sample["nodes"])
        stack = self.restore(sample)
        writes = self.record_writes()

        self.assertEqual(sample["outputs"], as_recorded(stack.outputs, sample["outputs"]))
        self.assertComplete(stack.check())
        self.assertComplete(stack.update(converge=True))
        # The stack has a new id, which annotations follow; opening an inbox is a PUT; and
        # Heat's own server writes its tags again.
        harmless = ("op=set_workload_annotations", "swift.test", f"{stack['it'].id}/tags")
        changes = [w["url"] for w in writes if not any(each in w["url"] for each in harmless)]
        self.assertEqual(([], []), (changes, self.web.writes))
        self.assertEqual(sample["outputs"], as_recorded(stack.outputs, sample["outputs"]))

        self.assertComplete(stack.delete())
        self.assertAsFound()
        left = (self.web.members, self.nova.servers, self.neutron.floating)
        self.assertEqual((["images"], ({}, {}, {})), (list(self.swift.containers), left))
        if rackspace:
            self.assertEqual([], self.rackspace.records())

    def test_a_handle_keeps_the_curl_cli_that_servers_have_in_their_user_data(self):
        sample = STORED["format-1", "Signal"]
        self.replay(sample["writes"])
        stack = self.assertComplete(self.restore(sample).update(converge=True))
        path, _, query = sample["resources"]["handle"]["data"]["senders_url"].partition("?")
        self.assertEqual(
            f"curl -i -X PUT {path}$(od -An -N16 -tx1 /dev/urandom | tr -dc 0-9a-f)'?{query}'",
            stack.attribute("handle", "curl_cli"),
        )

    def test_the_current_format_has_a_sample_of_every_type(self):
        sampled = {
            resource["type"]
            for (version, _), sample in STORED.items()
            if version == f"format-{ledger.FORMAT}"
            for resource in sample["template"]["resources"].values()
        }
        self.assertEqual(set(), catalog.resource_types().keys() - sampled)
