"""Signals and ready_timeout on Ceph's real gateway. One module, so that one worker starts it."""

import json
import subprocess
import sys
import threading

import mock
import requests

from heat_plugins.core.errors import RemoteError
from heat_plugins.sandbox.services.heat import Heat
from heat_plugins.swift import account_key
from heat_plugins.swift.store import Store
from heat_plugins.tests.functional import base, signal_stories
from heat_plugins.tests.functional.base import EXAMPLES
from heat_plugins.tests.functional.machines import Machines
from heat_plugins.tests.functional.signals import OnRealSwift, at_once, curl, send, template
from heat_plugins.tests.harness import faults

FIRST, SECOND = account_key.HEADERS


class OnCeph(OnRealSwift):
    services = ("ceph",)

    def setUp(self):
        super().setUp()
        self.member.swift.post_account({FIRST: "", SECOND: ""})

    def assertNoTrace(self, container):
        # Ceph has no hidden container to look into. It can also answer 404 to making a container
        # again, just after a delete that raced with uploads.
        self.assertNotIn(container, self.account()[1])

    def keys(self):
        headers = self.member.swift.head_account()
        return headers.get(FIRST.lower()), headers.get(SECOND.lower())

    def store(self):
        return Store(self.member.swift.url, self.member.session)


class SameAsOnSwift(signal_stories.WithVersions, signal_stories.EitherSwift, OnCeph):
    refusal = 403
    # Now and then the gateway says that the container is missing before it judges the signature.
    refusals_after_a_race = (403, 404)
    # Heat's own handle gives a URL that Ceph refuses, and a listing here ends with an empty page.
    test_defaults_and_the_last_of_an_id_are_those_of_heats_own_type = None
    test_each_signal_is_fetched_once_and_an_idle_poll_is_one_request = None


class SignalTest(OnCeph):
    def test_a_thousand_senders_all_count_and_more_than_a_page_is_read_and_deleted(self):
        stack, _ = self.start(count=1000, timeout=3600)
        command = stack.attribute("handle", "curl_cli")
        at_once(lambda n: [curl(command, {"id": n * 10 + m}) for m in range(10)], 100)
        # These come last in a listing, beyond the 1,000 rows of a page and a bulk delete's 1,024.
        for number in range(30):
            self.member.swift.put_object(
                stack["handle"].id, f"sender/z{number}", json.dumps({"id": number, "data": "again"})
            )
        data = self.data(self.assertComplete(stack.wait()))
        self.assertEqual({str(n): "again" if n < 30 else None for n in range(1000)}, data)
        self.finish(stack)

    def test_a_url_reaches_nothing_but_its_own_objects(self):
        stack, url = self.start(template(names=("", "2")))
        mine, other = stack["handle"].id, stack["handle2"].id
        senders = stack["handle"].data["senders_url"]
        for wrong in (
            url.replace("/signal?", "/other?"),
            url.replace(mine, other),
            senders.replace("/sender/?", "/signal?"),
            senders.replace("/?", "/x?").replace(mine, other),
        ):
            self.assertEqual(403, send(wrong))
        self.assertEqual(201, send(url))
        for method in ("GET", "DELETE"):
            self.assertEqual(403, requests.request(method, url, timeout=60).status_code)
        self.finish(stack)

    def test_a_deleted_handles_urls_are_refused_from_the_start_and_the_key_stays(self):
        stack, url = self.start()
        urls = (url, stack["handle"].data["senders_url"].replace("/?", "/x?"))
        container, keys, statuses = stack["handle"].id, self.keys(), []

        def signal_first(request, send_on):
            if request.method == "DELETE" and request.url.endswith(container) and not statuses:
                statuses.extend(send(each, {"id": "late"}) for each in urls)
            return send_on()

        self.heat.network.intercept(signal_first)
        self.assertComplete(stack.delete())
        self.assertEqual([413, 413, 403, 403], [*statuses, *map(send, urls)])
        self.assertEqual((keys, self.before[1]), (self.keys(), self.account()[1]))

    def test_an_update_after_a_failed_delete_opens_the_handle_again(self):
        stack, url = self.start()
        container = stack["handle"].id
        self.member.swift.post_container(container, {"X-Container-Meta-Quota-Bytes": "1"})
        self.assertEqual(413, send(url, {"id": "a"}))
        self.heat.kill()
        stack.update(wait=False, converge=True)
        self.heat.advance(10)
        self.assertEqual(201, send(url, {"id": "a"}))
        self.finish(self.assertComplete(stack.wait()))


