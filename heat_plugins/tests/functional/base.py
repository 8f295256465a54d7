"""Base class for tests that use real Heat, Keystone, Swift and Octavia, through their APIs.

Each test process starts one sandbox when its first test needs it. See docs/develop/testing.md
for the environment variables that choose another sandbox, shape of Heat, or MAAS.
"""

import atexit
import contextlib
import fcntl
import functools
import os
import signal
import unittest
import uuid
from pathlib import Path

import testtools
import yaml
from heatclient import exc
from testtools import content

from heat_plugins.sandbox.errors import MissingProgram, MissingRights
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.service import ini
from heat_plugins.sandbox.services.heat import WORKERS, Heat
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.sandbox.services.octavia import Octavia
from heat_plugins.sandbox.services.rabbitmq import RabbitMQ
from heat_plugins.tests.functional.region import Region
from heat_plugins.tests.functional.stack import REAL_MAAS, TIMEOUT, Stack, wait_for
from heat_plugins.tests.functional.user import User

PRODUCTION = os.environ.get("HEAT_PLUGINS_SHAPE") == "production"


@functools.cache
def shared_sandbox():
    if directory := os.environ.get("HEAT_PLUGINS_SANDBOX"):
        return Sandbox(directory)
    return temporary_sandbox()


def temporary_sandbox():
    """One that lasts as long as this process."""
    lifetime = contextlib.ExitStack()
    atexit.register(lifetime.close)
    return lifetime.enter_context(Sandbox.temporary())


def real_maas(environ=os.environ):
    """The settings for a real MAAS. An exported MAAS_URL alone is no consent to wipe it."""
    url, key = environ.get("MAAS_URL"), environ.get("MAAS_API_KEY")
    consent = environ.get("HEAT_PLUGINS_WIPE_MAAS")
    if not consent:
        return {"maas_url": None, "maas_api_key": None}
    if consent != url or not key:
        raise ValueError("HEAT_PLUGINS_WIPE_MAAS must equal MAAS_URL, and MAAS_API_KEY must be set")
    return {"maas_url": url, "maas_api_key": key}


def needs_simulator(purpose):
    """Skip a test or a class on a real MAAS, before any service is started for it."""
    return unittest.skipIf(REAL_MAAS, f"needs the simulator {purpose}, and this MAAS is real")


