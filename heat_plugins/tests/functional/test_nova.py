"""OS::Nova::Compute on real Nova, Glance, Placement and Neutron.

One class, so that one worker starts them, once.
"""

import base64
import ipaddress
import json
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import fixtures
import psutil
import yaml
from keystoneauth1 import adapter
from openstack import connection

from heat_plugins.core import marks
from heat_plugins.core.errors import RemoteError
from heat_plugins.nova.neutron import Neutron, fixed_ips
from heat_plugins.sandbox.services.glance import Glance
from heat_plugins.sandbox.services.heat import Heat
from heat_plugins.tests.functional import base

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
ADDRESS = "floating_ip_address"


def server(**changes):
    properties = {
        "image_name": "ubuntu",
        "flavor_ram": 1024,
        "networks": [{"network": "private"}],
        "user_data_format": "RAW",
    }
    return {"type": "OS::Nova::Compute", "properties": properties | changes}


def template(**resources):
    outputs = {
        name: {"value": [{"get_attr": [name, "private_ip"]}, {"get_attr": [name, "public_ip"]}]}
        for name, resource in resources.items()
        if resource["type"] == "OS::Nova::Compute"
    }
    return {"heat_template_version": "2021-04-16", "resources": resources, "outputs": outputs}


class Servers(base.FunctionalTest):
    services = ("nova", "maas", "swift", "octavia")

    def setUp(self):
        super().setUp()
        self.nova = adapter.Adapter(
            self.member.session, service_type="compute", default_microversion="2.47"
        )
        self.neutron = connection.Connection(session=self.member.session).network
        self.networks = {net["name"]: net["id"] for net in self.neutron.networks()}

    def create_stack(self, template, **arguments):
        return super().create_stack(template, user=self.member, **arguments)

    def shown(self, stack, name="server"):
        return self.nova.get(f"/servers/{stack.physical_id(name)}").json()["server"]

    def add_image(self, name):
        glance = self.sandbox.get(Glance)
        image = glance.add_image(name)
        self.addCleanup(self.admin.session.delete, f"{glance.url}/v2/images/{image}")
        return image

    def spare(self, network):
        made = self.neutron.create_ip(floating_network_id=self.networks[network])
        self.addCleanup(self.neutron.delete_ip, made["id"], ignore_missing=False)
        return made[ADDRESS]

    def floating(self):
        """Each floating IP of the project, with the fixed address that it leads to."""
        found = self.neutron.ips()
        return {each[ADDRESS]: each["fixed_ip_address"] for each in found}

    def assert_nothing_left(self, *spares):
        self.assertEqual(dict.fromkeys(spares), self.floating())
        self.assertEqual([], self.nova.get("/servers").json()["servers"])

    def test_the_example_keeps_its_image_through_updates_in_place(self):
        family = uuid.uuid4().hex
        chosen = self.add_image(f"{family}-1")
        self.add_image(f"{family}-2 (deprecated)")
        example = yaml.safe_load((EXAMPLES / "server.yaml").read_text())
        stack = self.create_stack(example, parameters={"image_name": family})
        first, outputs = self.shown(stack), stack.outputs()
        self.assertEqual(chosen, first["image"]["id"])
        self.assertEqual("m1.small", first["flavor"]["original_name"])
        self.assertEqual({outputs["public_ip"]: outputs["private_ip"]}, self.floating())
        self.assertTrue(outputs["public_ip"].startswith("203.0.113."))

        self.add_image(f"{family}-3")
        spare = self.spare("public-2")
        properties = example["resources"]["server"]["properties"]
        properties.update(auto_floating_ip=False, floating_ip_pools=["public-2", "public"])
        stack.update(example, parameters={"image_name": family, "ram": 4000})
        now = self.shown(stack)
        self.assertEqual((first["id"], chosen), (now["id"], now["image"]["id"]))
        self.assertEqual("m1.medium", now["flavor"]["original_name"])
        both = dict.fromkeys((spare, outputs["public_ip"]), outputs["private_ip"])
        self.assertEqual((both, spare), (self.floating(), stack.outputs()["public_ip"]))

        reason = stack.update(parameters={"image_name": "ubunto"}, fails=True)
        self.assertIn("no active image has 'ubunto' in its name; the nearest are 'ubuntu-", reason)
        properties.update(floating_ip_pools=[], floating_ips=[spare])
        stack.update(example, parameters={"image_name": "debian", "ram": 4000})
        now = self.shown(stack)
        self.assertEqual(first["id"], now["id"])
        self.assertNotEqual(chosen, now["image"]["id"])
        self.assertEqual({spare: outputs["private_ip"]}, self.floating())
        stack.check()
        stack.delete()
        self.assert_nothing_left(spare)

    def test_addresses_come_back_in_a_rollback_and_follow_a_replacement(self):
        given = self.spare("public")

        # Old Heat deletes a subnet's port while the server has it, which Neutron refuses a member.
        old = self.sandbox.get(Heat).version.startswith(("22.", "24."))
        by = "network" if old else "subnet"

        def version(user_data, fail):
            return template(
                # Or Neutron could give its private address, once freed, to the other replacement.
                auto=server(user_data=user_data, auto_floating_ip=True) | {"depends_on": "given"},
                given=server(user_data=user_data, floating_ips=[given], networks=[{by: "private"}]),
                last={
                    "type": "OS::Heat::TestResource",
                    "properties": {"fail": fail},
                    "depends_on": ["auto", "given"],
                },
            )

        def ids():
            return {stack.physical_id(name) for name in ("auto", "given")}

        stack = self.create_stack(version("one", False))
        first, outputs, floating = ids(), stack.outputs(), self.floating()
        stack.update(version("two", True), disable_rollback=False, wait=False)
        stack.wait("ROLLBACK_COMPLETE")
        self.assertEqual((first, outputs, floating), (ids(), stack.outputs(), self.floating()))

        stack.update(version("two", False))
        self.assertEqual(set(), first & ids())
        self.assertEqual({new[1]: new[0] for new in stack.outputs().values()}, self.floating())
        self.assertEqual(set(floating), set(self.floating()))
        stack.delete()
        self.assert_nothing_left(given)

    def test_servers_that_start_together_share_out_one_free_address_and_a_crash_leaks_none(self):
        spare = self.spare("public")
        racer = server(floating_ip_pools=["public"]) | {"depends_on": "gate"}
        racers = dict.fromkeys(("a", "b", "c"), racer)
        stack = self.create_stack(template(gate={"type": "OS::Heat::None"}, **racers))
        leads_to = {public: private for private, public in stack.outputs().values()}
        self.assertEqual((3, leads_to), (len(leads_to), self.floating()))
        self.assertIn(spare, leads_to)

        racer["properties"]["floating_ip_pools"] = ["public", "public-2"]
        log = self.requests_to("neutron")
        stack.update(wait=False)
        self.wait_for(lambda: log.count("POST", "floatingips"), "an allocation")
        self.crash_engine()
        stack.delete()
        self.assert_nothing_left(spare)

    def test_neutron_refuses_the_loser_of_a_race_for_an_address_that_was_never_used(self):
        self.spare("public")
        ports = []
        for _ in range(2):
            made = self.neutron.create_port(network_id=self.networks["private"])
            self.addCleanup(self.neutron.delete_port, made["id"], ignore_missing=False)
            ports.append(made)
        neutron = Neutron(self.member.session, self.member.project_id)
        [seen] = neutron.floating_ips()
        self.assertEqual(0, seen.revision)
        neutron.change(seen, port_id=ports[0]["id"])
        error = self.assertRaises(RemoteError, neutron.change, seen, port_id=ports[1]["id"])
        self.assertEqual((412, True), (error.status, error.transient))

        # What a repeat of an allocation is told when the first has landed late.
        [fixed], mark = fixed_ips(ports[:1]), marks.make("a" * 36, "b" * 36)
        error = self.assertRaises(RemoteError, neutron.allocate, seen.network_id, fixed, mark)
        self.assertEqual((409, True), (error.status, error.transient))

    def test_a_network_in_the_same_stack_is_routed_before_and_unrouted_after(self):
        def neutron(kind, **properties):
            return {"type": f"OS::Neutron::{kind}", "properties": properties}

        net, subnet, router = ({"get_resource": name} for name in ("net", "subnet", "router"))
        resources = {
            "net": neutron("Net"),
            "subnet": neutron("Subnet", network=net, cidr="10.7.0.0/24"),
            "router": neutron("Router", external_gateway_info={"network": "public-2"}),
            "route": neutron("RouterInterface", router=router, subnet=subnet),
            "server": server(networks=[{"network": net}], floating_ip_pools=["public"]),
        }
        stack = self.create_stack(template(**resources), fails=True)
        self.assertIn("no router joins its subnet to that external network", stack.reason)
        first = stack.physical_id("server")
        resources["server"] = server(networks=[{"network": net}], auto_floating_ip=True)
        stack.update(template(**resources))
        private, public = stack.outputs()["server"]
        self.assertEqual((first, {public: private}), (stack.physical_id("server"), self.floating()))
        self.assertTrue(public.startswith("198.51.100."))
        stack.delete()
        self.assert_nothing_left()

    def start_command(self, *arguments):
        """``heat-plugins stack`` as the member."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("OS_")}
        command = subprocess.Popen(
            [sys.executable, "-m", "heat_plugins", "stack", *map(str, arguments), "-q", "-fjson"],
            env=inherited | self.member.account.environment() | {"no_proxy": "127.0.0.1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(command.__exit__, None, None, None)
        self.addCleanup(command.kill)
        return command

    def result(self, command):
        output, errors = command.communicate(timeout=600)
        self.assertEqual(0, command.returncode, output + errors)
        return json.loads(output)

    def boot(self, user_data):
        """Run a server's script, with nothing on its path but curl and a pretended apt-get."""
        programs = Path(self.useFixture(fixtures.TempDir()).path)
        (programs / "curl").symlink_to(shutil.which("curl"))
        (programs / "apt-get").write_text("#!/bin/sh\n")
        (programs / "apt-get").chmod(0o700)
        script = ["/bin/sh", "-ec", user_data]
        subprocess.run(script, env={"PATH": str(programs)}, check=True, capture_output=True)

    def test_the_hybrid_example_is_made_once_and_removed_once(self):
        simulator, name = self.simulator, f"hybrid-{uuid.uuid4().hex[:8]}"
        for machine in simulator.machines():
            self.maas.request("PUT", f"machines/{machine['system_id']}/", pool="members")
        before, pool = simulator.snapshot(), self.create_pool(self.member)
        containers = self.member.swift.get_account()[1]
        present = ("present", name, "-t", EXAMPLES / "hybrid.yaml", f"--parameter=pool={pool.id}")
        present += ("--parameter=machines=2", "--parameter=image_name=ubuntu-24.04")
        self.addCleanup(lambda: self.result(self.start_command("absent", name)))

        def addresses():
            return sorted(member["address"] for member in self.member.balancers.members(pool.id))

        def all_booted():
            if command.poll() is not None:
                self.fail(f"it ended before any signal: {self.result(command)}")
            servers = self.nova.get("/servers?status=ACTIVE").json()["servers"]
            return len(simulator.machines("Deployed")) == 2 and servers

        command = self.start_command(*present)
        [cloud] = self.wait_for(all_booted, "two machines and a server")
        self.assertEqual([], addresses())
        # Only an admin is shown a server's user data.
        shown = self.admin.session.get(
            cloud["links"][0]["href"], headers={"OpenStack-API-Version": "compute 2.3"}
        )
        self.boot(base64.b64decode(shown.json()["server"]["OS-EXT-SRV-ATTR:user_data"]).decode())
        machines = simulator.machines("Deployed")
        for machine in machines:
            self.boot(machine["user_data"])

        first = self.result(command)
        self.assertEqual((True, "CREATE_COMPLETE"), (first["changed"], first["status"]))
        outputs, senders = first["outputs"], ["cloud", *(each["hostname"] for each in machines)]
        self.assertEqual(dict.fromkeys(senders, "serving"), json.loads(outputs["reports"]))
        self.assertEqual([outputs["cloud_address"]], list(self.floating()))
        expected = [outputs["cloud_address"], *(each["addresses"][0] for each in machines)]
        self.assertEqual(sorted(expected), addresses())
        self.assertEqual(sorted(expected[1:]), sorted(outputs["metal_addresses"]))

        logs = [self.requests_to(each) for each in ("nova", "neutron", "swift", "octavia")]
        simulator.clear_journal()
        second = self.result(self.start_command(*present))
        self.assertEqual(first | {"changed": False, "action": "none"}, second)
        methods = {request.method for log in logs for request in log.requests()}
        methods |= {request["method"] for request in simulator.journal()}
        self.assertEqual(set(), methods - {"GET", "HEAD"})

        removals = [self.result(self.start_command("absent", name)) for _ in range(2)]
        self.assertEqual([True, False], [removal["changed"] for removal in removals])
        self.assert_nothing_left()
        self.assertEqual([], addresses())
        self.assertEqual(containers, self.member.swift.get_account()[1])
        self.assertEqual(before, simulator.snapshot())

    def test_the_services_use_loopback_alone(self):
        for name in ("nova", "glance", "placement", "neutron"):
            process = psutil.Process(self.sandbox.service(name).process.pid)
            ends = [end for each in process.net_connections() for end in (each.laddr, each.raddr)]
            hosts = {ipaddress.ip_address(end.ip) for end in ends if end}
            self.assertEqual({True}, {host.is_loopback for host in hosts}, name)
