"""What the command shows of a fleet to people, to Ansible and to Prometheus."""

import contextlib
import json
import subprocess
from pathlib import Path

import ddt
import mock
import prometheus_client
from prometheus_client.parser import text_string_to_metric_families

from heat_plugins.cli import cloud
from heat_plugins.cli.metrics import Metrics
from heat_plugins.cli.supervise import Supervisor
from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.deployment.cases import CareTestCase, fleet
from heat_plugins.tests.harness.rack import group as machine_group
from heat_plugins.tests.harness.rack import sheet
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.system import program

RULES = Path(__file__).resolve().parents[3] / "etc/prometheus/heat-plugins.rules.yml"


def box(count=1):
    return fleet("a", count=count)["resources"]["box"]


class Listing(CareTestCase):
    def test_the_table_has_both_kinds_of_row_and_tells_of_a_machine_that_is_off(self):
        self.create(hot({"box": box()}), name="web").update(
            hot({"box": box(), "rack": machine_group(sheet(1))})
        )
        self.simulator.call("POST", f"machines/{self.column('system_id')[0]}/?op=power_off")
        self.heat.advance(30)
        _, member, row = self.command("members", "list", "web").splitlines()
        self.assertRegex(member, r"^box +node-001 +in service .* unhealthy +yes .*is powered off$")
        self.assertRegex(row, r"^rack +n1 +ready +healthy +yes")
        self.command("members", "reboot", "web", "--all", "--dry-run")
        self.assertNotIn("rack", self.stdout)

    def test_without_maas_the_rows_are_the_stored_ones_and_there_is_no_inventory(self):
        self.create(fleet("a", count=1), name="web")
        self.simulator.outage()
        [row] = self.result("members", "list", "web")
        self.assertEqual(("in service", "unknown"), (row["phase"], row["health"]))
        self.assertIn("as Heat has stored it", self.stderr)
        self.assertEqual("", self.command("members", "list", "web", "-f", "ansible", status=1))


class Following(CareTestCase):
    def test_a_request_is_asked_about_after_events_and_seldom_between_them(self):
        self.create(fleet("a", count=1), name="web")
        self.simulator.set_durations(deploy_seconds=200)
        began = self.heat.now()
        self.command("members", "reinstall", "web", "node-001")
        self.assertIn("the reinstall is done", self.stderr)
        self.assertLess(sum(it.endswith("/metadata") for it in self.api.requests), 35)
        self.assertGreater(self.heat.now() - began, 200)


