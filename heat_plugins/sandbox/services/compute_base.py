"""What Nova and the three services that it needs have in common."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from heat_plugins.sandbox import wheels
from heat_plugins.sandbox.service import Sections, Service, sqlite


class ComputePart(Service):
    """One process on SQLite, started by the launcher of the same name."""

    extra = "nova"
    requires: tuple[str, ...] = ("keystone",)
    service_type: ClassVar[str]

    def endpoints(self) -> dict[str, str]:
        return {self.service_type: self.url}

    def command(self) -> list[str]:
        return self.launcher(self.name, self.etc, self.port, self.request_log)

    def database(self, name: str) -> dict[str, Any]:
        return sqlite(self.data / f"{name}.db")

    def common_options(self) -> Sections:
        return {
            "DEFAULT": {"use_stderr": True, "transport_url": "fake://", "log_options": False},
            "keystone_authtoken": self.sandbox.identity.authtoken(),
            "oslo_concurrency": {"lock_path": self.data / "locks"},
            "oslo_messaging_notifications": {"driver": "noop"},
        }

    def shipped(self, name: str) -> Path:
        return wheels.data_file(self.name, f"etc/{self.name}/{name}")

    @contextlib.contextmanager
    def as_admin(self) -> Iterator[Any]:
        """A keystoneauth adapter for this service."""
        from keystoneauth1 import adapter

        session = self.sandbox.identity.admin.session()
        with contextlib.closing(session):
            yield adapter.Adapter(session, endpoint_override=self.endpoints()[self.service_type])
