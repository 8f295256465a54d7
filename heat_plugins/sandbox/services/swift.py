"""Swift with one replica. The setting ``object_versioning`` switches that feature off."""

from collections.abc import Mapping

from heat_plugins.sandbox.service import Sections, Service, ini

_BACK_ENDS = ("account", "container", "object")
# With a single replica, a slow back end has no stand-in: wait for it.
_PATIENCE = {"conn_timeout": 60, "node_timeout": 120, "container_update_timeout": 120}
_FILTERS = (
    "catch_errors gatekeeper listing_formats bulk tempurl authtoken keystoneauth copy"
    " versioned_writes symlink"
)


class Swift(Service):
    name = "swift"
    modules = ("swift",)
    requires = ("keystone",)
    probe = "/info"

    def ports(self) -> list[int]:
        return [self.port, *(self.sandbox.state.port(f"swift-{kind}") for kind in _BACK_ENDS)]

    def endpoints(self) -> Mapping[str, str]:
        return {"object-store": f"{self.url}/v1/AUTH_%(project_id)s"}

    def files(self) -> Mapping[str, str]:
        suffix = self.sandbox.state.secret("swift hash suffix")
        files = {"swift.conf": ini({"swift-hash": {"swift_hash_path_suffix": suffix}})}
        for kind, port in zip(("proxy", *_BACK_ENDS), self.ports(), strict=True):
            files[f"{kind}.conf"] = ini(
                self._server(kind, port), self._proxy() if kind == "proxy" else {}
            )
        return files

    def command(self) -> list[str]:
        return self.launcher("swift", self.etc, self.request_log)

    def _server(self, kind: str, port: int) -> Sections:
        return {
            "DEFAULT": {
                "bind_port": port,
                "swift_dir": self.data,
                "devices": self.data,
                "mount_check": False,
                "disable_fallocate": True,
                "fallocate_reserve": 0,
                "log_level": "WARNING",
            },
            "pipeline:main": {"pipeline": f"{kind}-server"},
            f"app:{kind}-server": {"use": f"egg:swift#{kind}", **_PATIENCE},
        }

    def _proxy(self) -> Sections:
        filters: dict[str, dict[str, object]] = {
            f"filter:{name}": {"use": f"egg:swift#{name}"} for name in _FILTERS.split()
        }
        filters["filter:authtoken"] = {
            "paste.filter_factory": "keystonemiddleware.auth_token:filter_factory",
            "delay_auth_decision": True,
            **self.sandbox.identity.authtoken(),
        }
        filters["filter:keystoneauth"]["operator_roles"] = "admin, member"
        filters["filter:versioned_writes"] |= {
            "allow_versioned_writes": True,
            "allow_object_versioning": self.sandbox.setting("object_versioning", True),
        }
        return {
            **filters,
            "pipeline:main": {"pipeline": f"{_FILTERS} proxy-server"},
            "app:proxy-server": {
                "account_autocreate": True,
                "error_suppression_interval": 0,
            },
        }
