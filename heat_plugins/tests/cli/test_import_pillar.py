"""Pillars as people write and save them."""

import copy
import json
from pathlib import Path

import ddt
import fixtures
import hypothesis
import testtools
import yaml
from hypothesis import strategies as st

from heat_plugins.cli.importing import writer
from heat_plugins.cli.importing.draft import Draft
from heat_plugins.cli.importing.pillar import reader
from heat_plugins.cli.importing.pillar.conversion import Conversion
from heat_plugins.client import documents
from heat_plugins.core.errors import PluginError
from heat_plugins.tests.harness.import_command import PILLAR, run_import

MAC = "52:54:00:ab:00:01"
SUBNETS = {
    "a": {"cidr": "192.0.2.0/24", "gateway_ip": "192.0.2.1"},
    "b": {"cidr": "198.51.100.0/24", "gateway_ip": "198.51.100.1"},
}
EXAMPLE = documents.parse(PILLAR.read_bytes(), "example", as_text=True)


def machine(**keys):
    return {"subnets": SUBNETS, "machines": {"m": {"pxe_interface_mac": MAC} | keys}}


def nic(number, **keys):
    return {"mac": f"52:54:00:ab:00:0{number}"} | keys


def converted(content):
    job = Conversion(Draft("a pillar"), PILLAR.parent)
    reader.read(job, content, "pillar")
    return job.draft


def text_of(draft):
    return writer.template("", list(draft.resources.values()), None)


class PillarTestCase(testtools.TestCase):
    def convert(self, pillar, *words):
        path = Path(self.useFixture(fixtures.TempDir()).path) / "my pillar #1.sls"
        if isinstance(pillar, dict):
            pillar = json.dumps({"maas": {"region": pillar}})
        path.write_text(pillar)
        return run_import("salt", path, *words)


def _retyped(value, change):
    if isinstance(value, dict):
        return {key: _retyped(item, change) for key, item in reversed(value.items())}
    return [_retyped(item, change) for item in value] if isinstance(value, list) else change(value)


@ddt.ddt
class SavedFormsTest(testtools.TestCase):
    FORMS = {
        "byte order mark": lambda: PILLAR.read_text().encode("utf-8-sig"),
        "Windows line ends": lambda: PILLAR.read_bytes().replace(b"\n", b"\r\n"),
        "UTF-16": lambda: PILLAR.read_text().encode("utf-16"),
        "yes for true": lambda: (
            PILLAR.read_bytes().replace(b": true", b": Yes").replace(b": false", b": off")
        ),
        "JSON, all in quotes": lambda: json.dumps(EXAMPLE, indent="\t").encode("utf-8-sig"),
        "JSON, typed and reordered": lambda: json.dumps(
            _retyped(EXAMPLE, lambda v: json.loads(v) if v.isdigit() or v == "true" else v)
        ).encode(),
        "salt-call": lambda: json.dumps({"local": EXAMPLE}).encode(),
        "reclass": lambda: yaml.safe_dump({"classes": ["a"], "parameters": EXAMPLE}).encode(),
    }

    @ddt.data(*FORMS)
    def test_the_template_is_the_same(self, form):
        expected = text_of(converted(PILLAR.read_bytes()))
        self.assertEqual(expected, text_of(converted(self.FORMS[form]())))


