"""Who exists in the sandbox's Keystone, and how each of them logs in."""

import dataclasses
import functools
from typing import Any

from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.state import State

REGION = "RegionOne"
STACK_DOMAIN = "heat"


@dataclasses.dataclass(frozen=True)
class Account:
    """A user with a role in one project. Ids are chosen before Keystone first starts."""

    auth_url: str
    username: str
    password: str = dataclasses.field(repr=False)
    project_name: str
    project_id: str
    roles: tuple[str, ...]

    def credentials(self) -> dict[str, str]:
        return {
            "auth_url": self.auth_url,
            "username": self.username,
            "password": self.password,
            "project_name": self.project_name,
            "user_domain_name": "Default",
            "project_domain_name": "Default",
        }

    def options(self) -> dict[str, str]:
        """A section of a configuration file that logs in as this user."""
        return {"auth_type": "password", **self.credentials(), "region_name": REGION}

    def environment(self) -> dict[str, str]:
        """The variables that OpenStack's commands read."""
        options = {**self.options(), "identity_api_version": "3"}
        return {f"OS_{name.upper()}": value for name, value in options.items()}

    def session(self) -> Any:
        """A new keystoneauth session, whose catalog is that of the moment of its first use."""
        from keystoneauth1 import identity, session

        credentials: dict[str, Any] = self.credentials()
        made = session.Session(identity.V3Password(**credentials), timeout=300)
        made.session.trust_env = False  # No proxy reaches this machine's loopback.
        return made


class Identity:
    def __init__(self, state: State) -> None:
        self._state = state

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self._state.port('keystone')}/v3"

    @functools.cached_property
    def admin(self) -> Account:
        return self._account("admin", "admin", "admin")

    @functools.cached_property
    def member(self) -> Account:
        return self._account("member", "members", "member")

    @functools.cached_property
    def service(self) -> Account:
        """The one user as which every service calls the others."""
        return self._account("service", "service", "admin", "service")

    @property
    def stack_domain_admin(self) -> tuple[str, str]:
        return "heat-domain-admin", self._state.secret("password of heat-domain-admin")

    def authtoken(self) -> dict[str, str]:
        """The ``[keystone_authtoken]`` section of any service."""
        return {
            **self.service.options(),
            "www_authenticate_uri": self.url,
            "interface": "public",
            "service_token_roles_required": "true",
        }

    def _account(self, user: str, project: str, *roles: str) -> Account:
        password = self._state.secret(f"password of {user}")
        project_id = self._state.secret(f"id of project {project}")
        return Account(self.url, user, password, project, project_id, roles)
