"""User data from a software config, in base64, and with placeholders that are not ours."""

import base64
import contextlib
import email
import gzip

import ddt
import mock

from heat_plugins.core import files
from heat_plugins.deployment.plan import cloud_init, mime, placeholders, user_data
from heat_plugins.deployment.resources import software
from heat_plugins.tests.harness.deployment.agents import AGENT, script
from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, GROUP, deployment, group
from heat_plugins.tests.harness.deployment.cases import CareTestCase, PlanTestCase, ServiceTestCase
from heat_plugins.tests.harness.stack import hot

PACKED = gzip.compress(b"#cloud-config\npackages: [chrony]\n", mtime=0)
APP = {"get_resource": "app"}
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
    def without_decoding(self):
        with (
            mock.patch.multiple(user_data, _as_written=str, prove=mock.DEFAULT),
            mock.patch.object(mime, "edit", lambda text, *args, **options: text),
            # What an earlier release would work out must not be kept for this one.
            mock.patch.object(
                placeholders, "_of_user_data", placeholders._of_user_data.__wrapped__
            ),
        ):
            yield

    @contextlib.contextmanager
    def as_first_released(self):
        """It took an id for text, and let base64 through."""
        with (
            mock.patch.object(software, "with_config", lambda resource, props: props),
            self.without_decoding(),
            mock.patch.object(user_data, "without_boundary", str),
        ):
            yield


class Configs(UserDataTestCase):
    def test_each_member_gets_the_config_with_its_placeholders_filled_in(self):
        self.create(configured("#!/bin/sh\n%hostname%", GROUP, count=2))
        self.assertEqual(["#!/bin/sh\nnode-001", "#!/bin/sh\nnode-002"], self.served())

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


SCRIPT = "#!/bin/sh\n# Zürich\necho %role% %index%\n"
NO_SUCH_ID = "6f1c2d3e-0000-4000-8000-000000000000"


def sent(text, encoding):
    return files.as_sent(text.encode(encoding))


def with_role(data, role="primary", **more):
    """``data`` is text, or the parts of a MultipartMime."""
    members = [{"machine": "node-001", "vars": {"role": role}}]
    template = group(machines=members, user_data=data, **more)
    if isinstance(data, list):
        inner = {"parts": [{"config": SCRIPT}]}
        template["resources"] |= {
            "inner": {"type": "OS::Heat::MultipartMime", "properties": inner},
            "boot": {"type": "OS::Heat::MultipartMime", "properties": {"parts": data}},
        }
        template["resources"]["box"]["properties"]["user_data"] = {"get_resource": "boot"}
    return template


FORMS = {
    "utf_16": sent(SCRIPT, "utf-16"),
    "utf_16_big_endian": sent("\ufeff" + SCRIPT, "utf-16-be"),
    "byte_order_mark": sent(SCRIPT, "utf-8-sig"),
    "base64_by_hand": base64.b64encode(SCRIPT.encode()).decode(),
    "part_with_an_accent": [{"config": SCRIPT}],
    "part_in_utf_16": [{"config": sent(SCRIPT, "utf-16")}],
    "part_of_a_part": [{"config": {"get_resource": "inner"}, "type": "multipart"}],
}


