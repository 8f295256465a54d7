"""A slip in the template is refused before it costs anything, and undoing it mends the stack."""

import ddt

from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, SUBNET, deployment, group
from heat_plugins.tests.harness.deployment.cases import SERVING, StoppingTestCase, fleet
from heat_plugins.tests.harness.region import maas
from heat_plugins.tests.harness.stack import hot

SETTINGS = {"type": "OS::Heat::Value", "properties": {"value": {"count": 4, "text": "a"}}}
MISSPELT = {"get_attr": ["settings", "value", "cuont"]}
RESTRICTED = {"resource_registry": {"resources": {"*": {"restricted_actions": "replace"}}}}


def with_settings(template):
    return hot(template["resources"] | {"settings": SETTINGS})


def on(name, **link):
    return [{"name": name, "links": [{"subnet": SUBNET} | link]}]


@ddt.ddt
class Refusals(StoppingTestCase):
    def assertUntouched(self, stack, template, *phrases, **inputs):
        """The update fails, and neither MAAS nor Heat's resource data shows that it ran."""
        data, counters = stack["box"].data, self.counting()
        self.assertFailed(stack.update(template, **inputs, insist=True), *phrases)
        self.heat.settle()
        self.assertEqual((0, data), (counters()["writes"], stack["box"].data))

    @ddt.data(
        ({"count": MISSPELT}, "count: is null"),
        ({"user_data": MISSPELT}, "user_data: is null"),
        ({"user_data": None}, "user_data: is null"),
        (
            {"user_data": {"str_replace": {"template": "X", "params": {"X": MISSPELT}}}},
            "user_data: get_attr of settings.value.cuont gives null",
        ),
        ({"interfaces": MISSPELT}, "interfaces: is null"),
        ({"distro_series": MISSPELT, "user_data": "b"}, "distro_series: is null"),
        ({"release": {"erase": MISSPELT}}, "release.erase: is null"),
        ({"load_balancers": None}, "load_balancers: is null"),
        ({"constraints": {"not_tags": MISSPELT}, "count": 5}, "constraints.not_tags: is null"),
    )
    @ddt.unpack
    def test_a_null_is_not_read_as_nothing(self, slip, phrase):
        self.simulator.call("POST", "tags/", {"name": "spare"})
        common = {
            "interfaces": on("eth0"),
            "distro_series": "jammy",
            "release": {"erase": True},
            "load_balancers": [{"pool": "web", "port": 80}],
            "constraints": {"not_tags": ["spare"]},
        }
        stack = self.create(with_settings(fleet("a", **common)))
        self.assertUntouched(stack, with_settings(fleet("a", **common | slip)), phrase)
        self.assertComplete(stack.update(with_settings(fleet("a", **common))))
        self.assertEqual(0, self.wipes())

    def test_a_null_does_not_have_a_deployment_replaced(self):
        stack = self.create(with_settings(deployment(user_data="a", on_change="REPLACE")))
        slip = with_settings(deployment(user_data=MISSPELT, on_change="REPLACE"))
        self.assertUntouched(stack, slip, "user_data: is null")

    def test_a_null_does_not_have_an_object_of_the_region_made_anew(self):
        def template(domain):
            record = maas("DNSRecord", name="note", rrtype="TXT", rrdata="x", domain=domain)
            return with_settings(hot({"box": record}))

        stack = self.create(template("maas"))
        self.assertFailed(stack.update(template(MISSPELT)), "domain")
        self.assertEqual(1, len(self.simulator.snapshot()["dnsresources"]))

    def test_a_blank_list_is_refused_and_an_empty_one_empties_the_group(self):
        stack = self.create(group(machines=["node-001"]))
        self.assertRefused("machines: is null", stack.update, group(machines=None))
        self.assertEqual(0, self.wipes())
        self.assertComplete(stack.update(group(machines=[])))
        self.assertAllFree()

    def test_a_null_that_drops_no_value_is_taken_as_before(self):
        stack = self.create(with_settings(deployment(user_data=MISSPELT, annotations={"a": "b"})))
        template = with_settings(deployment(user_data=MISSPELT, annotations=None))
        self.assertComplete(stack.update(template))

    @ddt.data(
        ({"distro_series": "24.40"}, "'24.40'"),
        ({"distro_series": "unbuntu/noble"}, "no image 'unbuntu/noble'"),
        ({"distro_series": "custom/noble"}, "no image 'custom/noble'"),
        ({"hwe_kernel": "hwe-22.04"}, "no kernel 'hwe-22.04'"),
        ({"interfaces": on("eht1")}, "has no interface 'eht1'"),
        ({"interfaces": [{"name": "eth0"}]}, "no link to install over"),
        ({"interfaces": [{"type": "vlan", "parents": ["eth0"], "vid": 9}]}, "vid 9"),
        ({"interfaces": [{"name": "b", "type": "bond", "parents": ["eth0", "eth7"]}]}, "eth7"),
    )
    @ddt.unpack
    def test_what_could_not_be_installed_is_refused_before_the_wipe(self, slip, phrase):
        stack = self.create(fleet("a"))
        self.assertUntouched(stack, fleet("a", **slip), phrase)

    def test_the_image_must_exist_for_the_machines_own_architecture(self):
        self.simulator.add_machines(hostname="arm", architecture="arm64/generic")
        images = self.maas.world.boot_resources
        images[:] = [i for i in images if (i.name, i.architecture[:5]) != ("ubuntu/jammy", "arm64")]
        both = {"machines": ["node-001", "arm"], "on_change": "REDEPLOY"}
        stack = self.create(group(**both))
        self.assertUntouched(stack, group(**both, distro_series="jammy"), "arm", "which is arm64")

    def test_images_that_cannot_be_listed_prove_nothing(self):
        stack = self.create(fleet("a"))
        self.simulator.fault("refuse", path="boot-resources", status=403, times=2)
        self.assertUntouched(stack, fleet("a", distro_series="24.40"), "403")

    def test_a_reinstall_may_reuse_the_name_of_a_bond_that_we_made(self):
        def bonded(*parents):
            bond = on("bond0")[0] | {"type": "bond", "parents": list(parents)}
            return fleet("a", count=1, interfaces=[bond])

        self.assertComplete(self.create(bonded("eth0", "eth1")).update(bonded("eth0")))

    def test_a_refused_remove_is_not_remembered(self):
        stack = self.create(group(count=2, user_data="a"))
        refused = group(count=2, user_data="b", remove=["node-001"])
        self.assertUntouched(stack, refused, "user_data")
        self.assertComplete(stack.update(group(count=2, user_data="a")))
        self.assertEqual(0, self.wipes())

    def test_a_refused_update_does_not_drop_the_erase(self):
        stack = self.create(deployment(user_data="a", release={"erase": True}))
        self.assertUntouched(stack, deployment(user_data="b"), "user_data")
        self.assertComplete(stack.delete())
        self.assertEqual(1, sum(self.column("erasures")))

    def test_the_limit_on_user_data_holds_with_placeholders_filled_in(self):
        members = [{"machine": "node-001", "vars": {"v": "x" * 4096}}]
        self.assertRefused(
            "user_data: can be 4096000 bytes",
            self.heat.validate,
            group(machines=members, user_data="%v%" * 1000),
        )
        self.create(group(machines=members, user_data="%v%" * 256))

    @ddt.data(
        (fleet("b", count=2), False),
        (fleet("b", count=2, on_change="REPLACE"), False),
        (fleet("a", count=2, remove=["node-001"]), False),
        (fleet("a", count=1), True),
        (fleet("a", count=3), True),
    )
    @ddt.unpack
    def test_restricted_actions_forbid_a_replacement_of_any_kind(self, template, allowed):
        stack = self.create(fleet("a", count=2), environment=RESTRICTED)
        if allowed:
            self.assertComplete(stack.update(template))
        else:
            self.assertUntouched(stack, template, "restricted_actions")

    def test_and_a_reinstall_of_a_deployment(self):
        stack = self.create(deployment(user_data="a"), environment=RESTRICTED)
        self.assertUntouched(stack, deployment(user_data="b", on_change="REDEPLOY"), "restricted")

    def test_and_a_second_commissioning(self):
        machine = maas("Machine", hostname="node-001", if_exists="TAKE_OVER")
        stack = self.create(hot({"box": machine}), environment=RESTRICTED)
        self.assertFailed(stack.mark_unhealthy("box").update(insist=True), "restricted_actions")
        self.assertEqual(0, sum(self.column("commissionings")))

    def test_an_interface_of_a_machine_that_someone_has_allocated_is_not_changed(self):
        self.simulator.add_machines(hostname="hers", status="Allocated", owner="user")
        before = self.simulator.snapshot()
        for kind in (
            {"name": "eth1", "mtu": 1400},
            {"name": "b", "type": "bridge", "parent": "eth0"},
        ):
            stack = self.heat.create(hot({"it": maas("Interface", machine="hers", **kind)}))
            self.assertFailed(stack, "belongs to MAAS user user", "cannot change")
            self.assertComplete(stack.delete())
        self.assertEqual(before, self.simulator.snapshot())


