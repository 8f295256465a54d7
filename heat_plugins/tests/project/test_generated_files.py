"""The files that ``make docs`` writes are up to date, and say what the code does."""

import importlib
import re
import shutil
from pathlib import Path

import fixtures
import testtools
import tomli
import yaml
from oslo_config import cfg

from heat_plugins import catalog
from heat_plugins.maas import constraints
from tools import docs
from tools.docs import markdown, samples


def read(name):
    return (docs.ROOT / name).read_text("utf-8")


class GeneratedFilesTest(testtools.TestCase):
    def test_none_has_drifted(self):
        self.assertEqual([], sorted(map(str, docs.drift())), "run `make docs`")

    def test_an_edited_a_missing_and_a_surplus_page_are_drift(self):
        root = Path(self.useFixture(fixtures.TempDir()).path)
        for name in ("docs", "etc", "examples"):
            shutil.copytree(docs.ROOT / name, root / name)
        before, reference = docs.drift(root), root / docs.REFERENCE
        (reference / "statuses.md").write_text("edited")
        (reference / "OS-MAAS-Zone.md").unlink()
        (reference / "OS-MAAS-Gone.md").touch()
        found = {path.name for path, _ in docs.drift(root).items() - before.items()}
        self.assertEqual({"statuses.md", "OS-MAAS-Zone.md", "OS-MAAS-Gone.md"}, found)

    def test_pages_have_nested_properties_but_none_of_heats_own(self):
        pages = {path.name: text for path, text in docs.generate().items()}
        self.assertIn("| `interfaces[].links[].subnet` |", pages["OS-MAAS-Deployment.md"])
        self.assertIn("| `release.erase` | boolean |", pages["OS-MAAS-Deployment.md"])
        self.assertIn("| `flavor_ram` |", pages["OS-Nova-Compute.md"])
        self.assertNotIn("key_name", pages["OS-Nova-Compute.md"])
        self.assertNotIn("console_urls", pages["OS-Nova-Compute.md"])

    def test_a_description_cannot_break_a_table_or_vanish_as_html(self):
        cell = markdown.prose("<id>:* or\n``a|<b>``")
        self.assertEqual(
            r"| \<id>:\* or `a\|<b>` |", markdown.table(["x"], [[cell]]).splitlines()[-1]
        )

    def test_the_sample_configuration_uncommented_gives_the_defaults(self):
        path = Path(self.useFixture(fixtures.TempDir()).path, "heat.conf")
        path.write_text(re.sub(r"(?m)^#(?=\w+ = )", "", samples.configuration()))
        conf = cfg.ConfigOpts()
        conf([], default_config_files=[str(path)], default_config_dirs=[])
        for section, options in samples.SECTIONS.items():
            conf.register_opts(options, section)
            for option in options:
                self.assertEqual(option.default, conf[section][option.name])
                self.assertIn(f"\n#{option.name} =", samples.configuration())
        self.assertEqual(cfg.Locations.user, conf.get_location("poll_interval", "maas").location)

    def test_the_sample_policy_uncommented_gives_the_defaults(self):
        self.assertIsNone(yaml.safe_load(samples.policy()))
        self.assertEqual(
            {rule.name: rule.check_str for rule in catalog.policy_rules()},
            yaml.safe_load(samples.policy().replace('\n#"', '\n"')),
        )

    def test_oslos_generators_are_offered_the_same_options_and_rules(self):
        groups = tomli.loads(read("pyproject.toml"))["project"]["entry-points"]

        def offered(group):
            for target in groups[group].values():
                module, _, name = target.partition(":")
                yield from getattr(importlib.import_module(module), name)()

        self.assertEqual(samples.SECTIONS, dict(offered("oslo.config.opts")))
        self.assertEqual(catalog.policy_rules(), list(offered("oslo.policy.policies")))

    def test_the_configuration_page_has_every_custom_constraint(self):
        listed = re.findall(r"(?m)^\| `(maas\.\w+)` \|", read(docs.CONFIGURATION))
        self.assertEqual(sorted(constraints.MAPPING), listed)
