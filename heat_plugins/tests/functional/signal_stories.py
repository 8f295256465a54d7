"""Tests of signals that every object store must pass."""

import json
import threading

import ddt
import requests

from heat_plugins.tests.functional.signals import (
    BUILT_IN,
    OURS,
    at_once,
    busy_front_end,
    curl,
    send,
    template,
)
from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.sweep import Create, Delete, Update, sweep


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
class WithVersions:
    """What holds where one URL keeps every signal."""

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

    def test_bodies_in_other_encodings_count(self):
        stack, url = self.start(count=4)
        for encoding in ("utf-8-sig", "utf-16", "cp1252"):
            send(url, '{"Status": "success",\r\n"data": "é"}\r\n'.encode(encoding))
        cyrillic = {"Content-Type": "application/json; charset=koi8-r"}
        requests.put(url, '{"data": "да"}'.encode("koi8-r"), headers=cyrillic, timeout=60)
        self.assertEqual(["é", "é", "é", "да"], list(self.data(stack.wait()).values()))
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
