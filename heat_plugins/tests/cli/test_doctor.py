"""heat-plugins doctor: a sound installation, and then each thing that can be wrong with it."""

import email.utils
import importlib.metadata
import json
import os
import subprocess
import sys
import time
import types
from pathlib import Path

import ddt
import fixtures
import mock
from heat.common import grouputils
from heat.engine import clients, resources

from heat_plugins import catalog
from heat_plugins.catalog import PLUGIN_DIR
from heat_plugins.core import clock
from heat_plugins.patch_table import PATCHES
from heat_plugins.sandbox.maas import API_KEY, USER_KEY, Server
from heat_plugins.sandbox.service import ini
from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.certificate import self_signed
from heat_plugins.tests.harness.commands import PASSWORD, CommandTestCase
from heat_plugins.tests.harness.identity import AUTH_URL, MEMBER
from heat_plugins.tests.harness.swift import MemorySwift

SECRET = "consumer-part:token-part:secret-part"
TEMPURL = {"methods": ["GET", "HEAD", "PUT"], "allowed_digests": ["sha256"]}


class DoctorTestCase(CommandTestCase):
    #: The types that doctor asks the engine about, at a request each.
    types = ("OS::MAAS::Zone", "OS::Nova::Compute", "OS::Swift::Signal")

    def setUp(self):
        super().setUp()
        self.directory = Path(self.useFixture(fixtures.TempDir()).path)
        (self.directory / "conf.d").mkdir()
        self.conf = {
            "DEFAULT": {"plugin_dirs": PLUGIN_DIR},
            "trustee": {
                "auth_type": "v3password",
                "auth_url": AUTH_URL,
                "username": "admin",
                "password": PASSWORD,
                "user_domain_id": "default",
            },
            "oslo_policy": {"policy_file": self.directory / "policy.yaml"},
            "maas": {"url": "https://maas.test/MAAS", "api_key": API_KEY},
        }
        (self.directory / "deploy.key").write_text(USER_KEY)
        self.conf["maas"]["deploy_key_file"] = self.directory / "deploy.key"
        self.skew, self.version = 0, "3.7.3"
        self.info = {"tempurl": TEMPURL, "object_versioning": {}}
        self.heat.catalog["object-store"] = "http://swift.test/v1/AUTH_{project_id}"
        self.heat.network.mount("http://swift.test/info", types.SimpleNamespace(send=self.swift))
        self.heat.network.mount("https://maas.test/", types.SimpleNamespace(send=self.front_end))
        if self.types:
            every = catalog.resource_types()
            some = types.SimpleNamespace(resource_types=lambda: {n: every[n] for n in self.types})
            self.useFixture(fixtures.MonkeyPatch("heat_plugins.cli.checks.running.catalog", some))

    def swift(self, request, **options):
        status = self.info if isinstance(self.info, int) else 200
        return network.reply(request, status, json.dumps(self.info))

    def front_end(self, request, **options):
        """MAAS as its web server shows it, with a date."""
        if request.url != "https://maas.test/MAAS/api/2.0/version/":
            return self.maas.adapter().send(request, **options)
        date = email.utils.formatdate(self.heat.now() + self.skew, usegmt=True)
        return network.reply(request, 200, json.dumps({"version": self.version}), {"Date": date})

    def words(self, **sections):
        (self.directory / "heat.conf").write_text(ini(self.conf, sections))
        file, drop_ins = self.directory / "heat.conf", self.directory / "conf.d"
        return "doctor", f"--config-file={file}", f"--config-dir={drop_ins}"

    def findings(self, *words, status=0, **sections):
        report = self.result(*self.words(**sections), *words, status=status)
        self.assertEqual(status == 0, report["ok"])
        for finding in report["checks"]:
            self.assertEqual(finding["result"] != "ok", bool(finding["remedy"]), finding)
        for secret in (PASSWORD, *SECRET.split(":"), *API_KEY.split(":")[1:]):
            self.assertNotIn(secret, self.stdout + self.stderr)
        return report["checks"]

    def assertFinds(self, result, check, phrase, *words, **sections):
        """This is the one thing amiss."""
        findings = self.findings(*words, status=int(result == "fail"), **sections)
        amiss = [each for each in findings if each["result"] != "ok"]
        self.assertEqual([(check, result)], [(each["check"], each["result"]) for each in amiss])
        self.assertIn(phrase, f"{amiss[0]['detail']} {amiss[0]['remedy']}")


