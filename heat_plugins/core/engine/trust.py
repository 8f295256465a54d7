"""Going on with a stack's trust once the token that began its operation has expired."""

import contextlib
import json
from typing import Any

from heat.common import exception
from heat.engine import stack as heat_stack
from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1.identity import access, base

from heat_plugins.core.engine import database

_NO_TRUST = (
    exception.HeatException,
    keystone_errors.Unauthorized,
    keystone_errors.Forbidden,
    keystone_errors.NotFound,
)


class _Lasting(base.BaseIdentityPlugin):
    """The user's token for as long as it works, since a trust's token cannot make a trust."""

    MIN_TOKEN_LIFE_SECONDS = 15

    def __init__(self, context: Any, first: access.AccessInfoPlugin, stack_id: str) -> None:
        super().__init__(auth_url=first.auth_url)
        self.auth_ref = self._first = first.auth_ref
        self._context, self._stack_id = context, stack_id

    def get_auth_ref(self, session: Any, **_: Any) -> Any:
        # Heat replaces the trust when another user updates the stack, so it is read each time.
        try:
            stack = heat_stack.Stack.load(database.admin(), self._stack_id, load_template=False)
            trusted = stack.stored_context()
            granted = trusted.auth_plugin.get_access(trusted.keystone_session)
        except _NO_TRUST:
            return self._first  # The service may take it after all.
        # The resources and nested stacks that follow are sent these two.
        state = json.loads(trusted.auth_plugin.get_auth_state())
        self._context.auth_token, self._context.auth_token_info = state["auth_token"], state["body"]
        return granted


def outlast_token(context: Any, stack_id: str) -> None:
    """Have every client of this context renew its token. A signal's context already does."""
    if context.trust_id or not context.auth_token_info:
        return
    session = context.keystone_session
    if isinstance(session.auth, access.AccessInfoPlugin):
        session.auth = _Lasting(context, session.auth, stack_id)


def is_stranger(context: Any, project_id: str) -> bool:
    """Whether it is an admin of another project. A trust's context acts for its own stack."""
    return bool(context.is_admin and not context.trust_id and context.project_id != project_id)


def in_own_project(resource: Any) -> Any:
    """The context for a service that goes by the token's project. It is the trust's, if need be."""
    stack = resource.stack
    if is_stranger(resource.context, stack.tenant_id):
        with contextlib.suppress(*_NO_TRUST):
            trusted = stack.stored_context()
            if trusted.auth_plugin.get_project_id(trusted.keystone_session) == stack.tenant_id:
                return trusted
    return resource.context


def renew_if_expired(context: Any) -> None:
    """A failure is left to whichever resource needs the token."""
    if context.auth_token_info and not context.trust_id:
        with contextlib.suppress(keystone_errors.ClientException):
            context.keystone_session.get_token()
