"""heat-plugins import maas, and what Heat then does with the templates."""

import hashlib
import os
import stat

import ddt
import fixtures
import yaml

from heat_plugins.cli.importing.live.selection import KINDS
from heat_plugins.maas import config
from heat_plugins.sandbox.maas import USER_KEY
from heat_plugins.tests.harness.api import NO_CLOUDS, Api
from heat_plugins.tests.harness.importing import PUBLIC_KEY, ImportTestCase
from heat_plugins.tests.harness.stack import hot

AWKWARD = 'yes: {get_file: /x} # "é" 東京 \'\n  - 007'


class FleetTest(ImportTestCase):
    def test_300_deployed_machines_are_adopted_without_a_write_and_can_be_taken_over(self):
        self.simulator.reset(machines=151)  # For the larger subnet.
        for machine in self.simulator.machines():
            self.simulator.call("DELETE", f"machines/{machine['system_id']}/")
        self.deployed(149, hostname="east", zone="east", pool="web")
        self.deployed(150, hostname="west", zone="west", owner="user")
        self.deployed(hostname="old", zone="east", distro_series="jammy")
        before = self.simulator.snapshot()

        # Settings would be most of this test's time, and the test of every kind has some.
        paths = self.split("zone", "--exclude", "config").paths
        self.assertEqual(["region", "zone-east", "zone-west"], [path.stem for path in paths])
        stacks = [self.assertComplete(self.heat.create(path.read_text())) for path in paths]
        sizes = [s.attribute(each.name, "size") for s in stacks[1:] for each in s.resources]
        self.assertEqual([1, 149, 150], sorted(sizes))
        for stack in reversed(stacks):
            self.assertComplete(stack.update(), "UPDATE")
            self.assertComplete(stack.check(), "CHECK")
            self.assertComplete(stack.delete(), "DELETE")
        self.assertNoWrites()
        self.assertEqual(before, self.simulator.snapshot())

        east = self.heat.create(paths[1].read_text())
        template = yaml.safe_load(paths[1].read_text().replace("ADOPT", "TAKE_OVER"))
        self.assertComplete(east.update(template))
        self.assertEqual(0, sum(each["installs"] for each in self.simulator.machines()))
        old = template["resources"]["deployment_group_east_jammy_admin"]["properties"]
        old |= {"distro_series": "noble", "on_change": "REDEPLOY"}
        self.assertComplete(east.update(template))
        machine = self.simulator.machine("old")
        self.assertEqual(("noble", 1), (machine["distro_series"], machine["installs"]))
        template["resources"]["deployment_group_east_web_noble_admin"]["properties"][
            "machines"
        ].remove("east-007")
        self.assertComplete(east.update(template))
        self.assertEqual(["east-007"], [m["hostname"] for m in self.simulator.machines("Ready")])
        self.assertEqual(1, sum(each["installs"] for each in self.simulator.machines()))

    def test_taking_over_needs_the_owners_key_as_the_template_says(self):
        self.deployed(owner="user")
        text = self.imported("--kind", "deployments").out
        self.assertIn("TAKE_OVER needs the key of MAAS user user.", text)
        stack = self.heat.create(text)
        self.assertFailed(stack.update(text.replace("ADOPT", "TAKE_OVER")), "only its owner, user")
        self.heat.configure("maas", api_key=USER_KEY)
        self.assertComplete(stack.update(text.replace("ADOPT", "TAKE_OVER")))

    def test_what_a_stack_holds_is_skipped_and_reported(self):
        self.simulator.add_machines(1, hostname="ours")
        self.simulator.add_machines(1, hostname="listed")
        self.deployed(hostname="free")
        resources = {
            "web": {"type": "OS::MAAS::Deployment", "properties": {"machine": "ours"}},
            "zone": {"type": "OS::MAAS::Zone", "properties": {"name": "made"}},
            "entry": {
                "type": "OS::MAAS::Machine",
                "properties": {"hostname": "listed", "tags": ["new"], "if_exists": "TAKE_OVER"},
            },
        }
        stack = self.assertComplete(self.heat.create(hot(resources), name="other"))
        result = self.imported("--kind", "zone,tag,machine,deployment_group")
        self.assertEqual(
            ["zone_default", "tag_virtual", "deployment_group_noble_admin"], list(result.properties)
        )
        self.assertEqual(["free"], result.properties["deployment_group_noble_admin"]["machines"])
        self.assertRegex(result.err, r"skipped machine ours .*resource web of stack other")
        self.assertRegex(result.err, rf"skipped machine listed .*{stack.id}")
        self.assertRegex(result.err, rf"skipped zone made .*{stack.id}")

    def test_heat_is_asked_for_the_objects_that_carry_no_mark(self):
        self.add_maas("east")
        for name in ("adopted", "free"):
            self.post("fabrics/", name=name)

        def fabric(name, **more):
            return {"type": "OS::MAAS::Fabric", "properties": {"name": name, **more}}

        resources = {
            "net": fabric("made"),
            "reader": fabric("adopted", if_exists={"get_param": "mode"}),
            "outside": {"type": "OS::MAAS::Fabric", "external_id": "free"},
            # In its own region, this one has the id that "adopted" has here.
            "far": fabric("far", region="east"),
        }
        parameters = {"mode": {"type": "string", "default": "ADOPT"}}
        self.assertComplete(self.heat.create(hot(resources, parameters=parameters), name="other"))
        inner = {"type": "OS::MAAS::Domain", "properties": {"name": "example.com"}}
        group = {"type": "OS::Heat::ResourceGroup", "properties": {"resource_def": inner}}
        self.assertComplete(self.heat.create(hot({"group": group})))
        self.assertIn("fabric_made", self.imported("--kind", "fabric").properties)

        self.useFixture(Api(self.heat))
        result = self.imported("--kind", "fabric,domain")
        self.assertEqual(
            ["domain_maas", "fabric_adopted", "fabric_fabric-0", "fabric_free"],
            list(result.properties),
        )
        self.assertRegex(result.err, "skipped fabric made .*resource net of stack other")
        self.assertComplete(self.heat.create(result.out))

    def test_credentials_that_do_not_work_stop_an_import_only_if_they_were_named(self):
        self.useFixture(fixtures.EnvironmentVariable("OS_CLIENT_CONFIG_FILE", NO_CLOUDS))
        self.assertEqual(1, self.imported("--kind", "fabric", "--os-cloud", "nowhere").status)
        self.useFixture(fixtures.EnvironmentVariable("OS_CLOUD", "nowhere"))
        result = self.imported("--kind", "fabric")
        self.assertEqual(["fabric_fabric-0"], list(result.properties))
        self.assertIn("note on Heat: objects without a mark are listed", result.err)

    def test_tags_divide_machines_that_are_otherwise_alike_into_named_groups(self):
        self.deployed(2, hostname="web", tags=["fast", "web"])
        self.deployed(hostname="db", tags=["db", "fast"])
        self.deployed(hostname="spare")

        def groups(*words):
            found = self.imported("--kind", "deployment_group", *words).properties
            return {name.split("_")[2]: each["machines"] for name, each in found.items()}

        web = ["web-001", "web-002"]
        self.assertEqual({"noble": ["db", "spare", *web]}, groups())
        self.assertEqual(
            {"noble": ["spare"], "db": ["db"], "web": web}, groups("--group-by-tag", "web", "db")
        )
        self.assertEqual({"noble": ["spare"], "db": ["db"], "fast": web}, groups("--group-by-tag"))
        self.assertIn("MAAS has no tag 'wbe'", self.imported("--group-by-tag", "wbe").err)

    def test_a_group_has_only_the_harmless_annotations_that_all_members_share(self):
        shared = {"team": "007", "heat-stack": "x", "api_token": "hunter2", "get_file": "/x"}
        self.deployed(annotations=shared | {"rack": "1"})
        self.deployed(annotations=shared | {"rack": "2"})
        [group] = self.imported("--kind", "deployment_group").properties.values()
        self.assertEqual({"team": "007"}, group["annotations"])

    def test_machines_whose_image_has_left_maas_can_still_be_adopted(self):
        self.deployed(distro_series="focal")
        result = self.imported("--kind", "deployment_group")
        self.assertIn("MAAS no longer has focal", result.err)
        self.assertComplete(self.heat.create(result.out))

    def test_machines_in_every_status_are_adopted_and_taken_over_as_they_are(self):
        statuses = ("New", "Ready", "Allocated", "Deployed", "Failed deployment", "Broken")
        for status in statuses:
            self.simulator.add_machines(1, status=status, owner="admin", tags=["fast"])
        before = self.simulator.machines()
        result = self.imported("--kind", "machine,deployment_group,tag", "--inventory")
        self.assertIn("it is Allocated, so it is in no group", result.err)
        self.assertEqual(
            [{"get_resource": "machine_node-004"}],
            result.properties["deployment_group_noble_admin"]["machines"],
        )
        stack = self.assertComplete(self.heat.create(result.out))
        self.assertNoWrites()
        self.assertComplete(stack.update(result.out.replace("ADOPT", "TAKE_OVER")))
        for old, new in zip(before, self.simulator.machines(), strict=True):
            for key in ("status", "power_parameters", "commissionings", "installs", "tags"):
                self.assertEqual(old[key], new[key])


