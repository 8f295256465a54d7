"""Where MAAS damages, respells or keeps what a request did not mean it to."""

import itertools

import ddt

from heat_plugins import catalog
from heat_plugins.maas.objects import settings
from heat_plugins.sandbox.maas.model import settings as simulated
from heat_plugins.tests.harness.region import PASSWORD, RegionTestCase, maas
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.sweep import Create, Delete, Update, sweep

TAKE_OVER = {"if_exists": "TAKE_OVER"}
FORWARDING = {"authoritative": False, "forward_dns_servers": ["192.0.2.53"]}
KEEPER = "retired-forwarders.invalid"


def one(kind, /, **props):
    return hot({"it": maas(kind, **props)})


class PartialEditTest(RegionTestCase):
    def test_a_snippet_keeps_its_text_through_an_edit_and_a_hand_back(self):
        self.by_hand("POST", "dhcp-snippets/", {"name": "s", "value": "option x 1;"})
        snippet = {"name": "s", "value": "option x 1;"}
        stack = self.assertComplete(self.heat.create(one("DHCPSnippet", **snippet, **TAKE_OVER)))
        self.assertComplete(stack.update(one("DHCPSnippet", **snippet, enabled=False, **TAKE_OVER)))
        self.assertComplete(stack.update(one("DHCPSnippet", **snippet, if_exists="ADOPT")))
        self.assertHas("dhcp-snippets", "s", value="option x 1;", description="")

    def test_a_snippet_moves_to_a_range_of_another_subnet(self):
        def snippet(subnet, start):
            return one("DHCPSnippet", name="s", value="#", subnet=subnet, iprange=start)

        stack = self.heat.create(snippet("192.0.2.0/24", "192.0.2.200"))
        self.assertComplete(stack.update(snippet("198.51.100.0/24", "198.51.100.200")))
        self.assertHas("dhcp-snippets", "s", subnet="198.51.100.0/24")

    def test_a_source_keeps_a_keyring_that_the_template_does_not_have(self):
        url = "http://mirror.example.com/"
        stack = self.heat.create(one("BootSource", url=f"{url}a/", keyring_data="YWJj"))
        self.assertComplete(stack.update(one("BootSource", url=f"{url}b/", keyring_data="YWJj")))
        self.assertComplete(stack.update(one("BootSource", url=f"{url}c/")))
        self.assertHas("boot-sources", f"{url}c/", keyring_data="YWJj")

    def test_a_subnet_keeps_the_boot_methods_that_someone_has_disabled(self):
        disabled = {"disabled_boot_architectures": "ipxe,pxe"}
        self.by_hand("POST", "subnets/", {"cidr": "10.0.0.0/8"} | disabled)
        self.assertComplete(self.heat.create(one("Subnet", cidr="10.0.0.0/8", **TAKE_OVER)))
        self.assertHas("subnets", "10.0.0.0/8", disabled_boot_architectures=["ipxe", "pxe"])

    def test_an_archive_as_a_setting_keeps_its_architectures_and_is_restored(self):
        self.by_hand("PUT", "package-repositories/main_archive/", {"arches": "amd64"})
        found, url = self.snapshot(), "http://mirror.example.com/ubuntu"
        stack = self.assertComplete(self.heat.create(one("Config", name="main_archive", value=url)))
        self.assertHas("package-repositories", "main_archive", url=url, arches=["amd64"])
        self.assertComplete(stack.delete())
        self.assertAsFound(found)

    def test_the_importers_know_every_setting_that_maas_answers_for(self):
        for name in settings.NAMES:
            self.by_hand("GET", "maas/?op=get_config", {"name": name})
        self.assertEqual(set(), {*simulated.DEFAULTS, *simulated.ARCHIVES} - {*settings.NAMES})


