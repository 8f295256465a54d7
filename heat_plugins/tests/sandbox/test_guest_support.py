"""What guests need of the simulator, and what the commands refuse. Nothing here needs root."""

import base64
import contextlib
import importlib.util
import io
import os
import shutil
from pathlib import Path

import ddt
import fixtures
import mock
import requests
import testtools
from oauthlib import oauth1

from heat_plugins.cli import demo
from heat_plugins.sandbox.maas import API_KEY, Server, Simulator
from heat_plugins.sandbox.maas.store import Store
from heat_plugins.sandbox.services.network import Network
from heat_plugins.tests.harness.command import run_main


def act(control, machine, operation, **fields):
    control.call("POST", f"machines/{control.machine(machine)['system_id']}/op-{operation}", fields)


class MetadataTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        simulator = Simulator(2, deploy_seconds=0, release_seconds=0)
        self.control = simulator.control
        self.server = Server(simulator).start()
        self.addCleanup(self.server.stop)

    def deploy(self, machine, user_data):
        act(self.control, machine, "deploy", user_data=base64.b64encode(user_data).decode())
        return next(each["key"] for each in self.control.installs() if each["hostname"] == machine)

    def ask(self, key, item):
        url = f"{self.server.url}/metadata/2012-03-01/{item}"
        consumer, token, secret = key.split(":")
        signer = oauth1.Client(consumer, "", token, secret, signature_method="PLAINTEXT")
        with requests.Session() as session:
            session.trust_env = False
            reply = session.get(url, headers=signer.sign(url)[1], timeout=60)
        return reply.content if reply.ok else reply.status_code

    def test_each_machine_gets_its_own(self):
        first, second = self.deploy("node-001", b"\x1f\x8b\xff"), self.deploy("node-002", b"")
        self.assertEqual(b"\x1f\x8b\xff", self.ask(first, "user-data"))
        self.assertEqual(404, self.ask(second, "user-data"))
        self.assertEqual(b"node-002.maas", self.ask(second, "meta-data/local-hostname"))

    def test_a_key_ends_with_its_install_and_a_users_key_is_none(self):
        old = self.deploy("node-001", b"old")
        act(self.control, "node-001", "release")
        new = self.deploy("node-001", b"new")
        answers = [self.ask(key, "user-data") for key in (old, API_KEY, new)]
        self.assertEqual([401, 401, b"new"], answers)

    def test_a_power_cycle_between_two_looks_shows(self):
        self.deploy("node-001", b"")
        (before,) = self.control.installs()
        for operation in ("power_on", "power_off", "power_on"):
            act(self.control, "node-001", operation)
        self.assertEqual([before | {"power_ons": before["power_ons"] + 1}], self.control.installs())


class StoreTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.path = Path(self.useFixture(fixtures.TempDir()).path, "region")
        self.now = 0

    def start(self, machines=3):
        simulator = Simulator(machines, clock=lambda: self.now)
        store = Store(simulator, self.path, machines)
        store.load()
        return simulator.control, store

    def test_work_under_way_goes_on_after_a_restart(self):
        first, store = self.start()
        act(first, "node-001", "deploy")
        act(first, "node-002", "commission")
        source = {"url": "http://images.example.com/other/", "keyring_filename": "/keys.gpg"}
        first.call("POST", "boot-sources/", source)
        first.call("POST", "boot-resources/op-import")
        store.save()

        second, _ = self.start()
        self.assertEqual(first.snapshot(), second.snapshot())
        self.now = 100
        self.assertEqual(["Deployed", "Ready", "Ready"], [m["status"] for m in second.machines()])
        self.assertFalse(second.call("GET", "boot-resources/op-is_importing"))
        self.assertEqual(first.snapshot(), second.snapshot())

    def test_a_write_is_saved_without_an_orderly_end(self):
        simulator = Simulator(3)
        store = Store(simulator, self.path, 3)
        with Server(simulator) as server, requests.Session() as session:
            session.trust_env = False
            session.post(server.url.replace("/MAAS", "/control/add_machines")).raise_for_status()
            with mock.patch("time.sleep", side_effect=SystemExit), contextlib.suppress(SystemExit):
                self.assertTrue(server.written.is_set())
                store.save_after(server.written)
        self.assertEqual(4, len(self.start()[0].machines()))

    def test_another_number_of_machines_starts_afresh(self):
        self.start()[1].save()
        self.assertEqual(5, len(self.start(5)[0].machines()))

    def test_a_file_that_holds_something_else_is_left_alone(self):
        self.path.write_text("mine")
        status, said = run("simulate", "maas", "--port", "0", "--state", self.path)
        self.assertEqual((1, "mine"), (status, self.path.read_text()))
        self.assertIn("holds something else", said)


def run(*words):
    said = io.StringIO()
    status = run_main(words, said, said)
    return status, said.getvalue()


@testtools.skipUnless(importlib.util.find_spec("keystone"), "needs the sandbox extra")
@ddt.ddt
class RefusalTest(testtools.TestCase):
    def assertRefused(self, phrase, *words):
        directory = Path(self.useFixture(fixtures.TempDir()).path)
        self.addCleanup(run, "sandbox", "down", "--dir", directory)
        status, said = run("sandbox", "up", "--dir", directory, *words)
        self.assertIn(phrase, said)
        self.assertEqual((1, []), (status, list(directory.rglob("*.pid"))))

    @ddt.data("guests", "haproxy")
    def test_without_root(self, name):
        with mock.patch.object(os, "geteuid", return_value=1000):
            self.assertRefused("needs root", "--with", name)

    @ddt.data(("guests", "mmdebstrap"), ("haproxy", "haproxy"))
    @ddt.unpack
    def test_without_a_package(self, name, package):
        cache = self.useFixture(fixtures.TempDir()).path
        self.useFixture(fixtures.EnvironmentVariable("XDG_CACHE_HOME", cache))
        with (
            mock.patch.object(Network, "check"),
            mock.patch.object(
                shutil, "which", lambda each, path: None if each == package else each
            ),
        ):
            self.assertRefused(f"--no-install-recommends {package}", "--with", name)

    def test_guests_of_a_real_maas(self):
        self.useFixture(fixtures.EnvironmentVariable("MAAS_API_KEY", "a:b:c"))
        for name in ("guests", "haproxy"):
            self.assertRefused("no route to", "--with", name, "--maas-url", "http://127.0.0.1/MAAS")


@ddt.ddt
class LiveDemoTest(testtools.TestCase):
    @ddt.data((None, 0), ("status 503", 1))
    @ddt.unpack
    def test_one_failed_request_fails_it(self, error, status):
        record = {"exchanges": [{"error": None}, {"error": error}]}
        with mock.patch.object(demo, "Sandbox"), mock.patch.object(demo, "LiveTour") as tour:
            tour.return_value.run.return_value = record
            self.assertEqual(status, run("demo", "--live")[0])

    @ddt.data((2, "--live", "--machines", "3"), (1, "--machines", "6"))
    @ddt.unpack
    def test_bad_options(self, status, *words):
        self.assertEqual(status, run("demo", *words)[0])