class SoundInstallationTest(DoctorTestCase):
    types = ()

    def test_every_check_passes_and_nothing_is_written(self):
        found = {each["check"]: each["detail"] for each in self.findings("--strict")}
        listed = [found.pop(f"patch {patch.name}") for patch in PATCHES]
        self.assertIn("Tells a resource who has sent a signal.", listed)
        self.assertIn("the tested versions are 22, 24, 27", found["heat version"])
        self.assertEqual(
            "heat.conf, heat version, plugin path, client plugins, policy, convergence, "
            "thread pool, trusts, running engine, swift, maas tls, maas version, maas clock, "
            "maas key, maas rights, maas deploy key",
            ", ".join(found),
        )
        self.assertIn(f"of the {len(catalog.resource_types())} types", found["running engine"])
        self.assertIn("no service for OS::Nova::Compute", found["running engine"])
        self.assertEqual({"GET"}, {entry["method"] for entry in self.simulator.journal()})
        self.assertEqual({"GET"}, {request.split()[0] for request in self.api.requests})


@ddt.ddt
class HeatTest(DoctorTestCase):
    @ddt.data(
        ("fail", "plugin path", f"= /srv/mine,{PLUGIN_DIR} in", {"plugin_dirs": "/srv/mine"}),
        ("fail", "plugin path", "names /old", {"plugin_dirs": "/old/heat_plugins/entry"}),
        ("fail", "plugin path", "not this", {"plugin_dirs": PLUGIN_DIR.parent}),
        ("fail", "convergence", "remove convergence_engine", {"convergence_engine": False}),
        ("fail", "convergence", "convergence_engine", {"convergence_engine": SECRET}),
        ("fail", "thread pool", "to 64 or more", {"executor_thread_pool_size": 0}),
        ("warn", "trusts", "adopt becomes a create", {"reauthentication_auth_method": "trusts"}),
        ("fail", "trusts", "deferred_auth_method", {"deferred_auth_method": "password"}),
    )
    @ddt.unpack
    def test_an_option_of_heats(self, result, check, phrase, options):
        self.assertFinds(result, check, phrase, DEFAULT=options)

    @ddt.data(
        ("cannot log in", {"password": SECRET}),
        ("$$", {"password": "a$secret-part"}),
        ("no trustee", {"auth_type": ""}),
        ("has a project", {"project_name": "service"}),
    )
    @ddt.unpack
    def test_the_trustee(self, phrase, options):
        self.assertFinds("fail", "trusts", phrase, trustee=options)

    def test_the_pool_is_held_against_the_expected_load(self):
        sections = {
            "DEFAULT": {"num_engine_workers": 2},
            "heat_plugins": {"threads_per_project": 100},
        }
        self.assertFinds("warn", "thread pool", "= 250 or", "--in-progress=500", **sections)

    def test_a_drop_in_counts_and_the_table_shows_the_remedy(self):
        text = "[DEFAULT]\nreauthentication_auth_method = trusts"
        (self.directory / "conf.d/x.conf").write_text(text)
        table = self.command(*self.words(), "--strict", status=1)
        self.assertRegex(table, r"\nWARN +trusts +reauth.* not needed.*\n +Remedy: remove reauth")

    def test_a_name_that_a_guard_needs_is_missing(self):
        self.patch(grouputils, "get_size", lambda group: 0)
        self.assertFinds("fail", "patch scaling groups", "has no include_failed. Nothing is wiped")

    def test_a_module_of_another_plugin_that_hides_ours(self):
        (self.directory / "mapping.py").touch()
        options = {"plugin_dirs": f"{self.directory},{PLUGIN_DIR}"}
        self.assertFinds("fail", "plugin path", "named mapping", DEFAULT=options)

    def test_plugins_in_a_default_directory_that_is_no_longer_listed(self):
        (self.directory / "theirs.py").touch()
        target = "heat_plugins.cli.checks.installation._stock_directories"
        with mock.patch(target, return_value=[self.directory]):
            self.assertFinds("warn", "plugin path", "no longer loads")

    @ddt.data(("fail", "21.0.0"), ("warn", "99.0.0"))
    @ddt.unpack
    def test_the_version(self, result, version):
        real = importlib.metadata.version
        with mock.patch("importlib.metadata.version") as patched:
            patched.side_effect = lambda name: version if name == "openstack-heat" else real(name)
            self.assertFinds(result, "heat version", version)

    def test_a_missing_entry_point(self):
        real = importlib.metadata.entry_points
        with mock.patch("importlib.metadata.entry_points") as patched:
            patched.side_effect = lambda **by: () if by.get("name") == "maas" else real(**by)
            self.assertFinds("fail", "client plugins", "no entry point maas")

    def test_the_policy_check_does_not_import_heats_engine(self):
        """Outside heat-engine that needs eventlet, which Heat 27 does not install."""
        program = (
            "import sys; sys.modules['heat.engine.service'] = None\n"
            "from heat_plugins.cli import doctor, main\n"
            "doctor.OF_HEAT = {'policy': doctor.OF_HEAT['policy']}\n"
            "main.main(sys.argv[1:])"
        )
        del self.conf["maas"]
        command = [sys.executable, "-c", program, *self.words(), "--format=json"]
        checks = json.loads(subprocess.run(command, capture_output=True).stdout)["checks"]
        self.assertEqual(["ok"], [it["result"] for it in checks if it["check"] == "policy"])

    def test_a_heat_that_does_not_take_the_rules(self):
        with mock.patch("heat_plugins.core.engine.rules.register_rules", side_effect=TypeError):
            self.assertFinds("fail", "policy", "disabled")

    @ddt.data(
        ("fail", "not valid", "{{"),
        ("fail", "not valid", "- a list"),
        ("warn", "it resource_types:OS::MAAS::Zone", '"resource_types:OS::Maas::Zone": "!"'),
    )
    @ddt.unpack
    def test_the_policy_file(self, result, phrase, text):
        (self.directory / "policy.yaml").write_text(text)
        self.assertFinds(result, "policy", phrase)

    @ddt.data(None, f"[maas]\n{SECRET.replace(':', ' ')}\n".encode(), b"\xff\xfe")
    def test_a_heat_conf_that_cannot_be_read(self, content):
        path = self.directory / "other.conf"
        if content:
            path.write_bytes(content)
        self.assertFinds("fail", "heat.conf", "--config-file", f"--config-file={path}")


