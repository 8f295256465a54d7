"""Signals on real Swift.

Most cases run Heat's engine in process, where waiting takes no time, with a real token.
``ThroughTheApiTest`` uses the sandbox's Heat.
"""

import json

import ddt
import mock
import requests

from heat_plugins.swift import body, collector
from heat_plugins.tests.functional.base import FunctionalTest
from heat_plugins.tests.functional.signal_stories import EitherSwift, WithVersions
from heat_plugins.tests.functional.signals import (
    ROOT,
    OnRealSwift,
    at_once,
    curl,
    is_fetch,
    send,
    template,
)
from heat_plugins.tests.harness import network


@ddt.ddt
class VersionedTest(WithVersions, EitherSwift, OnRealSwift):
    def test_simultaneous_signals_to_the_endpoint_all_count(self):
        stack, url = self.start(count=40)
        self.assertLessEqual(set(at_once(lambda n: send(url, {"data": n}), 40)), {201, 202})
        self.assertEqual(list(range(40)), sorted(self.data(stack.wait()).values()))
        self.assertNotIn("Warning", str(stack.events()))
        self.finish(stack)

    def test_the_url_allows_nothing_but_a_put_of_its_object(self):
        stack, url = self.start()
        self.assertEqual(401, send(url.replace("/signal?", "/other?")))
        self.assertEqual(201, send(url, {"data": "secret"}))
        for method in ("GET", "DELETE", "POST"):
            self.assertEqual(401, requests.request(method, url, timeout=60).status_code)
        self.finish(stack.wait())

    def test_a_signal_just_before_the_timeout_counts(self):
        stack, url = self.start(timeout=10)

        def answer_late(request, send_on):
            stop()
            response = send_on()
            send(url)
            self.heat.timeline.sleep(20)
            return response

        stop = self.heat.network.intercept(answer_late)
        self.assertComplete(stack.wait())
        self.finish(stack)

    def test_a_listed_signal_that_is_not_readable_yet_is_waited_for(self):
        stack, url = self.start()
        send(url, {"status": "FAILURE", "reason": "seen late"})
        send(url)
        mend = self.heat.network.intercept(
            lambda request, send: network.reply(request, 404) if is_fetch(request) else send()
        )
        self.heat.advance(10)
        self.assertTrue(stack.in_progress)
        mend()
        self.assertFailed(stack.wait(), "seen late")
        self.finish(stack)

    @ddt.data((b"all done", "not JSON"), (b"[1]", "a JSON list"), (b"\x81", "not UTF-8"))
    @ddt.unpack
    def test_a_bad_body_fails_once_and_breaks_nothing(self, content, cause):
        stack, url = self.start(count=2)
        send(url, {"data": "good"})
        send(url, content)
        self.assertFailed(stack.wait(), cause)
        self.assertEqual({"1": "good"}, json.loads(stack.attribute("wait", "data")))
        send(url)
        self.assertComplete(stack.update())
        send(url, content)
        self.assertEqual({"1": "good", "2": None}, self.data(stack))
        self.assertComplete(stack.update(converge=True))
        self.finish(stack)

    def test_the_largest_body_is_kept_and_a_larger_one_is_not_downloaded(self):
        stack, url = self.start(count=2)
        send(url, b" " * (body.LARGEST + 1))
        self.assertFailed(stack.wait(), f"the limit is {body.LARGEST}")
        self.assertEqual([], self.fetches())
        data = "x" * (body.LARGEST - len('{"data": ""}'))
        send(url, {"data": data})
        self.assertComplete(stack.update(template(count=1)))
        self.assertEqual({"1": data}, self.data(stack))
        self.assertEqual(1, len(self.fetches()))
        self.finish(stack)

    @ddt.data(("MOST_SIGNALS", 2, "more than 2 signals"), ("MOST_BYTES", 20, "MiB of signals"))
    @ddt.unpack
    def test_a_flood_is_refused_unread_and_a_new_handle_mends_it(self, limit, value, message):
        stack, url = self.start()
        for _ in range(3):
            send(url, {"id": "again"})
        with mock.patch.object(collector, limit, value):
            self.assertFailed(stack.wait(), message)
        self.assertEqual([], self.fetches())
        flooded = stack["handle"].id
        wait = stack["wait"].uuid
        stack.mark_unhealthy("handle").update(wait=False)
        self.heat.run_until(lambda: stack["handle"].id not in (None, flooded), 60)
        send(stack["handle"].data["endpoint"], {"data": "anew"})
        self.assertEqual({"1": "anew"}, self.data(self.assertComplete(stack.wait())))
        self.assertNotEqual(wait, stack["wait"].uuid)
        self.assertGone(flooded)
        self.finish(stack)

    def test_raising_count_keeps_the_url_and_waits_for_the_rest(self):
        stack, url = self.start()
        send(url, {"data": "first"})
        self.assertEqual({"1": "first"}, self.data(stack.wait()))
        stack.update(template(count=2), wait=False)
        self.heat.advance(20)
        self.assertTrue(stack.in_progress)
        send(url, {"data": "second"})
        self.assertComplete(stack.wait(), "UPDATE")
        self.assertEqual({"1": "first", "2": "second"}, self.data(stack))
        self.assertEqual(url, stack.outputs["url"])
        self.assertEqual(2, len(self.fetches()))
        self.assertLess(len(stack["handle"].id), 100)
        self.finish(stack)

    def test_after_a_crash_an_update_waits_on_and_fetches_nothing_again(self):
        stack, url = self.start(count=2)
        send(url, {"data": "before"})
        self.heat.advance(2)
        self.heat.kill()
        send(url, {"data": "meanwhile"})
        self.assertComplete(stack.update())
        self.assertEqual({"1": "before", "2": "meanwhile"}, self.data(stack))
        self.assertEqual(2, len(self.fetches()))
        self.finish(stack)

    def test_data_is_shown_while_swift_is_down(self):
        stack, url = self.start()
        send(url, {"data": "kept"})
        stack.wait()
        mend = self.heat.network.intercept(lambda request, send: network.reply(request, 503))
        self.assertEqual({"1": "kept"}, self.data(stack))
        self.assertEqual(["kept"], [each["data"] for each in stack.attribute("wait", "signals")])
        self.assertIn("shows only the signals that it has kept", self.heat.log)
        mend()
        self.finish(stack)

    def test_check_finds_a_removed_key_and_update_mends_the_same_url(self):
        stack, url = self.start()
        send(url)
        self.assertComplete(stack.wait().check(), "CHECK")
        self.member.swift.post_container(stack["handle"].id, {"X-Container-Meta-Temp-URL-Key": ""})
        self.assertFailed(stack.check(), "key of its container")
        self.heat.settle()
        self.assertComplete(stack.update())
        self.assertEqual(201, send(url))
        self.finish(stack)

    def test_a_container_deleted_by_hand_ends_the_wait(self):
        stack, _ = self.start(timeout=3600)
        self.member.swift.delete_container(stack["handle"].id)
        self.assertFailed(stack.wait(limit=90), "does not exist")
        self.finish(stack)


