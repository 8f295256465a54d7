"""What a process sets up once: Heat's configuration, its plugins, its database, its engine."""

import atexit
import functools
import gc
import hashlib
import json
import shutil
import tempfile
from pathlib import Path

import mock
from heat.common import messaging, policy
from heat.engine import resources, service
from heat.rpc import api as rpc_api
from oslo_config import cfg
from oslo_policy import opts as policy_options

from heat_plugins.catalog import PLUGIN_DIR
from heat_plugins.tests.harness import identity
from heat_plugins.tests.harness.database import Database


class Process:
    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="heat-plugins-engine-"))
        atexit.register(shutil.rmtree, self.directory, ignore_errors=True)
        self._engines = {}
        policy_options.set_defaults(cfg.CONF)
        self._parse({}, {})
        # Heat 22 and 24 would patch time.sleep, and eventlet then takes the timeline's tasks over.
        with mock.patch.object(messaging, "eventlet", create=True):
            messaging.setup("fake://")
        # Other tests of this process may have loaded Heat's types without the plugins.
        resources._environment = None
        resources.initialise()
        self.database = Database()
        # Keeps the collection that follows each engine's end from walking all of Heat.
        gc.collect()
        gc.freeze()

    def configure(self, sections, rules):
        """Load this heat.conf and policy file, and return an engine that goes by them."""
        key = self._parse(sections, rules)
        if key not in self._engines:
            # Enforcers are slow to build, and keep the file that they were built with.
            self._engines[key] = (
                policy.Enforcer(),
                service.EngineService("host", rpc_api.ENGINE_TOPIC),
            )
        policy.ENFORCER, engine = self._engines[key]
        return engine

    def _parse(self, sections, rules):
        policy_file = self._file(json.dumps(rules), ".yaml")
        merged = {
            "DEFAULT": {
                "plugin_dirs": PLUGIN_DIR,
                "environment_dir": self.directory / "environment.d",
                "auth_encryption_key": "k" * 32,
                "keystone_backend": f"{identity.__name__}.Keystone",
                "region_name_for_services": identity.REGION,
                "enable_stack_abandon": True,
                "enable_stack_adopt": True,
            },
            "database": {"connection": "sqlite://"},
            "oslo_messaging_notifications": {"driver": "noop"},
            "oslo_policy": {"policy_file": policy_file},
        }
        lines = []
        for section in merged | sections:
            lines.append(f"[{section}]")
            for name, value in (merged.get(section, {}) | sections.get(section, {})).items():
                values = value if isinstance(value, list) else [value]
                lines += [f"{name} = {each}" for each in values if each is not None]
        path = self._file("\n".join(lines), ".conf")
        cfg.CONF([], project="heat", default_config_files=[str(path)], default_config_dirs=[])
        return policy_file

    def _file(self, text, suffix):
        path = self.directory / (hashlib.sha256(text.encode()).hexdigest()[:16] + suffix)
        if not path.exists():
            path.write_text(text)
        return path


@functools.cache
def process():
    return Process()
