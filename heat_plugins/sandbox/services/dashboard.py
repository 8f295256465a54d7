"""Horizon, with heat-dashboard and this package's panel."""

import hashlib
import importlib.metadata
import importlib.util
from collections.abc import Mapping
from pathlib import Path

from heat_plugins.sandbox import cache
from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.service import PACKAGE, Service

_SETTINGS = """\
# Horizon's local settings. After an edit: heat-plugins sandbox restart dashboard
from openstack_dashboard.defaults import DEFAULT_POLICY_FILES, POLICY_FILES
from openstack_dashboard.settings import HORIZON_CONFIG

HORIZON_CONFIG["user_home"] = "/project/fleets/"
POLICY_FILES["orchestration"] = {policy!r}
DEFAULT_POLICY_FILES["orchestration"] = {default_policy!r}
"""
#: The packages from which Horizon builds its scripts and style sheets.
_BUILT_FROM = ("horizon", "heat-dashboard", "Django", "django-compressor")


def _heat_dashboard() -> Path:
    spec = importlib.util.find_spec("heat_dashboard")
    assert spec and spec.origin
    return Path(spec.origin).parent


class Dashboard(Service):
    name = "dashboard"
    aliases = ("horizon",)
    modules = ("openstack_dashboard", "heat_dashboard", "cheroot")
    extra = "dashboard"
    requires = ("keystone", "heat")
    probe = "/auth/login/"

    @property
    def login(self) -> str:
        member = self.sandbox.identity.member
        return f"Horizon is at {self.url}/ (user {member.username}, password {member.password})"

    @property
    def static_root(self) -> Path:
        """Every sandbox with the same packages shares it, as it takes a while to build."""
        names = [importlib.metadata.version(name) for name in _BUILT_FROM]
        return cache.home() / f"horizon-{hashlib.sha256(repr(names).encode()).hexdigest()[:16]}"

    def files(self) -> Mapping[str, str]:
        stock = _heat_dashboard()
        settings = {
            "DEBUG": False,
            "ALLOWED_HOSTS": [HOST, "localhost"],
            "SECRET_KEY": self.sandbox.state.secret("horizon secret key"),
            "OPENSTACK_KEYSTONE_URL": self.sandbox.identity.url,
            "OPENSTACK_HEAT_STACK": {"enable_user_pass": False},
            "AVAILABLE_THEMES": [("default", "Default", "themes/default")],
            "COMPRESS_OFFLINE": True,
            "CACHES": {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}},
            "SESSION_ENGINE": "django.contrib.sessions.backends.file",
            "SESSION_FILE_PATH": str(self.data),
            # A browser shares a host's cookies among its ports, and so among sandboxes.
            "SESSION_COOKIE_NAME": f"session-{self.port}",
        }
        head = _SETTINGS.format(
            policy=str(self.etc / "heat_policy.yaml"),
            default_policy=str(stock / "conf/default_policies/heat.yaml"),
        )
        enabled = [*stock.glob("enabled/_1*.py"), *PACKAGE.glob("dashboard/enabled/_1*.py")]
        return {
            "local/local_settings.py": head
            + "".join(f"{k} = {v!r}\n" for k, v in settings.items()),
            "local/__init__.py": "",
            "heat_policy.yaml": "# Rules here decide which buttons Horizon shows.\n",
            **{f"enabled/{path.name}": path.read_text() for path in enabled},
        }

    def configuration(self) -> list[Path]:
        return [path for path in super().configuration() if path.suffix != ".pyc"]

    def fetch(self) -> None:
        cache.make_once(
            self.static_root,
            lambda place: self.run(self.launcher("dashboard", self.etc, place, "build")),
        )

    def command(self) -> list[str]:
        return self.launcher("dashboard", self.etc, self.static_root, self.port)

    def sources(self) -> list[Path]:
        patterns = ("dashboard/**/*.py", "dashboard/**/*.html", "client/**/*.py")
        return [path for pattern in patterns for path in PACKAGE.glob(pattern)]