class WithoutObjectVersioningTest(EitherSwift, OnRealSwift):
    object_versioning = False

    def test_a_count_above_one_is_warned_of(self):
        self.heat.validate(template(count=1), user=self.user)
        self.assertNotIn("curl_cli", self.heat.log)
        self.heat.validate(template(count=2), user=self.user)
        self.assertIn("send them with curl_cli", self.heat.log)
        stack, _ = self.start(count=2)
        self.assertIn("send them with curl_cli", stack.events("wait")[-1].reason)
        self.finish(stack)

    def test_a_senders_object_name_stays_a_name(self):
        self.member.swift.put_container("bystander")
        self.addCleanup(self.member.swift.delete_container, "bystander")
        self.member.swift.put_object("bystander", "x", b"FAILURE")
        self.addCleanup(self.member.swift.delete_object, "bystander", "x")
        stack, _ = self.start(count=3)
        for name in ("..%2F..%2Fbystander%2Fx", "a%20b%3Fc%23d%25", "%D1%8F%2F%2F"):
            url = stack["handle"].data["senders_url"].replace("/?", f"/{name}?")
            self.assertEqual(201, send(url, {"data": 1}))
        self.assertComplete(stack.wait())
        self.finish(stack)
        self.assertEqual(b"FAILURE", self.member.swift.get_object("bystander", "x")[1])


class ThroughTheApiTest(FunctionalTest):
    services = ("swift",)

    def test_the_example_outlasts_an_engine_crash_and_a_swift_outage(self):
        stack = self.create_stack(
            (ROOT / "examples/signal.yaml").read_text(), user=self.member, wait=False
        )
        stack.wait_for_resource("wait", "CREATE_IN_PROGRESS")
        handle = stack.resource("handle")
        curl(handle.attributes["curl_cli"], {"id": "node-1", "data": "ready"})

        self.crash_engine()
        stack.update(wait=False)
        stack.wait_for_resource("wait", "UPDATE_IN_PROGRESS")
        log = self.requests_to("swift")
        self.wait_for(lambda: log.count("GET", "versions"), "the wait to go on")
        self.sandbox.restart("swift")
        curl(handle.attributes["curl_cli"], {"id": "node-2", "data": "set"})
        stack.wait()

        outputs = stack.outputs()
        self.assertEqual({"node-1": "ready", "node-2": "set"}, json.loads(outputs["data"]))
        self.assertEqual(["node-1", "node-2"], [each["id"] for each in outputs["signals"]])
        signature = handle.attributes["endpoint"].partition("temp_url_sig=")[2][:64]
        self.assertNotIn(signature, self.engine_log())
        stack.delete()
        names = [each["name"] for each in self.member.swift.get_account()[1]]
        self.assertNotIn(handle.physical_resource_id, names)
