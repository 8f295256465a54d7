"""heat-plugins machines, against Heat's real API and the MAAS simulator."""

import dataclasses
import json
import pathlib

import ddt
import fixtures

from heat_plugins.maas.provenance import Provenance
from heat_plugins.tests.harness import faults, network
from heat_plugins.tests.harness.commands import CommandTestCase
from heat_plugins.tests.harness.identity import ADMIN, MEMBER
from heat_plugins.tests.harness.import_command import run_import
from heat_plugins.tests.harness.stack import hot

NO_STACK = "00000000-0000-4000-8000-000000000001"
GONE = Provenance(
    mark=f"heat:{NO_STACK}:{NO_STACK}",
    endpoint="http://heat.test",
    project=ADMIN.project_id,
    stack=NO_STACK,
    stack_name="purged",
    resource="node",
    deletion_policy="Delete",
)


def deployment(machine, **definition):
    return {"type": "OS::MAAS::Deployment", "properties": {"machine": machine}, **definition}


class MachinesTestCase(CommandTestCase):
    maas_options = {"machines": 3, "deploy_seconds": 2, "release_seconds": 2, "erase_seconds": 20}

    def setUp(self):
        super().setUp()
        self.export(MAAS_URL="http://maas.test/MAAS", MAAS_API_KEY=self.maas.api_key)

    def machines(self, *words, status=0):
        return self.result("machines", *words, status=status)

    def deploy(self, machine, name=None, **definition):
        stack = self.heat.create(hot({"node": deployment(machine, **definition)}), name=name)
        return self.assertComplete(stack)

    def id_of(self, hostname):
        return self.simulator.machine(hostname)["system_id"]

    def status_of(self, machine):
        return self.simulator.machine(machine)["status"]

    def by_hand(self, machine, op, **params):
        return self.simulator.call("POST", f"machines/{self.id_of(machine)}/?op={op}", params)

    def marked(self, hostname="left", status="Deployed", **changes):
        """A machine whose annotations name a stack that this Heat never had."""
        noted = Provenance(**vars(GONE) | changes)
        (system_id,) = self.simulator.add_machines(
            hostname=hostname,
            status=status,
            owner="admin",
            agent_name=noted.mark,
            annotations=noted.annotations(),
        )
        return system_id

    def writes(self):
        return [entry for entry in self.simulator.journal() if entry["method"] != "GET"]


@ddt.ddt
class StatusTest(MachinesTestCase):
    def test_it_counts_each_status_and_names_the_owning_stack(self):
        stack = self.deploy("node-002", name="web")
        found = self.machines("status")
        self.assertEqual({"Ready": 2, "Deployed": 1}, found["summary"])
        self.assertEqual(
            [("node-001", None), ("node-002", stack.id), ("node-003", None)],
            [(row["hostname"], row["stack_id"]) for row in found["machines"]],
        )
        table = [line.split() for line in self.command("machines", "status").splitlines()]
        self.assertEqual(["web", "node"], table[2][-2:])
        self.assertEqual([["Ready", "2"], ["Deployed", "1"], ["total", "3"]], table[-3:])

    def test_names_filters_and_ignore_narrow_it(self):
        self.simulator.add_machines(hostname="far", zone="east", pool="spare", tags=["gpu"])
        for words, expected in (
            (["NODE-001", self.id_of("node-001"), "far"], ["far", "node-001"]),
            (["--ignore", "node-001,unknown", "--ignore", "far"], ["node-002", "node-003"]),
            (["--zone", "east"], ["far"]),
            (["--tag", "gpu"], ["far"]),
            (["node-001", "far", "--pool", "spare"], ["far"]),
        ):
            rows = self.machines("status", *words)["machines"]
            self.assertEqual(expected, [row["hostname"] for row in rows], words)

    @ddt.data("nope", "../users", "x?op=release", "узел", "a\nb")
    def test_an_unknown_name_is_an_error(self, name):
        self.assertIsNone(self.machines("status", "node-001", name, status=1))
        self.assertIn(f"no machine {name!r}", self.stderr)

    @ddt.data(
        ["status", ""],
        ["status", "--pool", ""],
        ["wait", "--status", "Happy"],
        ["wait", "--timeout", "nan"],
        ["wait", "--timeout", "-1"],
        ["orphans", "--erase"],
        ["orphans", "--release"],
        ["orphans", "--release", "node-001"],
        ["orphans", "--release", "../abc"],
    )
    def test_wrong_usage_sends_nothing(self, words):
        self.machines(*words, status=2)
        self.assertEqual([], self.simulator.journal())