class RunningEngineTest(DoctorTestCase):
    def test_an_engine_that_has_not_loaded_a_type(self):
        del resources.global_env().registry._registry["OS::MAAS::Zone"]
        self.assertFinds("fail", "running engine", "lacks OS::MAAS::Zone")

    def test_an_engine_that_runs_another_version(self):
        older = type("Zone", (catalog.resource_types()["OS::MAAS::Zone"],), {})
        older.properties_schema = {"name": older.properties_schema["name"]}
        self.heat.register("OS::MAAS::Zone", older)
        self.assertFinds("fail", "running engine", "other properties for OS::MAAS::Zone")

    def test_an_engine_without_the_entry_points(self):
        names = [name for name in clients._mgr.names() if name != "maas"]
        with mock.patch.object(clients._mgr, "names", return_value=names):
            self.assertFinds("fail", "running engine", "no heat.clients entry point")

    def test_an_api_that_is_down(self):
        self.api.hook = lambda request, send: network.reply(request, 503)
        self.assertFinds("fail", "running engine", "503")

    def test_what_policy_hides_from_a_member_is_no_fault(self):
        self.log_in(MEMBER)
        self.assertIn("policy hides 1 from you", str(self.findings("--strict")))

    def test_wrong_credentials_fail_and_none_skip(self):
        def results(status):
            return {each["check"]: each["result"] for each in self.findings(status=status)}

        self.export(OS_PASSWORD=SECRET)
        self.assertEqual("fail", results(1)["running engine"])
        self.export(**{name: None for name in os.environ if name.startswith("OS_")})
        # The developer's own clouds.yaml must not be found.
        self.useFixture(fixtures.MonkeyPatch("openstack.config.loader.CONFIG_FILES", []))
        found = results(0)
        self.assertEqual(("skip", "skip"), (found["running engine"], found["swift"]))


