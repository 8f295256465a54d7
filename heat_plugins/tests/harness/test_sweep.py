"""The sweep passes a careful resource, and catches each careless one."""

import contextlib
import itertools
import json

import ddt
import fixtures
import requests
from heat.engine import resource

from heat_plugins.core import clock
from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.sweep import VARIABLE, Create, Delete, sweep

URL = "http://tickets.test/"


class Tickets:
    """POST makes a ticket, GET lists them, and DELETE removes one."""

    def __init__(self):
        self.held = []
        self._numbers = itertools.count(1)

    def send(self, request, **options):
        if request.method == "POST":
            self.held.append(str(next(self._numbers)))
        elif request.method == "DELETE":
            self.held = [each for each in self.held if request.url != URL + each]
        return network.reply(request, 200, json.dumps(self.held))


def ask(method, ticket=""):
    response = requests.request(method, URL + ticket)
    response.raise_for_status()
    return response.json()


class Careful(resource.Resource):
    properties_schema = {}

    def keep(self, count):
        with contextlib.suppress(requests.RequestException):
            held = ask("GET")
            if len(held) < count:
                ask("POST")
            elif len(held) > count:
                ask("DELETE", held[-1])
            return len(held) == count
        clock.sleep(5)
        return False

    def handle_create(self):
        pass

    def check_create_complete(self, _):
        return self.keep(1)

    def handle_delete(self):
        pass

    def check_delete_complete(self, _):
        return self.keep(0)


class RepeatsBlindly(Careful):
    def check_create_complete(self, _):
        with contextlib.suppress(requests.RequestException):
            return bool(ask("POST"))
        return False


class DeletesOnlyWhatItSaved(Careful):
    def check_create_complete(self, _):
        if done := self.keep(1):
            self.resource_id_set("saved")
        return done

    def check_delete_complete(self, _):
        return not self.resource_id or self.keep(0)


class TrustsOneLook(Careful):
    def check_create_complete(self, _):
        with contextlib.suppress(requests.RequestException):
            return bool(ask("GET") or ask("POST"))
        return False


@ddt.ddt
class SweepTest(EngineTestCase):
    def sweep(self, resource_class, setting="full", **options):
        def set_up():
            self.tickets = Tickets()
            self.heat.network.mount(URL, self.tickets)
            self.heat.register("Test::Ticket", resource_class)

        def check(run):
            self.assertEqual(0 if run.deleted else 1, len(self.tickets.held))

        self.useFixture(fixtures.EnvironmentVariable(VARIABLE, setting))
        self.useFixture(
            fixtures.MonkeyPatch("sys.stderr", self.useFixture(fixtures.StringStream("")).stream)
        )
        operations = [Create(hot({"ticket": {"type": "Test::Ticket"}})), Delete()]
        return sweep(self, operations, set_up=set_up, check=check, **options)

    def test_a_careful_resource_passes_every_run(self):
        # Three requests each way; six faults, and two more runs that delete after a death.
        self.assertEqual(3 * 8 + 3 * 6, self.sweep(Careful))

    def test_a_sample_is_tried_by_default(self):
        self.assertEqual(3, self.sweep(Careful, setting="", sample=3))

    @ddt.data(
        (RepeatsBlindly, "reply-lost", "1:1:reply-lost"),
        (RepeatsBlindly, "late", "1:1:late"),
        (TrustsOneLook, "late-after-look", "1:2:late-after-look"),
        (DeletesOnlyWhatItSaved, "death-after", "1:2:death-after:delete"),
    )
    @ddt.unpack
    def test_a_failure_names_a_run_that_can_be_repeated_alone(self, careless, kind, setting):
        error = self.assertRaises(AssertionError, self.sweep, careless, kinds=[kind])
        self.assertIn(f"{VARIABLE}={setting}  (POST {URL}", str(error))
        self.assertRaises(AssertionError, self.sweep, careless, setting)
        self.assertEqual(1, self.sweep(careless, "1:1:refused"))