class WaitTest(MachinesTestCase):
    def test_it_asks_one_question_for_the_whole_fleet(self):
        self.simulator.set_durations(deploy_seconds=100)
        for system_id in self.simulator.add_machines(20, hostname="rack", zone="east"):
            self.by_hand(system_id, "deploy")
        found = self.machines("wait", "--zone", "east", "--status", "deployed")
        self.assertEqual({"Deployed": 20}, found["summary"])
        journal = self.simulator.journal()
        self.assertLess(len(journal), 30)
        self.assertLess(self.heat.elapsed, 110)

    def test_a_timeout_names_the_stragglers_as_they_are_now(self):
        self.by_hand("node-001", "deploy")
        taken = {"name": "node-002"}
        self.heat.later(10, lambda: self.simulator.call("POST", "machines/?op=allocate", taken))
        found = self.machines(
            "wait", "--status", "Deployed", "--ignore", "node-003", "--timeout", "20", status=1
        )
        self.assertEqual(["node-002"], found["stragglers"])
        self.assertIn("timed out waiting for Deployed: node-002 is Allocated", self.stderr)
        self.assertNotIn("node-003", self.stdout + self.stderr)
        self.assertAlmostEqual(20, self.heat.elapsed, delta=2)

    def test_a_failed_machine_ends_the_wait_with_its_reason(self):
        self.simulator.fail("deployment", "node-001")
        self.by_hand("node-001", "deploy")
        found = self.machines("wait", "node-001", "node-002", "--status", "Deployed", status=1)
        self.assertEqual((["node-001"], ["node-002"]), (found["failed"], found["stragglers"]))
        self.assertIn("is Failed deployment", self.stderr)
        self.assertIn("Last events", self.stderr)
        self.assertLess(self.heat.elapsed, 20)

    def test_a_deleted_machine_ends_the_wait(self):
        path = f"machines/{self.id_of('node-001')}/"
        self.heat.later(5, lambda: self.simulator.call("DELETE", path))
        found = self.machines("wait", "node-001", "--status", "Deployed", status=1)
        self.assertEqual(["node-001"], found["deleted"])

    def test_an_outage_is_sat_out(self):
        self.by_hand("node-001", "deploy")
        self.heat.later(0.25, self.simulator.outage)
        self.heat.later(40, lambda: self.simulator.outage(False))
        self.machines("wait", "node-001", "--status", "Deployed")
        self.assertGreater(self.heat.elapsed, 40)

    def test_an_outage_at_the_deadline_still_names_the_stragglers(self):
        self.heat.later(1, self.simulator.outage)
        self.machines("wait", "node-001", "--status", "Deployed", "--timeout", "9", status=1)
        self.assertIn("node-001 is Ready", self.stderr)
        self.assertIn("out of date", self.stderr)

    def test_an_empty_selection_is_not_a_success(self):
        self.simulator.reset(0)
        self.machines("wait", status=1)
        self.assertIn("no machine matches", self.stderr)