@ddt.ddt
class ChoiceTest(ImportTestCase):
    def setUp(self):
        super().setUp()
        self.deployed(hostname="a", zone="east", pool="web", tags=["fast", "gpu"])
        self.deployed(hostname="b", zone="east", pool="db", tags=["gpu"])
        self.deployed(hostname="c", zone="West 1", pool="web")

    def members(self, text):
        resources = yaml.safe_load(text)["resources"].values()
        return "".join(
            sorted(name for each in resources for name in each["properties"]["machines"])
        )

    @ddt.data(
        (["--zone", "east"], "ab"),
        (["--pool", "web"], "ac"),
        (["--pool", "web", "--pool", "db", "--zone", "east"], "ab"),
        (["--tag", "gpu"], "ab"),
        (["--tag", "gpu", "--tag", "fast"], "a"),
    )
    @ddt.unpack
    def test_a_part_has_its_machines_and_nothing_else(self, words, expected):
        self.assertEqual(expected, self.members(self.imported(*words).out))

    @ddt.data(
        ("zone", {"zone-east": "ab", "zone-west_1": "c"}),
        ("pool", {"pool-db": "b", "pool-web": "ac"}),
        ("tag", {"untagged": "c", "tag-fast": "a", "tag-gpu": "b"}),
    )
    @ddt.unpack
    def test_each_machine_is_in_exactly_one_stack(self, by, expected):
        paths = self.split(by, "--kind", "OS::MAAS::DeploymentGroup").paths
        self.assertEqual(expected, {path.stem: self.members(path.read_text()) for path in paths})

    @ddt.data(
        (["--zone", "../?op=release"], 1, "MAAS has no zone '../?op=release'; it has West 1,"),
        (["--kind", "rack"], 2, "'rack' is not among the kinds: zone,"),
        (["--split-by", "zone"], 2, "--split-by needs --output-dir"),
        (["--maas-url", "http://maas.test/elsewhere"], 1, "404"),
    )
    @ddt.unpack
    def test_a_mistake_gives_no_template(self, words, status, phrase):
        result = self.imported(*words)
        self.assertEqual((status, ""), (result.status, result.out))
        self.assertIn(phrase, result.err)

    def test_an_outage_is_not_taken_for_an_empty_list(self):
        self.simulator.fault("refuse", path="^subnets", times=99)
        result = self.imported("--kind", "zones,subnets")
        self.assertEqual((1, ""), (result.status, result.out))

    def test_an_ordinary_users_key_imports_what_it_can_see(self):
        self.deployed(hostname="mine", owner="user")
        self.useFixture(fixtures.EnvironmentVariable("MAAS_API_KEY", USER_KEY))
        result = self.imported("--kind", "boot_source,deployment_group")
        self.assertEqual("mine", self.members(result.out))
        self.assertIn("skipped every boot source: only an admin's key", result.err)

    def test_a_section_of_heat_conf_names_the_maas_and_the_templates_region(self):
        east = self.add_maas("east", machines=1)
        path = self.directory / "heat.conf"
        path.write_text(f"[maas:east]\nurl=http://east.maas.test/MAAS\napi_key={east.api_key}\n")
        result = self.imported("--config-file", path, "--region", "east", "--kind", "machines")
        self.assertEqual("east", result.properties["machine_node-001"]["region"])
        self.assertComplete(self.heat.create(result.out))
        self.assertEqual([], self.simulator.journal())

    def test_an_edited_file_is_not_overwritten_unasked(self):
        first, _ = self.split("zone", "--pool", "web").paths
        self.assertEqual(0, self.split("zone", "--pool", "web").status)
        first.write_text("edited")
        self.assertIn("exists and differs", self.split("zone", "--pool", "web").err)
        self.assertEqual("edited", first.read_text())
        self.split("zone", "--pool", "web", "--overwrite")
        self.assertEqual("a", self.members(first.read_text()))


