"""Heat as the logged-in user: the connection, what policy allows, and what an error looks like."""

import functools
from collections.abc import Callable
from typing import Any

from django import shortcuts
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators import cache, debug
from horizon import exceptions
from keystoneauth1 import adapter, session, token_endpoint
from openstack_dashboard import policy
from openstack_dashboard.api import base

from heat_plugins.client import api
from heat_plugins.core.errors import Denied, PluginError, RemoteError

View = Callable[..., HttpResponse]
Stack = dict[str, Any]

#: Seconds that a page waits for an answer that needs no plan.
READ_TIMEOUT = 60.0
#: The rules of Heat's policy that each kind of button needs.
RULES = {
    "create": ("stacks:validate_template", "stacks:preview", "stacks:create"),
    "change": ("stacks:validate_template", "stacks:preview_update_patch", "stacks:update_patch"),
    "delete": ("stacks:preview_update", "stacks:delete"),
    "stop": ("actions:cancel_without_rollback", "stacks:update_patch"),
    # The engine takes a request only from those who may update the stack.
    "request": ("resource:signal", "stacks:update_patch"),
}


class Missing(PluginError):
    """The address names something that the project does not have."""


class _UsersToken(token_endpoint.Token):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(base.url_for(request, "orchestration"), request.user.token.id)
        self._project_id: str = request.user.project_id

    def get_project_id(self, *args: Any, **kwargs: Any) -> str:
        return self._project_id


class _PagesHeat(api.Heat):
    #: The first stack of the project that was looked up, to which an error's page leads back.
    subject: Stack | None = None

    def find(self, name_or_id: str) -> Stack | None:
        stack = super().find(name_or_id)
        if stack and not self.subject and not self.other_project_of(stack):
            self.subject = stack
        return stack


def may(request: HttpRequest) -> dict[str, bool]:
    """Without Heat's policy files Horizon would allow all, so Heat's default stands in."""
    if "orchestration" not in settings.POLICY_FILES:
        roles = {role["name"].lower() for role in request.user.roles}
        return dict.fromkeys(RULES, not roles.isdisjoint({"member", "admin"}))
    return {
        kind: policy.check([("orchestration", rule) for rule in rules], request)
        for kind, rules in RULES.items()
    }


def require(request: HttpRequest, kind: str) -> None:
    if not may(request)[kind]:
        raise Denied("Your roles in this project do not allow this")


def own_stack(heat: api.Heat, stack_id: str) -> Stack:
    """Heat shows an admin every project's stacks, but the panel is about one project."""
    stack = heat.find(stack_id)
    if stack is None or heat.other_project_of(stack):
        raise Missing("This project has no such fleet; it may have been deleted")
    return stack


def page(view: View) -> View:
    """Give a view its connection to Heat, and make a page of any error that it leaves."""

    @functools.wraps(view)
    @cache.never_cache
    @debug.sensitive_post_parameters()
    @debug.sensitive_variables()
    def wrapped(request: HttpRequest, **arguments: str) -> HttpResponse:
        verify = not settings.OPENSTACK_SSL_NO_VERIFY and (settings.OPENSTACK_SSL_CACERT or True)
        timeout = api.REQUEST_TIMEOUT if request.method == "POST" else READ_TIMEOUT
        link = session.Session(_UsersToken(request), verify=verify, timeout=timeout)
        heat = _PagesHeat(adapter.Adapter(link, service_type="orchestration"))
        heat.patience = 0
        try:
            return view(request, heat, **arguments)
        except PluginError as error:
            return _trouble(request, error, heat.subject)
        finally:
            link.session.close()

    return wrapped


def is_about_the_input(error: PluginError) -> bool:
    """Whether a form should show it, as opposed to a page of its own."""
    return not isinstance(error, Missing) and getattr(error, "status", None) != 401


def _trouble(request: HttpRequest, error: PluginError, stack: Stack | None) -> HttpResponse:
    status = error.status if isinstance(error, RemoteError) else None
    if status == 401:
        raise exceptions.NotAuthenticated from None
    if error.transient:
        title, code = "Heat does not answer", 503
    elif isinstance(error, Missing):
        title, code = "Not found", 404
    elif isinstance(error, Denied) or status == 403:
        title, code = "Not allowed", 403
    else:
        title, code = "That did not work", 409
    return render(request, "trouble", title, status=code, error=error, stack=stack)


def render(
    request: HttpRequest, name: str, title: str, status: int = 200, **context: Any
) -> HttpResponse:
    """A page that refreshes itself gets its own content again, without Horizon's frame."""
    is_refresh = request.headers.get("X-Requested-With") == "XMLHttpRequest"
    context |= {
        "page_title": title,
        "frame": "fleets/_bare.html" if is_refresh else "fleets/_frame.html",
        "may": may(request),
    }
    return shortcuts.render(request, f"fleets/{name}.html", context, status=status)