@ddt.ddt
class ServicesTest(DoctorTestCase):
    @ddt.data(
        ("fail", "maas", "needs a section [maas] with url", {"url": ""}),
        ("fail", "maas", "must look like", {"url": f"https://{SECRET}@maas.test/MAAS"}),
        ("fail", "maas", "must look like", {"url": "http://:5240/MAAS"}),
        ("fail", "maas", "ends in /MAAS", {"url": "https://maas.test/"}),
        ("fail", "maas", "unreachable", {"url": "https://down.test/MAAS"}),
        ("fail", "maas", "consumer:token:secret", {"api_key": "secret-part"}),
        ("fail", "maas", "$$", {"api_key": "a:b:c$secret-part"}),
        ("fail", "maas", "cannot read", {"api_key": "", "api_key_file": "/no/such/key"}),
        ("fail", "maas", "poll_interval", {"poll_interval": "soon"}),
        ("fail", "maas", "pairs", {"project_pools": "a" * 32}),
        ("warn", "maas", "spell it ca_file", {"cafile": "x"}),
        ("warn", "maas", "unknown option", {"consumer-part": "x"}),
        ("warn", "maas tls", "clear text", {"url": "http://maas.test/MAAS"}),
        ("warn", "maas tls", "not verified", {"insecure": True}),
        ("fail", "maas key", "maas apikey", {"api_key": SECRET}),
        ("warn", "maas rights", "not an administrator", {"api_key": USER_KEY}),
        ("warn", "maas deploy key", "deploy_key_file", {"deploy_key_file": ""}),
        ("fail", "maas", "cannot read the deploy_key_file", {"deploy_key_file": "/nonexistent"}),
        ("warn", "maas pools", "does not have: gpu", {"project_pools": "a" * 32 + ":gpu"}),
        ("warn", "maas pools", "names: demo", {"project_pools": "demo:default"}),
    )
    @ddt.unpack
    def test_an_option_of_maas(self, result, check, phrase, options):
        self.heat.network.mount("http://maas.test/", types.SimpleNamespace(send=self.plain))
        self.assertFinds(result, check, phrase, maas=options)

    def plain(self, request, **options):
        request.url = request.url.replace("http:", "https:")
        return self.front_end(request, **options)

    def test_each_region_is_examined(self):
        east = {"maas:east": {"url": "https://maas.test/MAAS", "api_key": SECRET}}
        self.assertFinds("fail", "maas:east key", "[maas:east]", **east)

    def test_no_maas_at_all(self):
        del self.conf["maas"]
        self.assertFinds("warn", "maas", "names no MAAS")

    @ddt.data(("warn", 100), ("fail", 400), ("warn", -400))
    @ddt.unpack
    def test_the_clock(self, result, skew):
        self.skew = skew
        self.assertFinds(result, "maas clock", "NTP")

    @ddt.data(("fail", "2.9.2"), ("warn", "3.10.0"), ("warn", ""))
    @ddt.unpack
    def test_the_version(self, result, version):
        self.version = version
        self.assertFinds(result, "maas version", "3.4 to 3.7")

    def test_a_maas_that_erases_at_every_release(self):
        setting = {"name": "enable_disk_erasing_on_release", "value": "true"}
        self.simulator.call("POST", "maas/?op=set_config", setting)
        self.assertFinds("warn", "maas erasing", "whatever a template's release says")

    def test_a_private_certificate_needs_its_ca_file(self):
        pem = self.directory / "maas.pem"
        pem.write_bytes(self_signed())
        with Server(self.maas, certfile=str(pem)) as server:
            self.assertFinds("fail", "maas tls", "set ca_file", maas={"url": server.url})
            self.patch(clock, "now", time.time)  # This server's date is the real one.
            self.findings("--strict", maas={"url": server.url, "ca_file": pem})

    @ddt.data("maas.key", "deploy.key")
    def test_a_key_that_everyone_can_read(self, name):
        key = self.directory / "maas.key"
        key.write_text(API_KEY)
        options = {"api_key": "", "api_key_file": key}
        for each in self.directory.glob("*.key"):
            each.chmod(0o644 if each.name == name else 0o600)
        self.findings("--strict", maas=options)
        self.directory.chmod(0o755)
        if all(parent.stat().st_mode & 1 for parent in self.directory.parents):
            self.assertFinds("warn", "maas", "mode 600", maas=options)

    @ddt.data(
        ("fail", "add tempurl", {}),
        ("fail", "PUT and HEAD", {"tempurl": TEMPURL | {"methods": ["GET", "PUT"]}}),
        ("fail", "allowed_digests", {"tempurl": TEMPURL | {"allowed_digests": ["md5"]}}),
        ("warn", "allow_object_versioning", {"tempurl": TEMPURL}),
        ("warn", "no signal was tried", {"tempurl": TEMPURL}),
        ("warn", "--send-signal", {"tempurl": TEMPURL, "swift": {"version": "16.2.15"}}),
        ("warn", "expose_info", 403),
        ("fail", "503", 503),
    )
    @ddt.unpack
    def test_swifts_capabilities(self, result, phrase, info):
        self.info = info
        self.assertFinds(result, "swift", phrase)

    def test_a_signal_finds_what_info_does_not_tell(self):
        swift = MemorySwift(self.heat)
        found = {each["check"]: each["result"] for each in self.findings("--send-signal")}
        self.assertEqual("ok", found["signal"])

        self.heat.internal_catalog["object-store"] = self.heat.catalog["object-store"]
        self.heat.catalog["object-store"] = "http://public.test/v1/AUTH_{project_id}"
        internal = {"clients": {"endpoint_type": "internalURL"}}
        self.findings("--strict", **internal)
        self.assertFinds(
            "fail", "signal", "public.test is unreachable", "--send-signal", **internal
        )
        self.assertNotIn("temp_url_sig", self.stdout)
        self.assertEqual({}, swift.containers)

    def test_no_swift_and_an_endpoint_that_cannot_be_signed(self):
        self.heat.catalog["object-store"] = "http://swift.test/swift/v1"
        self.assertFinds("fail", "swift", "/v1/<account>")
        del self.heat.catalog["object-store"]
        self.assertFinds("warn", "swift", "no object-store")

    def test_a_refused_rackspace_key(self):
        refuse = types.SimpleNamespace(
            send=lambda request, **_: network.reply(request, 401, SECRET)
        )
        self.heat.network.mount("https://identity.test/", refuse)
        options = {"username": "ops", "api_key": SECRET, "auth_url": "https://identity.test/v2.0"}
        self.assertFinds("fail", "rackspace", "check username", rackspace=options)
