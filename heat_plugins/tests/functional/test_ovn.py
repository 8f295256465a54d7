"""Nodes under the OVN provider's real driver, judged by a real northbound database.

Octavia's real API takes the writes. The test gives its provider the name "ovn", and hands each
accepted write to the driver as the API would.
"""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import fixtures

from heat_plugins.sandbox import ports
from heat_plugins.tests.functional.octavia import OctaviaTestCase, engine_user
from heat_plugins.tests.functional.stack import wait_for
from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.node_contract import A, B, C, NodeTests, is_write
from heat_plugins.tests.harness.stack import hot

SCHEMA = Path("/usr/share/ovn/ovn-nb.ovsschema")
SERVER = shutil.which("ovsdb-server", path=f"{os.environ['PATH']}:/usr/sbin")


class Ovn(fixtures.Fixture):
    def _setUp(self):
        directory, port = self.useFixture(fixtures.TempDir()).path, ports.claim()
        self._address, network_id = f"tcp:{ports.HOST}:{port}", str(uuid.uuid4())
        subprocess.run(["ovsdb-tool", "create", "nb.db", SCHEMA], cwd=directory, check=True)
        options = [f"--remote=ptcp:{port}:{ports.HOST}", f"--unixctl={directory}/nb.ctl", "-vwarn"]
        self._start([SERVER, "nb.db", *options], cwd=directory)
        wait_for(lambda: not ports.is_free(port), "the northbound database")
        self._nbctl("ls-add", f"neutron-{network_id}")
        self._driver = self._start(
            [
                sys.executable,
                "-Wignore",
                "-m",
                f"{__package__}.ovn_driver",
                self._address,
                network_id,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def _start(self, command, **options):
        process = subprocess.Popen(command, **options)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def _nbctl(self, *words):
        command = ["ovn-nbctl", f"--db={self._address}", "--timeout=120", *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def call(self, method, *members):
        print(json.dumps([method, *members]), file=self._driver.stdin, flush=True)
        assert self._driver.stdout.readline() == "done\n", f"the driver refused {method}"

    def served(self):
        """The addresses to which OVN sends new connections."""
        vips = self._nbctl("--bare", "--columns=vips", "list", "Load_Balancer")
        return sorted(re.findall(r"[=,]([0-9.]+):80", vips))


class OvnTest(NodeTests, OctaviaTestCase):
    def setUp(self):
        installed = SERVER and SCHEMA.exists() and importlib.util.find_spec("ovn_octavia_provider")
        if not (installed or os.environ.get("CI")):
            self.skipTest("needs the test extra, and: sudo apt install ovn-central")
        super().setUp()
        self.ovn = self.useFixture(Ovn())
        self.served = self.ovn.served
        self.heat.network.intercept(self._as_ovn)

    def _as_ovn(self, request, send):
        if "/loadbalancers/" in request.url:
            response = send()
            text = response.text.replace("noop_driver", "ovn")
            return network.reply(request, response.status_code, text)
        if not (is_write(request) and "/members" in request.url):
            return send()
        before = {each["id"]: each for each in self.balancer.records()}
        response = send()
        if not response.ok:
            return response
        after = self.balancer.records()
        old = before.get(request.url.rpartition("/")[2])
        if request.method == "POST":
            self.ovn.call("member_create", *(each for each in after if each["id"] not in before))
        elif request.method == "DELETE":
            self.ovn.call("member_delete", old)
        elif old:
            new = json.loads(request.body)["member"] | {"id": old["id"]}
            self.ovn.call("member_update", old, new)
        else:
            sent = {each["address"]: each for each in json.loads(request.body)["members"]}
            members = [each | sent.get(each["address"], {}) for each in after]
            self.ovn.call("member_batch_update", *sorted(members, key=lambda m: m["address"]))
        return response

    def test_a_draining_node_is_down_for_the_whole_drain(self):
        stack = self.created(self.one(draining_timeout=100))
        self.assertEqual([A], self.served())
        stack.delete(wait=False)
        self.heat.advance(20)
        self.assertEqual([], self.served())
        self.heat.kill()
        stack.delete(wait=False)
        self.heat.advance(60)
        self.assertEqual(1, len(self.nodes()))
        self.assertComplete(stack.wait())
        self.assertEqual([], self.nodes())

    def test_draining_is_told_from_disabled_and_weight_0_alone_is_neither(self):
        stack = self.created(self.one())
        for condition in ("DISABLED", "ENABLED", "DRAINING"):
            self.assertComplete(stack.update(self.one(condition=condition)))
            self.assertEqual([A] if condition == "ENABLED" else [], self.served())
            self.assertEqual(condition, stack.attribute("node", "condition"))
        (before,) = self.balancer.records()
        self.balancer.change(before["id"], admin_state_up=True)
        self.ovn.call("member_update", before, *self.balancer.records())
        self.assertEqual([A], self.served())
        self.assertFailed(stack.check(), "condition is ENABLED, not DRAINING")
        self.assertComplete(stack.update())
        self.assertEqual([], self.served())

    def test_a_disabled_node_that_is_added_with_others_gets_no_traffic(self):
        template = self.many([A, B, C])
        template["resources"]["node0"]["properties"]["condition"] = "DISABLED"
        stack = self.created(template)
        self.assertEqual(([B, C], 2), (self.served(), len(self.writes())))
        self.assertComplete(stack.update(self.many([A, B, C])))
        self.assertEqual([A, B, C], self.served())

    def test_what_it_cannot_do_is_refused_unwritten(self):
        for name, value in (
            ("type", "SECONDARY"),
            ("weight", 5),
            ("monitor_port", 81),
            ("monitor_address", B),
        ):
            stack = self.assertFailed(self.create(self.one(**{name: value})), f"{name}: ", "OVN")
            self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())

    def test_a_deployment_is_refused_before_any_install(self):
        target = self.balancer.target | {"port": 80, "type": "SECONDARY"}
        node = {"type": "OS::MAAS::Deployment", "properties": {"load_balancers": [target]}}
        stack = self.create(hot({"node": node}), user=engine_user(self.admin))
        self.assertFailed(stack, "OVN")
        self.assertEqual([], self.writes())
