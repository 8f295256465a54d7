"""Built-in objects, what is shared with others, and secrets."""

import json

import ddt

from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.region import KEYS, PASSWORD, RegionTestCase, maas, ref
from heat_plugins.tests.harness.stack import hot
from heat_plugins.tests.harness.sweep import Create, Delete, Update, sweep

TAKE_OVER = {"if_exists": "TAKE_OVER"}


def setting(name, value, **props):
    return hot({"it": maas("Config", name=name, value=value, **props)})


@ddt.ddt
class BuiltInTest(RegionTestCase):
    def value_of(self, name):
        return self.by_hand("GET", "maas/?op=get_config", {"name": name})

    @ddt.data(
        ("enable_analytics", "no", False),
        ("enable_analytics", 0, False),
        ("enable_disk_erasing_on_release", True, True),
        ("node_timeout", "45", 45),
        ("upstream_dns", ["192.0.2.53", "192.0.2.54"], "192.0.2.53 192.0.2.54"),
        ("kernel_opts", " quiet a=b,c\n", "quiet a=b,c"),
        ("ntp_servers", "", ""),
    )
    @ddt.unpack
    def test_a_setting_is_given_as_its_type_and_restored(self, name, given, stored):
        stack = self.assertComplete(self.heat.create(setting(name, given)))
        self.assertEqual(stored, self.value_of(name))
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertAsFound()

    def test_no_fault_loses_the_earlier_value(self):
        steps = [
            Create(setting("node_timeout", 45)),
            Update(setting("node_timeout", 50)),
            Update(setting("maas_proxy_port", 8001)),
            Delete(),
        ]

        def check(run):
            if run.deleted:
                return self.assertAsFound()
            expected = [45, 50, 30][steps.index(run.operation)]
            return self.assertEqual(expected, self.value_of("node_timeout"))

        sweep(self, steps, check=check, sample=6)

    def test_a_setting_that_someone_has_changed_since_is_theirs(self):
        stack = self.heat.create(setting("node_timeout", 45))
        self.by_hand("POST", "maas/?op=set_config", {"name": "node_timeout", "value": 60})
        self.assertFailed(stack.check())
        self.assertComplete(stack.delete())
        self.assertEqual(60, self.value_of("node_timeout"))

    def test_a_refused_value_does_not_spoil_the_restoring(self):
        stack = self.heat.create(setting("node_timeout", 45))
        self.assertFailed(stack.update(setting("node_timeout", "soon")), "whole number")
        self.assertComplete(stack.delete())
        self.assertAsFound()

    def test_two_resources_cannot_hold_one_setting_and_adopt_writes_nothing(self):
        self.assertComplete(
            self.heat.create(setting("node_timeout", 9, if_exists="ADOPT")).delete()
        )
        self.assertEqual([], self.writes())
        self.heat.create(setting("node_timeout", 45))
        self.assertFailed(self.heat.create(setting("node_timeout", 50)), "another Heat resource")
        self.assertEqual(45, self.value_of("node_timeout"))

    def test_a_setting_that_maas_lacks_or_a_word_for_a_switch_is_named(self):
        self.assertFailed(self.heat.create(setting("nosuch", 1)), "no setting 'nosuch'")
        self.assertFailed(self.heat.create(setting("curtin_verbose", "maybe")), "true or false")
        self.assertEqual([], self.writes())

    def test_edits_to_what_always_exists_are_undone_whatever_the_fault(self):
        mirror = "http://mirror.example.com/ubuntu"
        template = hot(
            {
                "domain": maas("Domain", name="example.com", rename_default=True, ttl=60),
                "untagged": maas("VLAN", fabric="fabric-0", vid=0, mtu=9000),
                "zone": maas("Zone", name="default", description="Hall A", **TAKE_OVER),
                "pool": maas("ResourcePool", name="default", **TAKE_OVER),
                "apt": maas("PackageRepository", name="main_archive", url=mirror, **TAKE_OVER),
                "test": maas("Script", name="20-maas-01-install-lldpd", timeout=9, **TAKE_OVER),
            }
        )

        def check(run):
            if run.deleted:
                return self.assertAsFound()
            self.assertEqual(["example.com"], list(self.snapshot()["domains"]))
            self.assertHas("vlans", "fabric-0/0", mtu=9000)
            return self.assertHas("package-repositories", "main_archive", url=mirror)

        sweep(self, [Create(template), Delete()], check=check, sample=4)

    def test_a_property_that_is_taken_out_goes_back_to_the_earlier_value(self):
        self.by_hand("PUT", "vlans/5001/", {"mtu": 1400})
        stack = self.create(it=maas("VLAN", fabric="0", vid=0, mtu=9000))
        self.assertComplete(stack.update(hot({"it": maas("VLAN", fabric="0", vid=0)})))
        self.assertHas("vlans", "fabric-0/0", mtu=1400)

    def test_a_new_default_domain_gives_the_role_back(self):
        stack = self.create(it=maas("Domain", name="example.com.", is_default=True))
        self.assertHas("domains", "example.com", is_default=True)
        self.assertComplete(stack.delete())
        self.assertAsFound()


