"""Stands in for oslo.messaging: Heat's RPC clients reach its RPC servers in this process."""

import collections
import logging
import sys

import oslo_messaging
from heat.common import context as heat_context
from oslo_config import cfg
from oslo_messaging import server as server_options
from oslo_messaging._drivers import common as driver
from oslo_serialization import jsonutils

LOG = logging.getLogger(__name__)


def copied(value):
    """What the other end would receive."""
    return jsonutils.loads(jsonutils.dumps(value))


class Bus:
    def __init__(self, timeline):
        self.timeline = timeline
        self.servers = {}
        # A real server registers its options, the size of its thread pool among them.
        cfg.CONF.register_opts(server_options._pool_opts)

    def get_rpc_server(self, target, endpoint):
        return Server(self, target, endpoint)

    def get_rpc_client(self, **target):
        return Client(self, target)


class Server:
    def __init__(self, bus, target, endpoint):
        self._bus = bus
        self._endpoint = endpoint
        self._backlog = collections.deque()
        self._busy = 0
        self.target = target

    def start(self):
        self._bus.servers[self.target.topic] = self

    def stop(self):
        """What is under way goes on."""

    wait = stop

    def message(self, context, method, arguments):
        """A function that delivers the message as it is now."""
        context, arguments = copied(context.to_dict()), copied(arguments)

        def deliver():
            received = heat_context.RequestContext.from_dict(context)
            try:
                return copied(getattr(self._endpoint, method)(received, **arguments))
            except oslo_messaging.ExpectedException as wrapper:
                error = wrapper.exc_info[1]
            raise error

        return deliver

    def enqueue(self, deliver):
        """Each message holds one of a limited number of threads until it has been dealt with."""
        self._backlog.append(deliver)
        if self._busy < cfg.CONF.executor_thread_pool_size:
            self._busy += 1
            self._bus.timeline.spawn(self._work)

    def _work(self):
        while self._backlog and not self._bus.timeline.dead:
            try:
                self._backlog.popleft()()
            except Exception:
                LOG.exception("Exception during message handling")
        self._busy -= 1


class Client:
    def __init__(self, bus, target):
        self._bus = bus
        self._target = target

    def prepare(self, **target):
        return Client(self._bus, self._target | target)

    def _server(self):
        server = self._bus.servers[self._target["topic"]]
        return server if self._target.get("server") in (None, server.target.server) else None

    def cast(self, context, method, **arguments):
        if server := self._server():
            server.enqueue(server.message(context, method, arguments))

    def call(self, context, method, **arguments):
        server = self._server()
        if server is None:
            self._bus.timeline.sleep(self._target.get("timeout") or 60)
            raise oslo_messaging.MessagingTimeout(f"no reply to {method}")
        try:
            return server.message(context, method, arguments)()
        except Exception:
            failure = driver.serialize_remote_exception(sys.exc_info())
        raise driver.deserialize_remote_exception(failure, ["heat.common.exception"])
