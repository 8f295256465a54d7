"""heat-plugins stack, against Heat's real API and engine."""

import io
import json
import shutil
from pathlib import Path

import ddt
import fixtures
import mock
from heat.objects import stack as stack_objects

from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.api import Api
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.command import run_main
from heat_plugins.tests.harness.identity import ADMIN, MEMBER
from heat_plugins.tests.harness.probe import TYPE, probe, probe_type
from heat_plugins.tests.harness.stack import Stack, hot

FILES = {
    "top.yaml": """
heat_template_version: 2021-04-16
parameters:
  word: {type: string, default: none}
  password: {type: string, hidden: true}
resources:
  inner: {type: parts/inner.yaml}
  mapped: {type: My::Mapped}
outputs:
  word: {value: {get_param: word}}
  script: {value: {get_attr: [inner, script]}}
""",
    "parts/inner.yaml": """
heat_template_version: 2021-04-16
outputs:
  script: {value: {get_file: ../script.sh}}
""",
    "mapped.yaml": "heat_template_version: 2021-04-16\ndescription: first\n",
    "script.sh": "echo first",
    "env.yaml": "parameters: {password: hunter1}\nresource_registry: {My::Mapped: mapped.yaml}\n",
}


def is_update(request):
    return request.method == "PUT" and not request.url.endswith("/preview")


class Terminal(io.StringIO):
    def isatty(self):
        return True


class StackCommandTestCase(EngineTestCase):
    def setUp(self):
        super().setUp()
        self.Probe = probe_type([])
        self.heat.register(TYPE, self.Probe)
        self.api = self.useFixture(Api(self.heat))
        self.directory = Path(self.useFixture(fixtures.TempDir()).path)

    def write(self, name, content):
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return str(path)

    def command(self, *words, status=0, stderr=io.StringIO):
        out, err = io.StringIO(), stderr()
        self.api.requests.clear()
        actual = run_main(["stack", *words], out, err)
        self.stderr = err.getvalue()
        self.assertEqual(status, actual, self.stderr)
        return out.getvalue()

    def present(self, resources, *words, name="web", **options):
        template = self.write("template.yaml", hot(resources))
        return self.result("present", name, "-t", template, *words, **options)

    def result(self, *words, **options):
        return json.loads(self.command(*words, "-f", "json", **options) or "null")

    def writes(self):
        sent = (each for each in self.api.requests if not each.endswith("/preview"))
        return [each.split()[0] for each in sent if not each.startswith("GET")]

    def stack(self):
        return Stack(self.heat, self.heat.call("identify_stack", stack_name="web"), ADMIN)

    def assertDid(self, action, status, result):
        self.assertEqual(
            (action, action != "none", status),
            (result["action"], result["changed"], result["status"]),
        )