@ddt.ddt
class SharingTest(RegionTestCase):
    def test_deleting_a_tag_leaves_it_on_another_stacks_machine(self):
        first = self.create(tag=maas("Tag", name="gpu", machines=["node-001"]))
        second = self.create(m=maas("Machine", hostname="node-002", tags=["gpu"], **TAKE_OVER))
        self.assertComplete(second)
        self.assertComplete(first.delete())
        self.assertEqual(["gpu"], self.simulator.machine("node-002")["tags"][-1:])
        self.assertNotIn("gpu", self.simulator.machine("node-001")["tags"])
        self.assertHas("tags", "gpu", comment="")

    def test_one_tag_change_in_a_fleet_of_500_reads_a_few_machines(self):
        self.simulator.add_machines(498)
        stack = self.create(tag=maas("Tag", name="gpu", machines=["node-001", "node-400"]))
        stack.update(hot({"tag": maas("Tag", name="gpu", machines=["node-400", "node-002"])}))
        tagged = [m["hostname"] for m in self.simulator.machines() if "gpu" in m["tags"]]
        self.assertEqual(["node-002", "node-400"], tagged)
        self.assertComplete(stack.delete())
        self.assertNotIn("gpu", [tag["name"] for tag in self.by_hand("GET", "tags/")])
        self.assertLess(self.simulator.counters()["records"], 10)

    @ddt.data(("Tag", "tags"), ("Zone", "zones"), ("Fabric", "fabrics"))
    @ddt.unpack
    def test_one_that_was_made_again_by_hand_is_not_ours(self, kind, route):
        stack = self.create(it=maas(kind, name="x"))
        self.by_hand("DELETE", f"{route}/x/")
        self.by_hand("POST", f"{route}/", {"name": "x"})
        self.assertFailed(stack.update(converge=True), "exists already")
        self.assertComplete(stack.delete())
        self.assertHas(route, "x")

    def test_a_create_that_maas_refused_gives_no_claim_to_a_later_namesake(self):
        self.simulator.fault("refuse", method="POST", path="fabrics/", status=500, times=9)
        stack = self.assertFailed(self.create(it=maas("Fabric", name="x")))
        self.by_hand("POST", "fabrics/", {"name": "x"})
        self.assertComplete(stack.delete())
        self.assertHas("fabrics", "x")

    @ddt.data("Fabric", "Zone")
    def test_a_create_that_answers_500_and_happened_is_used(self, kind):
        self.simulator.fault("fail-after", method="POST", status=500)
        stack = self.assertComplete(self.create(it=maas(kind, name="x")))
        self.assertComplete(stack.delete())
        self.assertAsFound()

    @ddt.data(
        maas("DHCPSnippet", name="s", value="#"),
        maas("DNSRecord", fqdn="a.maas", rrtype="TXT", rrdata="x"),
    )
    def test_a_duplicate_from_a_late_request_is_removed(self, resource):
        faults.LateAfterLook(self.heat, lambda request: request.method == "POST")
        stack = self.assertComplete(self.create(it=resource))
        listed = self.by_hand("GET", "dhcp-snippets/") + self.by_hand("GET", "dnsresourcerecords/")
        self.assertEqual([stack["it"].id], [str(each["id"]) for each in listed])

    def test_adopt_makes_what_is_absent_and_then_owns_it(self):
        stack = self.create(it=maas("Zone", name="x", if_exists="ADOPT"))
        self.assertHas("zones", "x")
        self.assertComplete(stack.delete())
        self.assertAsFound()

    def test_taking_over_what_maas_cannot_edit_makes_it_again_or_says_so(self):
        self.by_hand(
            "POST", "reservedips/", {"ip": "192.0.2.9", "mac_address": "52:54:00:cc:00:01"}
        )
        mac = "52:54:00:cc:00:02"
        self.create(it=maas("ReservedIP", ip="192.0.2.9", mac_address=mac, **TAKE_OVER))
        self.assertHas("reservedips", "192.0.2.9", mac_address=mac)
        stack = self.create(it=maas("User", username="other", is_superuser=True, **TAKE_OVER))
        self.assertFailed(stack, "is_superuser: MAAS cannot change it")

    def test_a_rolled_back_take_over_leaves_it_adopted(self):
        self.by_hand("POST", "zones/", {"name": "x", "description": "theirs"})
        found = self.snapshot()
        stack = self.create(it=maas("Zone", name="x", if_exists="ADOPT"))
        doomed = maas("VLAN", fabric="nosuch", vid=1) | {"depends_on": "it"}
        stack.update(hot({"it": maas("Zone", name="x", **TAKE_OVER), "no": doomed}), rollback=True)
        self.assertComplete(stack, "ROLLBACK")
        self.assertComplete(stack.delete())
        self.assertAsFound(found)

    def test_what_a_deleted_stack_retained_can_be_taken_over(self):
        self.create(it=maas("Zone", name="x") | {"deletion_policy": "Retain"}).delete()
        self.assertComplete(self.create(it=maas("Zone", name="x", **TAKE_OVER)).delete())
        self.assertAsFound()

    def test_an_abandoned_stack_is_adopted_with_what_it_must_restore(self):
        template = hot(
            {"a": maas("Fabric", name="x"), "b": maas("VLAN", fabric="0", vid=0, mtu=900)}
        )
        data = self.heat.create(template).abandon()
        self.assertComplete(self.assertComplete(self.heat.create(template, adopt=data)).delete())
        self.assertAsFound()

    def test_another_region_has_its_own_objects(self):
        east = self.add_maas("east").control
        self.create(it=maas("Fabric", name="x"))
        east.call("POST", "fabrics/", {"name": "x"})
        stack = self.create(it=maas("Fabric", name="x", region="east", **TAKE_OVER))
        self.assertComplete(stack.delete())
        self.assertEqual(["fabric-0"], list(east.snapshot()["fabrics"]))
        self.assertHas("fabrics", "x")


