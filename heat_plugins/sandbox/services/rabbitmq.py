"""RabbitMQ from the system's packages, and the Erlang port mapper that it needs."""

import os
import socket
from collections.abc import Mapping
from typing import Any

from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.service import Service, find_program

_ERLANG_HOST = "{" + HOST.replace(".", ",") + "}"


def _program(name: str) -> str:
    # The rabbitmq-server on PATH is a wrapper that insists on the system's rabbitmq user.
    path = os.pathsep.join(["/usr/lib/rabbitmq/bin", os.environ.get("PATH", "")])
    return find_program("rabbitmq", name, "rabbitmq-server", path)


class Epmd(Service):
    """Left to itself, Erlang starts one that listens on every address and never ends."""

    name = "epmd"

    @property
    def url(self) -> str:
        return f"tcp://{HOST}:{self.port}"

    def check(self) -> None:
        _program("epmd")

    def command(self) -> list[str]:
        return [_program("epmd"), "-address", HOST, "-port", str(self.port)]

    def ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


class RabbitMQ(Service):
    name = "rabbitmq"
    after = ("epmd",)
    grace = 15

    @property
    def url(self) -> str:
        return f"amqp://{HOST}:{self.port}"

    @property
    def transport_url(self) -> str:
        """What goes in a service's ``transport_url``."""
        return f"rabbit://sandbox:{self._password}@{HOST}:{self.port}/"

    def ports(self) -> list[int]:
        return [self.port, self.sandbox.state.port("rabbitmq-distribution")]

    def check(self) -> None:
        _program("rabbitmq-server")

    def files(self) -> Mapping[str, str]:
        options = {
            "listeners.tcp.1": f"{HOST}:{self.port}",
            "distribution.listener.interface": HOST,
            "default_user": "sandbox",
            "default_pass": self._password,
            "log.console": "true",
            "log.file": "false",
        }
        return {
            "rabbitmq.conf": "".join(f"{name} = {value}\n" for name, value in options.items()),
            "enabled_plugins": "[].\n",
            "rabbitmq-env.conf": "",
        }

    def command(self) -> list[str]:
        return [_program("rabbitmq-server")]

    def environment(self) -> dict[str, str]:
        inherited = super().environment()
        return {
            **{k: v for k, v in inherited.items() if not k.startswith(("RABBITMQ_", "ERL_"))},
            "HOME": str(self.data),
            "ERL_EPMD_PORT": str(self.sandbox.get(Epmd).port),
            "ERL_EPMD_ADDRESS": HOST,
            "RABBITMQ_NODENAME": "sandbox@localhost",
            "RABBITMQ_DIST_PORT": str(self.ports()[1]),
            "RABBITMQ_CONF_ENV_FILE": str(self.etc / "rabbitmq-env.conf"),
            "RABBITMQ_CONFIG_FILE": str(self.etc / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(self.etc / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.etc / "enabled_plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.data / "mnesia"),
            "RABBITMQ_LOG_BASE": str(self.data / "log"),
            # Erlang's schedulers spin while idle unless told not to.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": (
                "+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false"
                f" -kernel inet_dist_use_interface {_ERLANG_HOST}"
            ),
        }

    def ready(self) -> bool:
        import amqp

        try:
            with self._connect():
                return True
        except (OSError, amqp.AMQPError):
            return False

    def consumers(self, queue: str) -> int:
        import amqp

        with self._connect() as connection:
            try:
                return int(connection.channel().queue_declare(queue, passive=True).consumer_count)
            except amqp.NotFound:
                return 0

    def _connect(self) -> Any:
        import amqp

        return amqp.Connection(f"{HOST}:{self.port}", "sandbox", self._password)

    @property
    def _password(self) -> str:
        return self.sandbox.state.secret("password of rabbitmq")
