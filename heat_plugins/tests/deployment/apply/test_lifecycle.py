"""One Deployment, from allocation to release."""

import ddt

from heat_plugins.sandbox.maas import USER_KEY
from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.deployment.base import SUBNET, FleetTestCase, deployment, op
from heat_plugins.tests.harness.stack import hot


@ddt.ddt
class Create(FleetTestCase):
    def test_a_machine_is_deployed_marked_and_given_back_as_it_was(self):
        before = self.simulator.snapshot()
        template = deployment(distro_series="22.04", annotations={"role": "web", "n": 1})
        stack = self.create(template)
        machine = self.simulator.machine(stack["box"].id)
        mark = f"heat:{stack.id}:{stack['box'].uuid}"
        self.assertEqual(
            ("Deployed", "jammy", mark),
            (machine["status"], machine["distro_series"], machine["agent_name"]),
        )
        member = machine["annotations"].pop("heat-member")
        self.assertRegex(member, '^{"index":0,"single":true,"user_data":"[0-9a-f]{16}"}$')
        self.assertEqual(
            {
                "role": "web",
                "n": "1",
                "heat-mark": mark,
                "heat-endpoint": "http://heat.test",
                "heat-project": stack.user.project_id,
                "heat-stack": stack.id,
                "heat-stack-name": stack.name,
                "heat-resource": "box",
                "heat-deletion-policy": "Delete",
            },
            machine["annotations"],
        )
        expected = {
            "system_id": machine["system_id"],
            "hostname": machine["hostname"],
            "fqdn": f"{machine['hostname']}.maas",
            "status": "Deployed",
            "ip_addresses": machine["addresses"],
            "first_address": machine["addresses"][0],
        }
        outputs = {name: {"get_attr": ["box", name]} for name in expected}
        self.assertComplete(stack.update(hot(template["resources"], outputs)))
        self.assertEqual(expected, stack.outputs)
        self.assertEqual(machine["macs"][0], stack.attribute("box", "interfaces")[0]["mac_address"])
        self.assertEqual("Deployed", stack.attribute("box", "show")["status_name"])
        self.assertComplete(stack.delete(), "DELETE")
        self.assertEqual(before, self.simulator.snapshot())

    @ddt.data(
        lambda m: m["system_id"],
        lambda m: m["hostname"].upper(),
        lambda m: f" {m['hostname']}.maas",
        lambda m: m["macs"][1].upper().replace(":", "-"),
        lambda m: "{}{}.{}{}.{}{}".format(*m["macs"][0].split(":")),
    )
    def test_a_machine_can_be_named_in_any_usual_way(self, spell):
        self.create(deployment(machine=spell(self.simulator.machine("node-002"))))
        self.assertEqual(["node-002"], self.hosts("Deployed"))

    @ddt.data(
        ({"arch": "arm64"}, {"architecture": "arm64/generic"}),
        ({"cpu_count": 32}, {"cpu_count": 32}),
        ({"memory": 65536}, {"memory": 65536}),
        ({"tags": ["gpu", "fast"]}, {"tags": ["gpu", "fast"]}),
        ({"zone": "east"}, {"zone": "east"}),
        ({"not_in_zone": ["default"]}, {"zone": "east"}),
        ({"pool": "gold"}, {"pool": "gold"}),
        ({"not_in_pool": ["default"]}, {"pool": "gold"}),
        ({"storage": "root:10,data:900"}, {"disks": [10**11, 10**12]}),
        ({"interfaces": "a:name=eth2"}, {"nics": 3}),
    )
    @ddt.unpack
    def test_each_constraint_finds_the_one_machine_that_fits(self, constraints, hardware):
        self.simulator.add_machines(hostname="special", **hardware)
        self.create(deployment(constraints=constraints))
        self.assertEqual(["special"], self.hosts("Deployed"))

    def test_constraints_that_exclude_leave_the_other_machine(self):
        self.simulator.reset(deploy_seconds=5)
        self.simulator.add_machines(hostname="tagged", tags=["old"], cpu_count=1)
        self.simulator.add_machines(hostname="plain")
        wanted = {"not_tags": ["old"], "fabrics": ["fabric-0"], "subnets": [SUBNET]}
        self.create(deployment(constraints=wanted))
        self.assertEqual(["plain"], self.hosts("Deployed"))
        self.assertFailed(self.heat.create(deployment(constraints={"fabrics": ["x"]})), "fabrics=x")

    @ddt.data(
        "test",
        "aGVsbG8=",
        "#cloud-config\nruncmd: [echo 'héllo 世界' 100% %unknown%]\r\n",
        "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\n#!/bin/sh\n--b--\n",
    )
    def test_the_machine_gets_exactly_the_user_data(self, text):
        stack = self.create(deployment(user_data=text))
        self.assertEqual(text, self.simulator.machine(stack["box"].id)["user_data"])

    def test_placeholders_are_filled_in(self):
        stack = self.create(deployment(user_data="#!/bin/sh\n%index% %hostname% 5%%system_id%"))
        machine = self.simulator.machine(stack["box"].id)
        expected = f"#!/bin/sh\n0 {machine['hostname']} 5%{machine['system_id']}"
        self.assertEqual(expected, machine["user_data"])

    def test_ephemeral_does_not_stick_to_the_next_deployment(self):
        for ephemeral in (True, False):
            stack = self.create(deployment(machine="node-001", ephemeral=ephemeral))
            self.assertIs(ephemeral, stack.attribute("box", "show")["ephemeral_deploy"])
            stack.delete()

    def test_a_key_that_is_not_an_admins_is_enough(self):
        self.heat.configure("maas", api_key=USER_KEY)
        stack = self.create(deployment(distro_series="noble"))
        self.assertEqual("user", self.simulator.machine(stack["box"].id)["owner"])
        self.assertComplete(stack.delete())
        writes = {e["op"] for e in self.simulator.journal() if e["method"] != "GET"}
        self.assertEqual({"allocate", "set_workload_annotations", "deploy", "release"}, writes)

    def test_a_deployment_waits_for_its_machine_to_be_commissioned(self):
        machine = {"hostname": "new", "pxe_mac": "52:54:00:aa:00:01", "power_type": "manual"}
        resources = deployment(machine="new")["resources"]
        self.create(
            hot({"metal": {"type": "OS::MAAS::Machine", "properties": machine}, **resources})
        )
        statuses = [change["to"] for change in self.simulator.timeline("new")]
        self.assertEqual(["Ready", "Allocated", "Deploying", "Deployed"], statuses[-4:])


