"""Finds the handler for a path, method and operation, and decides who may call it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from heat_plugins.sandbox.maas import replies
from heat_plugins.sandbox.maas.forms import Form
from heat_plugins.sandbox.maas.model.region import User
from heat_plugins.sandbox.maas.model.world import World
from heat_plugins.sandbox.maas.replies import PREFIX, Refusal, Reply
from heat_plugins.sandbox.maas.request import Request

ANONYMOUS = User("")


@dataclass
class Call:
    """What a handler is given."""

    world: World
    user: User
    request: Request
    form: Form
    args: dict[str, str]

    def need_admin(self) -> None:
        """The check on an object, which refuses with no text, unlike ``admin=True``."""
        if not self.user.is_superuser:
            raise Refusal(403)

    def retagged(self, tags: list[str]) -> list[str]:
        """The tags after this call, which is an add_tag or a remove_tag."""
        name = self.form.demand("tag")
        return [each for each in tags if each != name] + [name] * (self.request.op == "add_tag")


Handler = TypeVar("Handler", bound=Callable[[Call], Any])


@dataclass
class Operation:
    handler: Callable[[Call], Any]
    admin: bool
    anonymous: bool


@dataclass
class _Route:
    pattern: re.Pattern[str]
    operations: dict[tuple[str, str | None], Operation] = field(default_factory=dict)


_ROUTES: dict[str, dict[str, _Route]] = {}


def route(
    method: str, path: str, op: str | None = None, *, admin: bool = False, anonymous: bool = False
) -> Callable[[Handler], Handler]:
    """Register a handler. In ``path``, ``{x}`` is one segment and ``{x*}`` may hold slashes."""

    def register(handler: Handler) -> Handler:
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", path)
        pattern = re.sub(r"\{(\w+)\*\}", r"(?P<\1>.+)", pattern)
        routes = _ROUTES.setdefault(path.split("/")[0], {})
        entry = routes.setdefault(path, _Route(re.compile(pattern)))
        entry.operations[method, op] = Operation(handler, admin, anonymous)
        return handler

    return register


def operations() -> Iterator[tuple[str, str, str | None, Operation]]:
    """Everything that is simulated, with its path, method and name."""
    for routes in _ROUTES.values():
        for path, entry in routes.items():
            for (method, op), operation in entry.operations.items():
                yield path, method, op, operation


def dispatch(world: World, user: User, request: Request) -> Reply:
    """Carry out a request. A handler returns a Reply, or a value to send as JSON."""
    try:
        entry, args = _find_route(request.path, world.version)
        operation = _find_operation(entry, user, request)
        result = operation.handler(Call(world, user, request, Form(request.fields), args))
    except Refusal as refusal:
        return refusal.reply
    return result if isinstance(result, Reply) else replies.as_json(result)


def _find_route(path: str, version: str) -> tuple[_Route, dict[str, str]]:
    too_new = version in ("3.4", "3.5") and path.startswith(f"{PREFIX}reservedips/")
    if path.startswith(PREFIX) and not too_new:
        rest = path.removeprefix(PREFIX)
        for entry in _ROUTES.get(rest.split("/")[0], {}).values():
            if match := entry.pattern.fullmatch(rest):
                return entry, match.groupdict()
    raise Refusal(404, f"Unknown API endpoint: {path}.")


def _find_operation(entry: _Route, user: User, request: Request) -> Operation:
    if request.path.startswith(PREFIX + "boot-sources/") and not user.is_superuser:
        raise Refusal(403, "User is not allowed access to this API.")
    offered = entry.operations
    if user is ANONYMOUS:
        offered = {key: value for key, value in offered.items() if value.anonymous}
        if not offered:
            raise Refusal(401, "Forbidden", replies.BARE_TEXT)
    operation = offered.get((request.method, request.op))
    if operation is None:
        methods = {method for method, _ in entry.operations}
        if request.method not in methods:
            allowed = [name for name in ("GET", "POST", "PUT", "DELETE") if name in methods]
            raise Refusal(405, "", replies.HTML, {"Allow": ", ".join(allowed)})
        raise Refusal(400, f"Unrecognised signature: method={request.method} op={request.op}")
    if request.malformed:
        raise Refusal(400, "", "")
    if operation.admin and not user.is_superuser:
        raise replies.admins_only()
    return operation
