"""Heat with this package's plugins, in one of two shapes.

Usually ``heat`` is API and engine in one process, on SQLite. With ``production`` it is heat-engine
with two workers, on MariaDB and RabbitMQ, and ``heat-api`` is a process of its own.
"""

from __future__ import annotations

import functools
import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.identity import REGION, STACK_DOMAIN
from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.service import PACKAGE, Sections, Service, Surroundings, ini, sqlite
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.sandbox.services.mariadb import MariaDB
from heat_plugins.sandbox.services.rabbitmq import RabbitMQ

WORKERS = 2
_LOG_FORMAT = "%(asctime)s.%(msecs)03d %(process)d %(levelname)s %(name)s %(message)s"


@functools.cache
def _installation(python: str) -> dict[str, str]:
    """Where the plugins and Heat's own data files are, as that interpreter sees them."""
    if python == sys.executable:
        from heat_plugins.sandbox.launch import installation

        return installation.describe()
    command = [python, "-m", "heat_plugins.sandbox.launch.installation"]
    try:
        return json.loads(subprocess.check_output(command, stderr=subprocess.PIPE, cwd="/"))
    except OSError as error:
        raise SandboxError(f"cannot run {python}: {error.strerror}") from error
    except subprocess.CalledProcessError as error:
        said = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise SandboxError(f"{python} needs Heat and this package installed: {said}") from error


class Heat(Service):
    name = "heat"
    modules = ("heat", "cheroot")

    def __init__(self, sandbox: Surroundings) -> None:
        super().__init__(sandbox)
        self.production = sandbox.has(HeatApi.name)
        self.python: str = sandbox.setting("heat_python", sys.executable)

    @property
    def version(self) -> str:
        return _installation(self.python)["version"]

    @property
    def after(self) -> tuple[str, ...]:  # type: ignore[override]
        if self.production:
            return MariaDB.name, RabbitMQ.name
        return ("keystone",) if self.version.startswith("24.") else ()  # See HeatApi.

    def check(self) -> None:
        super().check()
        _installation(self.python)

    def api_ports(self) -> list[int]:
        return [self.port, self.sandbox.state.port("heat-cfn")]

    def ports(self) -> list[int]:
        return [] if self.production else self.api_ports()

    def endpoints(self) -> Mapping[str, str]:
        return {
            "orchestration": f"{self.url}/v1/%(project_id)s",
            "cloudformation": f"http://{HOST}:{self.api_ports()[1]}/v1",
        }

    def files(self) -> Mapping[str, str]:
        maas = self.sandbox.get(Maas)
        layers = [self._options(), *(each.heat_options() for each in self.sandbox.services())]
        files = {
            "heat.conf.d/README": "Options in *.conf files here override heat.conf.\n",
            "environment.d/.keep": "",
        }
        if maas.in_use:
            layers.append(maas.options(self.etc / "maas.key"))
            files["maas.key"] = maas.api_key + "\n"
            if deploy_key := maas.deploy_key:
                layers.append({"maas": {"deploy_key_file": self.etc / "maas-deploy.key"}})
                files["maas-deploy.key"] = deploy_key + "\n"
        return {**files, "heat.conf": ini(*layers)}

    def command(self) -> list[str]:
        return self.role("engine" if self.production else "all")

    def role(self, role: str) -> list[str]:
        return self.launcher("heat", role, self.etc, python=self.python)

    def ready(self) -> bool:
        if not self.production:
            return self.answers(self.port)
        return len(self.engine_workers()) >= WORKERS

    def engine_pids(self) -> list[int]:
        """The processes that do the engine's work, in either shape."""
        return self.engine_workers() or list(filter(None, [self.process.pid]))

    def engine_workers(self) -> list[int]:
        """In the production shape, the process ids of the workers that take requests."""
        announced = {int(path.name) for path in self.data.glob("workers/*")}
        return sorted(announced.intersection(self.process.workers()))

    def sources(self) -> list[Path]:
        return [
            path
            for path in PACKAGE.rglob("*.py")
            if path.relative_to(PACKAGE).parts[0] not in ("cli", "sandbox", "tests")
        ]

    def _options(self) -> Sections:
        identity, installation = self.sandbox.identity, _installation(self.python)
        domain_admin, domain_password = identity.stack_domain_admin
        trustee = identity.service.credentials()
        api_port, cfn_port = self.api_ports()
        database = sqlite(self.data / "heat.db")
        transport = "fake://"
        if self.production:
            database["connection"] = self.sandbox.get(MariaDB).database_url("heat")
            transport = self.sandbox.get(RabbitMQ).transport_url
        return {
            "DEFAULT": {
                "use_stderr": True,
                "logging_context_format_string": _LOG_FORMAT,
                "host": "sandbox",
                "plugin_dirs": installation["plugin_dir"],
                "environment_dir": self.etc / "environment.d",
                "template_dir": self.etc / "templates",
                "transport_url": transport,
                "num_engine_workers": WORKERS if self.production else 1,
                "auth_encryption_key": self.sandbox.state.secret("heat encryption key"),
                "region_name_for_services": REGION,
                "stack_user_domain_name": STACK_DOMAIN,
                "stack_domain_admin": domain_admin,
                "stack_domain_admin_password": domain_password,
                "enable_stack_abandon": True,
                "enable_stack_adopt": True,
            },
            "database": database,
            "heat_api": {"bind_host": HOST, "bind_port": api_port, "workers": 1},
            "heat_api_cfn": {"bind_host": HOST, "bind_port": cfn_port, "workers": 1},
            "paste_deploy": {"api_paste_config": installation["api_paste"]},
            "keystone_authtoken": identity.authtoken(),
            "trustee": {
                "auth_type": "password",
                **{name: value for name, value in trustee.items() if "project" not in name},
            },
            "clients_keystone": {"auth_uri": identity.url},
            "ec2authtoken": {"auth_uri": identity.url, **identity.service.options()},
            "oslo_policy": {"policy_file": self.etc / "policy.yaml"},
            "oslo_messaging_notifications": {"driver": "noop"},
        }


class HeatApi(Service):
    name = "heat-api"
    aliases = ("production",)
    requires = (Heat.name,)
    # The API of Heat 24 logs in to Keystone as it loads.
    after = (MariaDB.name, RabbitMQ.name, "keystone")

    @property
    def port(self) -> int:
        return self.sandbox.get(Heat).port

    def ports(self) -> list[int]:
        return self.sandbox.get(Heat).api_ports()

    def configuration(self) -> list[Path]:
        return self.sandbox.get(Heat).configuration()

    def command(self) -> list[str]:
        return self.sandbox.get(Heat).role("api")
