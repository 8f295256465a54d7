"""OS::Nova::Compute: validation, the choice of image and flavor, and waiting."""

import ddt

from heat_plugins.tests.harness.identity import ADMIN, MEMBER
from heat_plugins.tests.harness.nova import ComputeTestCase, compute, template
from heat_plugins.tests.harness.stack import hot


@ddt.ddt
class Validation(ComputeTestCase):
    @ddt.data(
        ({"image": "debian-12"}, "image_name: cannot be used with image"),
        ({"image_name": None}, "Neither image nor bootable volume"),
        ({"image_name": ""}, "must not be empty"),
        ({"image_name": " \n"}, "image_name: must not be blank"),
        ({"image_name": ["ubuntu"]}, "image_name"),
        ({"image_name": "u" * 256}, "at most 255 characters"),
        ({"flavor": "id-tiny"}, "flavor_ram: cannot be used with flavor"),
        (
            {"flavor": "id-tiny", "flavor_ram": None, "flavor_include": "t"},
            "flavor_include: cannot",
        ),
        ({"flavor_ram": None}, "flavor: give flavor, or flavor_ram"),
        ({"flavor_ram": "2G"}, "flavor_ram"),
        ({"flavor_ram": -1}, "flavor_ram"),
        ({"wait_for": 0}, "wait_for"),
        ({"auto_floating_ip": "perhaps"}, "auto_floating_ip"),
        ({"auto_floating_ip": True, "floating_ips": ["192.0.2.9"]}, "with auto_floating_ip"),
        ({"auto_floating_ip": True, "floating_ip_pools": ["far"]}, "with auto_floating_ip"),
        ({"floating_ips": ["192.0.2.9"], "floating_ip_pools": ["far"]}, "with floating_ips"),
        ({"floating_ips": "192.0.2.9"}, "is not a list"),
        ({"floating_ips": [""]}, "must not be empty"),
        ({"floating_ips": ["../ports?id=1"]}, "neither an IPv4 address nor the id"),
        ({"floating_ips": ["2001:db8::1"]}, "neither an IPv4 address nor the id"),
        ({"floating_ips": ["192.0.2.9", "192.0.2.9"]}, "listed twice"),
        ({"floating_ip_pools": ["far", "far"]}, "listed twice"),
        ({"floating_ip_pools": list(map(str, range(101)))}, "floating_ip_pools"),
        ({"auto_floating_ip": True, "networks": [{"allocate_network": "none"}]}, "needs a network"),
        ({"block_device_mapping_v2": [{"image": "debian-12"}]}, "Multiple bootable sources"),
    )
    @ddt.unpack
    def test_bad_input_is_refused_before_anything_is_made(self, changes, phrase):
        self.assertRefused(phrase, self.heat.create, template(**changes))
        self.assertEqual([], [sent for sent in self.heat.network.sent if not sent.is_read])

    def test_false_and_empty_exclude_nothing(self):
        stack = self.create(auto_floating_ip=False, floating_ips=[], floating_ip_pools=["public"])
        self.assertEqual(1, len(self.attached(stack)))

    def test_values_that_come_from_other_resources_are_vetted_once_known(self):
        value = {"type": "OS::Heat::Value", "properties": {"value": "nonsense"}}
        server = compute(floating_ips=[{"get_attr": ["value", "value"]}])
        stack = self.heat.create(hot({"value": value, "server": server}))
        self.assertFailed(stack, "floating_ips: 'nonsense' is neither")
        self.assertEqual({}, self.nova.servers)

    def test_heats_check_of_a_named_image_against_a_named_flavor_still_runs(self):
        self.glance.add("big", min_ram=4096)
        named = template(image_name=None, flavor_ram=None, image="big", flavor="id-tiny")
        self.assertRefused("requires 4096 minimum ram", self.heat.create, named)

    def test_anyone_may_use_it_until_the_operator_says_otherwise_and_an_alias_is_no_way_round(self):
        self.assertComplete(self.heat.create(template(), user=MEMBER))
        self.heat.set_policy({"resource_types:OS::Nova::Compute": "role:admin"})
        alias = {"resource_registry": {"My::Server": "OS::Nova::Compute"}}
        aliased = hot({"server": compute() | {"type": "My::Server"}})
        self.assertRefused(
            "not authorized", self.heat.create, aliased, environment=alias, user=MEMBER
        )

    def test_it_works_in_a_group(self):
        properties = {"count": 2, "resource_def": compute(auto_floating_ip=True)}
        group = {"type": "OS::Heat::ResourceGroup", "properties": properties}
        outputs = {"public": {"get_attr": ["group", "public_ip"]}}
        stack = self.assertComplete(self.heat.create(hot({"group": group}, outputs)))
        self.assertEqual(self.allocated(), sorted(stack.outputs["public"]))
        self.assertEqual(2, len(self.allocated()))


