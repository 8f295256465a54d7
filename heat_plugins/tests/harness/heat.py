"""Heat's real engine in the test's process, on a virtual clock.

    stack = self.heat.create(hot({"node": {"type": "OS::MAAS::Deployment"}}))
    stack.update(other_template, wait=False)
    self.heat.run_until(lambda: stack["node"].status == "UPDATE_IN_PROGRESS")
    self.heat.kill()
    stack.delete()

The engine service, the convergence worker, the database, the policy enforcer and the plugin
loader are Heat's own. Messaging, Keystone, threads and time are stand-ins.
"""

import copy
import functools
import itertools
import json
import logging
import random
import types

import fixtures
import mock
from heat.common import policy
from heat.engine import resources, template_files
from heat.rpc import api as rpc_api
from oslo_config import cfg
from oslo_utils import timeutils

from heat_plugins.core import shared
from heat_plugins.core.engine import workers
from heat_plugins.tests.harness import patches
from heat_plugins.tests.harness.bus import Bus
from heat_plugins.tests.harness.identity import ADMIN, Identity
from heat_plugins.tests.harness.network import Network
from heat_plugins.tests.harness.process import process
from heat_plugins.tests.harness.stack import Stack, arguments, definition
from heat_plugins.tests.harness.timeline import DAY, Killed, Timeline

LOG_FORMAT = "%(levelname)s %(name)s %(message)s"


class EngineDied(Exception):
    """The engine died before it had answered a call."""


