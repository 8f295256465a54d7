"""What `heat-plugins sandbox` refuses, before it starts anything."""

import importlib.util
import io
import shutil
from pathlib import Path

import ddt
import fixtures
import mock
import testtools

from heat_plugins.tests.functional.base import real_maas
from heat_plugins.tests.harness.command import run_main


@testtools.skipUnless(importlib.util.find_spec("keystone"), "needs the sandbox extra")
@ddt.ddt
class RefusalTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.directory = Path(self.useFixture(fixtures.TempDir()).path)
        self.useFixture(fixtures.EnvironmentVariable("MAAS_API_KEY"))
        self.addCleanup(self.sandbox, "down")

    def sandbox(self, action, *words):
        said = io.StringIO()
        status = run_main(["sandbox", action, "--dir", self.directory, *words], said, said)
        return status, said.getvalue()

    def assertRefused(self, status, phrase, *words):
        got, said = self.sandbox(*words)
        self.assertIn(phrase, said)
        self.assertEqual(status, got)
        self.assertEqual([], list(self.directory.rglob("*.pid")))

    @ddt.data(
        (2, "there is no service 'cinder'", "--with", "swift,cinder"),
        (2, "there is no service '../x'", "--without", "../x"),
        (2, "not a number of machines, 0 to 60000", "--machines", "-1"),
        (2, "not a number of machines, 0 to 60000", "--machines", "60001"),
        (2, "not a number of seconds", "--deploy-seconds", "nan"),
        (2, "is not like http", "--maas-url", "maas.example.com"),
        (2, "is not like http", "--maas-url", "http://me@127.0.0.1/MAAS"),
        (2, "is not like http", "--maas-url", "http://127.0.0.1/MAAS\n[DEFAULT]"),
        (2, "is not a program", "--heat-python", "/no/such/python"),
        (2, "it is empty", "--dir", ""),
        (1, "needs MAAS_API_KEY", "--maas-url", "http://127.0.0.1/MAAS"),
        (1, "cannot run without keystone", "--without", "keystone"),
        (1, "needs Heat and this package", "--heat-python", "false"),
    )
    @ddt.unpack
    def test_bad_options(self, status, phrase, *words):
        self.assertRefused(status, phrase, "up", *words)

    def test_a_refused_option_is_not_remembered(self):
        self.sandbox("up", "--heat-python", "false")
        self.assertNotIn("/false", (self.directory / "sandbox.json").read_text())

    def test_a_directory_with_other_contents_is_left_alone(self):
        (self.directory / "openrc").write_text("mine")
        self.assertRefused(1, "is not a sandbox", "up")
        self.assertEqual(0, self.sandbox("down")[0])
        self.assertEqual(["mine"], [path.read_text() for path in self.directory.iterdir()])

    @ddt.data("a$b", "50%", "a?b", "a\nb")
    def test_a_path_that_a_configuration_file_would_misread(self, name):
        self.assertRefused(1, "in its path", "up", "--dir", str(self.directory / name))

    @ddt.data("status", "restart")
    def test_no_sandbox(self, action):
        self.assertRefused(1, "there is no sandbox", action)

    @ddt.data("mariadb", "rabbitmq")
    def test_a_missing_server_says_how_to_install_it(self, name):
        with mock.patch.object(shutil, "which", return_value=None):
            self.assertRefused(
                1, f"apt install --no-install-recommends {name}-server", "up", "--with", name
            )

    def test_missing_ceph_says_how_to_install_it(self):
        with mock.patch.object(shutil, "which", return_value=None):
            self.assertRefused(1, "radosgw ceph-mon ceph-osd", "up", "--with", "ceph")

    def test_there_is_one_object_store(self):
        self.assertRefused(1, "cannot both run", "up", "--with", "ceph,swift")


class RealMaasConsentTest(testtools.TestCase):
    exported = {"MAAS_URL": "http://maas.example.com/MAAS", "MAAS_API_KEY": "a:b:c"}

    def test_credentials_alone_leave_the_tests_on_the_simulator(self):
        self.assertIsNone(real_maas(self.exported)["maas_url"])

    def test_consent_must_name_that_maas(self):
        url = self.exported["MAAS_URL"]
        self.assertRaises(ValueError, real_maas, self.exported | {"HEAT_PLUGINS_WIPE_MAAS": "yes"})
        self.assertEqual(
            url, real_maas(self.exported | {"HEAT_PLUGINS_WIPE_MAAS": url})["maas_url"]
        )