@ddt.ddt
class OrphansTest(MachinesTestCase):
    def states(self, status=0):
        rows = self.machines("orphans", status=status)["machines"]
        return {row["hostname"]: row["state"] for row in rows}

    def test_abandoned_and_retained_are_told_from_held_and_foreign(self):
        self.deploy("node-001")
        self.deploy("node-002").abandon()
        self.deploy("node-003", deletion_policy="Retain").delete()
        self.simulator.add_machines(hostname="by-hand", status="Deployed")
        self.marked("other", endpoint="https://heat.example.com")
        self.marked("purged")
        before = self.writes()
        self.assertEqual(
            {"node-002": "orphan", "node-003": "retained", "purged": "orphan"}, self.states()
        )
        self.assertIn("not judged: 1 marked by a Heat other than", self.stderr)
        self.assertIn("retained", self.command("machines", "orphans"))
        self.assertEqual(before, self.writes())

    def test_a_resource_that_left_a_live_stack_and_a_later_one_of_its_name(self):
        stack = self.deploy("node-001", deletion_policy="Retain")
        group = {"type": "OS::MAAS::DeploymentGroup", "properties": {"machines": ["node-002"]}}
        self.assertComplete(stack.update(hot({"group": group})))
        self.assertEqual({"node-001": "retained"}, self.states())
        self.assertComplete(stack.update(hot({"group": group, "node": deployment("node-003")})))
        self.assertEqual({"node-001": "doubtful"}, self.states())
        self.machines("orphans", "--release", self.id_of("node-001"), status=1)
        self.assertEqual("Deployed", self.status_of("node-001"))

    def test_nested_and_adopted_stacks_hold_their_machines(self):
        inner = {"inner.yaml": json.dumps(hot({"node": deployment("node-001")}))}
        self.assertComplete(self.heat.create(hot({"a": {"type": "inner.yaml"}}), files=inner))
        data = self.deploy("node-002").abandon()
        self.assertComplete(self.heat.create(hot({"node": deployment("node-002")}), adopt=data))
        self.assertEqual(2, self.machines("orphans")["summary"]["held"])

    def test_a_404_for_a_project_that_the_caller_cannot_see_proves_nothing(self):
        self.deploy("node-001")
        self.marked("own", project=MEMBER.project_id)
        self.log_in(MEMBER)
        self.assertEqual({"node-001": "unknown", "own": "orphan"}, self.states(status=1))
        self.machines("orphans", "--release", self.id_of("node-001"), status=1)
        self.assertIn("you cannot see the stacks of project", self.stderr)
        self.assertEqual("Deployed", self.status_of("node-001"))
        self.log_in(ADMIN)
        self.assertEqual({"own": "orphan"}, self.states())

    @ddt.data(
        (404, "<html>Not Found</html>"), (401, ""), (403, ""), (500, ""), (503, ""), (200, "")
    )
    @ddt.unpack
    def test_an_error_from_heat_is_never_gone(self, status, body):
        system_id = self.marked()
        self.api.hook = lambda request, send: network.reply(request, status, body)
        self.assertEqual({"left": "unknown"}, self.states(status=1))
        self.machines("orphans", "--release", system_id, status=1)
        self.assertEqual([], self.writes())

    @ddt.data({"stack": "web"}, {"project": "../x"}, {"mark": "mine"}, {"resource": ""})
    def test_edited_annotations_are_not_judged(self, changes):
        self.marked(**changes)
        self.assertEqual({"left": "unknown"}, self.states(status=1))
        self.assertEqual([], self.api.requests)

    def test_an_address_given_by_hand_does_not_speak_for_the_catalogs_heat(self):
        self.marked()
        self.heat.network.mount("http://second.test", self.api)
        self.export(OS_ORCHESTRATION_ENDPOINT_OVERRIDE=f"http://second.test/v1/{ADMIN.project_id}")
        self.assertEqual({}, self.states())