@ddt.ddt
class Undoing(StoppingTestCase):
    @ddt.data(1, 3, 30)
    def test_naming_the_wrong_machine_and_then_the_right_one_again(self, seconds):
        def template(name):
            bond = on("bond0")[0] | {"type": "bond", "parents": ["eth0", "eth1"]}
            return deployment(machine=name, interfaces=[bond], **SERVING)

        before = self.simulator.snapshot()
        stack = self.create(template("node-001"))
        self.simulator.set_durations(deploy_seconds=60)
        stack.update(template("node-002"), wait=False)
        self.heat.advance(seconds)
        self.assertComplete(stack.update(template("node-001")))
        self.heat.settle()
        self.assertEqual((["node-001"], 1), (self.hosts("Deployed"), self.column("installs")[0]))
        self.assertEqual(set(self.column("addresses")[0]), set(self.web.conditions()))
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertEqual((before, {}), (self.simulator.snapshot(), self.web.members))

    @ddt.data(False, True)
    def test_a_refused_change_inside_a_scaling_group(self, in_template):
        def template(text):
            member = {"type": DEPLOYMENT, "properties": {"user_data": text}}
            if in_template:
                member["type"] = "member.yaml"
            sizes = {"min_size": 2, "max_size": 2, "resource": member}
            return hot({"all": {"type": "OS::Heat::AutoScalingGroup", "properties": sizes}})

        inner = deployment(user_data={"get_param": "user_data"})
        inner["parameters"] = {"user_data": {"type": "string"}}
        stack = self.create(template("a"), files={"member.yaml": inner})
        self.assertFailed(stack.update(template("b"), insist=True), "user_data")
        self.heat.settle()
        self.assertComplete(stack.update(template("a")))
        self.assertComplete(stack.update(converge=True))
        self.assertEqual((0, ["a", "a"]), (self.wipes(), self.installed()))
        self.assertFailed(stack.update(template("c"), insist=True), "user_data")

    @ddt.data("REFUSE", "IGNORE")
    def test_a_half_done_roll_goes_back_whatever_the_old_on_change(self, on_change):
        for by_heat in (True, False):
            self.reset()
            stack = self.create(fleet("a", on_change=on_change))
            self.simulator.fail("deployment", stack.attribute("box", "hostnames")[1])
            stack.update(fleet("b"), rollback=by_heat)
            self.heat.settle()
            if not by_heat:
                stack.update(fleet("a", on_change=on_change))
            self.assertComplete(stack)
            self.assertEqual((4, ["a"] * 4), (self.wipes(), self.installed()))

    def test_a_rollback_to_a_cancelled_template_does_not_carry_it_out(self):
        stack = self.create(fleet("a"))
        stack.update(fleet("bad", count=2), wait=False)
        self.until_reinstalling()
        stack.cancel()
        self.heat.settle()
        stack.update(fleet("a"), wait=False)
        self.heat.run_until(lambda: self.wipes() == 2)
        stack.cancel(rollback=True)
        self.heat.settle()
        # Only the member that the undone update was reinstalling goes, as it does not serve.
        self.assertEqual((3, ["a", "a", "a"]), (self.wipes(), self.installed()))
        self.assertEqual([0, 0, 0], [it["releases"] for it in self.simulator.machines("Deployed")])
        self.assertIn("for the next update", str(stack.events("box")))
        self.assertComplete(stack.update(fleet("a")))
        self.assertEqual(["a"] * 4, self.installed())

    @ddt.data({"user_data": None}, {"user_data": "refused", "on_change": "REFUSE"})
    def test_nor_does_a_rollback_to_a_template_that_was_refused(self, slip):
        stack = self.create(fleet("a"))
        self.assertFailed(stack.update(fleet("a", **slip), insist=True), "user_data")
        stack.update(fleet("b"), wait=False)
        self.until_reinstalling()
        stack.cancel(rollback=True)
        self.heat.settle()
        self.assertIn("was never accepted", stack.events("box")[-2].reason)
        self.assertEqual((1, ["a", "a", "a", "b"]), (self.wipes(), self.installed()))