class FunctionalTest(testtools.TestCase):
    """A test finds everything up, configured as its class says, and the simulator as new.

    ``self.admin`` and ``self.member`` hold clients. ``self.sandbox`` has ``stop``, ``kill``,
    ``start`` and ``restart`` for any service; what a test leaves down is started again.
    """

    #: What is needed beside Keystone and Heat, by the names that ``sandbox up --with`` takes.
    services = ()
    #: Ready machines in the simulator, named node-001 and so on. See also ``Region.reserve``.
    machines = 3
    #: Arguments for ``configure_heat``. Tests in a row with the same ones share one restart.
    heat_configuration = {}
    #: Whether Swift offers object versioning.
    object_versioning = True
    #: Whether Heat must be two engine workers on MariaDB and RabbitMQ.
    production = PRODUCTION
    #: Returns the sandbox to use.
    find_sandbox = staticmethod(shared_sandbox)

    def setUp(self):
        super().setUp()
        self.sandbox = self.find_sandbox()
        self.sandbox.create()
        # Test processes that were given the same directory take turns.
        turn = (self.sandbox.directory / "tests.lock").open("w")
        self.addCleanup(turn.close)
        fcntl.flock(turn, fcntl.LOCK_EX)
        self._write_heat_files(**self.heat_configuration)
        self._bring_up()
        self.admin = User(self.sandbox, self.sandbox.identity.admin)
        self.member = User(self.sandbox, self.sandbox.identity.member)
        self.addCleanup(self.admin.close)
        self.addCleanup(self.member.close)
        #: ``self.maas.request("GET", "machines/", hostname="x")`` calls MAAS as its admin.
        self.maas = self.sandbox.get(Maas)
        if "maas" in self.services:
            self._prepare_maas()
        if "octavia" in self.services:
            #: The provider's controls: ``set_delay``, ``set_status``, ``fail_members``.
            self.octavia = self.sandbox.get(Octavia)
            self.octavia.reset()
        self._log_start = self.sandbox.get(Heat).log.stat().st_size
        self.addOnException(self._attach_engine_log)

    @property
    def simulator(self):
        """The simulator's controls. Against a real MAAS, a test that uses them is skipped."""
        if not self.maas.simulated:
            self.skipTest("needs the simulator's controls, and this MAAS is real")
        return self.maas.control()

    @contextlib.contextmanager
    def assertMaasUnchanged(self):
        """The simulator also knows of a write that changed nothing, or that was undone."""
        before = self.region.snapshot(), self.region.machines()
        asked = len(self.simulator.journal()) if self.maas.simulated else None
        yield
        self.assertEqual(before, (self.region.snapshot(), self.region.machines()))
        if self.maas.simulated:
            self.assertEqual(0, self.simulator.counters(asked)["writes"])

    def assertAllReady(self):
        statuses = [machine["status"] for machine in self.region.machines()]
        self.assertEqual(["Ready"] * len(self.region.ready), statuses)

    def create_stack(self, template, *, user=None, name=None, fails=False, wait=True, **fields):
        """Create a stack from a dict or YAML text, to be deleted after the test. See Stack."""
        heat = (user or self.admin).heat
        if REAL_MAAS:
            fields.setdefault("timeout_mins", TIMEOUT // 60)
        stack = Stack(heat, name or f"test-{uuid.uuid4().hex[:8]}", template, **fields)
        self.addCleanup(self._discard, stack)
        if wait:
            stack.wait(fails=fails)
        return stack

    def refused(self, template, **arguments):
        """Assert that Heat refuses to create the stack at all, and return its message."""
        try:
            self.create_stack(template, wait=False, **arguments)
        except (exc.HTTPBadRequest, exc.HTTPForbidden) as error:
            return error.error["error"]["message"]
        raise AssertionError("Heat accepted the template")

    def create_pool(self, user=None, algorithm="ROUND_ROBIN"):
        """An ACTIVE load balancer with a pool: ``.id`` is the pool's, and ``.load_balancer``."""
        return (user or self.admin).balancers.create_pool(uuid.uuid4().hex[:8], algorithm)

    def requests_to(self, service):
        """The log of "swift" or "octavia" from now on: ``.count()``, ``.requests()``."""
        return self.sandbox.service(service).requests()

    def configure_heat(self, options=None, environment=None, policy=None):
        """Restart Heat with heat.conf sections, a global environment and policy rules."""
        self._write_heat_files(options, environment, policy)
        self.sandbox.up()

    def hold(self, moment, operation, start):
        """Call ``start``, and return its result once MAAS is holding its ``operation``."""
        held = len(self.simulator.wait_held(0))
        self.simulator.fault(f"hold-{moment}", op=operation)
        result = start()
        self.assertEqual(held + 1, len(self.simulator.wait_held(60, held + 1)))
        return result

    def kill_engine(self):
        """SIGKILL every engine process. In the usual shape that takes the API along."""
        self.sandbox.kill("heat")

    def kill_engine_worker(self):
        """In the production shape, SIGKILL one of the two workers; heat-engine starts another."""
        pid = self.sandbox.get(Heat).engine_workers()[0]
        os.kill(pid, signal.SIGKILL)
        return pid

    def start_engine(self):
        self.sandbox.start("heat")

    def start_broker(self):
        """Heat's queues die with the broker, and a message is lost until the workers are back."""
        self.sandbox.start("rabbitmq")
        broker = self.sandbox.get(RabbitMQ)
        wait_for(
            lambda: broker.consumers("engine") == broker.consumers("engine_worker") == WORKERS,
            "both workers to listen again",
        )

    def crash_engine(self):
        self.kill_engine()
        self.start_engine()

    def engine_log(self):
        """What the engine has logged since this test began."""
        with self.sandbox.get(Heat).log.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    wait_for = staticmethod(wait_for)

    def _bring_up(self):
        settings = real_maas()
        settings["heat_python"] = os.environ.get("HEAT_PLUGINS_HEAT_PYTHON") or None
        if "swift" in self.services:
            settings["object_versioning"] = self.object_versioning
        add, remove = list(self.services), ["maas"] if settings["maas_url"] else []
        (add if self.production else remove).append("production")
        try:
            self.sandbox.up(add, remove, settings, reload=True)
        except (MissingProgram, MissingRights) as error:
            # Installing one takes root. CI and a run that asks for the shape must not skip.
            if PRODUCTION or os.environ.get("CI"):
                raise
            self.skipTest(str(error))

    def _prepare_maas(self):
        if self.maas.simulated:
            self.maas.reset(self.machines)
        #: What any MAAS can tell and do. A test that needs no more also runs on a real one.
        self.region = Region(self.maas, self.skipTest)
        self.region.setUp()
        if not self.maas.simulated:
            found = self.region.snapshot()
            self.addCleanup(
                lambda: self.assertEqual(found, self.region.snapshot(), "MAAS was left changed")
            )
        self.addCleanup(self.region.cleanUp)

    def _write_heat_files(self, options=None, environment=None, policy=None):
        if environment and not isinstance(environment, str):
            environment = yaml.safe_dump(environment)
        etc = self.sandbox.get(Heat).etc
        for path, text in (
            (etc / "heat.conf.d/test.conf", options and ini(options)),
            (etc / "environment.d/test.yaml", environment),
            (etc / "policy.yaml", policy and yaml.safe_dump(policy)),
        ):
            if text:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
            else:
                path.unlink(missing_ok=True)

    def _discard(self, stack):
        """A stack that cannot be deleted may be what the test was about, so that is no error."""
        self.sandbox.up()
        with contextlib.suppress(exc.HTTPNotFound):
            if stack.status != "DELETE_COMPLETE":
                stack.delete(wait=False)
                try:
                    stack.settle()
                except AssertionError:
                    self.kill_engine()  # Or it would go on working during the next test.
                    raise

    def _attach_engine_log(self, exc_info):
        lines = [line for line in self.engine_log().splitlines() if "heat.common.wsgi" not in line]
        self.addDetail("engine log", content.text_content("\n".join(lines[-80:])))


EXAMPLES = Path(__file__).parents[3] / "examples"
