"""Stacks that an earlier release left in any state end as they would have under that release."""

import json
from pathlib import Path

import ddt
import mock

from heat_plugins import catalog
from heat_plugins.core.errors import PluginError
from heat_plugins.core.protocol import CONVERGE_FILE
from heat_plugins.tests.stored import histories

STORED = {
    (path.stem, name): sample
    for path in sorted(Path(__file__).parent.glob("histories-*.json"))
    for name, sample in json.loads(path.read_text()).items()
}


@ddt.ddt
class Upgrade(histories.World):
    def open(self, key):
        """The back ends and the stack, as the earlier release left them."""
        sample, name = STORED[key], key[1]
        self.heat.serialize_pools()
        histories.HISTORIES[name].scene(self)
        self.replay(sample["writes"])
        self.heat.advance(sample["time"] - self.heat.elapsed)
        self.put_nodes(sample["nodes"])
        stored = sample["resource"]
        action, _, status = stored["status"].replace("ADOPT", "CREATE").partition("_")

        def handle(resource, *arguments):
            if resource.action != action:
                return
            resource.resource_id_set(stored["id"])
            for name, value in stored["data"].items():
                resource.data_set(name, value)
            if status == "IN_PROGRESS":
                self.heat.kill()
            if status == "FAILED":
                raise PluginError("as it failed in the earlier release")

        subject = histories.subject(sample["template"])
        definition = sample["template"]["resources"][subject]
        handlers = {f"handle_{each}": handle for each in ("create", "update", "delete")}
        handlers |= {f"check_{each}_complete": lambda *_: True for each in ("create", "update")}
        with mock.patch.multiple(catalog.resource_types()[definition["type"]], **handlers):
            stack = self.heat.create(sample["template"])
            if action == "UPDATE":
                files = {CONVERGE_FILE: "true"}
                stack.update(sample["update"], converge=True, files=files)
            elif action == "DELETE":
                stack.delete()
            self.heat.settle()
        self.assertEqual(f"{action}_{status}", stack[subject].status)
        if histories.HISTORIES[name].needs_a_person:
            self.let_pass(stack)
        return stack, sample

    def assertNothingLeft(self):
        self.assertEqual(({}, ["images"]), (self.web.members, list(self.swift.containers)))
        self.assertNotIn("heat:", json.dumps(self.simulator.snapshot()))

    @ddt.data(*(key for key in STORED if "updated" in STORED[key]))
    def test_it_is_checked_updated_and_deleted(self, key):
        stack, sample = self.open(key)
        if not stack.in_progress:
            writes = self.record_writes()
            stack.check()
            self.assertEqual([], writes)
        self.assertEqual(
            sample["updated"], [stack.update(converge=True, insist=True).status, self.counts()]
        )
        if stack.status == "UPDATE_COMPLETE":
            self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertEqual(sample["deleted"], self.counts())
        self.assertNothingLeft()

    @ddt.data(*STORED)
    def test_it_is_deleted_at_once(self, key):
        stack, _ = self.open(key)
        installs = sum(machine["installs"] for machine in self.simulator.machines())
        self.assertComplete(stack.delete())
        self.assertEqual(installs, sum(m["installs"] for m in self.simulator.machines()))
        held = {m["hostname"] for m in self.simulator.machines() if m["status"] != "Ready"}
        self.assertLessEqual(held, {"old"})
        self.assertNothingLeft()

    def test_every_history_has_been_recorded(self):
        self.assertEqual(set(histories.HISTORIES), {name for _, name in STORED})