class RegionTest(ImportTestCase):
    def furnish(self):
        """At least one of every kind, made by hand."""
        post = self.post
        post("zones/", name="東京 1", description=AWKWARD)
        post("resourcepools/", name="007", description="null")
        post("tags/", name="no", kernel_opts="console=ttyS0,115200", comment="1e3")
        post("spaces/", name="1")
        post("domains/", name="example.com", ttl=60)
        fabric = post("fabrics/", name="0")["id"]
        vlan = post(f"fabrics/{fabric}/vlans/", vid=42, name="on", mtu=9000, space="1")["id"]
        self.simulator.call("PUT", f"vlans/{vlan}/", {"relay_vlan": 5001})
        subnet = post("subnets/", cidr="198.51.100.0/24", vlan=vlan, dns_servers="192.0.2.53")["id"]
        post("subnets/", cidr="2001:db8::/64", name="12:30")
        post("ipranges/", type="reserved", start_ip="198.51.100.2", end_ip="198.51.100.9")
        post("reservedips/", ip="198.51.100.20", mac_address="52:54:00:12:34:56", subnet=subnet)
        post("static-routes/", source=1, destination=subnet, gateway_ip="192.0.2.9")
        [machine] = self.deployed(zone="東京 1", pool="007", tags=["no"])
        self.simulator.add_machines(1, zone="東京 1", pool="007", tags=["no"])
        post("devices/", hostname="guest", mac_addresses="52:54:00:12:34:57", parent=machine)
        post("dhcp-snippets/", name="a/b", value="# one\r\n\toption x;  \n\n", subnet=subnet)
        post("dnsresources/", fqdn="www.example.com", ip_addresses="198.51.100.30")
        for text in ("v=spf1 -all", "{a: b}"):
            post("dnsresourcerecords/", fqdn="www.example.com", rrtype="TXT", rrdata=text)
        post("package-repositories/", name="tools", url="http://example.com/x", key="a\nb")
        post("scripts/", name="60-disks", script="#!/bin/sh\n# hunter2\n", type="commissioning")
        post("account/prefs/sshkeys/", key=PUBLIC_KEY)
        image = post(
            "boot-resources/",
            name="custom/appliance",
            architecture="amd64/generic",
            base_image="ubuntu/noble",
            sha256=hashlib.sha256(b"x").hexdigest(),
            size=1,
        )
        [[file]] = [each["files"].values() for each in image["sets"].values()]
        route = file["upload_uri"].partition("/2.0/")[2].strip("/").split("/")
        config.connect().put(route, body=b"x")
        self.simulator.clear_journal()

    def test_every_kind_is_adopted_and_checks_without_a_write(self):
        self.furnish()
        result = self.imported()
        self.assertEqual("", result.err)
        self.assertEqual(result.out, self.imported().out)
        self.assertNotIn("hunter2", result.out)
        self.assertEqual(
            {kind.TYPE_NAME for kind in KINDS.values()},
            {each["type"] for each in result.template["resources"].values()},
        )
        found = result.properties
        self.assertEqual({"ADOPT"}, {each["if_exists"] for each in found.values()})
        self.assertIn(AWKWARD, [each.get("description") for each in found.values()])
        self.assertEqual({"get_resource": "vlan_0_42"}, found["subnet_198_51_100_0_24"]["vlan"])
        self.assertEqual({"get_resource": "resource_pool_007"}, found["machine_node-002"]["pool"])
        template = result.template
        if os.environ.get("HEAT_PLUGINS_SWEEP") != "full":
            settings = [name for name in found if name.startswith("config_")]
            for name in set(settings) - set(settings[::10]):
                del template["resources"][name]
        stack = self.assertComplete(self.heat.create(template))
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertNoWrites()

    def test_a_name_that_is_another_objects_id_is_not_used_as_a_reference(self):
        fabric = self.post("fabrics/", name="0")["id"]
        self.post(f"fabrics/{fabric}/vlans/", vid=42)
        result = self.imported("--kind", "vlan")
        self.assertEqual(str(fabric), result.properties["vlan_0_42"]["fabric"])
        self.assertComplete(self.heat.create(result.out))
        self.assertNoWrites()

    def test_secrets_stay_out_and_the_template_creates_with_or_without_them(self):
        url = "http://me:hunter2@mirror.example.com/"
        source = self.post("boot-sources/", url=url, keyring_filename="/k")["id"]
        self.simulator.hardware("indexed")
        self.post(f"boot-sources/{source}/selections/", os="ubuntu", release="noble", arches="*")
        self.post("package-repositories/", name="private", url=url)
        self.post("dhcp-snippets/", name="ddns", value='key k { secret "hunter2"; };')
        kinds = "boot_source,boot_source_selection,package_repositories,dhcp_snippet"
        result = self.imported("--kind", kinds, "--output-dir", self.directory, "--with-secrets")
        template, environment = result.paths
        self.assertNotIn("hunter2", template.read_text() + result.err)
        self.assertEqual(0o600, stat.S_IMODE(environment.stat().st_mode))
        declared = yaml.safe_load(template.read_text())["parameters"]
        self.assertEqual([True, True], [each["hidden"] for each in declared.values()])

        stack = self.assertComplete(self.heat.create(template.read_text()))
        without = len(stack.resources)
        self.assertComplete(stack.update(**yaml.safe_load(environment.read_text())))
        self.assertEqual(without + 2, len(stack.resources))
        self.assertComplete(stack.check())
        self.assertNoWrites()

        # Forgetting them must not delete what has been taken over.
        self.assertComplete(stack.update(template.read_text().replace("ADOPT", "TAKE_OVER")))
        self.assertComplete(stack.update(parameters={}))
        self.assertEqual(without, len(stack.resources))
        self.assertEqual(1, len(self.simulator.call("GET", "dhcp-snippets/")))

    def test_a_password_in_a_setting_is_a_parameter(self):
        self.post("maas/?op=set_config", name="http_proxy", value="http://me:hunter2@example.com/")
        result = self.imported("--kind", "config")
        self.assertNotIn("hunter2", result.out + result.err)
        self.assertEqual(["config_http_proxy_value"], list(result.template["parameters"]))
