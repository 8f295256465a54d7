"""heat-plugins import terraform, and what Heat then does with the templates."""

import base64
import json
import re

import yaml

from heat_plugins.cli.importing.terraform import reader
from heat_plugins.tests.harness.import_command import run_import
from heat_plugins.tests.harness.importing import PUBLIC_KEY, ImportTestCase
from heat_plugins.tests.harness.terraform_state import EXAMPLE, State

GB = 10**9
SCRIPT = "#!/bin/sh\necho disks\n"


class TerraformTestCase(ImportTestCase):
    def converted(self, state, *words):
        path = self.directory / "terraform.tfstate"
        path.write_text(state.stored())
        return run_import("terraform", path, *words)

    def installs(self):
        return {each["hostname"]: each["installs"] for each in self.simulator.machines()}


class WholeProviderTest(TerraformTestCase):
    """Each object is made in MAAS as the provider would make it, and noted in the state."""

    def setUp(self):
        super().setUp()
        self.state = State()

    def make(self, address, path, sent, stored=None, identity="id", **options):
        record = self.simulator.call("POST", path, sent)
        self.state.add(address, record[identity], sent if stored is None else stored, **options)
        return record

    def network(self):
        make = self.make
        make("maas_space.main", "spaces/", {"name": "data"})
        fabric = make("maas_fabric.main", "fabrics/", {"name": "rack"})["id"]
        sent = {"vid": 42, "name": "data", "mtu": 9000, "space": "data"}
        stored = sent | {"fabric": str(fabric), "dhcp_on": False}
        self.vlan = make("maas_vlan.main", f"fabrics/{fabric}/vlans/", sent, stored)["id"]
        inline = {"type": "dynamic", "start_ip": "198.51.100.200", "end_ip": "198.51.100.250"}
        sent = {"cidr": "198.51.100.0/24", "name": "data", "gateway_ip": "198.51.100.1"}
        stored = sent | {"fabric": "rack", "vlan": "42", "rdns_mode": 2, "ip_ranges": [inline]}
        self.subnet = make("maas_subnet.main", "subnets/", sent | {"vlan": self.vlan}, stored)["id"]
        self.post("ipranges/", **inline)
        sent = {"type": "reserved", "start_ip": "198.51.100.2", "end_ip": "198.51.100.9"}
        make("maas_subnet_ip_range.switches", "ipranges/", sent | {"subnet": str(self.subnet)})
        sent = {"ip": "198.51.100.20", "mac_address": "52:54:00:12:34:56", "subnet": self.subnet}
        make("maas_reserved_ip.printer", "reservedips/", sent)
        route = {"gateway_ip": "198.51.100.2", "metric": 5}
        ends = {"source": "data", "destination": "192.0.2.0/24"}
        sent = route | {"source": self.subnet, "destination": 1}
        make("maas_static_route.back", "static-routes/", sent, route | ends)
        self.simulator.call("PUT", f"vlans/{self.vlan}/", {"relay_vlan": 5001})
        stored = {"fabric": fabric, "vlan": 42, "relay_vlan": 5001, "subnets": [self.subnet]}
        self.state.add("maas_vlan_dhcp.relay", f"{fabric}/42", stored)

    def region(self):
        make = self.make
        make("maas_zone.east", "zones/", {"name": "east", "description": "no: yes"})
        make("maas_resource_pool.prod", "resourcepools/", {"name": "007", "description": ""})
        make("maas_dns_domain.site", "domains/", {"name": "example.com", "authoritative": True})
        place = {"name": "www", "domain": "example.com"}
        sent = place | {"ip_addresses": "198.51.100.30"}
        stored = place | {"type": "A/AAAA", "data": "198.51.100.30", "ttl": 0}
        make("maas_dns_record.www", "dnsresources/", sent, stored)
        sent = {"fqdn": "www.example.com", "rrtype": "TXT", "rrdata": "v=spf1 -all", "ttl": 60}
        stored = {"fqdn": "www.example.com", "type": "TXT", "data": "v=spf1 -all", "ttl": 60}
        make("maas_dns_record.spf", "dnsresourcerecords/", sent, stored)
        sent = {"name": "tools", "url": "http://example.com/x", "key": "hunter2"}
        stored = sent | {"arches": ["i386", "amd64"], "enabled": True}
        make("maas_package_repository.tools", "package-repositories/", sent, stored)
        sent = {"name": "60-disks", "script": SCRIPT, "type": "commissioning"}
        stored = {"name": "60-disks", "script_type": "commissioning", "timeout": "0:00:00"}
        stored["script"] = base64.b64encode(SCRIPT.encode()).decode()
        make("maas_node_script.disks", "scripts/", sent, stored, "name")
        sent = {"url": "http://mirror.example.com/", "keyring_filename": "/k"}
        source = make("maas_boot_source.mirror", "boot-sources/", sent)["id"]
        self.heat.advance(5)  # MAAS reads a new source's index before it takes a selection.
        sent = {"os": "ubuntu", "release": "noble", "arches": ["amd64"], "labels": ["*"]}
        path = f"boot-sources/{source}/selections/"
        make("maas_boot_source_selection.noble", path, sent, sent | {"boot_source": source})
        account = {"email": "ann@example.com", "password": "hunter2"}
        sent = account | {"username": "ann", "is_superuser": 0}
        stored = account | {"name": "ann", "is_admin": False}
        make("maas_user.ann", "users/", sent, stored, "username", sensitive=[("password",)])
        stored = {"keys": [PUBLIC_KEY]}
        make("maas_ssh_keys.ops", "account/prefs/sshkeys/", {"key": PUBLIC_KEY}, stored)
        self.post("maas/?op=set_config", name="ntp_external_only", value=True)
        stored = {"key": "ntp_external_only", "value": "true"}
        self.state.add("maas_configuration.ntp", "ntp_external_only", stored)
        mac = "52:54:00:12:34:57"
        stored = {"hostname": "pdu", "network_interfaces": [{"id": 9, "mac_address": mac}]}
        sent = {"hostname": "pdu", "mac_addresses": mac}
        make("maas_device.pdu", "devices/", sent, stored, "system_id")

    def server(self, index):
        [system_id] = self.simulator.add_machines(
            hostname=f"db-{index}", zone="east", pool="007", nics=3, disks=[100 * GB] * 3
        )
        record = self.simulator.call("GET", f"machines/{system_id}/")
        power = {"power_address": f"203.0.113.{index + 1}", "power_pass": "hunter2"}
        self.simulator.call(
            "PUT", f"machines/{system_id}/", {"power_parameters": json.dumps(power)}
        )
        stored = {
            "hostname": f"db-{index}",
            "domain": "maas",
            "zone": "east",
            "pool": "007",
            "pxe_mac_address": record["boot_interface"]["mac_address"],
            "power_type": "ipmi",
            "power_parameters": json.dumps(power),
        }
        options = {"key": index, "module": "module.rack"}
        self.state.add(
            "maas_machine.db", system_id, stored, sensitive=[("power_parameters",)], **options
        )
        self.interfaces(record, options)
        self.disks(record, options)
        return system_id

    def interfaces(self, machine, options):
        path, on = f"nodes/{machine['system_id']}/interfaces/", {"machine": machine["hostname"]}
        boot, *spare = machine["interface_set"]

        def note(kind, nic, **more):
            seen = {key: nic[key] for key in ("name", "mac_address", "tags")}
            seen |= {"mtu": nic["effective_mtu"], "vlan": nic["vlan"]["id"], **on, **more}
            self.state.add(f"maas_network_interface_{kind}.{kind}", nic["id"], seen, **options)
            return nic["id"]

        note("physical", boot)
        self.post(f"{path}{boot['id']}/?op=add_tag", tag="pxe")
        stored = on | {"interface_id": boot["id"], "tags": ["pxe"]}
        self.state.add("maas_network_interface_tag.pxe", f"t/{boot['id']}", stored, **options)
        sent = {"name": "bond0", "bond_mode": "802.3ad", "parents": [each["id"] for each in spare]}
        nic = self.post(f"{path}?op=create_bond", vlan=self.vlan - 1, **sent)
        bond = note("bond", nic, parents=nic["parents"], bond_mode="802.3ad", accept_ra=False)
        nic = self.post(f"{path}?op=create_vlan", parent=bond, vlan=self.vlan)
        tagged = note("vlan", nic, parent="bond0", fabric="1", name=None, mac_address=None)
        nic = self.post(f"{path}?op=create_bridge", name="br0", parent=tagged, vlan=self.vlan)
        bridge = note("bridge", nic, parent="bond0.42")
        link = {"mode": "STATIC", "ip_address": f"198.51.100.{40 + options['key']}"}
        link["subnet"] = str(self.subnet)
        [made] = self.post(f"{path}{bridge}/?op=link_subnet", **link)["links"]
        stored = on | link | {"network_interface": str(bridge), "default_gateway": False}
        self.state.add("maas_network_interface_link.data", made["id"], stored, **options)

    def disks(self, machine, options):
        node, on = f"nodes/{machine['system_id']}", {"machine": machine["system_id"]}
        self.post(f"machines/{on['machine']}/?op=set_storage_layout", storage_layout="blank")
        root, *data = machine["physicalblockdevice_set"]

        def mounted(path, at):
            self.post(f"{path}?op=format", fstype="ext4")
            self.post(f"{path}?op=mount", mount_point=at)
            return {"fs_type": "ext4", "mount_point": at, "mount_options": ""}

        def disk(record, *partitions):
            stored = on | {"name": record["name"], "size_gigabytes": 100, "partitions": partitions}
            stored["is_boot_device"] = record is root
            self.state.add(f"maas_block_device.{record['name']}", record["id"], stored, **options)

        path = f"{node}/blockdevices/{root['id']}/"
        first, second = (self.post(f"{path}partitions/", size=40 * GB)["id"] for _ in range(2))
        system = {"id": first, "size_gigabytes": 40} | mounted(f"{path}partition/{first}", "/")
        disk(root, system, {"id": second, "size_gigabytes": 40, "fs_type": "lvm-pv"})
        for each in data:
            disk(each)
        self.post(f"{path}?op=add_tag", tag="fast")
        stored = on | {"block_device_id": root["id"], "tags": ["fast"]}
        self.state.add("maas_block_device_tag.fast", f"t/{root['id']}", stored, **options)
        sent = {"name": "md0", "block_devices": [str(each["id"]) for each in data]}
        raid = self.post(f"{node}/raids/", level="raid-1", **sent)
        used = mounted(f"{node}/blockdevices/{raid['virtual_device']['id']}/", "/srv")
        self.state.add("maas_raid.data", raid["id"], on | sent | used | {"level": "1"}, **options)
        sent = {"name": "vg", "partitions": [str(second)]}
        path = f"{node}/volume-groups/"
        group = self.make("maas_volume_group.vg", path, sent, on | sent, **options)["id"]
        path = f"{node}/volume-group/{group}/?op=create_logical_volume"
        volume = self.post(path, name="log", size=10 * GB)["id"]
        stored = on | {"name": "log", "size_gigabytes": 10, "volume_group": str(group)}
        stored |= mounted(f"{node}/blockdevices/{volume}/", "/var/log")
        self.state.add("maas_logical_volume.log", volume, stored, **options)

    def furnish(self):
        self.network()
        self.region()
        serving, spare = self.server(0), self.server(1)
        self.post("machines/?op=allocate", system_id=serving)
        self.post(f"machines/{serving}/?op=deploy")
        self.heat.advance(10)
        self.state.instance("db", serving, options={"module": "module.rack"})
        for index, system_id in enumerate(self.deployed(2, hostname="web")):
            self.state.instance("web", system_id, key=index, user_data="#cloud-config\n")
        stored = {"name": "fast", "machines": [spare, "web-001"]}
        self.make("maas_tag.fast", "tags/", {"name": "fast"}, stored, "name")
        web = self.simulator.machine("web-001")["system_id"]
        self.post("tags/fast/?op=update_nodes", add=[spare, web])
        self.simulator.clear_journal()

    def test_every_resource_is_adopted_without_a_write_and_taken_over_without_a_reinstall(self):
        self.furnish()
        self.assertEqual(set(reader.TYPES), self.state.types)
        words = ("--output-dir", self.directory, "--with-secrets", "--size-unit", "GB")
        result = self.converted(self.state, *words)
        path, environment = result.paths
        text, secrets = path.read_text(), yaml.safe_load(environment.read_text())
        self.assertNotIn("hunter2", text + result.err)
        skipped = [line.split()[1] for line in result.err.splitlines() if line.startswith("skip")]
        self.assertEqual([], skipped)
        forgotten = set(re.findall(r"(?m)^terraform state rm .*?(maas_\w+)", result.err))
        self.assertEqual(set(reader.TYPES), forgotten)

        before, installs = self.simulator.snapshot(), self.installs()
        stack = self.assertComplete(self.heat.create(text, **secrets))
        self.assertEqual(len(yaml.safe_load(text)["resources"]), len(stack.resources))
        self.assertComplete(stack.check(), "CHECK")
        self.assertNoWrites()
        self.assertEqual(before, self.simulator.snapshot())

        self.assertComplete(stack.update(text.replace("ADOPT", "TAKE_OVER"), **secrets), "UPDATE")
        self.assertComplete(stack.check(), "CHECK")
        self.assertEqual(installs, self.installs())
        self.assertEqual(3, len(self.simulator.machines("Deployed")))
        self.assertEqual(0, sum(each["commissionings"] for each in self.simulator.machines()))
        after = self.simulator.snapshot()
        self.assertEqual(
            {k: list(v) for k, v in before.items()}, {k: list(v) for k, v in after.items()}
        )
        self.assertIn(stack.id, after["machines"]["db-1"]["description"])
        self.assertIn(stack.id, self.simulator.machine("web-002")["annotations"].values())