class DnsTest(RegionTestCase):
    def test_addresses_and_other_records_share_a_name_and_leave_nothing(self):
        def records(*addresses):
            return hot(
                {
                    "zone": maas("Domain", name="example.com"),
                    "a": maas("DNSRecord", fqdn="example.com", rrdata=" ".join(addresses)),
                    "same": maas("DNSRecord", fqdn="www.example.com", rrdata=addresses[0]),
                    "mx": maas(
                        "DNSRecord", name="@", domain=ref("zone"), rrtype="MX", rrdata="1 a"
                    ),
                    "srv": maas(
                        "DNSRecord", fqdn="_x._tcp.example.com", rrtype="SRV", rrdata="0 0 80 www"
                    ),
                }
            )

        stack = self.assertComplete(self.heat.create(records("192.0.2.80", "192.0.2.81")))
        self.assertComplete(stack.update(records("192.0.2.82")))
        reserved = [each["ip"] for each in self.by_hand("GET", "ipaddresses/")]
        self.assertEqual(["192.0.2.82"], reserved)
        self.assertComplete(stack.delete())
        self.assertAsFound()

    def test_someone_elses_record_and_reservation_outlive_ours(self):
        self.by_hand("POST", "ipaddresses/?op=reserve", {"ip": "192.0.2.80"})
        self.by_hand(
            "POST", "dnsresourcerecords/", {"fqdn": "a.maas", "rrtype": "TXT", "rrdata": "x"}
        )
        theirs = self.snapshot()
        stack = self.create(it=maas("DNSRecord", name="a", ip_addresses=["192.0.2.80"], ttl=5))
        self.assertComplete(self.assertComplete(stack).delete())
        self.assertAsFound(theirs)

    def test_addresses_become_an_alias_under_the_same_name(self):
        stack = self.create(it=maas("DNSRecord", name="www", rrdata="192.0.2.80"))
        alias = maas("DNSRecord", name="www", rrtype="CNAME", rrdata="other")
        self.assertComplete(stack.update(hot({"it": alias})))
        self.assertEqual("other", stack.attribute("it", "rrdata"))
        self.assertComplete(stack.delete())
        self.assertAsFound()


