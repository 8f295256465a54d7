"""Signals on real Swift.

Most cases run Heat's engine in process, where waiting takes no time, with a real token.
``ThroughTheApiTest`` uses the sandbox's Heat.
"""

import json
import threading

import ddt
import mock
import requests

from heat_plugins.swift import body, collector
from heat_plugins.tests.engine import network
from heat_plugins.tests.engine.stack import hot
from heat_plugins.tests.engine.sweep import Create, Delete, Update, sweep
from heat_plugins.tests.functional.base import FunctionalTest
from heat_plugins.tests.functional.signals import (
    BUILT_IN,
    OURS,
    ROOT,
    OnRealSwift,
    at_once,
    busy_front_end,
    curl,
    is_fetch,
    send,
    template,
)


class EitherSwift:
    """What holds with object versioning and without it."""

    #: The status for a URL whose signature is not good.
    refusal = 401
    #: The same for a container whose delete raced with uploads.
    refusals_after_a_race = (401,)

    def test_defaults_and_the_last_of_an_id_are_those_of_heats_own_type(self):
        results = []
        for types in (BUILT_IN, OURS):
            stack, url = self.start(template(types, count=4))
            for each in (b"", {"data": 1}, {"id": "a", "data": 2}, {"id": "a", "data": [3]}):
                send(url, each)
                self.heat.advance(2)
            self.assertTrue(stack.in_progress)
            send(url, {"reason": "last", "data": "é"})
            results.append(self.assertComplete(stack.wait()).outputs["data"])
            signals = stack.attribute("wait", "signals") if types is OURS else None
            self.finish(stack)
        self.assertEqual(results[0], results[1])
        self.assertEqual({"1": None, "2": 1, "a": [3], "5": "é"}, json.loads(results[1]))
        first = {"id": 1, "status": "SUCCESS", "reason": "Signal 1 received", "data": None}
        self.assertEqual(first, signals[0])

    def test_each_signal_is_fetched_once_and_an_idle_poll_is_one_request(self):
        stack, url = self.start(count=4)
        for number in range(3):
            send(url, {"data": "the same"})
            self.heat.advance(2)
            self.assertEqual(number + 1, len(self.fetches()))
        self.heat.network.sent.clear()
        self.heat.advance(10)
        self.assertEqual(10, len(self.heat.network.sent))
        send(url)
        self.assertComplete(stack.wait())
        self.heat.network.sent.clear()
        self.assertEqual(4, len(self.data(stack)))
        self.assertLessEqual(len(self.heat.network.sent), 1)
        self.finish(stack)

    def test_curl_cli_loses_none_of_many_senders_and_the_account_is_left_alone(self):
        stack, _ = self.start(count=20)
        command = stack.attribute("handle", "curl_cli")
        at_once(lambda n: curl(command, {"id": n, "data": n}), 20)
        self.assertComplete(stack.wait())
        self.assertEqual({str(n): n for n in range(20)}, self.data(stack))
        self.assertEqual("", stack.attribute("handle", "token"))
        self.finish(stack)
        self.assertEqual(self.before, self.account())

    def test_curl_cli_retries_and_a_repeat_counts_once(self):
        stack, _ = self.start(count=4)
        with busy_front_end(stack.attribute("handle", "curl_cli")) as (command, statuses):
            for content in ({"data": "same"}, {"data": "same"}, None):
                curl(command, content)
                self.heat.advance(2)
            self.assertEqual([201] * 6, statuses)
            self.assertTrue(stack.in_progress)
            self.heat.kill()
            curl(command, None)
        self.assertComplete(stack.update())
        self.assertEqual({"1": "same", "2": "same", "3": None, "4": None}, self.data(stack))
        self.finish(stack)

    def test_signals_that_arrive_during_delete_are_removed_too(self):
        stack, url = self.start(count=50)
        container = stack["handle"].id
        stop, statuses = threading.Event(), set()

        def keep_sending(_):
            while not stop.is_set():
                statuses.add(send(url, {"id": "again"}))

        def in_real_time():
            stop.wait(1 if stack["handle"].status == "DELETE_IN_PROGRESS" else 0)

        send(url)
        senders = threading.Thread(target=at_once, args=(keep_sending, 2))
        untick = self.heat.each_tick(lambda: stack.resources and in_real_time())
        stack.delete(wait=False)
        self.heat.run_until(lambda: "wait" not in [each.name for each in stack.resources])
        senders.start()
        try:
            self.wait_for(lambda: statuses, "a signal")
            self.assertComplete(stack.wait(), "DELETE")
        finally:
            stop.set()
            senders.join()
            untick()
        self.assertIn(send(url), self.refusals_after_a_race)
        self.assertGone(container)

    def test_a_short_listing_limit_is_followed(self):
        def at_most_two(request, send):
            if "limit=10000" in request.url:
                return network.reply(request, 412, "Maximum limit is 2")
            return send()

        self.heat.network.intercept(at_most_two)
        stack, url = self.start(count=5)
        for number in range(5):
            send(url, {"data": number})
        self.assertEqual([0, 1, 2, 3, 4], list(self.data(stack.wait()).values()))
        self.finish(stack)

    def test_no_fault_loses_a_signal_or_leaks_a_container(self):
        containers = set()

        def signal_when_waiting():
            rows = self.heat.database.rows("SELECT nova_instance FROM resource WHERE name='handle'")
            if rows and rows[-1][0] and rows[-1][0] not in containers:
                containers.add(name := rows[-1][0])
                for number in (1, 2):
                    self.member.swift.put_object(name, "signal", json.dumps({"data": number}))

        def check(run):
            if run.deleted:
                self.assertEqual(self.before[1], self.account()[1])
            else:
                self.assertEqual({"1": 1, "2": 2}, self.data(run.stack))

        sweep(
            self,
            lambda: [Create(template(), user=self.user), Update(template(count=2)), Delete()],
            set_up=lambda: self.heat.each_tick(signal_when_waiting),
            check=check,
            sample=6,
        )