@ddt.ddt
class SpellingTest(RegionTestCase):
    @ddt.data(
        one("Config", name="remote_syslog", value="192.0.2.9"),
        one("Config", name="remote_syslog", value="Logs.Example.com:601"),
        one("Config", name="remote_syslog", value="2001:db8::9"),
        one("Config", name="ntp_servers", value="2001:DB8:0::1,ntp.example.com"),
        one("Config", name="http_proxy", value="proxy.example.com"),
        one("User", username="al", email="Al@Example.COM", password=PASSWORD),
        one("Script", name="s", script="#!/bin/sh\r\necho a\r\n"),
        one("DHCPSnippet", name="s", value="a;\r\nb;"),
        one("BootSource", url="HTTP://mirror.example.com/"),
        one("PackageRepository", name="r", url="repo.example.com/ubuntu"),
    )
    def test_a_value_that_maas_respells_is_no_drift(self, template):
        stack = self.assertComplete(self.heat.create(template))
        self.assertComplete(stack.check())
        self.simulator.clear_journal()
        self.assertComplete(stack.update(converge=True))
        self.assertEqual([], self.writes())
        self.assertComplete(stack.delete())
        self.assertAsFound()

    def test_a_setting_is_restored_after_a_create_that_maas_spelt_in_an_unknown_way(self):
        def shout(request, send):
            reply = send()
            config = self.maas.world.config
            config["theme"] = config["theme"].upper()
            return reply

        self.heat.network.intercept(shout)
        stack = self.heat.create(one("Config", name="theme", value="sage"))
        self.assertFailed(stack, "MAAS accepted the change")
        self.assertComplete(stack.delete())
        self.assertAsFound()

    def test_a_duplicate_is_named_however_it_is_spelt(self):
        def user(name, email):
            return self.heat.create(one("User", username=name, email=email, password=PASSWORD))

        self.assertFailed(user("al", "other@EXAMPLE.com"), "email: user other has that address")
        self.assertFailed(user("al", "node-init-user@localhost"), "user maas-init-node has")
        self.assertFailed(user("maas-init-node", "a@example.com"), "MAAS's own accounts")


@ddt.ddt
class ImpossibleValueTest(RegionTestCase):
    @ddt.data(
        ("DNSRecord", {"name": "a.b", "rrdata": "192.0.2.7"}, "first dot a Domain"),
        ("DNSRecord", {"name": "*.b", "rrdata": "192.0.2.7"}, "name: MAAS cannot give"),
        ("DNSRecord", {"fqdn": "_x.maas", "rrdata": "192.0.2.7"}, "fqdn: MAAS cannot give"),
        ("Script", {"name": "s", "script": "#!/bin/sh", "type": "deployment"}, "type: MAAS's API"),
        ("Subnet", {"cidr": "10.0.0.0/8", "disabled_boot_architectures": ["00:00"]}, "such as pxe"),
    )
    @ddt.unpack
    def test_it_is_refused_at_validation(self, kind, props, phrase):
        self.assertRefused(phrase, self.heat.create, one(kind, **props))

    def test_a_dotted_name_within_an_fqdn_is_refused_before_any_write(self):
        stack = self.heat.create(one("DNSRecord", fqdn="a.b.maas", rrdata="192.0.2.7"))
        self.assertFailed(stack, "fqdn: MAAS cannot give addresses to 'a.b'")
        self.assertEqual([], self.writes())

    def test_a_fabrics_class_stays_when_taken_out_and_cannot_be_emptied(self):
        stack = self.heat.create(one("Fabric", name="f", description="x", class_type="10g"))
        emptied = one("Fabric", name="f", class_type="")
        self.assertFailed(stack.update(emptied), "class_type: MAAS cannot empty it")
        self.assertComplete(stack.update(one("Fabric", name="f")))
        self.assertHas("fabrics", "f", class_type="10g")
        self.assertIn("Left the class_type", " ".join(each.reason for each in stack.events()))

    def test_our_repository_is_made_again_to_lose_a_list_but_one_taken_over_is_not(self):
        repository = {"url": "http://repo.example.com/", "components": ["main"]}
        stack = self.heat.create(one("PackageRepository", name="a", **repository))
        self.assertComplete(
            stack.update(one("PackageRepository", name="a", **repository | {"components": []}))
        )
        self.assertHas("package-repositories", "a", components=[])
        self.by_hand("POST", "package-repositories/", {"name": "b", "key": "k"} | repository)
        emptied = repository | {"components": []} | TAKE_OVER
        stack = self.heat.create(one("PackageRepository", name="b", **emptied))
        self.assertFailed(stack, "components: MAAS cannot empty it")
        self.assertHas("package-repositories", "b", components=["main"])
        self.assertEqual("k", self.by_hand("GET", "package-repositories/b/")["key"])

    def test_a_range_that_is_handed_back_loses_the_mark(self):
        span = {"type": "reserved", "start_ip": "192.0.2.10", "end_ip": "192.0.2.20"}
        self.by_hand("POST", "ipranges/", span)
        stack = self.heat.create(one("IPRange", **span, **TAKE_OVER))
        self.assertComplete(stack.update(one("IPRange", **span, if_exists="ADOPT")))
        self.assertHas("ipranges", "192.0.2.10 192.0.2.20", comment="-")


