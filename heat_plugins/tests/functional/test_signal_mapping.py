"""Our signal types under the names of Heat's own, on real Swift."""

import json

import yaml

from heat_plugins.tests.functional.base import FunctionalTest
from heat_plugins.tests.functional.signals import (
    BUILT_IN,
    ROOT,
    OnRealSwift,
    at_once,
    send,
    template,
)
from heat_plugins.tests.harness.stack import hot

MAPPING = ROOT / "etc/heat/environment.d/swift-signals.yaml"


class MappingTest(OnRealSwift):
    def map_names(self):
        self.heat.map_types(yaml.safe_load(MAPPING.read_text())["resource_registry"])

    def test_a_user_who_passes_the_file_in_an_update_gets_a_new_handle(self):
        handle = hot({"handle": {"type": BUILT_IN[0]}})
        stack = self.heat.create(handle, user=self.user)
        self.assertComplete(stack.update(environment=MAPPING.read_text()))
        self.assertIn("/heat-signals-", stack["handle"].data["endpoint"])
        self.assertGone(stack.id)
        self.finish(stack)

    def test_with_the_mapping_a_template_for_heats_own_types_loses_nothing(self):
        self.map_names()
        stack, url = self.start(template(BUILT_IN, count=10))
        at_once(lambda n: send(url, {"id": n}), 10)
        self.assertEqual(10, len(self.data(self.assertComplete(stack.wait()))))
        self.finish(stack)

    def test_a_stack_from_before_the_mapping_is_shown_updated_and_deleted(self):
        both = template(BUILT_IN, names=("", "2"), count=2)
        stack, url = self.start(both)
        other = stack["handle2"].data["endpoint"]
        for number in (1, 2):
            send(url, {"data": number})
            send(other, {"data": -number})
        self.assertComplete(stack.wait())
        self.member.swift.put_object(stack.id, f"{stack['handle'].id}-notes", b"a bystander")
        uuids = [each.uuid for each in stack.resources]

        self.map_names()
        self.assertEqual({"1": 1, "2": 2}, self.data(stack))
        self.assertEqual(f"curl -i -X PUT '{url}'", stack.attribute("handle", "curl_cli"))
        self.assertEqual([], stack.dry_run()["replaced"])
        for act in (stack.update, stack.check, lambda: stack.update(converge=True)):
            self.assertComplete(act())
        both["resources"]["wait"]["properties"]["count"] = 3
        stack.update(both, wait=False)
        self.heat.advance(10)
        self.assertTrue(stack.in_progress)
        send(url, {"data": 3})
        self.assertEqual({"1": 1, "2": 2, "3": 3}, self.data(self.assertComplete(stack.wait())))
        self.assertEqual(uuids, [each.uuid for each in stack.resources])
        self.assertEqual(url, stack.outputs["url"])

        name = stack["handle"].id
        self.assertComplete(stack.update(template(BUILT_IN, names=("2",), count=2)))
        self.assertEqual({"1": -1, "2": -2}, json.loads(stack.attribute("wait2", "data")))
        self.assertComplete(stack.delete())
        left = [each["name"] for each in self.member.swift.get_container(stack.id)[1]]
        self.assertEqual([f"{name}-notes"], left)
        self.member.swift.delete_object(stack.id, left[0])
        self.member.swift.delete_container(stack.id)

    def test_a_failed_stack_from_before_the_mapping_gets_its_data_and_can_be_deleted(self):
        stack, url = self.start(template(BUILT_IN, count=2))
        send(url, {"data": "good"})
        send(url, b"[]")
        self.assertFailed(stack.wait())
        self.map_names()
        self.assertEqual({"1": "good"}, json.loads(stack.attribute("wait", "data")))
        self.finish(stack)


class InstalledFileTest(FunctionalTest):
    services = ("swift",)

    def test_a_stack_lives_through_the_installation(self):
        stack = self.create_stack(template(BUILT_IN), user=self.member, wait=False)
        stack.wait_for_resource("wait", "CREATE_IN_PROGRESS")
        url = stack.resource("handle").attributes["endpoint"]
        send(url, {"data": "before"})
        stack.wait()

        self.configure_heat(environment=MAPPING.read_text())
        [signal] = stack.resource("wait").attributes["signals"]
        self.assertEqual("before", signal["data"])
        send(url, {"data": "after"})
        stack.update(template(BUILT_IN, count=2))
        self.assertEqual({"url": url, "data": '{"1": "before", "2": "after"}'}, stack.outputs())
        stack.delete()
        self.assertNotIn(stack.id, [each["name"] for each in self.member.swift.get_account()[1]])