@ddt.ddt
class VersionedTest(EitherSwift, OnRealSwift):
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

    def test_the_url_expires_when_asked_to_and_a_new_lifetime_gives_a_new_one(self):
        def lasting(seconds):
            return hot({"handle": {"type": OURS[0], "properties": {"expires_in": seconds}}})

        stack = self.heat.create(lasting(1), user=self.user)
        old = stack["handle"]
        self.wait_for(lambda: send(old.data["endpoint"]) == 401, "the URL to expire", 30)
        self.assertComplete(stack.update(lasting(3600)))
        self.assertEqual(201, send(stack["handle"].data["endpoint"]))
        self.assertGone(old.id)
        self.finish(stack)

    def test_a_failure_ends_the_wait_and_its_sender_can_take_it_back(self):
        stack, url = self.start(count=2)
        send(url, {"status": "FAILURE", "reason": 28, "id": "a"})
        self.assertFailed(stack.wait(limit=2), "wait: 28")
        self.assertFailed(stack.update(), "wait: 28")
        send(url, {"id": "a"})
        send(url, {"id": "b"})
        self.assertComplete(stack.update())
        self.finish(stack)

    def test_a_timeout_says_how_many_came_and_why(self):
        stack, url = self.start(count=5, timeout=10)
        for reason in ("one", "two", None):
            send(url, {"reason": reason})
        self.assertFailed(stack.wait(), "3 of 5 received - one;two;Signal 3 received")
        self.finish(stack)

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

    def test_bodies_in_other_encodings_count(self):
        stack, url = self.start(count=4)
        for encoding in ("utf-8-sig", "utf-16", "cp1252"):
            send(url, '{"Status": "success",\r\n"data": "é"}\r\n'.encode(encoding))
        cyrillic = {"Content-Type": "application/json; charset=koi8-r"}
        requests.put(url, '{"data": "да"}'.encode("koi8-r"), headers=cyrillic, timeout=60)
        self.assertEqual(["é", "é", "é", "да"], list(self.data(stack.wait()).values()))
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

    def test_an_adopted_stack_keeps_its_url_and_can_wait_for_more(self):
        self.heat.configure(enable_stack_abandon=True, enable_stack_adopt=True)
        stack, url = self.start()
        send(url, {"data": "first"})
        handed = stack.wait().abandon()
        stack = self.assertComplete(self.heat.create(template(), adopt=handed, user=self.user))
        send(url, {"data": "second"})
        self.assertComplete(stack.update(template(count=2)))
        self.assertEqual({"1": "first", "2": "second"}, self.data(stack))
        self.finish(stack)

    def test_handles_whose_names_share_a_prefix_do_not_mix(self):
        stack, url = self.start(template(names=("", "2")))
        send(url, {"data": "mine"})
        self.heat.advance(5)
        self.assertEqual("CREATE_IN_PROGRESS", stack["wait2"].status)
        send(stack["handle2"].data["endpoint"], {"data": "theirs"})
        self.assertEqual({"1": "mine"}, self.data(stack.wait()))
        self.assertEqual({"1": "theirs"}, self.data(stack, "2"))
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
