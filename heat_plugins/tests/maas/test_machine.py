"""OS::MAAS::Machine: enlisting, editing and deleting."""

import json

import ddt

from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.hardware import (
    MAC,
    PASSWORD,
    POWER,
    HardwareTestCase,
    alone,
    machine,
)
from heat_plugins.tests.harness.stack import hot


def is_create(request):
    return request.method == "POST" and request.url.endswith("/machines/")


@ddt.ddt
class Enlisting(HardwareTestCase):
    def test_is_complete_at_ready_and_delete_leaves_nothing(self):
        before = self.simulator.snapshot()
        template = hot(
            {"it": machine(tags=["fast"], description="rack 4")}, {"all": {"get_attr": ["it"]}}
        )
        stack = self.assertComplete(self.heat.create(template))
        node, shown = self.simulator.machine("n1"), stack.outputs["all"]
        self.assertEqual(("Ready", 1), (node["status"], node["commissionings"]))
        self.assertEqual(f"rack 4 [heat:{stack.id}:{stack['it'].uuid}]", node["description"])
        self.assertIn("fast", node["tags"])
        self.assertEqual(node["system_id"], stack["it"].id)
        self.assertEqual(
            [node["system_id"], "n1", "n1.maas", "Ready", "off", 4, 8192],
            [
                shown[key]
                for key in (
                    "system_id",
                    "hostname",
                    "fqdn",
                    "status",
                    "power_state",
                    "cpu_count",
                    "memory",
                )
            ],
        )
        self.assertEqual(MAC, shown["interfaces"][0]["mac_address"])
        self.assertEqual("/", shown["block_devices"][0]["partitions"][0]["mount"])
        self.assertEqual("n1", stack.attribute("it", "show")["hostname"])
        self.assertComplete(stack.check(), "CHECK")
        self.assertComplete(stack.delete())
        self.assertEqual(before, self.simulator.snapshot())

    def test_dependants_start_only_at_ready(self):
        status = {
            "type": "OS::Heat::Value",
            "properties": {"value": {"get_attr": ["it", "status"]}},
        }
        stack = self.heat.create(hot({"it": machine(), "seen": status}))
        self.assertEqual("Ready", stack.attribute("seen", "value"))

    def test_commission_false_leaves_it_new_until_that_changes(self):
        stack = self.create(machine(commission=False))
        self.assertEqual("New", self.simulator.machine("n1")["status"])
        self.assertComplete(stack.update(alone(machine())))
        self.assertEqual("Ready", self.simulator.machine("n1")["status"])

    @ddt.data("52-54-00-AA-00-01", "5254.00aa.0001", "525400AA0001", " 52:54:00:AA:00:01 ")
    def test_any_spelling_of_a_mac_is_the_same_machine(self, spelling):
        stack = self.create(machine(commission=False))
        self.writes()
        self.assertComplete(stack.update(alone(machine(commission=False, pxe_mac=spelling))))
        self.assertEqual([], self.writes())

    def test_a_mac_that_yaml_reads_as_a_number_asks_for_quotes(self):
        text = "heat_template_version: 2021-04-16\nresources:\n  it:\n    type: OS::MAAS::Machine\n"
        text += "    properties:\n      pxe_mac: 52:54:00:12:34:56\n"
        self.assertRefused("put it in quotes", self.heat.create, text)

    def test_a_bmc_address_alone_is_enough_even_when_the_reply_is_lost(self):
        faults.ReplyLost(self.heat, is_create)
        self.create(machine(hostname=None, pxe_mac=None))
        self.assertEqual(["Ready"], [each["status"] for each in self.simulator.machines()])

    @ddt.data(503, 504)
    def test_a_create_that_fails_yet_lands_is_found_by_its_mark(self, status):
        self.simulator.fault("fail-after", method="POST", path="^machines/$", status=status)
        stack = self.create(machine())
        self.assertEqual(
            [stack["it"].id], [each["system_id"] for each in self.simulator.machines()]
        )

    def test_a_machine_whose_id_was_never_saved_is_found_under_its_old_names(self):
        faults.DeathAfter(self.heat, is_create)
        stack = self.heat.create(alone(machine(pxe_mac=None)))
        self.heat.settle()
        self.assertComplete(stack.update(alone(machine(pxe_mac=None, hostname="n2"))))
        self.assertEqual(["n2"], self.hostnames())

    def test_is_placed_by_name_or_id(self):
        zone = self.simulator.call("POST", "zones/", {"name": "east"})
        self.simulator.call("POST", "resourcepools/", {"name": "lab"})
        self.create(machine(hostname="n1.maas", zone=zone["id"], pool="lab", architecture="arm64"))
        node = self.record("n1")
        self.assertEqual(("east", "lab"), (node["zone"]["name"], node["pool"]["name"]))
        self.assertEqual("arm64/generic", node["architecture"])

    @ddt.data(
        ({"zone": "../x?op=release"}, "no zone '../x?op=release'"),
        ({"pool": "нет"}, "no pool 'нет'"),
        ({"architecture": "sparc"}, "not a valid architecture"),
        ({"power_type": "steam"}, "power_type"),
        ({"power_parameters": {"power_user": "root"}}, "power_parameters"),
    )
    @ddt.unpack
    def test_what_maas_refuses_is_named_and_leaves_nothing(self, properties, cause):
        stack = self.assertFailed(self.heat.create(alone(machine(**properties))), cause)
        self.assertEqual([], self.hostnames())
        self.assertComplete(stack.delete())

    def test_bad_input_is_refused_at_validation(self):
        cases = [
            ({"hostname": name}, "hostname")
            for name in (
                "",
                " ",
                "a b",
                "a_b",
                "узел",
                "../x",
                "n1?op=release",
                "a\nb",
                "x" * 64,
                ["n"],
            )
        ] + [
            ({"hostname": "n1.a.test", "domain": "b.test"}, "but domain is b.test"),
            ({"pxe_mac": "52:54:00"}, "not a MAC address"),
            ({"pxe_mac": None, "power_type": "manual"}, "pxe_mac: is needed"),
            ({"hostname": None, "pxe_mac": None, "if_exists": "ADOPT"}, "needs a hostname"),
            ({"tags": ["../machines"]}, "tags"),
            ({"tags": ["a b"]}, "tags"),
            ({"tags": [None]}, "tags"),
            ({"zone": "a\nb"}, "zone"),
            ({"commissioning": {"scripts": ["a,b"]}}, "commissioning.scripts"),
            ({"commissioning": {"script": []}}, "script"),
            ({"power_parameters": {"power_pass": {"a": 1}}}, "power_parameters.power_pass"),
            ({"timeout": 0}, "timeout"),
            ({"region": "mars"}, "[maas:mars]"),
            ({"storage": {"layout": "lvm", "lv_size": "50"}}, "storage.lv_size"),
        ]
        for properties, cause in cases:
            with self.subTest(properties):
                self.assertRefused(cause, self.heat.create, alone(machine(**properties)))
        self.assertEqual([], self.simulator.journal())

    def test_the_password_reaches_maas_and_nothing_that_we_write(self):
        stack = self.create(machine())
        self.assertEqual(PASSWORD, self.simulator.machine("n1")["power_parameters"]["power_pass"])
        shown = [stack.attribute("it", "show"), stack["it"].data]
        for bad in ({"power_address": ""}, {"bogus": 1}):
            shown.append(
                self.assertFailed(stack.update(alone(machine(power_parameters=POWER | bad)))).reason
            )
        typo = machine(power_parameters={f"power_pass:{PASSWORD}": None})
        shown.append(self.assertRefused("each key", stack.update, alone(typo)))
        self.assertNotIn(PASSWORD, json.dumps([shown, self.heat.log, str(stack.events_in_full())]))