@ddt.ddt
class ReleaseTest(MachinesTestCase):
    def release(self, *words, status=0):
        found = self.machines("orphans", "--release", *words, status=status)
        return found and [row["result"] for row in found["machines"]]

    def test_it_releases_only_what_is_named_and_can_be_repeated(self):
        named, _ = self.marked("named"), self.marked("other")
        self.assertEqual(["released"], self.release(named, named))
        self.assertEqual(("Ready", "Deployed"), (self.status_of(named), self.status_of("other")))
        self.assertEqual(["already free"], self.release(named))
        (write,) = self.writes()
        self.assertEqual({"comment"}, set(write["params"]))

    @ddt.data("erase", "quick_erase", "secure_erase")
    def test_it_erases_when_asked_and_waits_for_that(self, option):
        self.assertEqual(["released"], self.release(self.marked(), f"--{option.replace('_', '-')}"))
        self.assertEqual({"comment", "erase", option}, set(self.writes()[0]["params"]))
        self.assertGreaterEqual(self.heat.elapsed, 20)

    @ddt.data(
        ("default", "quick", [], {"erase", "quick_erase"}),
        ("default", "secure", ["--quick-erase"], {"erase", "secure_erase"}),
        ("default", "quick", ["--erase"], {"erase"}),
        ("default", "none", [], set()),
        ("another", "quick", [], set()),
    )
    @ddt.unpack
    def test_a_machine_of_a_shared_pool_is_erased_as_heat_conf_says(self, pool, how, words, asked):
        self.assertEqual(asked, self.erasing(self.marked(), pool, how, *words))

    def erasing(self, system_id, pool, how="quick", *words):
        """What its release asks for while only that pool is shared."""
        path = pathlib.Path(self.useFixture(fixtures.TempDir()).path, "heat.conf")
        path.write_text(
            f"[maas]\nurl = http://maas.test/MAAS\napi_key = {self.maas.api_key}\n"
            f"project_pools = {MEMBER.project_id}:{pool}\nerase_shared_pools = {how}\n"
        )
        self.assertEqual(["released"], self.release(system_id, "--config-file", str(path), *words))
        return set(self.writes()[-1]["params"]) - {"comment"}

    @ddt.data((MEMBER.roles, {"erase", "quick_erase"}), (ADMIN.roles, set()))
    @ddt.unpack
    def test_a_tenants_orphan_is_erased_after_its_pool_is_withdrawn(self, roles, asked):
        self.heat.configure("maas", project_pools=[f"{MEMBER.project_id}:default"])
        template = hot({"node": deployment("node-001", deletion_policy="Retain")})
        user = dataclasses.replace(MEMBER, roles=roles)
        self.assertComplete(self.assertComplete(self.heat.create(template, user=user)).delete())
        self.assertEqual(asked, self.erasing(self.id_of("node-001"), "another"))

    def test_so_is_another_projects_from_before_machines_noted_that(self):
        system_id = self.marked(project=MEMBER.project_id)
        self.assertEqual({"erase", "quick_erase"}, self.erasing(system_id, "another"))

    def with_an_old_mark(self):
        """node-001 is Ready, and has the annotations of a stack that is gone."""
        self.simulator.fail("deployment")
        self.assertFailed(self.heat.create(hot({"node": deployment("node-001")}))).abandon()
        self.by_hand("node-001", "mark_broken")
        self.by_hand("node-001", "mark_fixed")
        machine = self.simulator.machine("node-001")
        self.assertEqual(
            ("Ready", True), (machine["status"], "heat-mark" in machine["annotations"])
        )

    def test_a_machine_that_was_broken_and_has_passed_on_with_its_old_mark_is_spared(self):
        self.with_an_old_mark()
        self.by_hand("node-001", "deploy")
        self.heat.advance(30)
        [row] = self.machines("orphans")["machines"]
        self.assertEqual("doubtful", row["state"])
        self.release(row["system_id"], status=1)
        self.assertIn("allocated again after it was marked broken", self.stderr)
        self.assertEqual("Deployed", self.status_of("node-001"))

    def test_an_import_adopts_such_a_machine_and_gives_it_to_no_lost_stack(self):
        self.with_an_old_mark()
        self.by_hand("node-001", "deploy")
        self.heat.advance(30)
        result = run_import("maas", "--kind", "deployment")
        self.assertEqual(["ADOPT"], [it["if_exists"] for it in result.properties.values()])
        self.assertIn("allocated again after it was marked broken", result.err)

    @ddt.data([], ["mark_broken", "mark_fixed"])
    def test_one_that_heat_has_deployed_again_is_not(self, afterwards):
        self.with_an_old_mark()
        self.deploy("node-001").abandon()
        for op in afterwards:
            self.by_hand("node-001", op)
        self.assertEqual(["released"], self.release(self.id_of("node-001")))

    def test_nor_one_that_was_broken_and_fixed_while_it_ran(self):
        self.deploy("node-001").abandon()
        self.by_hand("node-001", "mark_broken")
        self.by_hand("node-001", "mark_fixed")
        self.assertEqual(["released"], self.release(self.id_of("node-001")))

    def test_without_heat_conf_another_projects_machine_is_not_freed_with_its_data(self):
        system_id = self.marked(project=MEMBER.project_id)
        self.release(system_id, status=1)
        self.assertIn("give --config-file, or an option that erases", self.stderr)
        self.assertEqual([], self.writes())
        self.assertEqual(["released"], self.release(system_id, "--quick-erase"))

    def test_one_machine_that_is_no_orphan_stops_all(self):
        self.deploy("node-001", name="web")
        orphan, locked, before = self.marked(), self.marked("locked"), self.writes()
        self.by_hand(locked, "lock")
        for other, phrase in (
            (self.id_of("node-001"), "belongs to resource node of stack web"),
            (self.marked("far", endpoint="https://far"), "marked by the Heat at https://far"),
            (self.simulator.add_machines(status="Deployed")[0], "carries no Heat's mark"),
            (locked, "locked"),
            ("zzzzzz", "no machine with the system id"),
        ):
            self.release(orphan, other, status=1)
            self.assertIn(phrase, self.stderr)
        self.assertEqual(before, self.writes())

    def test_a_machine_that_is_taken_over_meanwhile_is_left_alone(self):
        system_id, lookups = self.marked(), []

        def take_over_during_the_second_look(request, send):
            lookups.extend([request] if "template" in request.url else [])
            if len(lookups) == 2:
                self.by_hand(system_id, "set_workload_annotations", **{"heat-resource": "new"})
            return send()

        self.api.hook = take_over_during_the_second_look
        self.assertEqual(["failed"], self.release(system_id, status=1))
        self.assertEqual([], self.writes())

    @ddt.data(("lose-reply", "released", 0), ("drop", "failed", 1))
    @ddt.unpack
    def test_an_unanswered_release_is_looked_at_and_never_repeated(self, fault, result, status):
        self.simulator.fault(fault, op="release")
        self.assertEqual([result], self.release(self.marked(), status=status))
        self.assertEqual(1, len(self.writes()))

    def test_a_failed_erase_is_reported_and_not_freed_by_a_second_run(self):
        system_id = self.marked()
        self.simulator.fail("erasing")
        self.assertEqual(["failed"], self.release(system_id, "--erase", status=1))
        self.release(system_id, status=1)
        self.assertEqual("Failed disk erasing", self.status_of(system_id))

    def test_a_timeout_fails_but_zero_does_not_wait(self):
        system_id = self.marked()
        self.assertEqual(["releasing"], self.release(system_id, "--erase", "--timeout", "0"))
        self.assertEqual(["releasing"], self.release(system_id, "--timeout", "5", status=1))
        self.assertEqual(1, len(self.writes()))


