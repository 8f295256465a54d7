"""The DevStack plugin's phases, run as DevStack runs them, against stand-ins for its functions."""

import argparse
import configparser
import os
import shlex
import subprocess
import sys
from pathlib import Path

import ddt
import fixtures
import testtools
from heat.common import config as heat_config
from oslo_config import cfg

from heat_plugins.catalog import PLUGIN_DIR
from heat_plugins.cli import simulate
from heat_plugins.maas import config

ROOT = Path(__file__).resolve().parents[3]
STAND_INS = Path(__file__).with_name("devstack_stand_ins.sh")
STACK = ("stack pre-install", "stack install", "stack post-config", "stack extra")
KEY = "consumer:token:s3cret"
REAL = {"MAAS_URL": "https://maas.example.com:5443/MAAS", "MAAS_API_KEY": KEY}
SIMULATED = {"ENABLED_SERVICES": "h-eng,maas-sim"}


@ddt.ddt
class DevStackTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        if not (ROOT / "devstack").is_dir():
            self.skipTest("the DevStack plugin is in the checkout, not in the package")
        self.directory = Path(self.useFixture(fixtures.TempDir()).path)
        self.heat_conf = self.directory / "heat.conf"
        self.heat_conf.write_text("[DEFAULT]\ndebug = True\n")
        self.key_file = self.directory / "maas.key"

    def run_phases(self, *phases, status=0, **variables):
        """Returns the calls that would have changed the machine."""
        calls = self.directory / "calls"
        calls.write_text("")
        lines = ["set -o errexit -o xtrace", f"source {shlex.quote(str(STAND_INS))}"]
        lines += ["source devstack/settings", *(f"source devstack/plugin.sh {p}" for p in phases)]
        environment = {
            "BIN": str(Path(sys.executable).parent),
            "CALLS": str(calls),
            "DEVSTACK_PLUGINS": ",heat,heat-plugins",
            "ENABLED_SERVICES": "h-eng",
            "HEAT_CONF": str(self.heat_conf),
            "HEAT_CONF_DIR": str(self.directory),
            "HEAT_PLUGINS_BIN_DIR": str(self.directory),
            "HEAT_PLUGINS_DIR": str(ROOT),
            "HORIZON_DIR": str(self.directory),
            "SERVICE_TIMEOUT": "60",
        }
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("MAAS_")}
        result = subprocess.run(
            ["bash", "-c", "\n".join(lines)],
            cwd=ROOT,
            env=inherited | environment | variables,
            capture_output=True,
            text=True,
        )
        self.output, self.trace = result.stdout, result.stderr
        self.assertEqual(status, result.returncode, result.stdout + result.stderr)
        return calls.read_text().splitlines()

    def conf(self):
        conf = cfg.ConfigOpts()
        conf.register_opts(heat_config.engine_opts)
        conf([], default_config_files=[str(self.heat_conf)], default_config_dirs=[])
        return conf

    def test_shellcheck_finds_nothing(self):
        files = ["devstack/settings", "devstack/plugin.sh", "devstack/lib/heat-plugins", STAND_INS]
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        result = subprocess.run(
            ["shellcheck", "-x", *files],
            cwd=ROOT,
            env={"PATH": path},
            capture_output=True,
            text=True,
        )
        self.assertEqual((0, ""), (result.returncode, result.stdout))

    def test_with_no_settings_it_installs_and_keeps_heats_default_directories(self):
        stock = self.conf().plugin_dirs
        self.assertEqual([f"setup_package {ROOT} -e"], self.run_phases(*STACK, "unstack", "clean"))
        self.assertEqual([*stock, str(PLUGIN_DIR)], self.conf().plugin_dirs)
        self.assertEqual([], config.regions(self.conf()))

    def test_directories_that_are_set_stay_and_ours_is_added_once(self):
        self.heat_conf.write_text("[DEFAULT]\nplugin_dirs = /opt/one, /opt/two\n")
        self.run_phases("stack post-config", "stack post-config")
        self.assertEqual(["/opt/one", "/opt/two", str(PLUGIN_DIR)], self.conf().plugin_dirs)

    def test_heat_renews_tokens_and_swift_keeps_simultaneous_signals(self):
        proxy = self.directory / "proxy-server.conf"
        proxy.write_text("[filter:versioned_writes]\nuse = egg:swift#versioned_writes\n")
        swift = {"ENABLED_SERVICES": "h-eng,s-proxy", "SWIFT_CONF_DIR": str(self.directory)}
        self.run_phases(*STACK, **swift)
        heat_conf, proxy_conf = configparser.ConfigParser(), configparser.ConfigParser()
        heat_conf.read(self.heat_conf)
        proxy_conf.read(proxy)
        self.assertNotIn("reauthentication_auth_method", heat_conf["DEFAULT"])
        self.assertEqual("true", proxy_conf["filter:versioned_writes"]["allow_object_versioning"])

    def test_a_real_maas_is_configured_and_its_key_kept_private(self):
        ca_file = self.directory / "my $ca & key.pem"
        ca_file.touch()
        more = {"MAAS_CA_FILE": str(ca_file), "MAAS_PROJECT_POOLS": "p1:a,p1:b"}
        self.run_phases(*STACK, **REAL, **more, MAAS_INSECURE="yes")
        settings = config.settings(conf=self.conf())
        self.assertEqual(
            (REAL["MAAS_URL"], KEY, str(ca_file), True),
            (settings.url, settings.api_key, settings.ca_file, settings.insecure),
        )
        self.assertEqual({"a", "b"}, config.project_pools(None, "p1", self.conf()))
        self.assertEqual(0o600, self.key_file.stat().st_mode & 0o777)
        self.assertIn("+ start_heat_plugins", self.trace)
        self.assertNotIn("s3cret", self.trace + self.output + self.heat_conf.read_text())
        self.run_phases("unstack", "clean", **REAL)
        self.assertFalse(self.key_file.exists())

    def test_the_users_own_key_file_is_used_and_left(self):
        self.key_file.write_text(KEY)
        variables = {"MAAS_URL": REAL["MAAS_URL"], "MAAS_API_KEY_FILE": str(self.key_file)}
        self.run_phases(*STACK, "unstack", "clean", **variables)
        self.assertEqual(KEY, config.settings(conf=self.conf()).api_key)

    def test_the_simulator_starts_with_what_heat_is_told_and_stops(self):
        sized = SIMULATED | {"MAAS_SIMULATOR_PORT": "6240", "MAAS_SIMULATOR_MACHINES": "3"}
        _, started, waited, stopped = self.run_phases(*STACK, "unstack", **sized)
        parser = argparse.ArgumentParser()
        simulate.configure(parser)
        args = parser.parse_args(started.partition("/heat-plugins simulate ")[2].split())
        settings = config.settings(conf=self.conf())
        self.assertEqual((6240, 3, settings.api_key), (args.port, args.machines, args.api_key))
        self.assertEqual("http://127.0.0.1:6240/MAAS", settings.url)
        self.assertIn(settings.url, waited)
        self.assertEqual("stop_process maas-sim", stopped)

    def test_the_supervisor_is_started_and_stopped(self):
        calls = self.run_phases("stack extra", "unstack", ENABLED_SERVICES="h-eng,heat-supervise")
        self.assertRegex(calls[0], "^run_process heat-supervise .* supervise --os-cloud devstack-")
        self.assertEqual(["stop_process heat-supervise"], calls[1:])

    def test_a_simulator_that_does_not_answer_stops_devstack(self):
        self.run_phases("stack extra", status=1, **SIMULATED, SERVICE_FAILS="1")
        self.assertIn("did not start", self.output)

    def test_the_command_is_on_the_path_until_clean(self):
        link = self.directory / "heat-plugins"
        self.run_phases("stack install", "stack install")
        self.assertEqual(Path(sys.executable).with_name("heat-plugins"), link.readlink())
        self.run_phases("clean")
        self.assertFalse(link.is_symlink())

    @ddt.data(("h-eng", False), ("h-eng,horizon", True), ("horizon", True))
    @ddt.unpack
    def test_the_panel_is_enabled_where_horizon_is(self, services, expected):
        (enabled := self.directory / "openstack_dashboard/local/enabled").mkdir(parents=True)
        calls = self.run_phases(*STACK, ENABLED_SERVICES=services)
        self.assertEqual([f"setup_package {ROOT} -e"], calls)
        self.assertEqual(expected, (enabled / "_1615_project_fleets_panel.py").exists())
        self.run_phases("clean", ENABLED_SERVICES=services)
        self.assertEqual([], list(enabled.iterdir()))

    def test_without_the_engine_it_only_warns(self):
        self.assertEqual([], self.run_phases(*STACK, ENABLED_SERVICES="h-api"))
        self.assertIn("h-eng is not enabled", self.output)

    @ddt.data(
        ({"DEVSTACK_PLUGINS": ",heat-plugins,heat"}, "must come before"),
        ({"DEVSTACK_PLUGINS": ",heat-dashboard,heat-plugins"}, "must come before"),
        ({"PYTHON": "false"}, "needs Python 3.10 or later"),
        (REAL | SIMULATED, "maas-sim, not both"),
        (REAL | {"MAAS_API_KEY": ""}, "needs MAAS_API_KEY"),
        (REAL | {"MAAS_API_KEY_FILE": "/etc/maas.key"}, "MAAS_API_KEY_FILE, not both"),
        (REAL | {"MAAS_CA_FILE": "README.md"}, "MAAS_CA_FILE must be the absolute path"),
    )
    @ddt.unpack
    def test_wrong_settings_stop_devstack_before_it_installs(self, variables, message):
        self.assertEqual([], self.run_phases(*STACK, status=1, **variables))
        self.assertIn(message, self.output)
