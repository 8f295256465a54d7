"""The order in which Heat takes the MAAS resources of one stack."""

import ddt
from heat.engine import properties, resource
from hypothesis import given, settings, strategies

from heat_plugins.maas import ordering
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.stack import hot

PROPERTIES = [
    "name",
    "hostname",
    "pxe_mac",
    "machine",
    "machines",
    "parent",
    "parents",
    "node",
    "tags",
    "status",
    "count",
]
KINDS = sorted(
    {kind for rule in ordering.AFTER_ALL + ordering.AFTER_SAME_MACHINE for kind in sum(rule, ())}
)


def maas(kind, depends_on=(), **props):
    return {"type": f"Test::{kind}", "properties": props, "depends_on": list(depends_on)}


def ref(name):
    return {"get_resource": name}


@ddt.ddt
class OrderingTest(EngineTestCase):
    """Stand-ins carry the types' names and ask MAAS nothing, so only the graph is at stake."""

    def reset(self):
        super().reset()
        case = self

        class StandIn(resource.Resource):
            properties_schema = {name: properties.Schema("Any") for name in PROPERTIES}

            def add_dependencies(self, deps):
                ordering.add_dependencies(self, deps)
                case.deps = deps

        for kind in KINDS:
            members = {"TYPE_NAME": f"OS::MAAS::{kind}"}
            self.heat.register(f"Test::{kind}", type(kind, (StandIn,), members))

    def graph(self, resources, parameters=None):
        """What each resource waits for, directly or not. Heat refuses a cycle."""
        self.heat.validate(hot(resources, parameters=parameters))
        waits = {}
        for each in self.deps:
            direct = [other.name for other in self.deps.requires(each)]
            waits[each.name] = set(direct).union(*(waits[name] for name in direct))
        return waits

    def test_a_network_is_built_from_the_fabric_up_to_dhcp(self):
        chain = ["Fabric", "VLAN", "Subnet", "IPRange", "VLANDHCP", "Machine", "Deployment"]
        waits = self.graph({kind: maas(kind) for kind in reversed(chain)})
        self.assertEqual({kind: set(chain[:i]) for i, kind in enumerate(chain)}, waits)

    @ddt.data(
        ref("one"),
        {"get_attr": ["one", "show"]},
        {"get_param": "host"},
        "Node-1.example.com",
        "52-54-00-00-00-01",
    )
    def test_a_deployment_waits_for_its_own_machines_links_however_it_is_named(self, machine):
        resources = {
            "one": maas("Machine", hostname="node-1", pxe_mac="52:54:00:00:00:01"),
            "two": maas("Machine", hostname="node-2", pxe_mac="52:54:00:00:00:02"),
            "bond": maas("Interface", machine=ref("one")),
            "link": maas("InterfaceLink", machine="node-1"),
            "other_link": maas("InterfaceLink", machine=ref("two")),
            "server": maas("Deployment", machine=machine),
            "group": maas("DeploymentGroup", machines=["node-9", {"machine": machine}]),
        }
        waits = self.graph(resources, {"host": {"type": "string", "default": "node-1"}})
        self.assertEqual({"one", "bond"}, waits["link"])
        self.assertEqual({"one", "bond", "link"}, waits["server"])
        self.assertEqual({"one", "bond", "link"}, waits["group"])

    def test_names_that_only_maas_can_compare_are_taken_to_be_one_machine(self):
        waits = self.graph(
            {
                "by_id": maas("InterfaceLink", machine="gdgd3a"),
                "by_mac": maas("InterfaceLink", machine="52:54:00:00:00:01"),
                "other_host": maas("InterfaceLink", machine="node-2"),
                "server": maas("Deployment", machine="node-1"),
            }
        )
        self.assertEqual({"by_id", "by_mac"}, waits["server"])

    def test_a_deployment_that_picks_its_machine_waits_for_all_of_them(self):
        resources = {
            "machine": maas("Machine"),
            "link": maas("InterfaceLink", machine="node-1"),
            "tag": maas("Tag", machines=["node-1"]),
            "image": maas("BootResource"),
        }
        waits = self.graph(resources | {"group": maas("DeploymentGroup", count=2)})
        self.assertEqual(set(resources), waits["group"])

    def test_an_interface_waits_for_its_parents(self):
        waits = self.graph(
            {
                "bridge": maas("Interface", machine="node-1", name="br0", parent="bond0.42"),
                "vlan": maas("Interface", machine="node-1", parent="bond0"),
                "bond": maas("Interface", machine="node-1", name="bond0", parents=["a", "b"]),
                "elsewhere": maas("Interface", machine="node-2", name="bond0"),
            }
        )
        self.assertEqual({"vlan", "bond"}, waits["bridge"])
        self.assertEqual(set(), waits["bond"])

    def test_the_proxy_is_set_before_images_and_the_default_release_after(self):
        waits = self.graph(
            {
                "release": maas("Config", name="default_distro_series"),
                "images": maas("BootSourceSelection"),
                "proxy": maas("Config", name="http_proxy"),
            }
        )
        self.assertEqual(
            {"release": {"images", "proxy"}, "images": {"proxy"}, "proxy": set()}, waits
        )

    @ddt.data(("Ready", "server", "wait"), ("Deployed", "wait", "server"))
    @ddt.unpack
    def test_a_wait_comes_where_its_status_does(self, status, later, earlier):
        wait = maas("MachineWait", machines=["node-1"], status=status)
        waits = self.graph({"wait": wait, "server": maas("Deployment", machine="node-1")})
        self.assertEqual({later: {earlier}, earlier: set()}, waits)

    def test_the_templates_own_order_wins(self):
        waits = self.graph({"dhcp": maas("VLANDHCP"), "range": maas("IPRange", ["dhcp"])})
        self.assertEqual({"dhcp": set(), "range": {"dhcp"}}, waits)

    def test_an_external_resource_waits_for_nothing(self):
        external = {"type": "Test::Subnet", "external_id": "1"}
        self.patch(resource.Resource, "validate_external", lambda self: None)
        waits = self.graph({"vlan": maas("VLAN"), "subnet": external, "range": maas("IPRange")})
        self.assertEqual(set(), waits["subnet"])
        self.assertIn("subnet", waits["range"])

    def test_the_graph_of_a_large_stack_grows_with_its_size_not_its_square(self):
        resources = {f"subnet{i}": maas("Subnet") for i in range(40)}
        for i in range(100):
            resources[f"machine{i}"] = maas("Machine", hostname=f"node-{i}")
            resources[f"link{i}"] = maas("InterfaceLink", machine=f"node-{i}")
            resources[f"server{i}"] = maas("Deployment")
        waits = self.graph(resources)
        self.assertLess(len(list(self.deps.graph().edges())), 3 * len(resources))
        self.assertEqual(240, len(waits["server7"]))
        self.assertEqual(41, len(waits["link7"]))

    def test_no_template_gets_a_cycle(self):
        machine = strategies.sampled_from([None, "node-1", "gdgd3a", "52:54:00:00:00:01"])
        entry = strategies.tuples(
            strategies.sampled_from(KINDS), machine, strategies.sets(strategies.integers(0, 11))
        )
        self.patch(ordering, "_MOST_DIRECT_EDGES", 1)

        @settings(max_examples=40, derandomize=True, deadline=None, database=None)
        @given(strategies.lists(entry, min_size=2, max_size=12))
        def check(entries):
            resources = {
                f"r{i}": maas(
                    kind,
                    [f"r{j}" for j in after if j < i],
                    **dict.fromkeys(("machine", "machines", "hostname", "node", "parent"), name),
                )
                for i, (kind, name, after) in enumerate(entries)
            }
            self.assertEqual(set(resources), set(self.graph(resources)))

        check()