@ddt.ddt
class MeaningTest(PillarTestCase):
    def test_no_secret_is_written_and_every_key_is_accounted_for(self):
        result = run_import("salt", PILLAR)
        self.assertNotIn("dummy", result.out + result.err)
        self.assertNotIn("does not read", result.err)
        for key in ("admin", "database", "token", "bind", "boot_sources_delete_all_others"):
            self.assertIn(f"skipped maas:region:{key}: ", result.err)
        self.assertEqual({""}, {each["default"] for each in result.template["parameters"].values()})

    def test_what_yaml_would_make_a_number_stays_as_typed(self):
        found = self.convert(
            "maas: {region: {machines: {007: &m {pxe_interface_mac: 52:54:00:12:34:56,"
            " distro_series: 22.10}, 1e3: {<<: *m, pxe_interface_mac: 001122334455}}}}"
        ).properties
        self.assertEqual("007", found["machine_007"]["hostname"])
        self.assertEqual("52:54:00:12:34:56", found["machine_007"]["pxe_mac"])
        self.assertEqual("00:11:22:33:44:55", found["machine_1e3"]["pxe_mac"])
        self.assertEqual("22.10", found["deployment_1e3"]["distro_series"])

    def test_a_misspelt_key_is_reported_with_the_likely_one(self):
        self.assertIn(
            "skipped maas:region:machines:m:distro_serie: the formula does not read it; "
            "distro_series?",
            self.convert(machine(distro_serie="noble")).err,
        )

    def test_power_keys_take_maas_names(self):
        given = {"power_type": "nova", "power_nova_id": "n", "power_os_password": "hunter2"}
        given |= {f"power_os_{key}": key for key in ("tenantname", "username", "authurl")}
        result = self.convert(machine(power_parameters=given))
        self.assertEqual(
            {"nova_id", "os_password", "os_tenantname", "os_username", "os_authurl"},
            set(result.properties["machine_m"]["power_parameters"]),
        )
        self.assertNotIn("hunter2", result.out)

    @ddt.data(
        ({"power_parameters": {"power_address": "a"}}, "ipmi"),
        ({"power_parameters": {"power_address": "a"}, "interfaces": {"a": nic(1)}}, "manual"),
        ({"power_type": "amt", "power_parameters": {"power_address": "a"}}, "amt"),
        ({"power_type": "amt", "power_parameters": {"power_type": "virsh"}}, "virsh"),
    )
    @ddt.unpack
    def test_the_power_type_is_looked_for_in_both_places(self, keys, expected):
        self.assertEqual(
            expected, self.convert(machine(**keys)).properties["machine_m"]["power_type"]
        )

    def test_each_mode_of_link_and_the_last_gateway(self):
        interfaces = {
            "nic1": nic(1, mode="Static", ip="192.0.2.9", gateway="192.0.2.1"),
            "nic2": nic(2, gateway="198.51.100.1"),
            "nic3": nic(3, mode="unconfigured", subnet="a"),
            "nic4": nic(4, mode="DHCP", subnet="name:elsewhere"),
            "nic5": nic(5, mode="auto"),
        }
        result = self.convert(machine(interfaces=interfaces))
        self.assertEqual(
            [
                {
                    "subnet": {"get_resource": "subnet_a"},
                    "mode": "STATIC",
                    "ip_address": "192.0.2.9",
                },
                {"subnet": {"get_resource": "subnet_b"}, "mode": "AUTO", "default_gateway": True},
                {"mode": "LINK_UP"},
                {"subnet": "elsewhere", "mode": "DHCP"},
            ],
            [each["links"][0] for each in result.properties["deployment_m"]["interfaces"]],
        )
        self.assertIn("skipped maas:region:machines:m:interfaces:nic5: ", result.err)

    def test_the_older_interface_wins_and_its_mac_is_the_boot_mac(self):
        found = self.convert(
            machine(interface=nic(7, ip="192.0.2.9", mode="dhcp"), interfaces={"a": nic(1)})
        ).properties
        [interface] = found["deployment_m"]["interfaces"]
        self.assertEqual(nic(7)["mac"], found["machine_m"]["pxe_mac"])
        self.assertEqual(
            (nic(7)["mac"], "STATIC"), (interface["mac"], interface["links"][0]["mode"])
        )

    def test_what_only_resembles_a_secret_costs_no_resource(self):
        power = {"power_type": "virsh", "power_address": "qemu+ssh://ubuntu@host/system"}
        fabrics = {"f": {"description": "password: hunter2"}}
        result = self.convert(machine(power_parameters=power) | {"fabrics": fabrics})
        self.assertNotIn("parameters", result.template)
        self.assertEqual({"name": "f", "if_exists": "ADOPT"}, result.properties["fabric_f"])

    def test_partitions_are_in_order_and_the_last_may_take_the_rest(self):
        schema = {f"part{n}": {"size": "1G"} for n in range(1, 10)}
        schema["part10"] = {"size": "100%", "mount": "/"}
        layout = {"disk": {"sda": {"type": "physical", "partition_schema": schema}}}
        storage = self.convert(machine(disk_layout=layout)).properties["machine_m"]["storage"]
        self.assertEqual({"name": "sda-part10", "disk": "sda"}, storage["partitions"][-1])

    def test_a_subnets_vlan_counts_only_on_request(self):
        pillar = {"subnets": {"a": SUBNETS["a"] | {"fabric": "f", "vlan": "42"}}}
        self.assertNotIn("vid", self.convert(pillar).properties["subnet_a"])
        self.assertEqual(42, self.convert(pillar, "--subnet-vlans").properties["subnet_a"]["vid"])

    def test_no_deploy_leaves_the_machine(self):
        found = self.convert(machine(distro_series="noble"), "--no-deploy").properties
        self.assertEqual(["subnet_a", "subnet_b", "machine_m"], list(found))

    def test_both_spellings_of_disabled_pockets(self):
        repository = {"url": "http://a/", "disable_pockets": "updates,security"}
        found = self.convert({"package_repositories": {"r": repository}}).properties
        self.assertEqual(["security", "updates"], found["package_repository_r"]["disabled_pockets"])

    def test_a_secret_that_a_resource_needs_makes_it_conditional(self):
        url = "http://me:hunter2@mirror.example.com/"
        result = self.convert(
            {
                "boot_sources": {"own": {"url": url}},
                "boot_sources_selections": {"n": {"url": url, "os": "ubuntu", "release": "noble"}},
                "maas_config": {"http_proxy": url, "vcenter_password": "hunter2"},
                "commissioning_scripts": {"60-a": "salt://missing"},
            }
        )
        self.assertNotIn("hunter2", result.out + result.err)
        self.assertEqual(5, sum("condition" in e for e in result.template["resources"].values()))