class Unannotated(MachinesTestCase):
    """The engine died after the deploy, and before it could annotate the machine."""

    def setUp(self):
        super().setUp()
        faults.DeathAfter(self.heat, lambda request: request.url.endswith("op=deploy"))
        self.stack = self.heat.create(hot({"node": deployment("node-001")}), name="web")
        self.heat.advance(10)
        machine = self.simulator.machine("node-001")
        self.assertEqual(("Deployed", {}), (machine["status"], machine["annotations"]))

    def test_status_names_its_stack(self):
        [row] = self.machines("status", "node-001")["machines"]
        self.assertEqual(("web", self.stack.id), (row["stack"], row["stack_id"]))

    def test_it_is_an_orphan_once_its_stack_is_gone(self):
        self.skip_if_heat_leaves_locks()
        self.assertEqual([], self.machines("orphans")["machines"])
        self.stack.abandon()
        [row] = self.machines("orphans")["machines"]
        self.assertEqual(("node-001", "orphan"), (row["hostname"], row["state"]))
        self.machines("orphans", "--release", row["system_id"])
        self.assertEqual("Ready", self.status_of("node-001"))

    def test_the_comment_of_an_earlier_allocation_counts_for_nothing(self):
        self.by_hand("node-001", "release")
        self.heat.advance(10)
        self.by_hand("node-001", "deploy", agent_name="juju")
        [row] = self.machines("status", "node-001")["machines"]
        self.assertIsNone(row["stack"])