class AccountKeyTest(OnCeph):
    def test_an_existing_key_is_used_and_shown_nowhere(self):
        for given in (("the-owners-key", None), (None, "the-owners-key")):
            self.member.swift.post_account({FIRST: given[0] or "", SECOND: given[1] or ""})
            stack, url = self.start()
            self.assertEqual(201, send(url))
            self.assertComplete(stack.wait())
            seen = f"{self.heat.log} {stack.events()} {stack['handle'].data}"
            self.assertNotIn("the-owners-key", seen)
            self.finish(stack)
            self.assertEqual(given, self.keys())

    def test_engines_that_race_for_the_key_set_one(self):
        store, all_saw_none = self.store(), threading.Barrier(12)

        def race(_):
            self.assertEqual([], account_key.existing(store))
            all_saw_none.wait(120)
            while True:
                try:
                    return account_key.ensure(store)
                except RemoteError as error:
                    if not error.transient:
                        raise

        with mock.patch.object(store, "edit_account", wraps=store.edit_account) as writes:
            found = at_once(race, 12)
        self.assertEqual(([[self.keys()[1]]] * 12, 1), (found, writes.call_count))
        self.assertEqual(self.before[1], self.account()[1])

    def test_the_lock_of_an_engine_that_died_is_waited_for_and_then_broken(self):
        self.member.swift.put_container(account_key.lock_of(self.store()))
        stack = self.heat.create(template(), user=self.user, wait=False)
        with mock.patch.object(account_key, "LOCK_LIFE", 3600):
            self.heat.advance(20)
        self.assertEqual((None, None), self.keys())
        with mock.patch.object(account_key, "LOCK_LIFE", -2):
            self.heat.run_until(lambda: stack["handle"].status == "CREATE_COMPLETE", 60)
        self.assertEqual(201, send(stack["handle"].data["endpoint"]))
        self.finish(stack.wait())
        self.assertEqual(self.before[1], self.account()[1])

    def test_a_key_whose_write_lands_late_is_not_set_twice(self):
        fault = faults.Late(self.heat, lambda request: SECOND in request.headers)
        fault.seconds = 25
        stack, url = self.start()
        fault.finish()
        self.assertTrue(fault.met)
        self.assertEqual(201, send(url))
        self.finish(self.assertComplete(stack.wait()))
        self.assertEqual(self.before[1], self.account()[1])

    def test_check_finds_a_changed_key_and_only_a_new_handle_mends_it(self):
        stack, url = self.start()
        send(url)
        self.member.swift.post_account({FIRST: "another"})
        self.assertComplete(stack.wait().check(), "CHECK")
        self.member.swift.post_account({SECOND: ""})
        self.assertFailed(stack.check(), "account's key")
        self.heat.settle()
        self.assertFailed(stack.update(), "mark the handle unhealthy")
        self.assertEqual(("another", None), self.keys())
        old = stack["handle"].id
        stack.mark_unhealthy("handle").update(wait=False)
        self.heat.run_until(lambda: stack["handle"].id not in (None, old), 60)
        self.assertEqual(201, send(stack["handle"].data["endpoint"]))
        self.finish(self.assertComplete(stack.wait()))


class ThroughTheApiTest(base.FunctionalTest):
    services = ("ceph", "maas", "octavia")
    machines = 4

    def containers(self, word):
        return [each for each in self.admin.swift.get_account()[1] if word in each["name"]]

    def test_the_rolling_example_waits_for_each_install_to_signal(self):
        self.octavia.set_delay(0.3)
        pool = self.create_pool()
        machines = Machines(self.simulator, self.admin.balancers, pool.id)
        machines.start()
        self.addCleanup(machines.join)
        self.addCleanup(machines.stop.set)
        parameters = {"pool": pool.id, "drain": 1, "count": 4, "series": "jammy"}
        stack = self.create_stack(
            (EXAMPLES / "rolling-fleet.yaml").read_text(), parameters=parameters
        )
        stack.update(parameters=parameters | {"series": "noble"})
        machines.stop.set()
        machines.join()

        self.assertIsNone(machines.error)
        self.assertEqual(8, len(machines.signals))
        series = [machine["distro_series"] for machine in self.simulator.machines("Deployed")]
        self.assertEqual(["noble"] * 4, series)
        self.assertEqual(4, len(self.admin.balancers.members(pool.id)))
        stack.delete()
        self.assertEqual({403}, set(map(send, machines.signals)))
        self.assertEqual([], self.containers(stack.id))

    def test_doctor_calls_the_gateway_good_only_after_a_signal(self):
        def results(*words):
            conf = self.sandbox.get(Heat).etc / "heat.conf"
            command = [sys.executable, "-m", "heat_plugins", "doctor", "--config-file", conf]
            script = '. "$0" && exec "$@" -f json'
            done = subprocess.run(
                ["sh", "-c", script, self.sandbox.directory / "openrc", *command, *words],
                capture_output=True,
                check=True,
                timeout=600,
            )
            found = {each["check"]: each["result"] for each in json.loads(done.stdout)["checks"]}
            return found["swift"], found.get("signal")

        self.assertEqual(("warn", None), results())
        self.assertEqual(("ok", "ok"), results("--send-signal"))
        self.assertEqual([], self.containers("doctor"))