class SecretTest(RegionTestCase):
    def assertHidden(self, stack, *secrets):
        seen = [stack.reason, self.heat.log, str(stack.events_in_full())]
        for each in stack.resources:
            seen += [each.data["heat_plugins"], json.dumps(stack.attribute(each.name, "show"))]
        plain = self.heat.database.rows("SELECT value FROM resource_data WHERE NOT redact")
        for secret in secrets:
            self.assertNotIn(secret, "\n".join([*seen, *(row[0] for row in plain)]))

    def test_passwords_and_keys_are_not_shown_logged_or_stored_in_the_clear(self):
        self.by_hand("POST", "maas/?op=set_config", {"name": "vcenter_password", "value": "old-pw"})
        url = "http://user:url-pw@repo.example.com/"
        stack = self.create(
            user=maas("User", username="ann", email="ann@example.com", password=PASSWORD),
            setting=maas("Config", name="vcenter_password", value="new-pw"),
            proxy=maas("Config", name="http_proxy", value=url),
            repo=maas("PackageRepository", name="r", url=url, key="signing-key"),
            unsigned=maas("PackageRepository", name="u", url=url),
            source=maas("BootSource", url=url, keyring_data="a2V5cmluZw=="),
            snippet=maas("DHCPSnippet", name="s", value='key k { secret "tsig-pw"; }'),
            ssh=maas("SSHKey", key=KEYS[0]),
        )
        self.assertComplete(stack)
        self.by_hand("PUT", "package-repositories/r/", {"key": "", "url": "http://example.com/"})
        self.assertFailed(stack.check())
        self.assertIn("has another key", stack["repo"].reason)
        self.assertHidden(
            stack, PASSWORD, "old-pw", "new-pw", "url-pw", "signing-key", "a2V5cmluZw", "tsig-pw"
        )
        self.assertHidden(stack, KEYS[0].split()[1])

    def test_an_account_cannot_change_and_a_taken_address_is_named(self):
        def user(**changes):
            props = {"username": "ann", "email": "ann@example.com", "password": PASSWORD}
            return hot({"it": maas("User", **props | changes)})

        stack = self.heat.create(user())
        for name, value in (("password", "other-pw"), ("email", "a@b"), ("is_superuser", True)):
            self.assertFailed(stack.update(user(**{name: value})), f"{name}: MAAS cannot change")
        self.assertFailed(stack.update(user(password="other-pw")), "password: MAAS cannot change")
        self.assertHidden(stack, PASSWORD, "other-pw")
        self.assertComplete(stack.update(user()))
        self.assertFailed(self.heat.create(user(username="bo")), "email: user ann has that")