@ddt.ddt
class Commissioning(HardwareTestCase):
    def sent(self):
        return [each["params"] for each in self.simulator.journal() if each["op"] == "commission"]

    def test_options_reach_maas(self):
        options = {
            "scripts": ["maas-lshw", "node"],
            "testing_scripts": [],
            "enable_ssh": True,
            "skip_storage": False,
        }
        self.create(machine(commissioning=options))
        expected = {
            "commissioning_scripts": "maas-lshw,node",
            "testing_scripts": "none",
            "enable_ssh": "true",
            "skip_storage": "false",
        }
        self.assertEqual([expected], self.sent())

    def test_an_unknown_script_is_reported_and_not_passed_over(self):
        template = alone(machine(commissioning={"testing_scripts": ["nosuch"]}))
        self.assertFailed(self.heat.create(template), "testing_scripts", "nosuch")

    @ddt.data(("commissioning", "Failed commissioning"), ("testing", "Failed testing"))
    @ddt.unpack
    def test_a_failure_explains_itself_and_an_update_tries_the_same_machine(self, what, status):
        self.simulator.fail(what)
        stack = self.heat.create(alone(machine()))
        node = self.simulator.machine("n1")
        self.assertFailed(stack, f"n1 ({node['system_id']}) is {status}", "Last events", "(failed)")
        self.assertEqual(1, node["commissionings"])
        self.assertComplete(stack.update())
        after = self.simulator.machine("n1")
        self.assertEqual((node["system_id"], "Ready"), (after["system_id"], after["status"]))

    def test_a_failure_is_not_tried_again_because_a_reply_was_lost(self):
        self.simulator.fail("commissioning")
        faults.ReplyLost(self.heat, lambda request: "op=commission" in request.url)
        self.assertFailed(self.heat.create(alone(machine())), "Failed commissioning")
        self.assertEqual(1, self.simulator.machine("n1")["commissionings"])

    def test_a_timeout_says_where_it_stands_and_an_update_goes_on_waiting(self):
        self.simulator.set_durations(commission_seconds=40)
        stack = self.heat.create(alone(machine(timeout=10)))
        self.assertFailed(stack, "timed out", "n1", "is Commissioning")
        self.assertComplete(stack.update(alone(machine())))
        self.assertEqual(1, self.simulator.machine("n1")["commissionings"])

    def test_an_abort_by_hand_is_reported(self):
        self.simulator.set_durations(commission_seconds=None)
        self.heat.later(8, lambda: self.by_hand("n1", "abort"))
        self.assertFailed(self.heat.create(alone(machine())), "aborted", "is New")

    def test_rollback_deletes_the_machine_that_failed(self):
        self.simulator.fail("commissioning")
        stack = self.heat.create(alone(machine(tags=["fast"])), rollback=True)
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual([], self.hostnames())

    def test_mark_unhealthy_commissions_it_again_and_keeps_its_links(self):
        stack = self.create(machine())
        self.on_nic("eth0", "link_subnet", "n1", mode="STATIC", subnet=1, ip_address="192.0.2.9")
        system_id = stack["it"].id
        self.assertComplete(stack.mark_unhealthy("it").update())
        self.assertEqual(
            (system_id, 2), (stack["it"].id, self.simulator.machine("n1")["commissionings"])
        )
        self.assertIn("static 192.0.2.9", self.links("eth0", "n1"))

    def test_a_machine_in_use_is_never_commissioned(self):
        stack = self.create(machine())
        self.deploy("n1")
        self.writes()
        self.assertFailed(stack.mark_unhealthy("it").update(), "is Deployed", "MAAS user user")
        self.by_hand("n1", "release")
        self.heat.advance(10)
        self.assertComplete(stack.update())
        self.assertEqual([], self.writes())

    def test_a_failed_check_does_not_cause_a_commissioning(self):
        stack = self.create(machine())
        self.simulator.outage()
        self.assertFailed(stack.check())
        self.simulator.outage(False)
        self.assertComplete(stack.update())
        self.assertEqual(1, self.simulator.machine("n1")["commissionings"])