class Network(FleetTestCase):
    BONDED = [
        {
            "name": "bond0",
            "type": "bond",
            "parents": ["eth0", "eth1"],
            "links": [{"subnet": SUBNET}],
        },
        {
            "type": "vlan",
            "parents": ["bond0"],
            "vid": 42,
            "links": [
                {"subnet": "198.51.100.0/24", "mode": "STATIC", "ip_address": "198.51.100.7"}
            ],
        },
    ]

    def setUp(self):
        super().setUp()
        vlan = self.simulator.call("POST", "fabrics/0/vlans/", {"vid": "42"})
        self.simulator.call(
            "POST", "subnets/", {"cidr": "198.51.100.0/24", "vlan": str(vlan["id"])}
        )

    def test_interfaces_are_undone_after_release(self):
        before = self.simulator.snapshot()
        stack = self.create(deployment(interfaces=self.BONDED, address_subnet="198.51.100.0/24"))
        self.assertEqual("198.51.100.7", stack.attribute("box", "first_address"))
        self.assertComplete(stack.update(deployment(interfaces=self.BONDED)))
        self.assertTrue(stack.attribute("box", "first_address").startswith("192.0.2."))
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertEqual(before, self.simulator.snapshot())

    def test_a_reinstall_changes_the_network_and_delete_still_restores_the_first(self):
        before = self.simulator.snapshot()
        stack = self.create(deployment(interfaces=self.BONDED))
        link = {"subnet": SUBNET, "mode": "STATIC", "ip_address": "192.0.2.77"}
        plain = [{"name": "eth0", "links": [link]}]
        self.assertComplete(stack.update(deployment(interfaces=plain, on_change="REDEPLOY")))
        self.assertEqual(["192.0.2.77"], stack.attribute("box", "ip_addresses"))
        self.assertComplete(stack.delete())
        self.assertEqual(before, self.simulator.snapshot())

    def test_an_allocation_that_lands_between_two_reads_is_still_seen_as_ours(self):
        before = self.simulator.snapshot()
        stack = self.create(deployment(interfaces=self.BONDED))
        faults.LateAfterLook(self.heat, op("allocate"))
        self.assertComplete(stack.delete())
        self.assertEqual(before, self.simulator.snapshot())

    def test_a_machine_taken_straight_after_release_is_not_rewired(self):
        stack = self.create(deployment(machine="node-001", interfaces=self.BONDED))
        self.release_by_hand("node-001")
        self.deploy_by_hand("node-001", user="other")
        before = self.simulator.snapshot()
        self.assertComplete(stack.delete())
        self.assertEqual(before, self.simulator.snapshot())


