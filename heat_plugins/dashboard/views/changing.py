"""Create, change and delete: files, then parameters, then the plan, whose wipes are the permit."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

from django import shortcuts
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_POST
from horizon import messages

from heat_plugins.client.api import Heat, path_of
from heat_plugins.client.consent import Consent, SavedPlan
from heat_plugins.client.operations import Operator, Outcome
from heat_plugins.client.plan import Plan
from heat_plugins.client.progress import Progress
from heat_plugins.core.errors import PluginError
from heat_plugins.dashboard import access, drafts, forms, parameters
from heat_plugins.dashboard.access import Stack
from heat_plugins.dashboard.drafts import Draft
from heat_plugins.dashboard.parameters import Parameter
from heat_plugins.dashboard.plans import ShownPlan
from heat_plugins.dashboard.uploads import Uploads, with_parameters
from heat_plugins.dashboard.views.steering import back_to


@access.page
def create(request: HttpRequest, heat: Heat) -> HttpResponse:
    access.require(request, "create")
    form = forms.CreateForm(*_posted(request))
    if form.is_valid():
        with _errors_in(form):
            body = form.uploads.body({}, {})
            draft = Draft(form.cleaned_data["name"], body=body)
            _require_unchanged(heat, draft)
            validation = heat.validate(body)
            draft.parameters = [vars(each) for each in parameters.describe(validation, {})]
            return _ask_parameters(request, draft)
    return access.render(request, "upload", "Create a fleet", form=form)


@access.page
def change(request: HttpRequest, heat: Heat, stack_id: str) -> HttpResponse:
    access.require(request, "change")
    stack = access.own_stack(heat, stack_id)
    if stack["stack_status"].startswith("DELETE"):
        # Heat has dropped its template.
        return shortcuts.redirect("horizon:project:fleets:upload", stack_id)
    return _ask_parameters(request, _draft_change(heat, stack, Uploads(None, None, {})))


@access.page
def upload(request: HttpRequest, heat: Heat, stack_id: str) -> HttpResponse:
    access.require(request, "change")
    stack = access.own_stack(heat, stack_id)
    form = forms.UploadForm(*_posted(request))
    if stack["stack_status"].startswith("DELETE"):
        form.fields["template"] = forms.CreateForm().fields["template"]
    if form.is_valid():
        with _errors_in(form):
            return _ask_parameters(request, _draft_change(heat, stack, form.uploads))
    return access.render(request, "upload", f"Change {stack['stack_name']}", form=form, stack=stack)


@access.page
def delete(request: HttpRequest, heat: Heat, stack_id: str) -> HttpResponse:
    access.require(request, "delete")
    stack = access.own_stack(heat, stack_id)
    return _show_plan(request, heat, Draft(stack["stack_name"], stack["id"]))


@require_POST
@access.page
def revise(request: HttpRequest, heat: Heat) -> HttpResponse:
    return _ask_parameters(request, _posted_draft(request))


@require_POST
@access.page
def plan(request: HttpRequest, heat: Heat) -> HttpResponse:
    draft = _posted_draft(request)
    _require_unchanged(heat, draft)
    form = forms.ParametersForm(draft, request.POST)
    if form.is_valid():
        form.fill_in_draft()
        with _errors_in(form):
            return _show_plan(request, heat, draft)
    return _ask_parameters(request, draft, form)


@require_POST
@access.page
def apply(request: HttpRequest, heat: Heat) -> HttpResponse:
    draft = _posted_draft(request)
    if draft.saved is None:
        raise PluginError("Nothing was sent, as no plan was shown")
    _require_unchanged(heat, draft)
    objected: list[Plan] = []
    try:
        outcome = _operate(
            heat, draft, Consent(saved=SavedPlan(**draft.saved), show=objected.append)
        )
    except PluginError:
        if not objected:
            raise
        return _show_plan(request, heat, draft, outdated=True)
    if draft.verb == "delete":
        messages.success(request, f"The delete of {draft.name} has begun.")
        return shortcuts.redirect("horizon:project:fleets:index")
    said = f"The {draft.verb} has begun." if outcome.changed else "There was nothing to change."
    return back_to(request, str(outcome.id), said)


def _posted(request: HttpRequest) -> tuple[Any, ...]:
    return (request.POST, request.FILES) if request.method == "POST" else ()


def _posted_draft(request: HttpRequest) -> Draft:
    draft = Draft.posted(request)
    access.require(request, draft.verb)
    return draft


@contextlib.contextmanager
def _errors_in(form: Any) -> Iterator[None]:
    """The form is shown again, with what was entered and with the error."""
    try:
        yield
    except PluginError as error:
        if not access.is_about_the_input(error):
            raise
        form.add_error(None, str(error))


def _require_unchanged(heat: Heat, draft: Draft) -> None:
    if draft.stack_id is None:
        if heat.find(draft.name):
            raise PluginError(f"There is a stack named {draft.name} already")
        return
    stack = access.own_stack(heat, draft.stack_id)
    if draft.verb == "change" and drafts.version_of(stack) != draft.version:
        raise PluginError(
            f"Nothing was sent, as {draft.name} has been changed since this form was opened; "
            "start again"
        )


def _draft_change(heat: Heat, stack: Stack, uploads: Uploads) -> Draft:
    """It is sent as a patch, so Heat keeps the hidden parameters, which it never shows."""
    path = path_of(stack)
    files, environment = heat.get(f"{path}/files"), heat.get(f"{path}/environment")
    body = uploads.body(heat.get(f"{path}/template"), files)
    body["existing"] = True
    given = environment.pop("parameters", {})
    for section, entries in body.get("environment", {}).items():
        is_map = isinstance(entries, dict)
        environment[section] = environment.get(section, {}) | entries if is_map else entries
    whole = body | {"files": files | body["files"], "environment": environment}
    validation = heat.validate(whole)
    has_new_defaults = uploads.template or uploads.environment
    found = parameters.describe(
        validation, stack["parameters"], given if has_new_defaults else None
    )
    return Draft(
        stack["stack_name"],
        stack["id"],
        drafts.version_of(stack),
        body,
        [vars(each) for each in found],
        options={name: stack[name] for name in ("disable_rollback", "timeout_mins")},
    )


def _context(request: HttpRequest, draft: Draft) -> dict[str, Any]:
    stack = draft.stack_id and {"id": draft.stack_id, "stack_name": draft.name}
    title = f"{draft.verb.capitalize()} {draft.name}"
    return {"title": title, "stack": stack, "verb": draft.verb, "draft": draft.seal(request)}


def _ask_parameters(request: HttpRequest, draft: Draft, form: Any = None) -> HttpResponse:
    draft.saved = None
    form = form or forms.ParametersForm(draft)
    return access.render(request, "parameters", form=form, **_context(request, draft))


def _body(draft: Draft) -> dict[str, Any] | None:
    described = (Parameter(**each) for each in draft.parameters)
    values = parameters.to_send(described, draft.values)
    return draft.body and with_parameters(draft.body, values)


def _operate(heat: Heat, draft: Draft, consent: Consent | None = None) -> Outcome:
    """Without consent it is a dry run."""
    name, dry_run, body = draft.stack_id or draft.name, consent is None, _body(draft)
    operator = Operator(heat, Progress(heat), name, 1, dry_run, consent or Consent(), wait=False)
    return operator.absent() if body is None else operator.present(body, draft.options)


def _show_plan(
    request: HttpRequest, heat: Heat, draft: Draft, *, outdated: bool = False
) -> HttpResponse:
    outcome = _operate(heat, draft)
    machines = outcome.machines or Plan([])
    draft.saved = dataclasses.asdict(SavedPlan.of(draft.name, _body(draft), machines))
    changed = [
        (each, "" if each.hidden else draft.values[each.name])
        for each in (Parameter(**fields) for fields in draft.parameters)
        if each.name in draft.values and not parameters.same(draft.values[each.name], each.present)
    ]
    return access.render(
        request,
        "plan",
        plan=ShownPlan(machines),
        resources=outcome.plan or {},
        changed=changed,
        outdated=outdated,
        **_context(request, draft),
    )