class DomainTest(RegionTestCase):
    def assertTakesNewDomains(self):
        made = self.by_hand("POST", "domains/", {"name": "new.test"})
        self.by_hand("DELETE", f"domains/{made['id']}/")

    def test_no_fault_leaves_a_forwarder_without_a_domain(self):
        other = FORWARDING | {"forward_dns_servers": ["192.0.2.54"]}
        steps = [
            Create(one("Domain", name="a.test", **FORWARDING)),
            Update(one("Domain", name="a.test", **other)),
            Delete(),
        ]

        def check(run):
            self.assertTakesNewDomains()
            if run.deleted:
                # An engine that dies before it makes the domain leaves no forwarder to keep.
                made = any((it.method, it.status) == ("POST", 200) for it in self.heat.network.sent)
                self.assertEqual({"maas", *[KEEPER] * made}, set(self.snapshot()["domains"]))

        sweep(self, steps, check=check, sample=4)

    def test_a_forwarding_domain_becomes_authoritative_by_being_made_again(self):
        stack = self.heat.create(one("Domain", name="a.test", **FORWARDING))
        none = FORWARDING | {"forward_dns_servers": []}
        self.assertComplete(stack.update(one("Domain", name="a.test", **none)))
        self.assertComplete(stack.update(one("Domain", name="a.test")))
        self.assertHas("domains", "a.test", authoritative=True)
        self.assertTakesNewDomains()

    def test_one_with_forwarders_that_we_do_not_know_is_not_deleted(self):
        self.by_hand("POST", "domains/", {"name": "a.test"} | FORWARDING)
        stack = self.heat.create(one("Domain", name="a.test", **TAKE_OVER))
        self.assertFailed(stack.delete(), "forwarders that the template does not list", "Retain")
        self.assertHas("domains", "a.test", authoritative=False)

    def test_a_forwarder_that_someone_has_left_behind_is_explained(self):
        made = self.by_hand("POST", "domains/", {"name": "a.test"} | FORWARDING)
        self.by_hand("DELETE", f"domains/{made['id']}/")
        self.assertFailed(self.heat.create(one("Domain", name="b.test")), "has kept a forwarder")

    def test_the_activation_record_that_maas_adds_holds_no_domain_back(self):
        def set_host(host):
            self.by_hand("POST", "maas/?op=set_config", {"name": "windows_kms_host", "value": host})

        set_host("kms.example.com")
        first, second = (self.heat.create(one("Domain", name=name)) for name in ("a", "b"))
        self.assertHas("dnsresources", "_vlmcs._tcp.a")
        self.assertComplete(first.delete())
        set_host("")
        self.assertComplete(second.delete())
        self.assertEqual(["maas"], list(self.snapshot()["domains"]))