class SecretsTest(TerraformTestCase):
    def test_an_account_is_left_out_until_its_password_is_given(self):
        account = {"email": "ann@example.com", "password": "hunter2"}
        self.post("users/", username="ann", is_superuser=0, **account)
        result = self.converted(State().add("maas_user.ann", "ann", account | {"name": "ann"}))
        self.assertIn("left out unless the hidden parameter ann_password is given", result.err)
        stack = self.assertComplete(self.heat.create(result.out))
        self.assertEqual(0, len(stack.resources))
        self.assertComplete(stack.update(parameters={"ann_password": "hunter2"}))
        self.assertEqual(1, len(stack.resources))
        self.assertNoWrites()


class ExampleTest(TerraformTestCase):
    def test_the_example_moves_over_and_a_reinstall_gives_each_member_its_own_again(self):
        words = ("terraform", EXAMPLE / "terraform.tfstate")
        text = run_import(*words).out
        self.assertEqual((EXAMPLE / "template.yaml").read_text(), text)
        _, saved = run_import(*words, "--output-dir", self.directory, "--with-secrets").paths
        hidden = yaml.safe_load(saved.read_text())["parameters"]
        given = {name: hidden[name] for name in ("web_user_data", "web_vars")}
        self.post("subnets/", cidr="198.51.100.0/24", name="storage", gateway_ip="198.51.100.1")
        for hostname, system_id in (
            ("db-01", "k7r3dm"),
            ("web-01", "w4xa8e"),
            ("web-02", "p6nc3f"),
        ):
            self.deployed(hostname=hostname, system_id=system_id)
        nic = self.simulator.call("GET", "nodes/k7r3dm/interfaces/")[0]["id"]
        mac = {"mac_address": "52:54:00:0d:b0:01"}
        self.simulator.call("PUT", f"nodes/k7r3dm/interfaces/{nic}/", mac)
        address = {"power_parameters_power_address": "203.0.113.21"}
        self.simulator.call("PUT", "machines/k7r3dm/", address)
        power = self.simulator.machine("db-01")["power_parameters"]
        self.simulator.clear_journal()

        stack = self.assertComplete(self.heat.create(text, parameters=given))
        # These machines were deployed without the addresses that the state has for them.
        self.assertFailed(stack.check(), "eth1 lacks the link STATIC 198.51.100.11 on subnet 2")
        self.assertEqual("CHECK_COMPLETE", stack["db_server"].status)
        self.assertNoWrites()
        template = yaml.safe_load(text.replace("ADOPT", "TAKE_OVER"))
        web = template["resources"]["web"]["properties"]
        self.assertComplete(stack.update(template))
        web["on_change"] = "REDEPLOY"
        self.assertComplete(stack.update(template))
        self.assertEqual({"db-01": 0, "web-01": 0, "web-02": 0}, self.installs())
        self.assertEqual(
            power,
            self.simulator.machine("db-01")["power_parameters"],
        )

        web["distro_series"] = "jammy"
        self.assertComplete(stack.update(template))
        for index, hostname in enumerate(("web-01", "web-02")):
            machine = self.simulator.machine(hostname)
            self.assertEqual(
                f"#cloud-config\nfqdn: www{index}.example.com\npackages: [nginx]\n",
                machine["user_data"],
            )
            self.assertIn(f"198.51.100.{11 + index}", machine["addresses"])


class StaleTest(TerraformTestCase):
    def test_a_machine_that_was_released_since_the_import_is_not_installed(self):
        self.deployed(hostname="gone", system_id="k7r3dm")
        state = State()
        state.add("maas_instance.db", "k7r3dm", {"hostname": "gone"})
        texts = [self.converted(state).out, run_import("maas", "--kind", "deployment").out]
        self.simulator.call("POST", "machines/k7r3dm/?op=release")
        self.heat.advance(60)
        self.simulator.clear_journal()
        for text in texts:
            self.assertFailed(self.heat.create(text), "gone is not deployed", "deployed_only")
        self.assertNoWrites()