@ddt.ddt
class ChangedTest(StackCommandTestCase):
    def setUp(self):
        super().setUp()
        for name, content in FILES.items():
            self.write(name, content)
        self.assertDid("create", "CREATE_COMPLETE", self.apply())

    def apply(self, *words):
        files = ("-t", self.directory / "top.yaml", "-e", self.directory / "env.yaml")
        return self.result("present", "web", *map(str, files), *words)

    def test_the_same_inputs_write_nothing_even_with_comments_or_from_elsewhere(self):
        self.write("top.yaml", "# A comment\n" + FILES["top.yaml"])
        elsewhere = Path(self.useFixture(fixtures.TempDir()).path, "a copy")
        self.directory = shutil.copytree(self.directory, elsewhere)
        result = self.apply("--timeout", "5")
        self.assertDid("none", "CREATE_COMPLETE", result)
        self.assertEqual({"word": "none", "script": "echo first"}, result["outputs"])
        self.assertEqual(([], ""), (self.writes(), self.stderr))

    @ddt.data(
        ("top.yaml", "default: none", "default: some"),
        ("parts/inner.yaml", "outputs", "description: x\noutputs"),
        ("mapped.yaml", "first", "second"),
        ("script.sh", "first", "second"),
        ("env.yaml", "hunter1", "hunter2"),
    )
    @ddt.unpack
    def test_an_edit_to_any_file_updates_once(self, name, old, new):
        self.write(name, FILES[name].replace(old, new))
        self.assertDid("update", "UPDATE_COMPLETE", self.apply())
        self.assertDid("none", "UPDATE_COMPLETE", self.apply())

    def test_a_parameter_stays_text_and_leaving_it_out_restores_the_default(self):
        word = "a=b;c=d 'ü'\n"
        self.assertEqual(word, self.apply("--parameter", f"word={word}")["outputs"]["word"])
        self.assertFalse(self.apply("--parameter-file", "word=" + self.write("w", word))["changed"])
        self.assertEqual("none", self.apply()["outputs"]["word"])

    def test_a_hidden_parameter_is_not_readable_from_the_stack(self):
        self.assertNotIn("hunter1", json.dumps(self.stack().call("get_files")))

    def test_a_hidden_parameter_that_someone_else_changed_is_put_back(self):
        patch = {"parameters": {"password": "other"}}
        self.stack().call(
            "update_stack", template=None, params=patch, files={}, args={"existing": 1}
        )
        self.heat.settle()
        self.assertDid("update", "UPDATE_COMPLETE", self.apply())
        self.assertDid("none", "UPDATE_COMPLETE", self.apply())

    def test_merge_strategies_apply_and_the_command_line_still_wins(self):
        merge = {"parameter_merge_strategies": {"word": "merge"}}
        words = [f"-e{self.write(n, merge | {'parameters': {'word': n}})}" for n in "ab"]
        self.assertEqual("ab", self.apply(*words)["outputs"]["word"])
        self.assertFalse(self.apply(*words)["changed"])
        self.assertEqual("c", self.apply(*words, "--parameter", "word=c")["outputs"]["word"])