@ddt.ddt
class SharedObjectTest(RegionTestCase):
    def tag(self, *machines, **props):
        return one("Tag", **{"name": "edge", "machines": list(machines)} | TAKE_OVER | props)

    def carriers(self, name="edge"):
        return [each["hostname"] for each in self.simulator.machines() if name in each["tags"]]

    @ddt.data((0, 1), (1, 0))
    def test_two_stacks_share_a_tag_and_each_delete_leaves_the_others(self, order):
        hosts = ["node-001", "node-002"]
        stacks = [self.assertComplete(self.heat.create(self.tag(host))) for host in hosts]
        self.assertEqual(hosts, self.carriers())
        for stack in stacks:
            self.assertComplete(stack.check())
        first, last = order
        self.assertComplete(stacks[first].delete())
        self.assertEqual([hosts[last]], self.carriers())
        self.assertComplete(stacks[last].check())
        self.assertComplete(stacks[last].delete())
        self.assertAsFound()

    def test_a_machine_that_both_list_keeps_the_tag_and_a_new_name_is_ones_own(self):
        first = self.heat.create(self.tag("node-001", "node-002"))
        second = self.heat.create(self.tag("node-002"))
        self.assertComplete(first.update(self.tag("node-001", "node-002", name="core")))
        self.assertEqual(["node-002"], self.carriers())
        self.assertEqual(["node-001", "node-002"], self.carriers("core"))
        self.assertComplete(second.update(self.tag("node-002", kernel_opts="quiet")))
        self.assertHas("tags", "edge", kernel_opts="quiet")

    def test_a_sharer_cannot_change_the_holders_kernel_options(self):
        self.heat.create(self.tag("node-001"))
        stack = self.heat.create(self.tag("node-002", kernel_opts="quiet"))
        self.assertFailed(stack, "kernel_opts: differs", "shared with another Heat resource")
        self.assertComplete(stack.delete())
        self.assertEqual(["node-001"], self.carriers())

    def test_what_an_importer_cannot_see_to_be_held_is_adopted_but_not_taken_over(self):
        self.heat.create(one("Fabric", name="f"))
        stack = self.assertComplete(self.heat.create(one("Fabric", name="f", if_exists="ADOPT")))
        self.assertFailed(stack.update(one("Fabric", name="f", **TAKE_OVER)), "another Heat")
        self.assertComplete(stack.delete())
        self.assertHas("fabrics", "f")


class OlderMaasTest(RegionTestCase):
    maas_options = {"machines": 2, "version": "3.5"}

    def test_a_subnet_is_deleted_and_a_reserved_ip_says_what_it_needs(self):
        self.assertComplete(self.heat.create(one("Subnet", cidr="10.0.0.0/8")).delete())
        stack = self.heat.create(one("ReservedIP", ip="192.0.2.9", mac_address="52:54:00:cc:00:01"))
        self.assertFailed(stack, "came with MAAS 3.6")
        self.assertComplete(stack.delete())
        self.assertAsFound()


class DescriptionTest(RegionTestCase):
    def test_heat_makes_a_template_for_every_type(self):
        for name, kind in itertools.product(catalog.resource_types(), ("hot", "cfn")):
            template = self.heat.call("generate_template", type_name=name, template_type=kind)
            self.assertIn(name, str(template))

    def test_a_parameter_can_be_held_to_the_tags_of_maas(self):
        self.by_hand("POST", "tags/", {"name": "gpu"})
        tag = {"type": "string", "constraints": [{"custom_constraint": "maas.tag"}]}
        template = hot({}, parameters={"tag": tag})
        self.assertComplete(self.heat.create(template, parameters={"tag": "gpu"}))
        self.assertRefused("nosuch", self.heat.create, template, parameters={"tag": "nosuch"})