@ddt.ddt
class Editing(HardwareTestCase):
    @ddt.data(
        ({"hostname": "n2"}, "hostname", "n2"),
        ({"domain": "lab.test"}, "fqdn", "n1.lab.test"),
        ({"architecture": "arm64/generic"}, "architecture", "arm64/generic"),
        ({"power_type": "manual", "power_parameters": None}, "power_type", "manual"),
        ({"power_parameters": POWER | {"power_user": "ops"}}, "power_parameters", "'ops'"),
        ({"zone": "east"}, "zone", "east"),
        ({"pool": "lab"}, "pool", "lab"),
        ({"tags": ["fast"]}, "tags", "fast"),
        ({"description": 'é "x"\n?op=release'}, "description", 'é "x"\n?op=release [heat:'),
        ({"min_hwe_kernel": "hwe-24.04"}, "min_hwe_kernel", "hwe-24.04"),
        ({"commission": False}, "status", "Deployed"),
        ({"commissioning": {"enable_ssh": True}}, "status", "Deployed"),
        ({"if_exists": "ADOPT"}, "description", "[heat:"),
        ({"timeout": 5}, "status", "Deployed"),
    )
    @ddt.unpack
    def test_each_property_changes_in_place_under_a_workload(self, change, field, value):
        for path, name in (("zones/", "east"), ("resourcepools/", "lab"), ("domains/", "lab.test")):
            self.simulator.call("POST", path, {"name": name})
        stack = self.create(machine())
        system_id, edited = stack["it"].id, alone(machine(**change))
        self.deploy("n1")
        self.writes()
        self.assertEqual(["it"], stack.dry_run(edited)["updated"])
        self.assertEqual([], self.writes())
        self.assertComplete(stack.update(edited))
        node = self.record(system_id) | self.simulator.machine(system_id)
        self.assertIn(value, str(node[field]))
        self.assertEqual(
            ("Deployed", 1, 0), (node["status"], node["commissionings"], node["releases"])
        )
        self.assertEqual([system_id], [each.id for each in stack.resources])
        self.assertComplete(stack.check())

    @ddt.data(
        ({"pxe_mac": "52:54:00:aa:00:99"}, "pxe_mac: n1"),
        ({"region": "west"}, "region: cannot change"),
        ({"storage": {"layout": "lvm"}}, "storage: cannot change"),
    )
    @ddt.unpack
    def test_an_edit_that_cannot_be_made_in_place_changes_nothing(self, change, cause):
        self.add_maas("west")
        stack = self.create(machine())
        self.deploy("n1")
        self.writes()
        self.assertFailed(stack.update(alone(machine(hostname="n2", **change)), insist=True), cause)
        self.assertComplete(stack.update(alone(machine())))
        self.assertEqual([], self.writes())

    def test_a_mistyped_mac_is_corrected_while_the_machine_is_new(self):
        stack = self.create(machine(pxe_mac="52:54:00:aa:00:99", commission=False))
        self.assertComplete(stack.update(alone(machine())))
        self.assertEqual(MAC, self.nic("eth0", "n1")["mac_address"])

    @ddt.data("", None)
    def test_emptying_or_removing_text_is_a_change(self, nothing):
        stack = self.create(machine(min_hwe_kernel="hwe-24.04", description="old"))
        self.assertComplete(
            stack.update(alone(machine(min_hwe_kernel=nothing, description=nothing)))
        )
        self.assertEqual("", self.record("n1")["min_hwe_kernel"])
        self.assertTrue(self.record("n1")["description"].startswith("[heat:"))

    def test_the_bmc_account_that_maas_made_survives_other_edits(self):
        stack = self.create(machine())
        self.edit("n1", power_parameters_power_user="maas")
        self.assertComplete(stack.update(alone(machine(description="x")), converge=True))
        self.assertEqual("maas", self.simulator.machine("n1")["power_parameters"]["power_user"])

    def test_check_names_drift_and_converge_mends_it(self):
        stack = self.create(machine(tags=["fast"], description="ours"))
        self.writes()
        self.assertComplete(stack.update(converge=True))
        self.assertEqual([], self.writes())
        self.edit("n1", hostname="other", description=self.record("n1")["description"][2:])
        self.simulator.call("DELETE", "tags/fast/")
        self.assertFailed(
            stack.check(), "hostname is 'other', not 'n1'", "description", "tags fast"
        )
        self.assertComplete(stack.update(converge=True))
        self.assertComplete(stack.check())
        self.assertEqual(1, self.simulator.machine("n1")["commissionings"])

    def test_a_machine_deleted_by_hand_fails_check_and_is_enlisted_again(self):
        stack = self.create(machine())
        self.simulator.call("DELETE", f"machines/{stack['it'].id}/")
        self.assertFailed(stack.check(), "no longer in MAAS")
        self.assertComplete(stack.update())
        self.assertEqual(self.simulator.machine("n1")["system_id"], stack["it"].id)

    def test_rollback_undoes_an_edit(self):
        stack = self.create(machine())
        broken = {
            "type": "OS::Heat::TestResource",
            "properties": {"fail": True},
            "depends_on": "it",
        }
        before = self.simulator.snapshot()
        template = hot({"it": machine(hostname="n2", tags=["fast"]), "broken": broken})
        self.assertComplete(stack.update(template, rollback=True), "ROLLBACK")
        self.assertEqual(before, self.simulator.snapshot())

    def test_a_shared_tag_goes_with_the_last_machine_that_has_it(self):
        first = self.create(machine(tags=["fast"]))
        other = POWER | {"power_address": "203.0.113.2"}
        second = self.create(
            machine(hostname="n2", pxe_mac=None, power_parameters=other, tags=["fast"])
        )
        self.assertComplete(first.delete())
        self.assertIn("fast", self.simulator.machine("n2")["tags"])
        self.assertComplete(second.delete())
        self.assertEqual({}, self.simulator.snapshot()["tags"])

    def test_other_peoples_tags_are_left_alone(self):
        for name in ("theirs", "listed"):
            self.simulator.call("POST", "tags/", {"name": name})
        stack = self.create(machine(tags=["listed"]))
        self.simulator.call("POST", "tags/theirs/?op=update_nodes", {"add": stack["it"].id})
        self.assertComplete(stack.update(alone(machine(tags=[]))))
        self.assertEqual({"theirs"}, set(self.simulator.machine("n1")["tags"]) - {"virtual"})
        self.assertEqual({"theirs", "listed"}, set(self.simulator.snapshot()["tags"]))

    def test_the_fleet_is_never_listed(self):
        self.simulator.add_machines(5)
        self.assertComplete(self.create(machine(tags=["fast"])).delete())
        self.assertEqual(1, max(each["records"] for each in self.simulator.journal()))


