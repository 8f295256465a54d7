"""Every place where Heat or the product is cut loose from real time, threads and sockets."""

import concurrent.futures
import functools
import importlib
import threading
import time
import weakref

import requests
import tenacity.nap
from heat.common import context, messaging, timeutils
from heat.db import api as db_api
from heat.engine import dependencies, service, stack
from oslo_service import threadgroup

from heat_plugins.core import clock, tasks
from heat_plugins.core.engine import database, turns, workers

#: MariaDB cuts a value off at 64 KB, which SQLite hides; encryption and growth need the rest.
MAX_DATA_BYTES = 32 * 1024

SLEEPERS = (
    "heat.engine.constraint.common_constraints",
    "heat.engine.scheduler",
    "heat.engine.service",
    "heat.engine.stack",
    "heat.engine.worker",
    "heat.engine.resources.openstack.heat.test_resource",
    "heat.engine.resources.openstack.nova.server_network_mixin",
)
# Imported before Heat loads its types, or it would make copies of its own of the last two.
_SLEEPING_MODULES = [importlib.import_module(name) for name in SLEEPERS]


class _Module:
    """A module with some of its functions replaced, for one importer alone."""

    def __init__(self, module, **replaced):
        self.__dict__.update(replaced, _module=module)

    def __getattr__(self, name):
        return getattr(self._module, name)


class _GreenThread:
    """As much of eventlet's thread as Heat 22 and 24 use."""

    def __init__(self):
        self._links = []

    def link(self, callback, *args):
        self._links.append(functools.partial(callback, self, *args))

    def wait(self):
        """Heat calls this from a link, to log an error that the timeline logs anyway."""

    def run(self, function):
        try:
            function()
        finally:
            for link in self._links:
                link()


def for_time(timeline):
    yield clock, "now", timeline.now
    yield clock, "sleep", timeline.sleep
    yield timeutils, "wallclock", timeline.now
    yield tenacity.nap, "time", _Module(time, sleep=timeline.sleep)
    for module in _SLEEPING_MODULES:
        for name in ("time", "eventlet"):
            if hasattr(module, name):
                yield module, name, _Module(getattr(module, name), sleep=timeline.sleep)


def for_threads(timeline):
    def wait(event, timeout=None):
        timeline.await_another_task(event.signalled)
        return True

    def add_thread(group, function, *args, **kwargs):
        thread = _GreenThread()
        timeline.spawn(lambda: thread.run(functools.partial(function, *args, **kwargs)))
        return thread

    yield service.NotifyEvent, "wait", wait
    yield workers, "spawn", timeline.spawn
    # The timeline's tasks take turns as it is.
    yield turns.Turns, "take", lambda _: threading.Event()
    if hasattr(service, "ThreadWithCallback"):
        # Heat's own thread groups stay, and with them their limit of 1,000 threads for a stack.
        yield service.ThreadGroup, "max_threads", 1000
        yield service.ThreadWithCallback, "start", lambda thread: timeline.spawn(thread.run)
    else:
        yield threadgroup.ThreadGroup, "add_thread", add_thread


class _SortedSet(set):
    def __iter__(self):
        def key(member):
            if hasattr(member, "rsrc_id"):
                return f"{member.rsrc_id:>12} {member.is_update}"
            return str(getattr(member, "name", member))

        return iter(sorted(super().__iter__(), key=key))

    def copy(self):
        return _SortedSet(self)


def for_order():
    """Heat starts resources in the order of sets, which differs from process to process."""
    yield dependencies, "set", _SortedSet
    yield stack, "set", _SortedSet


def for_pools(timeline):
    real_submit = concurrent.futures.ThreadPoolExecutor.submit
    newest = weakref.WeakKeyDictionary()

    def in_turn(earlier, work):
        """Or a busy machine would decide, for example, which member gets which machine."""
        concurrent.futures.wait(earlier, timeout=60)
        return work()

    def submit(pool, function, /, *args, **kwargs):
        work = functools.partial(function, *args, **kwargs)
        if timeline.current is None:
            return real_submit(pool, work)
        if not timeline.serial_pools:
            future = real_submit(pool, in_turn, newest.get(pool, []), work)
            # Other pools still overlap their requests, which the tests on real services rely on.
            if pool._thread_name_prefix == tasks.THREAD_NAME:
                newest[pool] = [future]
            timeline.pool_work.append(future)
            return future
        future = concurrent.futures.Future()
        try:
            future.set_result(timeline.without_switching(work))
        except BaseException as error:
            future.set_exception(error)
        return future

    def monotonic():
        """On a busy machine, a slice of real time would end at another request in each run."""
        return 0 if timeline.serial_pools else time.monotonic()

    yield concurrent.futures.ThreadPoolExecutor, "submit", submit
    yield tasks, "time", _Module(time, monotonic=monotonic)


def for_services(bus, identity, network):
    real_get_adapter = requests.Session.get_adapter

    def get_adapter(session, url):
        return network.adapter_for(url, real_get_adapter(session, url))

    yield requests.Session, "get_adapter", get_adapter
    # No proxy or .netrc may apply, and looking for them is a third of a request's cost.
    yield requests.sessions, "get_environ_proxies", lambda *args, **kwargs: {}
    yield requests.sessions, "get_netrc_auth", lambda *args, **kwargs: None
    yield messaging, "get_rpc_server", bus.get_rpc_server
    yield messaging, "get_rpc_client", bus.get_rpc_client
    yield context.RequestContext, "trusts_auth_plugin", property(identity.trusts_auth_plugin)


def for_data_limit(timeline):
    def limited(write):
        def checked(context, resource_id, key, value, *args, **kwargs):
            if (size := len(str(value).encode())) > MAX_DATA_BYTES:
                fault = AssertionError(f"resource data {key!r} holds {size} bytes, over 32 KB")
                timeline.fail(fault)
            return write(context, resource_id, key, value, *args, **kwargs)

        return checked

    yield db_api, "resource_data_set", limited(db_api.resource_data_set)
    yield database, "overwrite", limited(database.overwrite)