@ddt.ddt
class LifecycleTest(StackCommandTestCase):
    @ddt.data("web", "detail", "preview")
    def test_present_twice_and_absent_twice(self, name):
        self.assertDid(
            "create", "CREATE_COMPLETE", self.present({"a": probe(seconds=9)}, name=name)
        )
        self.assertIn(" a CREATE_COMPLETE", self.stderr)
        self.assertDid("none", "CREATE_COMPLETE", self.present({"a": probe(seconds=9)}, name=name))
        self.assertDid("delete", "DELETE_COMPLETE", self.result("absent", name))
        self.assertNotIn("CREATE", self.stderr)
        self.assertDid("none", None, self.result("absent", name))

    def test_a_stack_of_the_same_name_in_another_project_is_not_ours(self):
        theirs = self.heat.create(hot({}), name="web", user=MEMBER)
        self.assertDid("none", None, self.result("absent", "web"))
        self.assertComplete(theirs, "CREATE")

    def test_a_dry_run_says_what_would_change_and_changes_nothing(self):
        self.assertEqual({"added": ["a"]}, self.present({"a": probe()}, "--dry-run")["plan"])
        self.assertEqual([], self.heat.call("list_stacks"))
        self.present({"a": probe(), "b": probe()})
        self.assertFalse(self.present({"a": probe(), "b": probe()}, "--dry-run")["changed"])
        result = self.present({"a": probe(fixed="x"), "c": probe()}, "--dry-run")
        self.assertEqual({"added": ["c"], "deleted": ["b"], "replaced": ["a"]}, result["plan"])
        self.assertRegex(self.command("absent", "web", "--dry-run"), r"deleted +a, b\n")
        self.assertComplete(self.stack(), "CREATE")

    def test_an_operation_in_progress_is_waited_out(self):
        stack = self.heat.create(hot({"a": probe(seconds=60)}), name="web", wait=False)
        self.assertDid("update", "UPDATE_COMPLETE", self.present({"a": probe()}))
        statuses = [event.status for event in stack.events("web")]
        self.assertEqual(["CREATE_COMPLETE", "UPDATE_IN_PROGRESS"], statuses[1:3])

    def test_a_stack_whose_engine_died_is_reported_and_then_recovered(self):
        self.heat.later(5, self.heat.kill)
        words = ("--timeout", "1", "--poll", "20")
        result = self.present({"a": probe(seconds=30)}, *words, status=1)
        self.assertIn("engine is gone", result["reason"])
        self.assertDid("update", "UPDATE_COMPLETE", self.present({"a": probe(seconds=30)}, *words))

    def test_a_failed_stack_is_updated_with_the_same_inputs(self):
        with fixtures.MockPatchObject(self.Probe, "handle_create", side_effect=ValueError("no")):
            self.assertTrue(self.present({"a": probe()}, status=1)["failed"])
        self.assertDid("update", "UPDATE_COMPLETE", self.present({"a": probe()}))

    def test_a_resource_marked_unhealthy_is_replaced(self):
        self.present({"a": probe()})
        self.stack().mark_unhealthy("a")
        self.assertDid("update", "UPDATE_COMPLETE", self.present({"a": probe()}))
        self.assertEqual("a-2", self.stack()["a"].id)

    def test_a_failed_delete_is_reported_and_finished_before_a_new_create(self):
        self.present({"a": probe()})
        with fixtures.MockPatchObject(self.Probe, "handle_delete", side_effect=ValueError("stuck")):
            self.assertIn("stuck", self.result("absent", "web", status=1)["failures"][0]["reason"])
        self.assertDid("create", "CREATE_COMPLETE", self.present({"a": probe()}))

    def test_a_suspended_stack_is_left_suspended(self):
        self.present({"a": probe()})
        self.stack().suspend()
        self.assertDid("none", "SUSPEND_COMPLETE", self.present({"a": probe()}))
        self.present({"a": probe(value="x")}, status=1)
        self.assertIn("resume it", self.stderr)

    def test_a_failure_is_traced_through_nested_stacks(self):
        self.write("inner.yaml", hot({"disk": probe(error="disk on fire\x1b[2J")}))
        group = {"count": 1, "resource_def": {"type": "inner.yaml"}}
        result = self.present(
            {"g": {"type": "OS::Heat::ResourceGroup", "properties": group}}, status=1
        )
        self.assertEqual(["g/0/disk"], [each["resource"] for each in result["failures"]])
        self.assertRegex(self.stderr, "g/0/disk CREATE_FAILED: .*disk on fire")
        self.assertNotIn("\x1b", self.stderr)

    def test_a_rollback_is_a_failure_and_keeps_its_cause(self):
        self.present({"a": probe()})
        result = self.present({"a": probe(), "b": probe(error="no")}, "--rollback", status=1)
        self.assertDid("update", "ROLLBACK_COMPLETE", result)
        self.assertEqual(["b"], [each["resource"] for each in result["failures"]])

    def test_tags_survive_an_update(self):
        self.heat.call(
            "create_stack",
            stack_name="web",
            template=hot({}),
            params={},
            files={},
            args={"tags": ["x"]},
        )
        self.present({"a": probe()})
        self.assertEqual(["x"], self.stack().call("show_stack")[0]["tags"])

    def test_a_terminal_gets_a_progress_line(self):
        self.present({"a": probe(), "b": probe(seconds=9)}, stderr=Terminal)
        self.assertIn("CREATE_IN_PROGRESS: 1 done, 1 in progress", self.stderr)
        self.assertTrue(self.stderr.endswith("\r\x1b[K"))

    def test_an_invalid_template_gives_heats_reason(self):
        self.present({"a": probe(colour="red")}, status=1)
        self.assertIn("colour", self.stderr)

    @ddt.data(
        ["present", "web"],
        ["absent", "../web"],
        ["absent", ""],
        ["absent", "web\n"],
        ["absent", "web", "--timeout", "0"],
        ["absent", "web", "--poll", "nan"],
        ["absent", "web", "--parameter", "hunter1"],
    )
    def test_wrong_usage_sends_nothing(self, words):
        self.command(*words, status=2)
        self.assertEqual([], self.api.requests)
        self.assertNotIn("hunter1", self.stderr)


