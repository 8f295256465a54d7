"""The base of our resources: every action reads what is there and takes the next step."""

import contextlib
import copy
import functools
import math
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any, ClassVar

from heat.common import exception
from heat.engine import resource as heat_resource
from oslo_config import cfg

from heat_plugins.core import (
    clock,
    errors,
    ledger,
    marks,
    nulls,
    pending,
    policy,
    requests,
    resuming,
    retry,
    schema,
    validation,
)
from heat_plugins.core.engine import bridge, database, lease, marking, nesting, past, scaling
from heat_plugins.core.engine.lease import Superseded
from heat_plugins.core.engine.operation import Foreseen, Operation, StackOperation
from heat_plugins.core.errors import InvalidProperty, PluginError, unless_gone
from heat_plugins.core.properties import Properties
from heat_plugins.core.protocol import CONVERGE_FILE, STALLED_ATTRIBUTE
from heat_plugins.core.steps import Run, Steps, nothing, pause

#: Seconds before the stack's timeout at which a wait gives up, to have time to say why.
TIMEOUT_MARGIN = 5.0


class Reconciler(bridge.Bridge):
    """Turns ``reconcile``, ``dispose`` and ``inspect`` into Heat's handlers.

    Each of them is started over after a RemoteError that may pass, and run once more when an
    unanswered write can no longer land. So each must read before it writes, and ``reconcile``
    and ``dispose`` must remove whatever extra objects carry the mark.

    The ledger keys mark, made_by, running, unfinished, outstanding, doubt and adopting belong to
    this class.
    """

    #: The name in templates. A class that sets it is registered with Heat.
    TYPE_NAME: ClassVar[str]
    #: Who may use the type unless the operator's policy says otherwise.
    POLICY: ClassVar[str] = policy.ADMIN_ONLY
    #: Further policy rules that the type consults.
    RULES: ClassVar[tuple[Any, ...]] = ()
    #: Properties whose value an update may not lose to a null, as something would be destroyed.
    NEVER_NULL: ClassVar[tuple[str, ...]] = ()

    support_status = schema.since("0.1.0")
    always_replace_on_check_failed = False

    #: During ``reconcile``: the user marked the resource unhealthy.
    unhealthy = False
    #: During ``reconcile``: a scaling group repeats a definition that its template has dropped.
    stale = False
    #: During ``reconcile``: an edit of its properties is the only reason for the update.
    is_only_edited = False
    _replacement_unknown = False
    _has_begun = False
    #: During an action: an earlier create or update did not complete.
    was_unfinished = False
    _operation: Operation | None = None
    _after: Any = None
    _wanted: Properties | None = None
    #: With the stored properties that it was made from.
    _last_complete: tuple[object, Properties] | None = None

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

    def verify_adoption(self) -> Steps[None]:
        """Verify what ``stack adopt`` handed over. The ledger comes from the caller."""
        yield from self.inspect()

    def take_over(self) -> Steps[None]:
        """Wait for whatever else holds the resource. Every action on it begins with this."""
        yield from nothing()

    def verify_service(self, *, remember: bool = False) -> None:
        """Raise a PluginError unless the service is still the one that holds the object.

        Only with ``remember`` may it write to the ledger.
        """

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
        return self.last_complete if self._wanted is None else self._wanted

    @property
    def last_complete(self) -> Properties:
        """The properties of the last update that completed, or else of the create."""
        # Heat walks every entry of a list several times, and a group can name thousands.
        source, known = self._stored_properties_data, self._last_complete
        if source is None or known is None or known[0] is not source:
            stored = self.frozen_definition().properties(self.properties_schema, self.context)
            known = self._last_complete = source, self._values(stored)
        return dict(known[1])

    @property
    def operation(self) -> Operation:
        if self._operation is None:
            self._operation = StackOperation(self.stack)
        return self._operation

    @property
    def may_replace(self) -> bool:
        """False under ``restricted_actions: replace``, which also forbids a wipe in place."""
        return policy.may_replace(self)

    def before_destroying(self, what: str) -> None:
        """Call it before an update wipes or remakes something. ``what`` says so, as a verb."""
        if not self.may_replace:
            raise errors.restricted(what)
        self.operation.check()

    @contextlib.contextmanager
    def planning(self) -> Iterator[None]:
        """For the part of an action that only reads: a refusal there leaves the ledger alone."""
        with self._refusing():
            yield
        self._has_begun = True

    @contextlib.contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except PluginError as error:
            if not (self._has_begun or error.transient):
                self.ledger.put(unfinished=self.was_unfinished or None)
            raise

    @property
    def is_unfinished(self) -> bool:
        """Whether its create or a later update has yet to complete."""
        never_began = self.resource_id is None and not self.ledger.get("mark")
        return bool(self.ledger.get("unfinished") or (never_began and self.external_id is None))

    def _values(self, props: Any, optional: Container[str] = ()) -> Properties:
        # An external resource need not give even its required properties.
        optional = props.props if self.external_id is not None else optional
        return {
            key: None if key in optional and key not in props.data and it.required() else props[key]
            for key, it in props.props.items()
        }

    def deadline(self, timeout: float | None = None) -> float:
        """When a wait that starts now must give up."""
        own = math.inf if timeout is None else clock.now() + timeout
        return min(self.operation.deadline - TIMEOUT_MARGIN, own)

    @property
    def unanswered_at(self) -> float | None:
        """When a write last got no reply, unless an action has completed since."""
        return self.ledger.get("doubt")

    def note_unanswered(self) -> None:
        """A write went unanswered: the action ends with another look, once it cannot land."""
        self.ledger.put(doubt=clock.now())

    @classmethod
    def rules(cls) -> list[Any]:
        return [*policy.type_rules(cls.TYPE_NAME, cls.POLICY), *cls.RULES]

    @classmethod
    def resource_to_template(cls, resource_type: str, template_type: str = "cfn") -> Any:
        """Heat has no kind of parameter for a value of any type, and text will do for all."""
        described = {
            name: schema.text(it.description, blank=True, longest=None, required=it.required)
            if it.type == schema.Schema.ANY
            else it
            for name, it in cls.properties_schema.items()
        }
        schemas = {"properties_schema": described, "attributes_schema": cls.attributes_schema}
        stand_in: Any = type(cls.__name__, (heat_resource.Resource,), schemas)
        return stand_in.resource_to_template(resource_type, template_type)

    def authorize(self) -> None:
        rules = policy.type_rules(self.TYPE_NAME, self.POLICY)
        policy.require(self.context, rules, self.TYPE_NAME, self.stack.tenant_id)

    # Validation.

    def validate(self) -> None:
        super().validate()
        with validation.checking(self):
            self.vet(validation.known_properties(self))

    def validate_external(self) -> None:
        self.resource_id = self.external_id
        with validation.checking(self):
            retry.read(self.describe)

    # Create, update and delete.

    def handle_create(self) -> Run:
        self._wanted = dict(self.properties)
        return Run(self.converge_now())

    def handle_update(self, json_snippet: Any, tmpl_diff: Any, prop_diff: Any) -> Run:
        # Heat's diff is from the last update that succeeded, so it says nothing after a failure.
        self._after = json_snippet
        after = json_snippet.properties(self.properties_schema, self.context)
        self._wanted = self.last_complete if self.stale else dict(after)
        self.keeps_properties = self.stale
        return Run(self._update(after))

    def handle_delete(self) -> Run:
        self._wanted = self._after = None
        nothing_done = self.resource_id is None and not self.ledger.get("mark")
        if nothing_done or self.is_from_a_failed_adoption():
            return Run(nothing())
        self.operation.check()
        return Run(self._delete())

    def _delete(self) -> Steps[None]:
        yield from self.take_over()
        yield from self.until_settled(self.dispose)

    def is_from_a_failed_adoption(self) -> bool:
        """What ``stack adopt`` handed over is not this stack's to destroy until all of it is in."""
        if self.ledger.get("adopting"):
            return True
        root = self.root_stack_id or self.stack.id
        return not self.ledger.get("made_by") and past.adoption_failed(root)

    def _update(self, after: Any) -> Steps[None]:
        nesting.clear_failed_checks_above(self)
        yield from self.take_over()
        yield from self.converge_now(after)

    def refuse_nulls(self, after: Any) -> None:
        if self.NEVER_NULL and not self.stale:
            nulls.refuse_lost_values(after, self.last_complete, self.NEVER_NULL)

    def converge_now(self, after: Any = None) -> Steps[None]:
        """A create or, with the properties ``after`` it, an update."""
        if after is not None:
            self.refuse_nulls(after)
        self.authorize()
        if self.ledger.get("adopting"):
            raise PluginError(
                "its adoption failed; abandon this stack, and adopt again from the first data"
            )
        self.vet(self.wanted)
        if self._replacement_unknown:
            yield from retry.repeat(self._replace_if_needed)
        if not self.ledger.get("mark"):
            self.ledger.put(made_by=self.operation.id)
        yield from self.until_settled(self.reconcile)
        self.attributes.reset_resolved_values()

    def _replace_if_needed(self) -> Steps[None]:
        yield from nothing()
        self.verify_service()
        if self.needs_replacement(self.wanted):
            self.before_destroying("replace the resource")
            raise exception.UpdateReplace(self.name)

    def until_settled(self, action: Callable[[], Steps[None]]) -> Steps[None]:
        """Run a create, an update or a delete, which is unfinished until that has ended."""
        verified = False

        def attempt() -> Steps[None]:
            nonlocal verified
            if not verified:
                with self._refusing():
                    self.verify_service(remember=True)
                verified = True
            yield from action()

        self.was_unfinished = self.is_unfinished
        self.ledger.put(mark=self.mark, unfinished=True)
        yield from self.settling(attempt)
        self.ledger.put(unfinished=None)

    def settling(self, attempt: Callable[[], Steps[None]]) -> Steps[None]:
        """Run it again after each failure that may pass, and after any unanswered write."""
        crashed = self.ledger.get("running")
        self.ledger.put(running=True)
        if crashed:
            self.note_unanswered()
            yield from pause(pending.FIRST_LOOK)
        try:
            yield from pending.until_settled(
                lambda: retry.repeat(attempt, self.note_unanswered), lambda: self.unanswered_at
            )
            self.ledger.put(doubt=None, running=None)
        finally:
            self.ledger.put(running=None)

    def needs_replace_failed(self) -> bool:
        return False

    def get_live_state(self, resource_properties: Any) -> dict[str, Any]:
        """Nothing to tell Heat: under ``--converge``, ``reconcile`` runs and looks for itself."""
        return {}

    def update_is_due(self, after: Any, after_props: Any, changed: bool) -> bool:
        self.unhealthy = self.state == (self.CHECK, self.FAILED) and marking.is_marked(self.id)
        if self.action == self.INIT:
            return changed
        worth_a_look = (
            self.is_unfinished
            or self.ledger.get("outstanding")
            or self.converge
            or (not self.is_previewing and asks_to_converge(self.stack))
            or cfg.CONF.observe_on_update
        )
        due_anyway = bool(
            self.status != self.COMPLETE
            # A resume that failed elsewhere in the stack has not reached this resource.
            or self.action == self.SUSPEND
            or after.deletion_policy() != self.t.deletion_policy()
            or worth_a_look
        )
        due, self.is_only_edited = changed or due_anyway, not due_anyway
        if due and self.stack.owner_id and after == self.t:
            self.stale = scaling.is_stale_in_scaling_group(self.stack, self.name)
        if due and not self.stale and self._must_replace(after_props):
            raise exception.UpdateReplace(self.name)
        return due

    def update_template_diff_properties(self, after_props: Any, before_props: Any) -> Any:
        """Nothing uses the diff, so Heat only compares the properties that cannot change."""
        fixed = copy.copy(after_props)
        fixed.props = {key: it for key, it in fixed.props.items() if not it.update_allowed()}
        return super().update_template_diff_properties(fixed, before_props)

    def _must_replace(self, after_props: Any) -> bool:
        if type(self).needs_replacement is Reconciler.needs_replacement:
            return False  # A group is spared resolving thousands of names for nothing.
        try:
            self.refuse_nulls(after_props)
            if replace := self.needs_replacement(dict(after_props)):
                self.verify_service()
            return replace
        except (PluginError, ValueError):
            # Heat does not expect a failure here, so the update asks again before it starts.
            self._replacement_unknown = True
            return False

    # Dry runs.

    @property
    def is_previewing(self) -> bool:
        return isinstance(self._operation, Foreseen)

    def begin_preview(self) -> None:
        """From now on this copy only reads, and works from its stored properties."""
        self.work_for(Foreseen())
        self.was_unfinished = self.is_unfinished

    def work_for(self, operation: Operation) -> None:
        self._operation, self._wanted, self._after = operation, None, None

    def take_up(self, after: Any, unknown: Container[str]) -> None:
        """Take up a definition as a create or an update would, and raise what that would."""
        self.begin_preview()
        self._after = after
        properties = after.properties(self.properties_schema, self.context)
        self._wanted = self.last_complete if self.stale else self._values(properties, unknown)
        if self.action != self.INIT:
            self.refuse_nulls(properties)
        self.vet({name: it for name, it in self._wanted.items() if name not in unknown})
        if self.action != self.INIT:
            self.verify_service()

    def changed_properties(self, after: Any) -> list[str]:
        wanted, before = after.properties(self.properties_schema, self.context), self.last_complete
        return [name for name in wanted if name in before and wanted[name] != before[name]]

    # Check and adopt.

    def handle_check(self) -> Run:
        self._wanted = self._after = None
        nesting.clear_failed_checks_above(self)
        return Run(self._check())

    def _check(self) -> Steps[None]:
        yield from self.take_over()
        if self.is_unfinished or self.ledger.get("adopting"):
            raise PluginError("its last action did not finish; update the stack")
        yield from retry.repeat(self._inspect)
        self.attributes.reset_resolved_values()

    def _inspect(self) -> Steps[None]:
        self.verify_service()
        yield from self.inspect()

    def handle_adopt(self, resource_data: Mapping[str, Any] | None = None) -> Run:
        self.ledger.put(adopting=True)
        self.authorize()
        return Run(self._adopt(resource_data or {}))

    def _adopt(self, handed: Mapping[str, Any]) -> Steps[None]:
        if not handed.get("resource_id"):
            raise PluginError("the adopt data has no resource_id")
        data = dict(handed.get("resource_data") or {})
        for key in (lease.KEY, marking.KEY):
            data.pop(key, None)
        entries = ledger.decode(data.pop(ledger.KEY, None))
        if (mark := entries.get("mark")) is not None:
            if not marks.is_mark(mark):
                raise PluginError("the adopt data has no valid mark")
            if database.stack_exists(marks.stack_of(mark)):
                raise PluginError(f"it belongs to stack {marks.stack_of(mark)}; abandon that first")
        self.ledger.put(**entries | {"adopting": True, "made_by": 0, "login": None})
        for key, value in data.items():
            self.data_set(key, value, redact=True)
        self.resource_id_set(handed["resource_id"])
        if self.external_id is None:
            self._wanted = dict(self.properties)
            yield from retry.repeat(self.verify_adoption)
            self.metadata_set(handed.get("metadata"))
        self.ledger.put(adopting=None)

    # Signals.

    def accept_signal(self, details: Any) -> None:
        requests.authorize(self)
        try:
            self.accept_request(details if isinstance(details, dict) else {})
        except requests.NotApplicable as error:
            raise requests.as_heats(error) from None
        except PluginError as error:
            raise exception.StackValidationFailed(message=str(error)) from None

    def accept_request(self, details: Mapping[str, Any]) -> None:
        """It must be quick. Work that takes time is left to ``handle_signal``."""
        if details.get("action") != requests.RESUME:
            raise InvalidProperty("action", f"must be {requests.RESUME}")
        resuming.resume(self)

    # Attributes.

    def show(self) -> Any:
        return self._read(self.describe)

    def _resolve_attribute(self, name: str) -> Any:
        if name == STALLED_ATTRIBUTE:
            return self.is_stalled()
        return self._read(functools.partial(self.attribute, name))

    def _read(self, read: Callable[[], Any]) -> Any:
        if self.resource_id is None or self.ledger.get("adopting"):
            return None
        with unless_gone():
            return retry.read(read)
        return None

    # Heat polls and cancels every action the same way.

    def _advance(self, run: Run) -> bool:
        try:
            self.confirm_if_late()
            return run.advance()
        except Superseded:
            run.cancel()
            raise
        except PluginError:
            if self._operation and self._operation.is_interrupted:
                # Heat leaves the resource in progress, as if its engine had died.
                raise exception.UpdateInProgress(self.name) from None
            raise

    def _cancel(self, run: Run) -> None:
        run.cancel()

    check_create_complete = check_update_complete = check_delete_complete = _advance
    check_check_complete = check_adopt_complete = _advance
    check_suspend_complete = check_resume_complete = _advance
    handle_create_cancel = handle_update_cancel = handle_delete_cancel = _cancel
    handle_check_cancel = handle_adopt_cancel = _cancel
    handle_suspend_cancel = handle_resume_cancel = _cancel


def asks_to_converge(stack: Any) -> bool:
    """Heat forgets its own ``--converge`` after the resources that depend on nothing."""
    return bool(stack.t.files.get(CONVERGE_FILE))