@ddt.ddt
class RefusalTest(PillarTestCase):
    @ddt.data(
        ("", "there is no maas:region"),
        ("maas: {region: [a]}", "maas:region: must be a map, not a list"),
        ("a: {maas: {region: {}}}\nb: {maas: {region: {}}}", "for each of a, b; keep one"),
        ("maas:\n{% if x %}\n  region: {}", "line 2 looks like Jinja"),
        ("maas:\n  region:\n    token: *hunter2", "line 3: found undefined alias; quote"),
        ("maas:\n  region:\n    token: !hunter2", "line 3"),
        ("maas: {region: {domain: a, domain: b}}", "'domain' is given twice"),
        ({"domain": "${_param:domain}"}, "region:domain: holds a reclass reference"),
        ({"fabrics": {"../x?op=y": {}}}, "fabrics:../x?op=y: name: "),
        ({"fabrics": {"f": {"vlans": {"5000": {}}}}}, "vlans:5000: vid: 5000 is out of range"),
        ({"fabrics": {"f": {"vlans": {"1": {"dhcp": "maybe"}}}}}, "1:dhcp: must be true or false"),
        ({"subnets": {"a": {}}}, "subnets:a:cidr: is needed"),
        ({"subnets": {"a": SUBNETS["a"], "b": SUBNETS["a"]}}, "same cidr as maas:region:subnets:a"),
        (
            {
                "subnets": {
                    "a": SUBNETS["a"] | {"iprange": {"start": "192.0.2.9", "end": "203.0.113.1"}}
                }
            },
            "iprange:end: 203.0.113.1 is outside 192.0.2.0/24",
        ),
        ({"sshprefs": ["-----BEGIN PRIVATE KEY-----\nhunter2"]}, "sshprefs[0]: must be one public"),
        (machine(pxe_interface_mac=41135085296), "pxe_interface_mac: 41135085296 is not a MAC"),
        (machine(pxe_interface_mac=None), "m:pxe_interface_mac: is needed"),
        (machine(power_parameters={"power_password:hunter2": "x"}), "each key must be one of"),
        (machine(power_parameters={"get_file": "/etc/hosts"}), "each key must be one of"),
        (machine(interfaces={"a": nic(1, mode="static", ip="203.0.113.9")}), "a:subnet: is needed"),
        (machine(interfaces={"a": nic(1, mode="dhcp", name="a b")}), "interfaces:a: name: 'a b'"),
        (
            machine(disk_layout={"type": "flat", "root_size": "50%"}),
            "root_size: '50%' is not a size",
        ),
        (
            machine(disk_layout={"disk": {"md0": {"type": "raid", "level": 5, "devices": "a b"}}}),
            "disk_layout: storage.raids[0].members: needs at least 3",
        ),
    )
    @ddt.unpack
    def test_the_error_names_the_key_and_the_cause(self, pillar, phrase):
        result = self.convert(pillar)
        self.assertEqual((1, ""), (result.status, result.out))
        self.assertIn(phrase, result.err)
        self.assertIn("my pillar #1.sls", result.err)
        self.assertNotIn("hunter2", result.err)


def _paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _paths(value[key], (*path, key))


_WORDS = st.sampled_from(
    ["", " ", "no", "0", "-1", "1e9", "٣", "../x", "a b", "\0", "\ud800", "::1", "x://a:b@c", "{a}"]
) | st.text(max_size=12)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_WORDS, inner, max_size=2),
    max_leaves=3,
)
_QUICK = hypothesis.settings(max_examples=60, derandomize=True, deadline=None, database=None)


class FuzzTest(testtools.TestCase):
    def assertConvertsOrExplains(self, content):
        try:
            draft = converted(content)
        except PluginError as error:
            self.assertTrue(str(error).startswith("pillar"), error)
        else:
            template = yaml.load(text_of(draft).encode(), yaml.CSafeLoader)
            self.assertEqual(list(draft.resources), list(template["resources"]))

    @_QUICK
    @hypothesis.given(st.sampled_from(list(_paths(EXAMPLE))[1:]), _VALUES, st.none() | _WORDS)
    def test_any_value_or_key_anywhere(self, path, value, key):
        holder = pillar = copy.deepcopy(EXAMPLE)
        for step in path[:-1]:
            holder = holder[step]
        if key is not None and isinstance(holder, dict):
            holder[key] = holder.pop(path[-1])
        else:
            holder[path[-1]] = value
        self.assertConvertsOrExplains(json.dumps(pillar).encode())

    @hypothesis.settings(_QUICK, max_examples=15)
    @hypothesis.given(
        st.integers(0, len(PILLAR.read_bytes())),
        st.binary(max_size=3) | st.text("!&*:-[]{}#|>'\"\t\n %", max_size=3).map(str.encode),
    )
    def test_any_damage_to_the_file(self, at, damage):
        content = PILLAR.read_bytes()
        self.assertConvertsOrExplains(content[:at] + damage + content[at + 1 :])