class Heat(fixtures.Fixture):
    """An engine with an empty database. One can be in use at a time."""

    def _setUp(self):
        self.timeline = Timeline(after_death=self._restart)
        self.network = Network(self.timeline)
        #: How often the engine has been killed.
        self.deaths = 0
        self._identity = Identity()
        #: Service type to URL, for the tokens of later calls. ``{project_id}`` is filled in.
        self.catalog = self._identity.catalog
        self.internal_catalog = self._identity.internal
        self._bus = Bus(self.timeline)
        self._sections = {}
        self._rules = {}
        self._names = (f"stack-{number}" for number in itertools.count(1))
        self.addCleanup(timeutils.clear_time_override)
        self.addCleanup(random.setstate, random.getstate())
        self.addCleanup(setattr, policy, "ENFORCER", policy.ENFORCER)
        random.seed(0)

        self._logger = self.useFixture(fixtures.FakeLogger(level=logging.INFO, format=LOG_FORMAT))
        # What a dead engine says while it unwinds, a killed one never would.
        logging.getLogger().handlers[-1].addFilter(lambda record: not self.timeline.dead)
        ours = logging.getLogger("heat_plugins")
        self.addCleanup(ours.setLevel, ours.level)
        ours.setLevel(logging.DEBUG)

        self.database = process().database
        self.database.empty()
        self._patch(patches.for_time(self.timeline))
        self._patch(patches.for_threads(self.timeline))
        self._patch(patches.for_pools(self.timeline))
        self._patch(patches.for_order())
        self._patch(patches.for_services(self._bus, self._identity, self.network))
        self._patch(patches.for_data_limit(self.timeline))
        registry = resources.global_env().registry
        self._patch([(registry, "_registry", dict(registry._registry))])
        self.addCleanup(self._stop)
        self._start()

    def _patch(self, replacements):
        for owner, name, value in replacements:
            if name in vars(owner):
                self.addCleanup(setattr, owner, name, vars(owner)[name])
            else:
                self.addCleanup(delattr, owner, name)
            setattr(owner, name, value)

    def _start(self):
        shared.forget_all()
        template_files._d.clear()
        self._engine = process().configure(self._sections, self._rules)
        self._engine.thread_group_mgr = None
        # These report to the service table and recover stacks of the legacy engine.
        self._engine.manage_thread_grp = types.SimpleNamespace(
            add_timer=lambda *args: None, add_thread=lambda *args: None, stop=lambda: None
        )
        self._engine.start()

    def _restart(self):
        self.deaths += 1
        self.database.thaw()
        self._start()

    def _stop(self):
        self.database.freeze()
        self.timeline.dead = True
        self.timeline.unwind()
        shared.forget_all()
        cfg.CONF.clear()

    def configure(self, section="DEFAULT", **options):
        """Set options in heat.conf. None removes one, and a list repeats it."""
        self._sections.setdefault(section, {}).update(options)
        self._reload()

    def unconfigure(self, section):
        """Take a whole section out of heat.conf."""
        self._sections.pop(section, None)
        self._reload()

    def set_policy(self, rules):
        """Replace the policy file by these rules, such as {"resource_types:A::B": "!"}."""
        self._rules = dict(rules)
        self._reload()

    def _reload(self):
        configured = process().configure(self._sections, self._rules)
        shared.forget_all()
        if configured is not self._engine:
            # Another policy needs a restart, which must not cut work short.
            self.settle()
            self._start()

    def register(self, type_name, resource_class):
        """Add a resource type for this test."""
        resources.global_env().register_class(type_name, resource_class)

    def map_types(self, mapping):
        """What the ``resource_registry`` of a file in the operator's environment.d does."""
        resources.global_env().registry.load(mapping)

    def serialize_pools(self):
        """Run what the product gives to a thread pool at once, so that requests keep one order."""
        self.timeline.serial_pools = True

    def context(self, user=ADMIN):
        return self._identity.context(user)

    def call(self, method, user=ADMIN, **arguments):
        """Any method of EngineService, as the API would call it for this user."""
        server = self._bus.servers[rpc_api.ENGINE_TOPIC]
        deliver = server.message(self.context(user), method, arguments)
        if self.timeline.current is not None:
            return deliver()
        deaths = self.deaths
        try:
            return self.timeline.call(deliver)
        except (Killed, Exception):
            if self.deaths == deaths:
                raise
        raise EngineDied(method)

    def create(
        self,
        template,
        *,
        name=None,
        timeout=None,
        rollback=None,
        adopt=None,
        wait=True,
        user=ADMIN,
        **inputs,
    ):
        """Also takes ``parameters``, ``environment`` and ``files``. ``timeout`` is in minutes."""
        inputs["template"] = template
        identity = self.call(
            "create_stack",
            user,
            stack_name=name or next(self._names),
            args=arguments(timeout, rollback, adopt_stack_data=adopt and json.dumps(adopt)),
            **definition(**inputs),
        )
        stack = Stack(self, identity, user, inputs)
        return stack.wait() if wait else stack

    def stack(self, name, user=ADMIN):
        """One that a command has created."""
        return Stack(self, self.call("identify_stack", user, stack_name=name), user)

    def freeze(self):
        """Suspend the engine where it is, and start another. Returns a function that wakes it."""
        tasks = self.timeline.set_aside()
        self._engine = copy.copy(self._engine)
        self._engine.thread_group_mgr = None
        self._engine.start()
        return functools.partial(self.timeline.take_back, tasks)

    def terminate(self):
        """SIGTERM: the engine takes no new work, and waits for what it has."""
        idle = mock.patch.object(self._engine, "thread_group_mgr", None)
        with (
            idle,
            mock.patch.object(workers.Workers, "wait"),
            mock.patch("heat.objects.service.Service.delete"),
        ):
            self._engine.service_id = None
            self.timeline.call(self._engine.stop)

    def validate(self, template, *, user=ADMIN, **inputs):
        """Raise what a create would be refused with, as ``stack create --dry-run`` does."""
        wanted = definition(template, **inputs)
        return self.call("preview_stack", user, stack_name="preview", args={}, **wanted)

    def now(self):
        return self.timeline.now()

    @property
    def elapsed(self):
        """Virtual seconds since the test began."""
        return self.timeline.now() - self.timeline.started

    def advance(self, seconds):
        self.timeline.advance(seconds)

    def run_until(self, predicate, limit=DAY):
        """Run until the predicate holds, and fail if ``limit`` virtual seconds pass first."""
        self.timeline.run_until(predicate, limit)

    def settle(self, limit=DAY):
        """Run until the engine has nothing to do: the siblings of a failed resource run on."""
        self.run_until(lambda: self.timeline.idle, limit)

    def each_tick(self, function):
        """Call a function at least once every virtual second. Returns a function that stops it."""
        return self.timeline.each_tick(function)

    def later(self, seconds, function):
        self.timeline.later(seconds, function)

    def kill(self):
        """``kill -9``, then a new engine on the same database.

        Inside the engine (a request hook, in any thread) this does not return, and the action
        that was being waited for comes back with its stack still in progress.
        """
        self.database.freeze()
        self.timeline.dead = True
        if self.timeline.current is not None:
            raise Killed
        self.timeline.bury()

    @property
    def log(self):
        """All that has been logged: ours from DEBUG up, the rest from INFO up."""
        return self._logger.output