@ddt.ddt
class WeatherTest(StackCommandTestCase):
    def test_the_previous_complete_is_not_taken_for_this_one(self):
        self.present({"a": probe()})
        self.present({"a": probe(value="x")})

        def start_late(request, send):
            if not is_update(request):
                return send()
            self.heat.later(10, send)
            return network.reply(request, 202)

        self.api.hook = start_late
        self.assertDid("update", "UPDATE_FAILED", self.present({"a": probe(error="no")}, status=1))

    def test_an_update_that_never_begins_is_an_error(self):
        self.present({"a": probe()})
        self.api.hook = lambda r, send: network.reply(r, 202) if is_update(r) else send()
        self.present({"a": probe(value="x")}, status=1)
        self.assertIn("has not begun", self.stderr)

    def test_an_update_by_someone_else_is_not_taken_for_ours(self):
        self.heat.later(5, lambda: self.stack().update(hot({"b": probe()}), wait=False))
        self.assertIn("overtook", self.present({"a": probe(seconds=20)}, status=1)["reason"])

    def test_losing_a_race_to_create_leads_to_an_update(self):
        def race(request, send):
            if request.method == "POST":
                self.heat.create(hot({}), name="web")
            return send()

        self.api.hook = race
        self.assertDid("update", "UPDATE_COMPLETE", self.present({"a": probe()}))

    def test_of_two_stacks_that_heat_gave_one_name_ours_gives_way(self):
        def twins(request, send):
            if request.method != "POST":
                return send()
            self.rival = send().json()["stack"]["id"]
            with mock.patch.object(stack_objects.db_api, "_stack_get_by_name", return_value=None):
                return send()

        self.api.hook = twins
        result = self.present({"a": probe(seconds=9)})
        self.assertDid("none", "CREATE_COMPLETE", result)
        left = [each["stack_identity"]["stack_id"] for each in self.heat.call("list_stacks")]
        self.assertEqual(([self.rival], self.rival), (left, result["id"]))

    def test_a_stack_of_that_name_in_another_project_is_no_twin(self):
        self.heat.set_policy({"context_is_admin": "role:admin"})
        self.heat.create(hot({}), name="web", user=MEMBER)
        self.assertDid("create", "CREATE_COMPLETE", self.present({"a": probe()}))
        self.assertEqual(["POST"], self.writes())
        self.assertEqual(2, len(self.heat.call("list_stacks")))

    def test_an_outage_while_waiting_is_sat_out(self):
        self.api.hook = lambda r, send: (
            network.reply(r, 503) if 2 < self.heat.elapsed < 60 else send()
        )
        self.assertDid("create", "CREATE_COMPLETE", self.present({"a": probe(seconds=20)}))

    @ddt.data(
        (401, '{"error": {"message": "Authentication required"}}'),
        (403, '{"error": {"message": "Not allowed", "type": "Forbidden"}}'),
        (404, "<html>No such page</html>"),
        (404, '{"error": {"message": "No route", "type": "HTTPNotFound"}}'),
        (503, ""),
        (200, "<html>Please log in</html>"),
        (None, None),
    )
    @ddt.unpack
    def test_no_error_is_taken_for_absent(self, status, body):
        def fail(request, send):
            if status is None:
                raise network.dropped()
            return network.reply(request, status, body)

        self.api.hook = fail
        self.assertIsNone(self.result("absent", "web", status=1))
        self.assertIsNone(self.present({}, status=1))
        self.assertEqual([], self.writes())
