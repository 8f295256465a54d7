"""The base of our resources: every action reads what is there and takes the next step."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from heat.common import exception
from heat.engine import function
from oslo_config import cfg

from heat_plugins.core import clock, heat_internals, ledger, marks, policy, retry
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.steps import Run, Steps, nothing, pause, pause_until

Properties = dict[str, Any]

#: Seconds before the stack's timeout at which a wait gives up, to have time to say why.
LAST_WORDS = 5.0


class Reconciler(heat_internals.Bridge):
    """Turns ``reconcile``, ``dispose`` and ``inspect`` into Heat's handlers.

    Each of them is started over after a RemoteError that may pass, and run once more when an
    unanswered write can no longer land. So each must read before it writes, and ``reconcile``
    and ``dispose`` must remove whatever extra objects carry the mark.

    The ledger keys mark, running, unfinished, doubt, check and adopting belong to this class.
    """

    #: The name in templates. A class that sets it is registered with Heat.
    TYPE_NAME: ClassVar[str]
    #: Who may use the type unless the operator's policy says otherwise.
    POLICY: ClassVar[str] = policy.ADMIN_ONLY
    #: Further policy rules that the type consults.
    RULES: ClassVar[tuple[Any, ...]] = ()

    always_replace_on_check_failed = False

    #: During ``reconcile``: the user marked the resource unhealthy.
    unhealthy = False
    _after: Any = None
    _wanted: Properties | None = None

    # What a type fills in.

    def vet(self, props: Properties) -> None:
        """Raise a PluginError for properties that cannot work.

        At validation, a property whose value is not known yet is absent; one that was left out
        is None. It runs again, with every value, before each ``reconcile``.
        """

    def reconcile(self) -> Steps[None]:
        """Bring the remote object to ``self.wanted``, from wherever it is now."""
        raise NotImplementedError

    def dispose(self) -> Steps[None]:
        """Undo what is ours. Gone, or now someone else's, counts as done."""
        raise NotImplementedError

    def inspect(self) -> Steps[None]:
        """Raise a PluginError that says how the remote object differs from ``self.wanted``."""
        raise NotImplementedError

    def describe(self) -> Any:
        """The remote object named by ``self.resource_id``, without secrets."""
        raise NotImplementedError

    def attribute(self, name: str) -> Any:
        raise NotImplementedError

    def needs_replacement(self, props: Properties) -> bool:
        """Whether Heat should make a new resource for these properties, then delete this one."""
        return False

    def take_in(self) -> Steps[None]:
        """Verify what ``stack adopt`` handed over. The ledger comes from the caller."""
        yield from self.inspect()

    # What a type can use.

    @property
    def ledger(self) -> ledger.ResourceLedger:
        return ledger.ResourceLedger(self)

    @property
    def mark(self) -> str:
        return self.ledger.get("mark") or marks.make(self.stack.id, self.uuid)

    @property
    def definition(self) -> Any:
        """The resource as the template has it, the new one during an update."""
        return self.t if self._after is None else self._after

    @property
    def wanted(self) -> Properties:
        """Resolved properties: the new ones in an update, the last complete ones in a delete."""
        if self._wanted is None:
            stored = self.frozen_definition().properties(self.properties_schema, self.context)
            return self._values(stored)
        return self._wanted

    def _values(self, props: Any) -> Properties:
        # An external resource need not give even its required properties.
        optional = self.external_id is not None
        return {
            key: None if optional and key not in props.data and schema.required() else props[key]
            for key, schema in props.props.items()
        }

    def deadline(self, timeout: float | None = None) -> float:
        """When a wait that starts now must give up."""
        remaining = self.stack.time_remaining() - LAST_WORDS
        return clock.now() + min(remaining, math.inf if timeout is None else timeout)

    def note_doubt(self) -> None:
        """A write went unanswered: the action ends with another look, once it cannot land."""
        self.ledger.put(doubt=clock.now())

    @classmethod
    def rules(cls) -> list[Any]:
        return [*policy.type_rules(cls.TYPE_NAME, cls.POLICY), *cls.RULES]

    def authorize(self) -> None:
        rules = policy.type_rules(self.TYPE_NAME, self.POLICY)
        policy.require(self.context, rules, self.TYPE_NAME, self.stack.tenant_id)

    # Validation.

    def validate(self) -> None:
        super().validate()
        self._validating(lambda: self.vet(self._known_properties()))

    def validate_external(self) -> None:
        self.resource_id = self.external_id
        self._validating(lambda: retry.patiently(self.describe))

    def _validating(self, check: Callable[[], object]) -> None:
        try:
            self.authorize()
            check()
        except PluginError as error:
            path = [self.stack.t.RESOURCES, self.name]
            raise exception.StackValidationFailed(path=path, message=str(error)) from None

    def _known_properties(self) -> Properties:
        # Without strict validation (nested stacks, template-validate) parameters are stand-ins.
        def known(snippet: Any) -> bool:
            if self.stack.strict_validate:
                return not any(True for _ in function.dependencies(snippet))
            return _is_literal(snippet)

        given = self.properties.data
        if isinstance(given, function.Function):
            return {}
        try:
            return {key: self.properties[key] for key in self.properties if known(given.get(key))}
        except ValueError as error:
            raise PluginError(str(error)) from None

    # Create, update and delete.

    def handle_create(self) -> Run:
        self._wanted = dict(self.properties)
        return Run(self._converge())

    def handle_update(self, json_snippet: Any, tmpl_diff: Any, prop_diff: Any) -> Run:
        # Heat's diff is from the last update that succeeded, so it says nothing after a failure.
        self._after = json_snippet
        self._wanted = dict(json_snippet.properties(self.properties_schema, self.context))
        return Run(self._converge())

    def handle_delete(self) -> Run:
        self._wanted = self._after = None
        nothing_done = self.resource_id is None and not self.ledger.get("mark")
        if nothing_done or self.ledger.get("adopting"):
            return Run(nothing())
        return Run(self._settled(self.dispose))

    def _converge(self) -> Steps[None]:
        self.authorize()
        if self.ledger.get("adopting"):
            raise PluginError("its adoption failed; delete the stack and adopt it again")
        self.vet(self.wanted)
        yield from self._settled(self.reconcile)
        self.attributes.reset_resolved_values()

    def _settled(self, attempt: Callable[[], Steps[None]]) -> Steps[None]:
        crashed = self.ledger.get("running")
        self.ledger.put(mark=self.mark, running=True, unfinished=True, check=None)
        if crashed:
            self.note_doubt()
            yield from pause(retry.SETTLE)
        try:
            while True:
                started = clock.now()
                yield from retry.persist(attempt, self.note_doubt)
                settled = self.ledger.get("doubt", -math.inf) + retry.LATE
                if started >= settled:
                    break
                yield from pause_until(settled)
            self.ledger.put(unfinished=None, doubt=None, running=None)
        finally:
            self.ledger.put(running=None)

    def needs_replace_failed(self) -> bool:
        return False

    def get_live_state(self, resource_properties: Any) -> dict[str, Any]:
        """Nothing to tell Heat: under ``--converge``, ``reconcile`` runs and looks for itself."""
        return {}

    def update_is_due(self, after: Any, after_props: Any, changed: bool) -> bool:
        own_failure = self.ledger.get("check")
        self.unhealthy = self.state == (self.CHECK, self.FAILED) and (
            own_failure is None or own_failure not in self.status_reason
        )
        if self.action == self.INIT:
            return changed
        due = bool(
            changed
            or self.status != self.COMPLETE
            or self.ledger.get("unfinished")
            or self.converge
            or cfg.CONF.observe_on_update
            or after.deletion_policy() != self.t.deletion_policy()
        )
        if due and self._must_replace(after_props):
            raise exception.UpdateReplace(self.name)
        return due

    def _must_replace(self, after_props: Any) -> bool:
        try:
            return self.needs_replacement(dict(after_props))
        except (PluginError, ValueError):
            # Heat does not expect a failure here. The update meets it again, and reports it.
            return False

    # Check and adopt.

    def handle_check(self) -> Run:
        self._wanted = self._values(self.properties)
        return Run(self._check())

    def _check(self) -> Steps[None]:
        # A failed check and `mark unhealthy` are one state to Heat; this note tells them apart.
        self.ledger.put(check="")
        try:
            if self.ledger.get("unfinished") or self.ledger.get("adopting"):
                raise PluginError("its last action did not finish; update the stack")
            yield from retry.persist(self.inspect)
        except PluginError as error:
            self.ledger.put(check=str(error)[:100])
            raise
        self.ledger.put(check=None)
        self.attributes.reset_resolved_values()

    def handle_adopt(self, resource_data: Mapping[str, Any] | None = None) -> Run:
        self.ledger.put(adopting=True)
        self.authorize()
        return Run(self._adopt(resource_data or {}))

    def _adopt(self, handed: Mapping[str, Any]) -> Steps[None]:
        if not handed.get("resource_id"):
            raise PluginError("the adopt data has no resource_id")
        data = dict(handed.get("resource_data") or {})
        entries = ledger.decode(data.pop(ledger.KEY, None))
        if (mark := entries.get("mark")) is not None:
            if not marks.is_mark(mark):
                raise PluginError("the adopt data has no valid mark")
            if heat_internals.stack_exists(marks.stack_of(mark)):
                raise PluginError(f"it belongs to stack {marks.stack_of(mark)}; abandon that first")
        self.ledger.put(**entries | {"adopting": True})
        for key, value in data.items():
            self.data_set(key, value, redact=True)
        self.resource_id_set(handed["resource_id"])
        if self.external_id is None:
            self._wanted = dict(self.properties)
            yield from retry.persist(self.take_in)
            self.metadata_set(handed.get("metadata"))
        self.ledger.put(adopting=None)

    # Attributes.

    def show(self) -> Any:
        return self._read(self.describe)

    def _resolve_attribute(self, name: str) -> Any:
        return self._read(functools.partial(self.attribute, name))

    def _read(self, read: Callable[[], Any]) -> Any:
        if self.resource_id is None or self.ledger.get("adopting"):
            return None
        try:
            return retry.patiently(read)
        except RemoteError as error:
            if error.gone:
                return None
            raise

    # Heat polls and cancels every action the same way.

    def _advance(self, run: Run) -> bool:
        return run.advance()

    def _cancel(self, run: Run) -> None:
        run.cancel()

    check_create_complete = check_update_complete = check_delete_complete = _advance
    check_check_complete = check_adopt_complete = _advance
    check_suspend_complete = check_resume_complete = _advance
    handle_create_cancel = handle_update_cancel = handle_delete_cancel = _cancel
    handle_check_cancel = handle_adopt_cancel = _cancel
    handle_suspend_cancel = handle_resume_cancel = _cancel


def _is_literal(snippet: Any) -> bool:
    if isinstance(snippet, Mapping):
        return all(map(_is_literal, snippet.values()))
    if isinstance(snippet, list):
        return all(map(_is_literal, snippet))
    return not isinstance(snippet, function.Function)
