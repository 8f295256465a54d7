"""Users, their tokens and their trusts, without Keystone."""

import dataclasses

import mock
from heat.common import context as heat_context
from heat.engine.clients.os.keystone import fake_keystoneclient

from heat_plugins.core import keystone

AUTH_URL = "http://keystone.test/v3"
REGION = "RegionOne"


@dataclasses.dataclass(frozen=True)
class User:
    name: str
    project_id: str
    roles: tuple[str, ...] = ("member", "reader")
    #: Sent to OpenStack services. Give a real one to use a real service on loopback.
    token: str = "token"


ADMIN = User("admin", "a" * 32, ("admin", "member", "reader"))
MEMBER = User("member", "b" * 32)


class Identity:
    def __init__(self):
        #: Service type to URL, in which ``{project_id}`` is filled in.
        self.catalog = {
            "identity": AUTH_URL,
            "orchestration": "http://heat.test/v1/{project_id}",
        }
        #: The same for the internal interface, where that differs.
        self.internal = {}
        self._users = {}

    def context(self, user):
        """The context that Heat's API would make for this user's request."""
        self._users[user.name] = user
        return heat_context.RequestContext(
            user_id=user.name,
            user_name=user.name,
            project_id=user.project_id,
            project_name=user.project_id,
            user_domain_id="default",
            project_domain_id="default",
            roles=list(user.roles),
            auth_token=user.token,
            auth_token_info=self._token(user),
            auth_url=AUTH_URL,
            overwrite=False,
        )

    def trusts_auth_plugin(self, context):
        return self.context(self._users[context.trustor_user_id]).auth_plugin

    def _token(self, user):
        domain = {"id": "default", "name": "Default"}
        catalog = [
            {
                "type": service,
                "name": service,
                "endpoints": [
                    {
                        "interface": interface,
                        "region": REGION,
                        "region_id": REGION,
                        "url": address.format(project_id=user.project_id),
                    }
                    for interface, address in (
                        ("public", url),
                        ("internal", self.internal.get(service, url)),
                    )
                ],
            }
            for service, url in self.catalog.items()
        ]
        return {
            "token": {
                "methods": ["password"],
                "expires_at": "2999-01-01T00:00:00Z",
                "user": {"id": user.name, "name": user.name, "domain": domain},
                "project": {"id": user.project_id, "name": user.project_id, "domain": domain},
                "roles": [{"id": role, "name": role} for role in user.roles],
                "catalog": catalog,
            }
        }


class Keystone(fake_keystoneclient.FakeKeystoneClient):
    """Heat's ``keystone_backend``."""

    def __init__(self, context):
        super().__init__(context=context)

    def create_trust_context(self):
        return heat_context.RequestContext(
            trust_id=f"trust-of-{self.context.user_id}",
            trustor_user_id=self.context.user_id,
            project_id=self.context.project_id,
            auth_url=AUTH_URL,
            is_admin=False,
            overwrite=False,
        )

    regenerate_trust_context = create_trust_context


def tokens_in_turn(tokens):
    """A patch under which the plugins send the list's first token, and drop one that is refused."""
    return mock.patch.multiple(
        keystone.Session, get_token=lambda _: tokens[0], invalidate=lambda _: tokens.pop(0)
    )