@ddt.ddt
class WhatCloudInitGets(UserDataTestCase):
    def texts(self):
        """Decoded in the way of cloud-init."""
        [served] = self.served()
        if not mime.is_message(served):
            return [served]
        parts = email.message_from_string(served).walk()
        return [it.get_payload(decode=True).decode() for it in parts if not it.is_multipart()]

    @ddt.data(*FORMS)
    def test_the_text_is_as_it_was_written_with_its_placeholders_filled_in(self, form):
        stack = self.create(with_role(FORMS[form]))
        self.assertEqual(["#!/bin/sh\n# Zürich\necho primary 0\n"], self.texts())
        changed = stack.update(with_role(FORMS[form], "standby"), insist=True)
        self.assertFailed(changed, "changing user_data needs a reinstall")

    @ddt.data(*FORMS.values(), sent(SCRIPT, "cp1252"), NO_SUCH_ID, "echo a\necho b\n", "echo a")
    def test_a_machine_that_got_it_undecoded_does_not_look_changed(self, data):
        with self.without_decoding():
            stack = self.create(with_role(data, on_change="REDEPLOY"))
        self.assertComplete(stack.update(with_role(data, on_change="REDEPLOY", attempts=2)))
        self.assertComplete(stack.check())
        self.assertEqual(1, sum(self.column("installs")))

    def test_a_value_is_filled_in_once_and_may_bring_the_first_accent(self):
        parts = [{"config": "#!/bin/sh\n%role%\n"}, {"config": "#!/bin/sh\né %role%\n"}]
        self.create(with_role(parts, "ü%index%"))
        self.assertEqual(["#!/bin/sh\nü%index%\n", "#!/bin/sh\né ü%index%\n"], self.texts())

    def test_a_gzip_file_needs_no_property(self):
        self.create(deployment(user_data=files.as_sent(PACKED)))
        self.assertEqual([PACKED], list(map(user_data.to_bytes, self.served())))

    @ddt.data(
        (sent(SCRIPT, "cp1252"), "save the file as UTF-8"),
        (sent("#!/bin/sh\n", "utf-16-le"), "save the file as UTF-8"),
        (NO_SUCH_ID, "there is no such software config"),
        ("packages:\n  - chrony\n", "does not begin with #! or #cloud-config"),
        ("apt-get install -y nginx", "does not begin with #! or #cloud-config"),
        ([{"config": SCRIPT}, {"config": sent(SCRIPT, "cp1252")}], "part 2 is not in the encoding"),
        ([{"config": NO_SUCH_ID}], "part 1 is an id"),
        ([{"config": "echo a\necho b\n"}], "part 1 does not begin with"),
        ([{"config": SCRIPT, "filename": "setup.sh"}], "part 1 has a type that cloud-init ignores"),
    )
    @ddt.unpack
    def test_what_it_would_ignore_is_refused_before_a_machine_is_taken(self, data, phrase):
        self.assertFailed(self.heat.create(with_role(data)), "user_data", phrase)
        self.assertEqual(0, sum(self.column("allocations")))

    def test_it_is_refused_before_a_wipe_too(self):
        stack = self.create(deployment(user_data=SCRIPT, on_change="REDEPLOY"))
        broken = deployment(user_data=sent(SCRIPT, "cp1252"), on_change="REDEPLOY")
        self.assertFailed(stack.update(broken, insist=True), "save the file as UTF-8")
        self.assertEqual(0, self.wipes())

    def test_a_part_with_a_subtype_needs_no_first_line(self):
        self.create(with_role([{"config": "a: 1\nb: 2\n", "subtype": "cloud-config"}]))
        self.assertEqual(["a: 1\nb: 2\n"], self.texts())

    def test_the_signal_url_is_found_in_an_encoded_part(self):
        props = {"user_data": cloud_init.with_agent("é %signal_url%".encode(), "u").decode()}
        self.assertTrue(user_data.has_signal_url(props))


@ddt.ddt
class HiddenParameters(CareTestCase):
    SECRET = {"get_param": "secret"}

    @ddt.data(
        {"count": 1, "user_data": SECRET},
        {"machines": [{"machine": "node-001", "vars": {"word": SECRET}}]},
        {"count": 1, "software_configs": [{"config": APP, "input_values": {"word": SECRET}}]},
        {"count": 1, "before_release": {"config": APP, "input_values": {"word": SECRET}}},
    )
    def test_none_reaches_an_event(self, properties):
        template = group(**properties, **AGENT)
        template["resources"]["app"] = script("app")
        template["parameters"] = {"secret": {"type": "string", "hidden": True}}
        stack = self.create(template, parameters={"secret": "correct-horse"})
        self.assertComplete(stack.update(template, parameters={"secret": "correct-horse"}))
        self.assertComplete(stack.check())
        events = str(stack.events_in_full())
        self.assertIn("resource_properties", events)
        self.assertNotIn("correct-horse", events + self.heat.log)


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
