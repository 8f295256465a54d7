"""The signal types under every fault, and with bad input. Swift's part is tested in functional/."""

import json
import re

import ddt
import keystoneauth1.exceptions
import mock

from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.identity import MEMBER
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.sweep import Create, Delete, Update, sweep
from heat_plugins.tests.harness.swift import MemorySwift

HANDLE = {"type": "OS::Swift::SignalHandle"}
SHA1 = "temp_url_sig=[0-9a-f]{40}&"
UUID = "00000000-0000-4000-8000-000000000000"


def waiting(handle=None, /, **properties):
    properties = {"handle": {"get_resource": "handle"}, "timeout": 600} | properties
    return hot(
        {
            "handle": HANDLE | {"properties": handle or {}},
            "wait": {"type": "OS::Swift::Signal", "properties": properties},
        },
        outputs={"data": {"get_attr": ["wait", "data"]}},
    )


def waiting_on(url):
    template = waiting()
    template["resources"]["wait"]["properties"]["handle"] = url
    return template


@ddt.ddt
class SignalTest(EngineTestCase):
    def reset(self):
        super().reset()
        self.swift = MemorySwift(self.heat)

    def start(self, template=None, **options):
        stack = self.heat.create(template or waiting(), wait=False, **options)
        self.heat.run_until(lambda: stack["wait"].status == "CREATE_IN_PROGRESS", 60)
        return stack, stack["handle"].data["endpoint"]

    def test_no_fault_loses_a_signal_changes_the_url_or_leaks_a_container(self):
        urls = set()

        def send():
            waits = self.heat.database.rows("SELECT 1 FROM resource WHERE name = 'wait'")
            for name, container in list(self.swift.containers.items()):
                if waits and container.key and not container.objects:
                    container.objects["signal"] = (b'{"data": "up"}', "2026-01-01T00:00:00")
                    urls.add(name)

        def set_up():
            urls.clear()
            self.heat.each_tick(send)

        def check(run):
            if run.deleted:
                self.assertEqual({}, self.swift.containers)
            else:
                self.assertEqual({"1": "up"}, json.loads(run.stack.outputs["data"]))
                self.assertEqual([run.stack["handle"].id], list(urls))
                self.assertEqual(201, self.swift.signal(run.stack["handle"].data["endpoint"], b""))
                self.swift.containers[run.stack["handle"].id].objects.clear()

        operations = [Create(waiting()), Update(waiting(timeout=300), converge=True), Delete()]
        sweep(self, operations, set_up=set_up, check=check)

    def test_showing_a_wait_in_progress_fetches_nothing(self):
        stack, url = self.start(waiting(count=2))
        self.swift.signal(url, {"data": "first"})
        self.heat.advance(2)
        self.swift.signal(url, {"data": "second"})
        self.heat.network.sent.clear()
        self.assertEqual('{"1": "first"}', stack.attribute("wait", "data"))
        self.assertEqual([], self.heat.network.sent)
        self.assertEqual('{"1": "first", "2": "second"}', stack.wait().outputs["data"])

    def test_a_member_may_use_both_types(self):
        stack, url = self.start(user=MEMBER)
        self.swift.signal(url)
        self.assertComplete(stack.wait())

    def test_the_operator_can_deny_a_type_even_under_an_alias(self):
        self.heat.set_policy({"resource_types:OS::Swift::SignalHandle": "role:admin"})
        self.assertRefused(
            "not authorized",
            self.heat.create,
            hot({"handle": {"type": "My::Handle"}}),
            environment={"resource_registry": {"My::Handle": HANDLE["type"]}},
            user=MEMBER,
        )

    @ddt.data(
        *({"count": value} for value in (0, 1001, "", "two", [1])),
        *({"timeout": value} for value in (0, 43201, "", "soon", "nan", "inf", {})),
    )
    def test_a_bad_number_is_refused_by_name(self, properties):
        self.assertRefused(next(iter(properties)), self.heat.validate, waiting(**properties))

    @ddt.data(0, -1, "", "1h", 10**12)
    def test_a_bad_lifetime_is_refused_by_name(self, value):
        self.assertRefused("expires_in", self.heat.validate, waiting({"expires_in": value}))

    @ddt.data(
        "",
        " ",
        "handle",
        "сигнал",
        5,
        "../../etc?op=release",
        "http://swift.test/v1/AUTH_a/photos/cat?temp_url_sig=secret",
        f"http://swift.test/v1/AUTH_a/{UUID}/../other/x?temp_url_sig=secret",
        f"http://swift.test/v1/AUTH_a/{UUID}/x",
        f"http://swift.test/v1/AUTH_a/{UUID}/x?temp_url_sig=secret\nX-Header: 'y'",
        f"http://swift.test/v1/AUTH_a/{UUID}/{'x' * 5000}?temp_url_sig=secret",
    )
    def test_what_is_no_handle_is_refused_without_being_quoted(self, url):
        self.assertNotIn(
            "secret", self.assertRefused("handle", self.heat.validate, waiting_on(url))
        )

    def test_a_handle_from_another_stack_is_refused(self):
        _, url = self.start()
        stack = self.assertFailed(self.heat.create(waiting_on(url)), "belongs to another stack")
        self.assertNotIn("temp_url_sig", stack.reason)

    def test_a_handle_cannot_be_external(self):
        template = hot({"handle": HANDLE | {"external_id": "photos"}})
        self.assertRefused("cannot have an external_id", self.heat.create, template)

    def test_the_url_follows_the_catalog_whatever_its_prefix(self):
        self.heat.catalog["object-store"] = "http://swift.test/store/v1/KEY_{project_id}/"

        def strip_prefix(request, send):
            self.assertTrue(request.url.startswith("http://swift.test/store/"), request.url)
            request.url = request.url.replace("/store/", "/", 1)
            return send()

        self.heat.network.intercept(strip_prefix)
        stack, url = self.start()
        self.assertTrue(url.startswith(f"http://swift.test/store/v1/KEY_{stack.user.project_id}/"))
        self.assertEqual(201, self.swift.signal(url.replace("/store/", "/")))
        self.assertComplete(stack.wait())

    @ddt.data(("clients", "http://public.test/"), ("clients_swift", "http://swift.test/"))
    @ddt.unpack
    def test_senders_get_the_public_endpoint_unless_swifts_own_section_says(self, section, root):
        self.heat.internal_catalog["object-store"] = self.heat.catalog["object-store"]
        self.heat.catalog["object-store"] = "http://public.test/v1/AUTH_{project_id}"
        self.heat.configure(section, endpoint_type="internalURL")
        stack, url = self.start()
        self.assertTrue(url.startswith(root), url)
        self.assertIn(root, stack.attribute("handle", "curl_cli"))
        self.assertEqual(201, self.swift.signal(url))
        self.assertComplete(stack.wait())
        self.assertComplete(stack.delete())
        self.assertEqual([], [sent for sent in self.heat.network.sent if "public" in sent.url])

    def test_an_endpoint_without_an_account_is_named(self):
        self.heat.catalog["object-store"] = "http://swift.test/swift/v1"
        stack = self.assertFailed(self.heat.create(waiting()), "does not end in /v1/<account>")
        self.assertComplete(stack.delete())

    def test_a_swift_that_takes_no_temporary_urls_is_named(self):
        self.heat.network.intercept(
            lambda request, send: network.reply(request, 401) if "_sig" in request.url else send()
        )
        stack = self.assertFailed(self.heat.create(waiting()), "tempurl middleware")
        self.assertComplete(stack.delete())
        self.assertEqual({}, self.swift.containers)

    def test_a_swift_with_no_info_and_no_versioning_still_serves(self):
        def plain(request, send):
            if request.url.endswith("/info"):
                return network.reply(request, 403)
            if "X-Versions-Location" in request.headers:
                return network.reply(request, 412, "Versioned Writes is disabled")
            return send()

        self.heat.network.intercept(plain)
        stack, url = self.start()
        self.assertIn("temp_url_prefix=", stack.attribute("handle", "curl_cli"))
        self.swift.signal(url)
        self.assertComplete(stack.wait())

    def test_the_url_is_signed_with_a_digest_that_swift_takes(self):
        def sha1_alone(request, send):
            if "temp_url_sig" not in request.url:
                return send()
            return network.reply(request, 404 if re.search(SHA1, request.url) else 401)

        self.heat.network.intercept(sha1_alone)
        self.assertIsNotNone(re.search(SHA1, self.start()[1]))

    def test_waiting_outlasts_an_outage_of_keystone(self):
        stack, url = self.start(waiting(timeout=3600))
        down = keystoneauth1.exceptions.ConnectFailure("refused")
        with mock.patch("keystoneauth1.session.Session.get_token", side_effect=down):
            self.swift.signal(url)
            self.heat.advance(400)
            self.assertTrue(stack.in_progress)
        self.assertComplete(stack.wait())

    @ddt.data((503, "down"), (401, ""), (498, "slow down"), (200, "<html>Log in</html>"))
    def test_waiting_outlasts_a_long_outage(self, answer):
        stack, url = self.start(waiting(timeout=3600))
        restore = self.heat.network.intercept(lambda request, _: network.reply(request, *answer))
        self.heat.advance(400)
        self.swift.signal(url)
        restore()
        self.assertComplete(stack.wait())

    def test_a_timeout_during_an_outage_names_it(self):
        stack, _ = self.start(waiting(timeout=60))
        self.heat.network.intercept(lambda request, _: network.reply(request, 503, "disk full"))
        self.assertFailed(stack.wait(), "0 of 1 received", "503", "disk full")

    def test_the_stacks_timeout_also_says_how_many_came(self):
        stack, _ = self.start(waiting(count=2), timeout=1)
        self.assertFailed(stack.wait(), "0 of 2 received")

    def test_neither_url_nor_key_is_in_a_log_an_event_or_plain_data(self):
        stack, url = self.start()
        self.swift.signal(url, {"status": "FAILURE", "reason": f"curl {url} said no"})
        self.assertFailed(stack.wait(), "said no")
        plain = self.heat.database.rows("SELECT value FROM resource_data")
        seen = f"{self.heat.log} {stack.events()} {plain}"
        self.assertNotIn(stack["handle"].data["key"], seen)
        self.assertNotIn(url.partition("temp_url_sig=")[2][:64], seen)