@ddt.ddt
class Deleting(HardwareTestCase):
    @ddt.data("allocate", "deploy")
    def test_is_refused_while_the_machine_is_in_use(self, op):
        stack = self.create(machine())
        self.by_hand("n1", op, user="user")
        self.writes()
        self.assertFailed(stack.delete(), "n1", "belongs to MAAS user user", "release it first")
        self.assertEqual([], self.writes())
        self.by_hand("n1", "release")
        self.assertComplete(stack.delete())
        self.assertEqual([], self.hostnames())

    def test_waits_for_an_erase_to_end(self):
        stack = self.create(machine())
        self.deploy("n1")
        self.simulator.set_durations(erase_seconds=30)
        self.simulator.fail("erasing")
        self.by_hand("n1", "release", erase="true")
        self.assertFailed(stack.delete(), "Failed disk erasing")

    def test_a_machine_that_is_gone_counts_as_deleted(self):
        stack = self.create(machine())
        self.simulator.call("DELETE", f"machines/{stack['it'].id}/")
        self.add("n1")
        self.assertComplete(stack.delete())
        self.assertEqual(["n1"], self.hostnames())

    def test_a_machine_without_our_mark_is_left_alone(self):
        stack = self.create(machine())
        self.edit("n1", description="mine now")
        self.writes()
        self.assertFailed(stack.check(), "mark")
        self.assertFailed(stack.update(insist=True), "TAKE_OVER")
        self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())

    def test_retain_keeps_it(self):
        stack = self.heat.create(alone(machine(), deletion_policy="Retain"))
        self.assertComplete(stack.delete())
        self.assertEqual(["n1"], self.hostnames())