@ddt.ddt
class Choosing(ComputeTestCase):
    def test_the_newest_active_match_and_the_smallest_flavor_win(self):
        newest = self.glance.add("ubuntu-24.04")
        self.glance.add("ubuntu-25.04 (deprecated)")
        self.glance.add("ubuntu-26.04", status="queued")
        server = self.server(self.create())
        self.assertEqual(newest, server["image"]["id"])
        self.assertEqual("small", server["flavor"]["original_name"])

    def test_an_admin_does_not_get_another_projects_image(self):
        accepted = [{"member_id": ADMIN.project_id, "status": "accepted"}]
        pending = [{"member_id": ADMIN.project_id, "status": "pending"}]
        shared = self.glance.add("ubuntu-a", visibility="shared", owner="c", members=accepted)
        self.glance.add("ubuntu-b", visibility="shared", owner="c", members=pending)
        self.glance.add("ubuntu-c", visibility="private", owner="c")
        self.assertEqual(shared, self.server(self.create())["image"]["id"])

    def test_the_flavor_is_large_enough_for_the_image(self):
        self.glance.add("ubuntu-desktop", min_ram=4096)
        self.assertEqual("large", self.server(self.create())["flavor"]["original_name"])

    @ddt.data("ubunto", "UBUNTU", "../x?name=a&b", "убунту", "a'b\"c\nd", ".*")
    def test_no_match_lists_the_nearest_names_and_makes_nothing(self, name):
        stack = self.heat.create(template(image_name=name))
        self.assertFailed(stack, "image_name: no active image", "'ubuntu-22.04'")
        self.assertEqual({}, self.nova.servers)
        self.assertComplete(stack.delete())

    def test_newer_offers_change_nothing_whatever_else_is_updated(self):
        stack = self.create()
        first = stack["server"].id
        self.glance.add("ubuntu-24.04")
        self.nova.add_flavor("snug", 1024)
        del self.glance.images[self.ubuntu]
        self.assertEqual(["server"], stack.dry_run()["unchanged"])
        self.assertComplete(stack.update(converge=True))
        self.update(stack, wait_for=60, auto_floating_ip=True)
        self.assertEqual((first, []), (stack["server"].id, self.nova.actions))

    def test_converge_does_not_unplug_the_server(self):
        stack = self.create(auto_floating_ip=True)
        ports, outputs = self.nova.ports(stack["server"].id), stack.outputs
        self.assertComplete(stack.update(converge=True))
        self.assertEqual((ports, outputs), (self.nova.ports(stack["server"].id), stack.outputs))

    def test_a_description_that_still_fits_the_server_changes_nothing(self):
        stack = self.create(
            image_name=None, flavor_ram=None, image="ubuntu-22.04", flavor="id-small"
        )
        first = stack["server"].id
        self.glance.add("ubuntu-24.04")
        replace = {"image_update_policy": "REPLACE", "flavor_update_policy": "REPLACE"}
        self.update(stack, **replace)
        self.update(stack, image_name="ubu", flavor_ram=2000, **replace)
        self.update(stack, image_name=None, image="ubuntu-22.04", **replace)
        self.assertEqual((first, []), (stack["server"].id, self.nova.actions))

    def test_a_new_description_rebuilds_and_resizes_as_heat_would(self):
        stack = self.create()
        self.update(stack, image_name="debian", flavor_ram=0)
        self.assertEqual([("resize", "tiny"), ("rebuild", self.debian)], self.nova.actions)

    @ddt.data(
        {"image_name": "debian", "image_update_policy": "REPLACE"},
        {"flavor_include": "large", "flavor_update_policy": "REPLACE"},
    )
    def test_heats_replace_policies_apply_and_a_dry_run_says_so(self, changes):
        stack = self.create()
        first, data = stack["server"].id, stack["server"].data
        self.assertEqual(["server"], stack.dry_run(template(**changes))["replaced"])
        self.assertEqual(data, stack["server"].data)
        self.update(stack, **changes)
        self.assertEqual([stack["server"].id], list(self.nova.servers))
        self.assertNotEqual(first, stack["server"].id)

    def test_no_match_in_an_update_leaves_the_server_alone(self):
        stack = self.create(auto_floating_ip=True)
        before = stack.outputs
        wrong = template(image_name="fedora", image_update_policy="REPLACE", auto_floating_ip=True)
        self.assertFailed(stack.update(wrong), "no active image has 'fedora'")
        self.assertEqual([before["public_ip"]], self.attached(stack))
        self.assertEqual(before, self.update(stack, auto_floating_ip=True).outputs)

    def test_a_rollback_goes_back_to_the_image_that_it_had(self):
        stack = self.create()
        self.glance.add("ubuntu-24.04")
        stack.update(template(image_name="debian", then_fail=True), rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual([("rebuild", self.debian), ("rebuild", self.ubuntu)], self.nova.actions)

    def test_an_adopted_server_with_no_record_is_not_rebuilt(self):
        data = self.create().abandon()
        data["resources"]["server"]["resource_data"] = {}
        self.glance.add("ubuntu-24.04")
        stack = self.assertComplete(self.heat.create(template(), adopt=data), "ADOPT")
        self.update(stack, image_name="ubu", flavor_ram=2048)
        self.assertEqual([], self.nova.actions)


class Waiting(ComputeTestCase):
    def test_wait_for_ends_a_slow_build_and_the_next_update_finishes_it(self):
        self.nova.build_seconds = 40
        stack = self.heat.create(template(wait_for=30, auto_floating_ip=True))
        self.assertFailed(stack, "wait_for: the server was not ready in 30 s", "BUILD")
        first = stack["server"].id
        self.assertComplete(stack.update())
        self.assertEqual((first, "ACTIVE"), (stack["server"].id, self.server(stack)["status"]))
        self.assertEqual([stack.outputs["public_ip"]], self.attached(stack))

    def test_heat_still_retries_a_server_that_goes_to_error(self):
        self.nova.failures = 2
        stack = self.create(auto_floating_ip=True)
        self.assertEqual([stack["server"].id], list(self.nova.servers))
        self.assertEqual([stack.outputs["public_ip"]], self.allocated())