class Inventory(CareTestCase):
    def ansible(self, name, *words):
        path = self.directory / "inventory.yml"
        path.write_text(self.command("members", "list", "web", "-f", "ansible"))
        done = subprocess.run(
            [program(self, name), "-i", path, *words],
            env={"HOME": str(self.directory), "LC_ALL": "C.UTF-8", "PATH": "/usr/bin:/bin"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        self.assertEqual((0, ""), (done.returncode, done.stderr), done.stdout)
        return done.stdout

    def test_each_resource_and_zone_has_a_group_of_its_own(self):
        self.create(hot({"a-b": box(), "a_b": box(3), "all": box()}), name="web")
        rows = self.result("members", "list", "web")
        lost = rows.pop(1)
        self.release_by_hand(lost["hostname"])
        self.deploy_by_hand(lost["hostname"])
        read = json.loads(self.ansible("ansible-inventory", "--list"))
        for name, resource in (("a_b", "a_b"), ("a_b_2", "a-b"), ("all_2", "all")):
            hosts = [row["hostname"] for row in rows if row["resource"] == resource]
            self.assertCountEqual(hosts, read[name]["hosts"])
        self.assertCountEqual([row["hostname"] for row in rows], read["zone_default"]["hosts"])
        variables = read["_meta"]["hostvars"][rows[0]["hostname"]]
        self.assertEqual(rows[0]["first_address"], variables["ansible_host"])
        self.assertEqual(
            ("healthy", True), (variables["heat_health"], variables["heat_up_to_date"])
        )

    def test_a_name_is_never_run_as_a_template(self):
        self.create(hot({"{{ 6 * 7 }}": box()}), name="web")
        said = self.ansible("ansible", "all", "-m", "debug", "-a", "var=heat_resource")
        self.assertIn('"heat_resource": "{{ 6 * 7 }}"', said)


@ddt.ddt
class Alerts(CareTestCase):
    def setUp(self):
        super().setUp()
        heat = cloud.heat(mock.Mock(os_cloud=None))
        self.metrics = Metrics(heat)
        self.supervisor = Supervisor(heat, 30, self.metrics)

    def scrape(self):
        with contextlib.redirect_stderr(None), contextlib.redirect_stdout(None):
            self.supervisor.round()
        return prometheus_client.generate_latest(self.metrics.registry).decode()

    def promtool(self, *words, text=""):
        command = [program(self, "promtool"), *words]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        self.assertEqual(0, done.returncode, done.stdout + done.stderr)

    def assertFiring(self, *alerts, after=20):
        """Prometheus itself runs the sample rules, on a scrape that stays the same for minutes."""
        text = self.scrape()
        self.promtool("check", "metrics", text=text)
        series = []
        for sample in (it for each in text_string_to_metric_families(text) for it in each.samples):
            labels = ",".join(f"{key}={json.dumps(it)}" for key, it in sample.labels.items())
            values = f"{sample.value:.0f}+0x{after}"
            # The test's clock starts at 0, and the supervisor goes on with its rounds.
            if sample.name.endswith("timestamp_seconds"):
                values = f"0+{60 * ('last_round' in sample.name)}x{after}"
            series.append({"series": f"{sample.name}{{{labels}}}", "values": values})
        question = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": f"{after}m",
            "exp_samples": [
                {"labels": f'{{alertname="HeatPlugins{it}"}}', "value": 1} for it in alerts
            ],
        }
        test = {"interval": "1m", "input_series": series, "promql_expr_test": [question]}
        path = self.directory / "test.yml"
        path.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
        self.promtool("test", "rules", path)

    def test_a_canary_fires_until_it_is_passed(self):
        self.promtool("check", "rules", RULES)
        roll = {"count": 2, "rolling_update": {"canary": 1}}
        stack = self.create(fleet("a", **roll), name="web")
        stack.update(fleet("b", **roll), wait=False)
        self.heat.run_until(lambda: "canary" in stack["box"].reason)
        self.assertFiring("CanaryWaiting", after=90)
        self.assertRegex(self.scrape(), r'members_up_to_date\{resource="box",stack="web",.*\} 1.0')
        self.command("stack", "continue", "web")
        stack.wait()
        self.assertFiring(after=90)

    def test_a_requests_approval_fires_though_the_stack_is_at_rest(self):
        stack = self.create(fleet("a", count=1, before_release={}), name="web")
        self.assertFiring()
        stack.signal("box", {"action": "reboot", "all": True})
        self.until_phase(stack, "awaiting approval")
        self.assertFiring("ApprovalWaiting")

    def test_a_repair_that_gave_up(self):
        self.create(fleet("a", repair={"max_unhealthy": 1}), name="web")
        for system_id in self.column("system_id")[:2]:
            self.simulator.call("POST", f"machines/{system_id}/?op=power_off")
        self.heat.advance(30)
        self.assertFiring("RepairGaveUp")

    def test_a_delete_whose_engine_has_died(self):
        stack = self.create(fleet("a", count=1, release={"erase": True}), name="web")
        self.simulator.set_durations(erase_seconds=600)
        stack.delete(wait=False)
        self.heat.advance(20)
        self.assertFiring("OperationSilent", after=90)
        self.heat.kill()
        self.assertFiring("OperationStalled")

    def test_a_stack_at_rest_costs_one_request_and_keeps_its_figures_in_an_outage(self):
        self.create(fleet("a", count=2), name="web")
        self.scrape()
        self.api.requests.clear()
        self.scrape()
        self.assertEqual([], [it for it in self.api.requests if "/metadata" in it])
        self.api.hook = lambda it, send: network.reply(it, 403) if "/events" in it.url else send()
        text = self.scrape()
        self.assertRegex(text, r'heat_plugins_members\{phase="in service",.*\} 2.0')
        self.assertIn("heat_plugins_errors_total 1.0", text)

    @ddt.data("http", "65536", "::1:80", "localhost:", "-1")
    def test_a_wrong_address_is_refused(self, address):
        self.command("supervise", f"--metrics={address}", status=2)
