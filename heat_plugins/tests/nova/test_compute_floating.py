"""OS::Nova::Compute's floating IPs: none leaks, none is stolen, and they follow a replacement."""

import ddt

from heat_plugins.core import marks
from heat_plugins.tests.harness import faults, network
from heat_plugins.tests.harness.identity import MEMBER, tokens_in_turn
from heat_plugins.tests.harness.nova import ComputeTestCase, compute, template
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.sweep import Create, Delete, Update, sweep

ADDRESS = "floating_ip_address"


def floating_write(request):
    return "/floatingips" in request.url and request.method != "GET"


@ddt.ddt
class Attaching(ComputeTestCase):
    def test_without_them_there_is_no_public_address_and_neutron_is_not_written_to(self):
        stack = self.create()
        self.assertEqual({"private_ip": "10.0.0.3", "public_ip": None}, stack.outputs)
        self.assertComplete(stack.delete())
        self.assertEqual([], list(filter(floating_write, self.heat.network.sent)))

    def test_an_address_on_an_external_network_is_public(self):
        stack = self.create(networks=[{"network": "far"}, {"network": "private"}])
        self.assertEqual({"private_ip": "10.0.0.3", "public_ip": "192.0.2.2"}, stack.outputs)

    def test_automatic_allocates_behind_the_subnets_gateway_and_delete_frees(self):
        spare = self.spare()
        stack = self.create(auto_floating_ip=True)
        self.assertEqual(["203.0.113.3"], self.attached(stack))
        self.assertEqual("203.0.113.3", stack.outputs["public_ip"])
        self.assertComplete(stack.delete())
        self.assertEqual([spare], list(self.neutron.floating.values()))

    def test_automatic_finds_a_route_whose_router_is_hidden(self):
        self.neutron.routers_are_hidden = True
        self.assertEqual(["203.0.113.2"], self.attached(self.create(auto_floating_ip=True)))

    def test_neutron_is_reached_on_the_interface_that_heat_conf_names(self):
        self.heat.internal_catalog["network"] = "http://inside.test"
        self.heat.network.mount("http://inside.test", self.neutron)
        self.heat.configure("clients_neutron", endpoint_type="internalURL")
        self.assertEqual(["203.0.113.2"], self.attached(self.create(auto_floating_ip=True)))
        self.assertEqual([], [each for each in self.heat.network.sent if "neutron." in each.url])

    def test_a_token_that_expires_in_a_delete_gives_way_to_the_next(self):
        stack, tokens = self.create(auto_floating_ip=True), ["expired", "trust"]

        def refuse_the_first(request, send):
            expired = request.headers.get("X-Auth-Token") == "expired"
            return network.reply(request, 401) if expired else send()

        self.heat.network.intercept(refuse_the_first)
        with tokens_in_turn(tokens):
            self.assertComplete(stack.delete())
        self.assertEqual((["trust"], []), (tokens, self.allocated()))

    def test_a_bad_address_is_refused_without_strict_validation_too(self):
        member = {"resource_def": compute(floating_ips=["nonsense"])}
        group = hot({"group": {"type": "OS::Heat::ResourceGroup", "properties": member}})
        self.assertRefused("'nonsense' is neither an IPv4 address", self.heat.create, group)

    def test_neutron_is_looked_for_in_heats_region(self):
        stack = self.create(auto_floating_ip=True)
        self.heat.configure(
            region_name_for_shared_services="Elsewhere", shared_services_types=["network"]
        )
        self.assertFailed(stack.delete(), "Elsewhere")

    def test_the_routed_interface_gets_it_even_if_it_is_not_the_first(self):
        self.neutron.add_network("storage", "10.9.0.0/24")
        networks = [{"network": "storage"}, {"network": "private"}]
        stack = self.create(auto_floating_ip=True, networks=networks)
        self.assertEqual({"private_ip": "10.9.0.2", "public_ip": "203.0.113.2"}, stack.outputs)

    def test_a_pool_reuses_only_what_is_free_and_ours_and_delete_leaves_that(self):
        busy = self.spare()
        self.neutron.move(busy, self.neutron.add_port(self.private)["id"])
        self.spare(project=MEMBER.project_id)
        self.spare(description=marks.embed("", marks.make("a" * 36, "b" * 36)))
        self.spare()["port_forwardings"] = [{"external_port": 80}]
        free = self.spare(self.public_2, description="from last year")
        before = set(self.neutron.floating)
        stack = self.create(floating_ip_pools=["public", self.public_2])
        self.assertEqual([free[ADDRESS], "203.0.113.6"], self.attached(stack))
        self.assertEqual("203.0.113.6", stack.outputs["public_ip"])
        self.assertComplete(stack.delete())
        self.assertEqual(before, set(self.neutron.floating))
        self.assertEqual((None, "from last year"), (free["port_id"], free["description"]))

    def test_a_free_address_that_someone_takes_at_the_last_moment_stays_theirs(self):
        free, port = self.spare(), self.neutron.add_port(self.private)

        def take_it_first(request, send):
            if floating_write(request) and free["port_id"] is None:
                self.neutron.move(free, port["id"])
            return send()

        self.heat.network.intercept(take_it_first)
        stack = self.create(floating_ip_pools=["public"])
        self.assertEqual(["203.0.113.3"], self.attached(stack))
        self.assertComplete(stack.delete())
        self.assertEqual(port["id"], free["port_id"])

    def test_they_change_in_place(self):
        given = self.spare()
        stack = self.create(auto_floating_ip=True)
        first = stack["server"].id
        for changes, attached, allocated in (
            ({"floating_ip_pools": ["public-2", "public"]}, ["198.51.100.2", "203.0.113.3"], 2),
            ({"floating_ips": [given[ADDRESS]]}, [given[ADDRESS]], 0),
            ({"floating_ips": [given["id"].upper()]}, [given[ADDRESS]], 0),
            ({}, [], 0),
        ):
            self.update(stack, **changes)
            self.assertEqual((attached, allocated), (self.attached(stack), len(self.allocated())))
            self.assertEqual(next(iter(attached), None), stack.outputs["public_ip"])
        self.assertEqual((first, [given]), (stack["server"].id, [*self.neutron.floating.values()]))

    @ddt.data(
        ({"floating_ips": ["203.0.113.99"]}, "203.0.113.99 is not one of this project's"),
        ({"floating_ips": ["203.0.113.2"]}, "203.0.113.2 is in use on port"),
        ({"floating_ips": ["203.0.113.3", "203.0.113.4"]}, "allows one from each external network"),
        ({"floating_ip_pools": ["Public"]}, "can see 'far', 'public', 'public-2'"),
        ({"floating_ip_pools": ["private"]}, "no external network is called 'private'"),
        ({"floating_ip_pools": ["../ports?x=\n'ü"]}, "no external network is called"),
        ({"floating_ip_pools": ["public-2", "far"]}, "no router joins its subnet to that"),
        ({"auto_floating_ip": True, "networks": [{"network": "far"}]}, "to an external network"),
    )
    @ddt.unpack
    def test_what_cannot_be_attached_is_named_and_delete_leaves_all_as_it_was(
        self, changes, phrase
    ):
        self.neutron.move(self.spare(), self.neutron.add_port(self.private)["id"])
        self.spare(), self.spare()
        before = {key: each["port_id"] for key, each in self.neutron.floating.items()}
        stack = self.assertFailed(self.heat.create(template(**changes)), phrase)
        self.assertComplete(stack.delete())
        self.assertEqual(before, {k: each["port_id"] for k, each in self.neutron.floating.items()})

    def test_a_full_quota_fails_at_once_and_the_rollback_still_has_the_old_address(self):
        stack = self.create(auto_floating_ip=True)
        before, self.neutron.quota = stack.outputs, 1
        stack.update(template(floating_ip_pools=["public-2"]), rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertIn("Quota exceeded", str(stack.events("server")))
        self.assertEqual(before, stack.outputs)

    def test_ours_that_was_moved_to_another_server_is_left_there_and_unmarked(self):
        stack = self.create(auto_floating_ip=True)
        [floating], port = self.neutron.floating.values(), self.neutron.add_port(self.private)
        self.neutron.move(floating, port["id"])
        self.assertComplete(stack.delete())
        self.assertEqual([floating], list(self.neutron.floating.values()))
        self.assertEqual((port["id"], ""), (floating["port_id"], floating["description"]))

    def test_a_given_address_comes_off_a_port_that_outlives_the_server(self):
        given, port = self.spare(), self.neutron.add_port(self.private)
        stack = self.create(floating_ips=[given[ADDRESS]], networks=[{"port": port["id"]}])
        self.assertComplete(stack.delete())
        self.assertEqual([None], [each["port_id"] for each in self.neutron.floating.values()])

    def test_one_that_someone_else_put_on_the_port_will_do_and_stays(self):
        theirs, port = self.spare(), self.neutron.add_port(self.private)
        self.neutron.move(theirs, port["id"])
        stack = self.create(auto_floating_ip=True, networks=[{"port": port["id"]}])
        self.assertEqual(theirs[ADDRESS], stack.outputs["public_ip"])
        self.assertComplete(stack.delete())
        self.assertEqual([port["id"]], [each["port_id"] for each in self.neutron.floating.values()])

    @ddt.data("check", "converge")
    def test_a_detached_address_is_put_back_without_replacing_the_server(self, how):
        stack = self.create(auto_floating_ip=True)
        self.assertComplete(stack.check())
        first, [floating] = stack["server"].id, self.neutron.floating.values()
        self.neutron.move(floating, None)
        if how == "check":
            self.assertFailed(stack.check(), "the server lacks a floating IP")
        self.assertComplete(stack.update(converge=how == "converge"))
        self.assertEqual((first, [floating[ADDRESS]]), (stack["server"].id, self.attached(stack)))

    def test_after_abandon_and_adopt_it_is_still_freed(self):
        data = self.create(auto_floating_ip=True).abandon()
        self.assertEqual(1, len(self.allocated()))
        stack = self.heat.create(template(auto_floating_ip=True), adopt=data)
        self.assertComplete(self.assertComplete(stack).delete())
        self.assertEqual({}, self.neutron.floating)

    def test_it_waits_for_routers_in_its_stack_but_not_for_one_that_waits_for_it(self):
        self.heat.map_types({"OS::Neutron::RouterInterface": "OS::Heat::TestResource"})
        route = {"type": "OS::Neutron::RouterInterface", "properties": {"wait_secs": 20}}
        resources = {
            "server": compute(auto_floating_ip=True),
            "route": route,
            "later": route | {"depends_on": "server"},
        }
        stack = self.assertComplete(self.heat.create(hot(resources)))
        order = [event.resource for event in stack.events() if event.resource in resources]
        self.assertEqual(["route", "route", "server", "server", "later", "later"], order)


@ddt.ddt
class Replacing(ComputeTestCase):
    CASES = [
        ("auto_floating_ip", "network"),
        ("auto_floating_ip", "subnet"),
        ("auto_floating_ip", "port"),
        ("floating_ips", "subnet"),
        ("floating_ips", "port"),
        ("floating_ip_pools", "network"),
    ]

    def properties(self, option, port):
        self.spares = [self.spare() for _ in range(4)]
        value = {"floating_ips": [self.spares[0][ADDRESS]], "floating_ip_pools": ["public"]}
        target = self.neutron.add_port(self.private)["id"] if port == "port" else "private"
        return {option: value.get(option, True), "networks": [{port: target}]}

    def assert_delete_leaves_only_the_spares(self, stack):
        self.assertComplete(stack.delete())
        self.assertEqual(self.spares, list(self.neutron.floating.values()))
        self.assertEqual({None}, {each["port_id"] for each in self.spares})
        self.assertEqual({}, self.nova.servers)

    @ddt.idata(CASES)
    @ddt.unpack
    def test_the_replacement_has_the_same_address(self, option, port):
        properties = self.properties(option, port)
        stack = self.create(**properties)
        first, address = stack["server"].id, stack.outputs["public_ip"]
        self.update(stack, user_data="new", **properties)
        self.assertNotEqual(first, stack["server"].id)
        self.assertEqual(([address], address), (self.attached(stack), stack.outputs["public_ip"]))
        self.assert_delete_leaves_only_the_spares(stack)

    @ddt.idata(CASES)
    @ddt.unpack
    def test_a_rollback_gives_the_old_server_both_its_addresses_back(self, option, port):
        properties = self.properties(option, port)
        stack = self.create(then_fail=False, **properties)
        first, before = stack["server"].id, stack.outputs
        stack.update(template(user_data="new", then_fail=True, **properties), rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual(([first], before), (list(self.nova.servers), stack.outputs))
        self.assertEqual([before["public_ip"]], self.attached(stack))
        self.assert_delete_leaves_only_the_spares(stack)

    @ddt.data("network", "subnet", "port")
    def test_going_back_by_hand_after_a_failed_replacement_works_too(self, port):
        properties = self.properties("auto_floating_ip", port)
        stack = self.create(**properties)
        first, before = stack["server"].id, stack.outputs
        self.nova.build_seconds = 20
        self.assertFailed(stack.update(template(user_data="new", wait_for=5, **properties)))
        self.update(stack, **properties)
        self.assertEqual(([first], before), (list(self.nova.servers), stack.outputs))
        self.assert_delete_leaves_only_the_spares(stack)

    def test_a_replacement_on_the_same_port_can_take_another_address(self):
        properties = self.properties("auto_floating_ip", "port")
        stack = self.create(**properties)
        given = [self.spares[1][ADDRESS]]
        self.update(stack, user_data="new", floating_ips=given, networks=properties["networks"])
        self.assertEqual((given, []), (self.attached(stack), self.allocated()))
        self.assert_delete_leaves_only_the_spares(stack)

    def test_an_unhealthy_server_is_replaced(self):
        stack = self.create(auto_floating_ip=True)
        first, address = stack["server"].id, stack.outputs["public_ip"]
        self.assertComplete(stack.mark_unhealthy("server").update())
        self.assertNotEqual(first, stack["server"].id)
        self.assertEqual([address], self.attached(stack))


@ddt.ddt
class Faults(ComputeTestCase):
    @ddt.idata(faults.ALL)
    def test_no_fault_in_an_allocation_leaks_it(self, kind):
        networks = [{"port": self.neutron.add_port(self.private)["id"]}]
        fault = faults.ALL[kind](self.heat, floating_write)
        stack = self.heat.create(template(auto_floating_ip=True, networks=networks))
        self.assertTrue(fault.met)
        if kind not in faults.DEATHS:
            self.assertEqual(self.allocated(), [self.assertComplete(stack).outputs["public_ip"]])
        self.assertComplete(stack.delete())
        fault.finish()
        self.assertEqual({}, self.neutron.floating)

    def test_a_dropped_allocation_is_not_sent_again_before_a_look(self):
        faults.ALL["reply-lost"](self.heat, floating_write)
        self.create(auto_floating_ip=True)
        self.assertEqual(1, len(list(filter(floating_write, self.heat.network.sent))))

    @ddt.data("GET", "POST")
    def test_a_proxys_page_is_not_taken_for_neutrons_reply(self, method):
        def garble(request, send):
            response = send()
            if "/floatingips" in request.url and request.method == method:
                stop()
                return network.reply(request, 200, "<p>Welcome</p>", {"Content-Type": "text/html"})
            return response

        stop = self.heat.network.intercept(garble)
        stack = self.create(auto_floating_ip=True)
        self.assertEqual(["203.0.113.2"], self.allocated())
        self.assertEqual("203.0.113.2", stack.outputs["public_ip"])
        self.assertFalse(stop())

    def test_sweep(self):
        def set_up():
            # Or Heat's own server would send its dropped create again, and get two.
            self.heat.configure(client_retry_limit=0)
            self.free = self.spare(self.public_2)

        def audit(run):
            if run.deleted:
                self.assertEqual([self.free], list(self.neutron.floating.values()))
                self.assertIsNone(self.free["port_id"])
                return
            properties = run.operation.template["resources"]["server"]["properties"]
            reused = [self.free[ADDRESS]] * ("floating_ip_pools" in properties)
            self.assertEqual(sorted(reused + self.allocated()), self.attached(run.stack))
            self.assertEqual((2, 1), (len(self.neutron.floating), len(self.allocated())))

        pools = {"floating_ip_pools": ["public", "public-2"]}
        operations = [
            Create(template(auto_floating_ip=True)),
            Update(template(**pools)),
            Update(template(user_data="new", **pools)),
            Update(template(user_data="new", auto_floating_ip=True)),
            Delete(),
        ]
        sweep(self, operations, set_up=set_up, check=audit, sample=6)
