"""The sandbox's heat.conf is the one that the manual gives."""

import configparser
import re
from pathlib import Path

import fixtures
import testtools

from heat_plugins.sandbox.maas import USER_KEY
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.heat import Heat

PAGE = Path(__file__).resolve().parents[3] / "docs/install.md"


def options(text):
    # Under another name, the options of [DEFAULT] are not repeated in each section.
    parser = configparser.ConfigParser(interpolation=None, default_section="none")
    parser.read_string(text)
    return {(name, key): value for name in parser for key, value in parser[name].items()}


class HeatConfigurationTest(testtools.TestCase):
    def files(self, **settings):
        sandbox = Sandbox(self.useFixture(fixtures.TempDir()).path)
        sandbox.create()
        self.patch(sandbox, "has", lambda name: name == "maas")
        self.patch(sandbox, "setting", settings.get)
        return sandbox.get(Heat).files()

    def test_it_sets_every_option_of_the_install_page(self):
        page = PAGE.read_text("utf-8")
        [written] = re.findall(r'(?s)heat-plugins\.conf" <<EOF\n(.*?)\nEOF', page)
        wanted, files = options(written), self.files()
        found = options(files["heat.conf"])

        self.assertIn(("maas", "deploy_key_file"), wanted)
        self.assertEqual([], [option for option in wanted if not found.get(option)])
        self.assertEqual(USER_KEY, files[Path(found["maas", "deploy_key_file"]).name].strip())
        self.assertNotIn(("DEFAULT", "reauthentication_auth_method"), found)

    def test_a_real_maas_is_not_sent_the_simulators_key(self):
        files = self.files(maas_url="https://maas.example.com/MAAS", maas_api_key="a:b:c")

        self.assertNotIn(("maas", "deploy_key_file"), options(files["heat.conf"]))
        self.assertNotIn(USER_KEY, "".join(files.values()))
