"""The engine starts whichever name is missing, and says what is off."""

import contextlib
import json
import subprocess
import sys

import ddt
import mock
import testtools

from heat_plugins import catalog
from heat_plugins.core.engine import patches
from heat_plugins.entry import mapping
from heat_plugins.patch_table import PATCHES
from heat_plugins.tests.harness.deployment.base import FleetTestCase, group

#: Builds an engine after the code in its first argument has taken something away.
ENGINE = """
import json, sys
from heat.engine import resources, service
from oslo_config import cfg
exec(sys.argv[1])
cfg.CONF([], project="heat", default_config_files=[], default_config_dirs=[])
cfg.CONF.set_override("plugin_dirs", [sys.argv[2]])
service.EngineService("host", "engine")
print(json.dumps(list(resources.global_env().registry._registry)))
"""
SAME_CLASSES = """
from heat_plugins.core.engine import containers, heat_server
kind = lambda name: resources.global_env().registry._registry[name].value
assert containers.holds_a_stack(kind("OS::Heat::Stack"))
assert hasattr(kind("OS::Heat::Stack")._prepare_region_context, "heats_own")
assert issubclass(heat_server.Bridge, kind("OS::Nova::Server"))
"""
ZONE, IMAGE, SIGNAL = "OS::MAAS::Zone", "OS::MAAS::BootResource", "OS::Swift::Signal"


@contextlib.contextmanager
def without(name):
    resolve = patches.resolve
    with mock.patch.object(patches, "resolve", lambda it: resolve(it + "_renamed" * (it == name))):
        yield


@ddt.ddt
class AtTheStart(testtools.TestCase):
    def start(self, damage, afterwards=""):
        script = ENGINE + afterwards
        command = [sys.executable, "-W", "ignore", "-c", script, damage, catalog.PLUGIN_DIR]
        engine = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(0, engine.returncode, engine.stderr)
        return engine

    def test_the_checks_make_no_second_copy_of_heats_types(self):
        self.assertNotIn("heat-plugins", self.start("", SAME_CLASSES).stderr)

    @ddt.data(
        ("sys.modules['oauthlib.oauth1'] = sys.modules['oauthlib'] = None", ZONE, SIGNAL),
        ("import glanceclient.exc as it; del it.ClientException", IMAGE, ZONE),
        ("import heat.db; del heat.db.models; sys.modules['heat.db.models'] = None", ZONE, None),
        ("from heat.engine import resource as it; del it.Resource._store_with_lock", ZONE, None),
    )
    @ddt.unpack
    def test_only_what_depends_on_a_name_is_off(self, damage, off, on):
        engine = self.start(damage)
        types = json.loads(engine.stdout)
        self.assertIn(on or "OS::Heat::None", types)
        self.assertNotIn(off, types)
        self.assertRegex(engine.stderr, "heat-plugins .*(is|are) off")


class EachPatch(FleetTestCase):
    def setUp(self):
        super().setUp()
        self.addCleanup(mapping.resource_mapping)

    def test_this_heat_has_all_that_is_relied_on(self):
        self.assertEqual({}, {it.name: it.lack() for it in PATCHES if it.applies and it.lack()})
        self.assertEqual([], [it.name for it in PATCHES if not (it.does and it.loss)])

    def test_a_missing_name_turns_off_just_the_patches_that_need_it(self):
        for name in {need.name for it in PATCHES if it.applies for need in it.needs}:
            with without(name):
                types = mapping.resource_mapping()
            needing = [it for it in PATCHES if name in {need.name for need in it.needs}]
            self.assertEqual({it.name for it in needing}, patches._failed.keys())
            self.assertIn(f"as {name} cannot be used", self.heat.log)
            self.assertEqual(all(it.types != "" for it in needing), ZONE in types, name)

    def test_a_function_that_has_changed_counts_as_missing(self):
        name = "heat.engine.resource:Resource.store"
        self.assertIn("has no renamed", patches.Need(name, takes=("renamed",)).lack())
        self.assertIn("has no _renamed", patches.Need(name, uses=("_renamed",)).lack())

    def test_without_a_guard_machines_are_added_and_none_is_wiped(self):
        for patch in (it for it in PATCHES if it.guards):
            with without(patch.needs[0].name):
                mapping.resource_mapping()
            stack = self.create(group(count=1))
            self.assertFailed(stack.delete(), f"lacks the guard {patch.name}")
            self.assertEqual(1, len(self.hosts("Deployed")))
            mapping.resource_mapping()
            self.assertComplete(stack.delete())
