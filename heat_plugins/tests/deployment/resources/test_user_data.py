"""User data from a software config, in base64, and with placeholders that are not ours."""

import base64
import contextlib
import gzip

import ddt
import mock

from heat_plugins.deployment.plan import user_data
from heat_plugins.deployment.resources import software
from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, GROUP, deployment, group
from heat_plugins.tests.harness.deployment.cases import PlanTestCase, ServiceTestCase
from heat_plugins.tests.harness.stack import hot

PACKED = gzip.compress(b"#cloud-config\npackages: [chrony]\n", mtime=0)
ENCODED = base64.encodebytes(PACKED).decode()


def configured(text, kind=DEPLOYMENT, name="script", **properties):
    properties = {"user_data": {"get_resource": name}} | properties
    script = {"type": "OS::Heat::SoftwareConfig", "properties": {"config": text}}
    return hot({name: script, "box": {"type": kind, "properties": properties}})


def multipart(name="boot", **properties):
    template = configured("#!/bin/sh\n", user_data={"get_resource": name}, **properties)
    parts = {"parts": [{"config": {"get_resource": "script"}}]}
    template["resources"][name] = {"type": "OS::Heat::MultipartMime", "properties": parts}
    return template


class UserDataTestCase(PlanTestCase):
    def served(self):
        return [machine["user_data"] for machine in self.simulator.machines("Deployed")]

    @contextlib.contextmanager
    def as_first_released(self):
        """It took an id for text, and let base64 through."""
        with (
            mock.patch.object(software, "with_config", lambda resource, props: props),
            mock.patch.multiple(user_data, without_boundary=str, prove=mock.DEFAULT),
        ):
            yield


class Configs(UserDataTestCase):
    def test_each_member_gets_the_config_with_its_placeholders_filled_in(self):
        self.create(configured("I am %hostname%", GROUP, count=2))
        self.assertEqual(["I am node-001", "I am node-002"], self.served())

    def test_a_changed_config_is_planned_and_rolled(self):
        stack = self.create(configured("a", on_change="REDEPLOY"))
        self.assertEqual([], self.lines(stack.plan(configured("a", on_change="REDEPLOY"))))
        plan = self.foretold(stack, configured("b", on_change="REDEPLOY"))
        self.assertEqual(
            (["possibly REINSTALL node-001"], ["b"]), (self.lines(plan), self.served())
        )

    def test_the_same_parts_under_another_id_are_no_change(self):
        stack = self.create(multipart())
        self.assertIn("Content-Type: multipart/mixed", self.served()[0])
        self.assertComplete(stack.update(multipart("renamed")))
        self.assertEqual(1, sum(self.column("installs")))

    def test_a_machine_that_was_given_the_id_is_not_reinstalled(self):
        with self.as_first_released():
            stack = self.create(configured("a", GROUP, count=1, on_change="REDEPLOY"))
        self.assertComplete(stack.check())
        self.assertComplete(stack.update(configured("a", GROUP, count=2, on_change="REDEPLOY")))
        self.assertEqual([stack["script"].id, "a"], self.served())

    def test_a_machine_that_was_given_a_multipart_as_text_is_not_reinstalled(self):
        template = multipart()
        template["resources"]["box"]["properties"]["user_data"] = {"get_attr": ["boot", "config"]}
        with self.as_first_released():
            stack = self.create(template)
        self.assertComplete(stack.update(multipart(attempts=2)))
        self.assertEqual(1, sum(self.column("installs")))

    def test_a_config_that_was_deleted_by_hand_wipes_nothing(self):
        stack = self.create(configured("a", on_change="REDEPLOY"))
        self.heat.call("delete_software_config", config_id=stack["script"].id)
        edited = configured("a", on_change="REDEPLOY", attempts=2)
        self.assertFailed(stack.update(edited, insist=True), "user_data", "has been deleted")
        stack.mark_unhealthy("script")
        self.assertComplete(stack.update(edited))
        self.assertEqual((1, ["a"]), (sum(self.column("installs")), self.served()))

    def test_an_id_that_names_no_config_is_text(self):
        text = "6f1c2d3e-0000-4000-8000-000000000000"
        self.create(deployment(user_data=text))
        self.assertEqual([text], self.served())


class ConfigsThatSignal(ServiceTestCase):
    def test_the_signal_url_may_be_in_the_config(self):
        self.create(configured("%signal_url%", ready_timeout=60))
        self.assertEqual(1, len(self.signalled))


@ddt.ddt
class Encodings(UserDataTestCase):
    def test_the_machine_gets_the_decoded_bytes_also_after_a_resume(self):
        stack = self.create(deployment(user_data=ENCODED, user_data_encoding="base64"))
        self.assertEqual([PACKED], list(map(user_data.to_bytes, self.served())))
        self.assertComplete(stack.suspend())
        self.assertComplete(stack.resume())
        self.assertEqual([PACKED], list(map(user_data.to_bytes, self.served())))

    def test_another_encoding_of_the_same_text_is_no_change(self):
        stack = self.create(deployment(user_data="abc"))
        self.assertComplete(stack.update(deployment(user_data="YWJj", user_data_encoding="base64")))

    def test_gzip_without_the_property_is_refused_before_a_machine_is_taken(self):
        stack = self.heat.create(deployment(user_data=ENCODED))
        self.assertFailed(stack, "set user_data_encoding: base64")
        self.assertEqual(0, sum(self.column("allocations")))

    def test_a_machine_that_already_has_gzip_as_text_stays(self):
        with self.as_first_released():
            stack = self.create(deployment(user_data=ENCODED))
        self.assertComplete(stack.update(deployment(user_data=ENCODED, attempts=2)))

    @ddt.data(
        ({"user_data": "#cloud-config", "user_data_encoding": "base64"}, "is not valid base64"),
        ({"user_data": "é", "user_data_encoding": "base64"}, "is not valid base64"),
        ({"user_data": "YWJj", "user_data_encoding": "gzip"}, "user_data_encoding"),
        ({"user_data": "YWJj", "user_data_encoding": "base64", "ready_timeout": 9}, "not filled"),
        ({"user_data": "%signal_url%", "placeholders": [], "ready_timeout": 9}, "leaves %signal"),
        ({"placeholders": ["hostnmae"]}, "hostnmae"),
    )
    @ddt.unpack
    def test_a_mistake_is_refused_at_validation(self, properties, phrase):
        self.assertRefused(phrase, self.heat.create, deployment(**properties))


@ddt.ddt
class Placeholders(UserDataTestCase):
    TEXT = "%index% %hostname% %signal_url% %role%"

    @ddt.data(
        ([], "%index% %hostname% %signal_url% web"),
        (["index"], "0 %hostname% %signal_url% web"),
        (["%hostname%"], "%index% node-001 %signal_url% web"),
    )
    @ddt.unpack
    def test_only_the_listed_ones_are_filled_in(self, listed, expected):
        members = [{"machine": "node-001", "vars": {"role": "web"}}]
        self.create(group(machines=members, user_data=self.TEXT, placeholders=listed))
        self.assertEqual([expected], self.served())

    def test_the_list_is_a_change_only_where_the_text_has_that_placeholder(self):
        stack = self.create(deployment(user_data="%hostname%"))
        self.assertComplete(
            stack.update(deployment(user_data="%hostname%", placeholders=["hostname"]))
        )
        refused = stack.update(deployment(user_data="%hostname%", placeholders=[]), insist=True)
        self.assertFailed(refused, "changing user_data needs a reinstall")

    def test_a_blank_list_means_all(self):
        self.create(deployment(user_data="%hostname%", placeholders=None))
        self.assertEqual(["node-001"], self.served())
