"""Requests by signal: who may make one, and the update that carries it out.

A signal's handler holds no lock and must do no long work. It starts an update of the root stack on
the owner's trust, and the request travels among that update's files.
"""

import contextlib
import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import Any

from heat.common import exception, identifier

from heat_plugins.core import clock, policy
from heat_plugins.core.engine import database, patches
from heat_plugins.core.engine.database import StackRow
from heat_plugins.core.errors import PluginError
from heat_plugins.core.listing import first_few
from heat_plugins.core.protocol import SIGNAL_FILE

RESUME = "resume"
#: Seconds for which a resumed update is left alone, as its resource may still look stalled.
RESUMED_FOR = 90


@dataclasses.dataclass(frozen=True)
class Request:
    action: str
    #: The uuid of the resource that was asked.
    resource: str = ""
    #: What to do with each place of that resource, by index.
    steps: Mapping[int, str] = dataclasses.field(default_factory=dict)
    #: The id of the last operation before the request. What has been installed since is done.
    since: int = 0
    #: The id of the operation before the update. Later updates keep the file, and ignore it.
    follows: int = 0
    resumed_at: float = 0.0

    @classmethod
    def of(cls, files: Mapping[str, str], root: StackRow) -> "Request | None":
        with contextlib.suppress(KeyError, TypeError, ValueError, AttributeError):
            fields = json.loads(files[SIGNAL_FILE])
            steps = {int(index): step for index, step in fields["steps"].items()}
            request = cls(**fields | {"steps": steps})
            updating = root.action == "UPDATE" and root.in_progress
            return request if updating and root.previous_template == request.follows else None
        return None


def current(stack: Any) -> Request | None:
    """The request for whose sake the stack is being updated, if there is one."""
    if SIGNAL_FILE not in stack.t.files:
        return None
    request = Request.of(stack.t.files, database.stack_and_parents(stack.id)[-1])
    return request if request and request.action != RESUME else None


def authorize(resource: Any) -> None:
    """Heat lets readers and a stack's own machines signal, and then acts as the stack's owner."""
    caller, project = patches.signaller(), resource.stack.tenant_id
    if caller is None:
        raise exception.Forbidden(action="requests whose sender is not known")
    rules = ["context_is_admin", *["stacks:update_patch"] * (caller.project_id == project)]
    if not any(policy.allows(caller, rule, project) for rule in rules):
        raise exception.Forbidden(action="requests to a stack that you may not update")


@contextlib.contextmanager
def at_rest(resource: Any) -> Iterator[StackRow]:
    """The root stack, locked against other requests, if an update would carry out nothing else."""
    with database.locked_root(resource.stack.id) as root:
        if root.in_progress:
            raise PluginError(f"stack {root.name} is {root.action}_IN_PROGRESS; wait for its end")
        if root.action == "SUSPEND" or not database.last_update_completed(root):
            raise PluginError(
                f"stack {root.name} is {root.action}_{root.status}, and a request would go on "
                "with its last update; first update it with the template that you want"
            )
        unsettled = database.unsettled_resources(root.id)
        if resource.has_failed_its_own_check():
            unsettled.pop(resource.id, None)
        if unsettled:
            names = first_few(sorted(unsettled.values()), 5)
            raise PluginError(f"a request would also update {names}; first update the stack")
        yield root


def start(resource: Any, root: StackRow, request: Request) -> None:
    fields = dataclasses.asdict(dataclasses.replace(request, follows=root.template))
    files = {SIGNAL_FILE: json.dumps(fields)}
    stack = dict(identifier.HeatIdentifier(root.project, root.name, root.id))
    # On Heat 22 the owner's context has no roles until something asks for its domain.
    resource.context.to_policy_values()
    resource.rpc_client().update_stack(resource.context, stack, None, {}, files, {"existing": True})


def resume(resource: Any) -> None:
    with database.locked_root(resource.stack.id) as root:
        if not (root.in_progress and root.action in ("CREATE", "UPDATE")):
            state = f"{root.action}_{root.status}"
            raise PluginError(f"stack {root.name} is {state}, so it has nothing to resume")
        request = Request.of(database.files_of(root), root) or Request(RESUME)
        if clock.now() - request.resumed_at < RESUMED_FOR:
            raise PluginError(f"stack {root.name} has just been resumed")
        # A busy engine can miss one question.
        if not (resource.is_stalled() and resource.is_stalled()):
            raise PluginError(f"no engine has died while it worked on {resource.name}")
        start(resource, root, dataclasses.replace(request, resumed_at=clock.now()))