@ddt.ddt
class Release(FleetTestCase):
    def test_nothing_is_erased_unless_asked(self):
        self.create(deployment(release={"erase": False})).delete()
        self.assertEqual([0, 0, 0], self.column("erasures"))
        self.assertAllFree()

    @ddt.data("erase", "secure_erase", "quick_erase")
    def test_delete_waits_for_the_erase(self, option):
        stack = self.create(deployment(machine="node-001", release={option: True}))
        self.assertComplete(stack.delete())
        machine = self.simulator.machine("node-001")
        self.assertEqual(("Ready", 1), (machine["status"], machine["erasures"]))
        self.assertTrue(machine["last_release"][option])

    def test_release_scripts_run(self):
        script = {"name": "farewell", "type": "release", "script": "#!/bin/sh\ntrue\n"}
        self.simulator.call("POST", "scripts/", script)
        self.create(deployment(machine="node-001", release={"scripts": ["farewell"]})).delete()
        self.assertEqual(
            ["farewell"], self.simulator.machine("node-001")["last_release"]["scripts"]
        )

    def test_a_misspelt_release_script_fails_the_update_and_not_the_delete(self):
        stack = self.create(deployment())
        wanted = deployment(release={"scripts": ["farwell"]})
        self.assertFailed(
            stack.update(wanted, insist=True), "release: MAAS has no release script 'farwell'"
        )
        self.assertComplete(stack.delete())

    def test_an_erase_counts_once_its_update_is_accepted_even_if_that_fails(self):
        stack = self.create(deployment(machine="node-001"))
        self.simulator.fault("refuse", op="set_workload_annotations", status=400)
        wanted = deployment(machine="node-001", annotations={"a": "b"}, release={"erase": True})
        self.assertFailed(stack.update(wanted))
        self.simulator.clear_faults()
        stack.delete()
        self.assertEqual(1, self.simulator.machine("node-001")["erasures"])

    def test_a_failed_erase_never_frees_the_machine(self):
        stack = self.create(deployment(machine="node-001", release={"erase": True}))
        self.simulator.fail("erasing")
        for _ in range(2):
            self.assertFailed(stack.delete(), "node-001", "Failed disk erasing", "not erased")
        self.assertFalse(self.simulator.machine("node-001")["freed_unerased"])
        self.by_hand("node-001", "release", erase="true")
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_abandon_leaves_a_failed_erase_as_it_is(self):
        release = {"erase": True, "on_failure": "ABANDON"}
        stack = self.create(deployment(machine="node-001", release=release))
        self.simulator.fail("erasing")
        self.assertComplete(stack.delete())
        self.assertEqual(["node-001"], self.hosts("Failed disk erasing"))

    def test_abandon_is_not_for_an_outage(self):
        stack = self.create(deployment(release={"on_failure": "ABANDON"}))
        self.simulator.outage()
        self.assertFailed(stack.delete(), "MAAS")

    def test_a_release_that_falls_back_to_deployed_is_followed_by_id(self):
        stack = self.create(deployment(machine="node-001"))
        self.simulator.fail("release", times=10)
        self.assertFailed(stack.delete(), "release")
        machine = self.simulator.machine("node-001")
        self.assertEqual(("Deployed", ""), (machine["status"], machine["agent_name"]))
        self.simulator.clear_faults()
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_still_deployed_but_unmarked_is_a_failure_and_not_gone(self):
        stack = self.create(deployment(machine="node-001"))
        self.simulator.fail("release", times=10)
        stack.delete()
        self.simulator.clear_faults()
        self.by_hand("node-001", "set_workload_annotations", **{"heat-mark": ""})
        self.assertFailed(stack.delete(), "node-001", "lost our marks")
        self.assertEqual(["node-001"], self.hosts("Deployed"))

    def test_a_release_that_times_out_is_tried_again_by_the_next_delete(self):
        stack = self.create(deployment(machine="node-001"))
        self.simulator.fail("release-timeout")
        self.assertFailed(stack.delete(), "Releasing failed")
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_a_release_can_end_in_new(self):
        self.simulator.add_machines(hostname="bare", status="Deployed", owner="admin")
        self.maas.world.fleet.by_hostname["bare"].script_sets.clear()
        stack = self.create(deployment(machine="bare", if_exists="TAKE_OVER"))
        self.assertComplete(stack.delete())
        self.assertEqual(["bare"], self.hosts("New"))

    def test_a_locked_machine_says_so(self):
        stack = self.create(deployment(machine="node-001"))
        self.by_hand("node-001", "lock")
        self.assertFailed(stack.delete(), "node-001", "locked")

    @ddt.data("admin", "other")
    def test_a_machine_that_someone_else_has_taken_is_left_alone(self, user):
        stack = self.create(deployment(machine="node-001"))
        self.release_by_hand("node-001")
        self.deploy_by_hand("node-001", user=user)
        self.assertFailed(stack.check(), "node-001", "no longer ours")
        self.assertFailed(stack.update(), "no longer ours")
        counters = self.counting()
        self.assertComplete(stack.delete())
        self.assertEqual((0, ["node-001"]), (counters()["writes"], self.hosts("Deployed")))

    def test_a_deleted_machine_counts_as_released(self):
        stack = self.create(deployment())
        self.simulator.call("DELETE", f"machines/{stack['box'].id}/")
        self.assertComplete(stack.delete())

    def test_retain_leaves_the_machine_and_says_so_on_it(self):
        stack = self.create(deployment(machine="node-001"))
        self.assertComplete(
            stack.update(deployment({"deletion_policy": "Retain"}, machine="node-001"))
        )
        self.assertComplete(stack.delete())
        machine = self.simulator.machine("node-001")
        self.assertEqual(
            ("Deployed", "Retain"),
            (machine["status"], machine["annotations"]["heat-deletion-policy"]),
        )

    def test_delete_during_create_gives_the_machine_back(self):
        stack = self.heat.create(deployment(), wait=False)
        self.heat.run_until(lambda: self.hosts("Deploying"))
        self.assertComplete(stack.delete(), "DELETE")
        self.assertAllFree()


class Power(FleetTestCase):
    def test_suspend_and_resume_are_power_off_and_on(self):
        stack = self.create(deployment(machine="node-001"))
        self.assertComplete(stack.suspend(), "SUSPEND")
        self.assertEqual("off", self.simulator.machine("node-001")["power_state"])
        self.assertComplete(stack.resume(), "RESUME")
        machine = self.simulator.machine("node-001")
        self.assertEqual(("on", 1), (machine["power_state"], machine["installs"]))

    def test_someone_elses_machine_is_not_powered_off(self):
        stack = self.create(deployment(machine="node-001"))
        self.release_by_hand("node-001")
        self.deploy_by_hand("node-001")
        self.assertFailed(stack.suspend(), "no longer ours")
        self.assertEqual("on", self.simulator.machine("node-001")["power_state"])
