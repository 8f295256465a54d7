"""Terraform states as they come, and what becomes of each part of them."""

import base64
import gzip
import io
import json
import shlex
from pathlib import Path

import ddt
import fixtures
import hypothesis
import six
import testtools
import yaml
from hypothesis import strategies

from heat_plugins.cli.importing.terraform import variables
from heat_plugins.deployment.plan.placeholders import substitute
from heat_plugins.tests.harness.import_command import run_import
from heat_plugins.tests.harness.terraform_state import EXAMPLE, State

CONFIG = "#cloud-config\nusers: [{name: 東京}]\nlock_passwd: false\n"
USER_DATA = ("deploy_params", 0, "user_data")
OTHER = "registry.example.com/hashicorp/random"


def encoded(content):
    return base64.b64encode(content).decode()


def one_zone(**options):
    return State().add("maas_zone.east", 2, {"name": "east"}, **options)


def with_machine(state, **power):
    values = {"hostname": "db", "pxe_mac_address": "52:54:00:00:00:01", "power_type": "ipmi"}
    values["power_parameters"] = json.dumps(power)
    return state.add("maas_machine.db", "abc123", values, sensitive=[("power_parameters",)])


class StateTestCase(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.directory = Path(self.useFixture(fixtures.TempDir()).path)

    def read(self, content, *words):
        path = self.directory / "state"
        path.write_bytes(six.ensure_binary(content))
        return run_import("terraform", path, *words)

    def converted(self, state, *words):
        """Both forms of a state must give the same."""
        result = self.read(state.stored(), *words)
        self.assertEqual(result, self.read(state.shown(), *words))
        self.assertEqual(0, result.status, result.err)
        return result

    def secrets(self, state):
        result = self.converted(state, "--output-dir", self.directory, "--with-secrets")
        template, environment = (path.read_text() for path in result.paths)
        self.assertNotIn("hunter2", template + result.err)
        declared = yaml.safe_load(template)["parameters"]
        self.assertEqual({True}, {each["hidden"] for each in declared.values()})
        return yaml.safe_load(environment)["parameters"]

    def forgotten(self, result):
        lines = [line for line in result.err.splitlines() if line.startswith("terraform ")]
        return [address for line in lines for address in shlex.split(line)[3:]]


@ddt.ddt
class FileTest(StateTestCase):
    @ddt.data("utf-8-sig", "utf-16")
    def test_a_state_that_powershell_saved_gives_the_same(self, encoding):
        text = (EXAMPLE / "terraform.tfstate").read_text()
        saved = text.replace("\n", "\r\n").encode(encoding)
        self.assertEqual(self.read(text).template, self.read(saved).template)

    def test_a_dash_is_standard_input(self):
        piped = io.TextIOWrapper(io.BytesIO(one_zone().shown().encode()))
        self.useFixture(fixtures.MonkeyPatch("sys.stdin", piped))
        result = run_import("terraform", "-", "--region", "far")
        self.assertEqual("far", result.properties["east"]["region"])

    @ddt.data(
        (" \n", "it is empty"),
        (b"PK\x03\x04\x14\x00\x08\x00\xff\xfe", "may be a saved plan"),
        ('resource "maas_zone" "east" {}', "not JSON (line 1, column 1"),
        (one_zone().stored()[:-20], "not JSON (line"),
        ("[]", "it is not a state"),
        ('{"maas": {}}', "it has no version"),
        ('{"format_version": "1.2", "planned_values": {}}', "it is a plan"),
        ('{"format_version": "2.0"}', "format_version is newer"),
        ('{"format_version": "1.0"}', "no resource of the canonical/maas provider"),
        ('{"version": 3, "modules": []}', "version 3, not 4; upgrade it"),
        ('{"version": 3, "backend": {"type": "s3"}}', "which backend has the state"),
        ('{"encrypted_data": "x"}', "it is encrypted"),
        ('{"version": 4, "resources": {}}', "resources must be a list"),
        (one_zone(provider=OTHER).stored(), "provider, only of registry.example.com/hashicorp"),
        (one_zone(provider="example.com/not-canonical/maas").stored(), "only of example.com"),
        (State().add("maas_zone.a", 1).stored(), "maas_zone.a.name is missing"),
        (State().add("maas_zone.a", 1, {"name": ["hunter2"]}).stored(), "a.name must be text"),
        (with_machine(State()).stored().replace('"{}"', '"hunter2"'), "must be a JSON object"),
    )
    @ddt.unpack
    def test_what_is_not_a_usable_state_is_refused_with_its_cause(self, content, phrase):
        result = self.read(content)
        self.assertEqual((1, ""), (result.status, result.out))
        self.assertIn(phrase, result.err)
        self.assertNotIn("hunter2", result.err)

    def test_each_configuration_of_the_provider_is_imported_by_itself(self):
        text = one_zone().add("maas_zone.west", 2, {"name": "west"}, alias="far").stored()
        self.assertIn("as default and far", self.read(text).err)
        self.assertIn("no provider alias 'near'", self.read(text, "--alias", "near").err)
        result = self.read(text, "--alias", "far")
        self.assertEqual(["west"], list(result.properties))
        self.assertEqual(["maas_zone.west"], self.forgotten(result))


class NamesTest(StateTestCase):
    def test_names_keep_their_module_and_key_and_get_a_kind_only_where_they_would_meet(self):
        state = State().add("maas_fabric.main", 3, {"name": "rack"})
        state.add("maas_vlan.main", 5004, {"fabric": "3", "vid": 7, "space": "undefined"})
        values = {"cidr": "198.51.100.0/24", "fabric": "rack", "vlan": "7"}
        state.add("maas_subnet.data", 9, values, module='module.site["a.b"].module.net[0]', key="x")
        found = self.converted(state).properties
        self.assertEqual(["fabric_main", "vlan_main", "site_a_b_net_0_data_x"], list(found))
        self.assertEqual({"get_resource": "fabric_main"}, found["vlan_main"]["fabric"])
        self.assertEqual({"get_resource": "vlan_main"}, found["site_a_b_net_0_data_x"]["vlan"])

    def test_a_vlan_that_terraform_only_reads_is_named_by_its_id(self):
        state = State().add("maas_vlan.old", 12, {"fabric": "3", "vid": 7}, mode="data")
        for name, vlan in (("by_id", "12"), ("by_vid", "7"), ("unknown", "8")):
            values = {"cidr": "198.51.100.0/24", "fabric": "3", "vlan": vlan}
            state.add(f"maas_subnet.{name}", name, values)
        result = self.converted(state)
        found = [(each.get("vlan"), each.get("vid")) for each in result.properties.values()]
        self.assertEqual([("12", None), ("12", None), (None, 8)], found)
        self.assertNotIn("data.maas_vlan.old", self.forgotten(result))

    def test_a_name_is_the_same_however_its_accents_are_stored(self):
        composed, decomposed = (self.converted(one_zone(key=key)) for key in ("\xe9", "e\u0301"))
        self.assertEqual(composed.out, decomposed.out)

    def test_a_reference_to_another_stack_is_spelled_out(self):
        state = with_machine(State()).instance("db", "abc123")
        state.add("maas_tag.fast", "fast", {"name": "fast", "machines": ["abc123"]})
        paths = self.converted(state, "--output-dir", self.directory, "--split-by", "tag").paths
        region, tagged = (yaml.safe_load(path.read_text())["resources"] for path in paths)
        self.assertEqual(["abc123"], region["fast"]["properties"]["machines"])
        machine = tagged["deployment_db"]["properties"]["machine"]
        self.assertEqual({"get_resource": "machine_db"}, machine)


class HandOverTest(StateTestCase):
    def test_only_what_was_converted_is_forgotten_and_the_rest_is_listed(self):
        state = State().instance("web", "aaa111", key=0)
        state.instance("web", "bbb222", key=1, options={"tainted": True})
        state.instance("db", "ccc333").instance("db", "ddd444", options={"deposed": "00a1"})
        state.add("maas_vm_host.kvm", 1, {"power_pass": "hunter2"})
        state.add("random_password.root", "none", {"result": "hunter2"}, provider=OTHER)
        state.add("maas_zone.east", 2, {"name": "east", "colour": "hunter2"})
        state.add("maas_zone.twin", 2, {"name": "east"})
        state.add("maas_space.bad", 1, {"name": "a b"})
        result = self.converted(state)
        self.assertEqual(["east", "db", "web"], list(result.properties))
        self.assertEqual(["aaa111"], result.properties["web"]["machines"])
        self.assertEqual("ccc333", result.properties["db"]["machine"])
        self.assertEqual(["maas_instance.web[0]", "maas_zone.east"], self.forgotten(result))
        for phrase in (
            "skipped maas_instance.web[1]: it is tainted",
            "skipped a deposed object of maas_instance.db",
            "# After the next apply: terraform state rm maas_instance.db",
            "skipped maas_vm_host.kvm: no resource type",
            "skipped random_password.root: it belongs to another provider",
            "skipped the colour of maas_zone.east",
            "skipped maas_zone.twin: it is the same object as maas_zone.east",
            "skipped maas_space.bad: name",
        ):
            self.assertIn(phrase, result.err)
        self.assertNotIn("hunter2", result.out + result.err)

    def test_a_key_stays_text_for_the_shell_and_for_terraform(self):
        state = State().instance("web", "aaa111", key='it\'s "$(id)" ${x}\n\x1b')
        state.instance("web", "bbb222", key="b", options={"tainted": True})
        self.assertEqual(
            ['maas_instance.web["it\'s \\"$(id)\\" $${x}\\n\\u001b"]'],
            self.forgotten(self.converted(state)),
        )


@ddt.ddt
class InstanceTest(StateTestCase):
    def test_a_count_is_one_group_in_the_order_of_its_indexes(self):
        state = State()
        for index in (10, 2, 0):
            state.instance("web", f"web{index}", key=index)
        state.instance("web", "other", key="a", options={"module": "module.far"})
        found = self.converted(state).properties
        self.assertEqual(["web0", "web2", "web10"], found["web"]["machines"])
        self.assertEqual(["other"], found["far_web"]["machines"])

    def test_instances_that_no_group_can_describe_are_kept_apart(self):
        state = State()
        for key, series in (("a", "noble"), ("b", "jammy"), ("c", "noble"), ("d", "noble")):
            text = "#!/bin/sh\n" + "reboot now\n" * (key == "d")
            state.instance("web", key * 6, key=key, distro_series=series, user_data=text)
        result = self.converted(state)
        self.assertEqual(
            {"web_a": ["aaaaaa", "cccccc"], "web_b": "bbbbbb", "web_d": "dddddd"},
            {k: v.get("machines") or v["machine"] for k, v in result.properties.items()},
        )
        self.assertIn("maas_instance.web: it is 3 resources", result.err)

    @ddt.data(
        CONFIG,
        encoded(CONFIG.encode()),
        base64.encodebytes(CONFIG.encode()).decode(),
        encoded(gzip.compress(CONFIG.encode(), mtime=0)),
    )
    def test_user_data_is_the_text_that_the_machine_got(self, stored):
        state = State().instance("db", "abc123", user_data=stored)
        self.assertEqual({"db_user_data": CONFIG}, self.secrets(state))

    def test_binary_user_data_is_kept_encoded(self):
        state = State().instance("db", "abc123", user_data=encoded(b"\xff\0"))
        self.assertEqual("base64", self.converted(state).properties["db"]["user_data_encoding"])
        self.assertEqual({"db_user_data": encoded(b"\xff\0")}, self.secrets(state))

    def test_an_interface_without_a_subnet_is_said_to_have_no_links(self):
        values = {
            "network_interfaces": [{"name": "eth1", "subnet_cidr": "", "ip_address": ""}],
            "architecture": "amd64/generic",
            "allocate_params": [{"architecture": "amd64/generic", "min_memory": 0}],
        }
        result = self.converted(State().add("maas_instance.db", "abc123", values))
        self.assertEqual([{"name": "eth1", "links": []}], result.properties["db"]["interfaces"])
        self.assertNotIn("skipped", result.err)

    def test_what_looks_like_a_placeholder_is_switched_off(self):
        state = State().instance("db", "abc123", user_data="echo %hostname%")
        self.assertEqual([], self.converted(state).properties["db"]["placeholders"])

    @hypothesis.settings(max_examples=200, derandomize=True, deadline=None, database=None)
    @hypothesis.given(
        strategies.lists(
            strategies.lists(
                strategies.sampled_from(["a", "b", "%", "%value_1", "%value_2%", "value_1", ""]),
                min_size=3,
                max_size=3,
            ).map(" ".join),
            min_size=2,
            max_size=3,
        )
    )
    def test_a_groups_vars_give_each_member_exactly_its_own_text(self, texts):
        found = variables.shared([{"user_data": text} for text in texts])
        hypothesis.assume(found)
        properties, each_own = found
        given = [substitute(properties["user_data"], own | {"index": "0"}) for own in each_own]
        self.assertEqual(texts, given)


class SecretsTest(StateTestCase):
    def test_each_kind_of_secret_is_a_hidden_parameter(self):
        state = with_machine(State(), power_address="bmc", power_user="me", power_pass="hunter2a")
        state.add("maas_user.ann", "ann", {"name": "ann", "password": "hunter2b"})
        state.add("maas_configuration.vc", "k", {"key": "vcenter_password", "value": "hunter2c"})
        state.add("maas_boot_source.own", 1, {"url": "http://me:hunter2d@example.com/"})
        values = {"type": "TXT", "fqdn": "a.maas", "data": "hunter2e"}
        state.add("maas_dns_record.proof", 1, values, sensitive=[("data",)])
        state.add("maas_zone.east", 2, {"name": "east", "description": "password=hunter2"})
        self.assertEqual(
            {
                "db_power_user": "me",
                "db_power_pass": "hunter2a",
                "ann_password": "hunter2b",
                "vc_value": "hunter2c",
                "own_url": "http://me:hunter2d@example.com/",
                "proof_rrdata": "hunter2e",
            },
            self.secrets(state),
        )

    def test_members_with_the_same_user_data_share_one_parameter(self):
        join = "#!/bin/sh\nkubeadm join --token hunter2\n"
        state = State()
        for index in range(2):
            state.instance("web", f"web{index}", key=index, user_data=encoded(join.encode()))
        marked = {"sensitive": [USER_DATA]}
        state.instance("db", "abc123", user_data=encoded(b"# hunter2"), options=marked)
        self.assertEqual({"web_user_data": join, "db_user_data": "# hunter2"}, self.secrets(state))

    def test_no_word_of_user_data_is_in_a_file_that_others_can_read(self):
        state = State()
        for index in range(2):
            text = f"#!/bin/sh\nmysql -phunter2 && join hunter2{index}\n"
            state.instance("web", f"web{index}", key=index, user_data=text)
        self.assertEqual(
            {
                "web_user_data": "#!/bin/sh\nmysql -phunter2 && join %value_1%\n",
                "web_vars": {"web0": {"value_1": "hunter20"}, "web1": {"value_1": "hunter21"}},
            },
            self.secrets(state),
        )
        result = self.converted(state, "--output-dir", self.directory / "out", "--with-secrets")
        self.assertNotIn("hunter2", result.err + self.converted(state).out)
        holding = [path for path in result.paths if "hunter2" in path.read_text()]
        self.assertEqual([0o600], [path.stat().st_mode & 0o777 for path in holding])

    def test_a_secret_that_a_type_refuses_is_not_quoted(self):
        state = State().add("maas_space.a", 1, {"name": "hunter2 !"}, sensitive=[("name",)])
        result = self.converted(state)
        self.assertIn("skipped maas_space.a: name", result.err)
        self.assertNotIn("hunter2", result.err)


@ddt.ddt
class StorageTest(StateTestCase):
    def disk(self, mount, **more):
        partition = {"size_gigabytes": 40, "fs_type": "ext4", "mount_point": mount, **more}
        values = {"machine": "db", "name": "sda", "partitions": [partition]}
        return with_machine(State()).add("maas_block_device.sda", 1, values)

    @ddt.data(
        ({}, [], "40GiB"),
        ({"id": 7}, ["--size-unit", "GiB"], "40GiB"),
        ({}, ["--size-unit", "GB"], "40GB"),
    )
    @ddt.unpack
    def test_sizes_are_in_the_unit_of_the_provider_that_wrote_them(self, more, words, size):
        storage = self.converted(self.disk("/", **more), *words).properties["db"]["storage"]
        self.assertEqual(
            [{"name": "sda-part1", "disk": "sda", "size": size}], storage["partitions"]
        )

    def test_a_unit_that_the_state_does_not_tell_is_asked_for(self):
        result = self.read(self.disk("/", id=7).stored())
        self.assertEqual((1, ""), (result.status, result.out))
        self.assertIn("give --size-unit", result.err)

    def test_the_tags_of_disks_are_imported(self):
        state = self.disk("/")
        state.add("maas_block_device.sdb", 2, {"machine": "db", "name": "sdb", "tags": ["big"]})
        for number in (2, 3):
            values = {"machine": "db", "block_device_id": number, "tags": ["fast"]}
            state.add(f"maas_block_device_tag.t{number}", f"abc123/{number}", values)
        self.assertEqual(
            [{"name": "sdb", "tags": ["big", "fast"]}, {"name": "3", "tags": ["fast"]}],
            self.converted(state).properties["db"]["storage"]["disks"],
        )

    def test_a_machine_needs_no_mac_address_and_keeps_its_commissioning(self):
        options = {"testing_scripts": ["fio"], "skip_bmc_config": True}
        values = {"hostname": "db", "pxe_mac_address": None, "commissioning_scripts": ["raid"]}
        result = self.converted(State().add("maas_machine.db", "abc123", values | options))
        commissioning = {"scripts": ["raid"], **options}
        self.assertEqual(
            {"hostname": "db", "commissioning": commissioning, "if_exists": "ADOPT"},
            result.properties["db"],
        )

    def test_a_part_of_a_layout_stays_in_maas_and_terraform_still_forgets_it(self):
        result = self.converted(self.disk("/srv"))
        self.assertNotIn("storage", result.properties["db"])
        self.assertRegex(result.err, "skipped maas_block_device.sda: .*nothing at /; MAAS keeps it")
        self.assertIn("maas_block_device.sda", self.forgotten(result))
