"""OS::Nova::Compute."""

import copy
import functools
import math
from collections.abc import Container, Mapping
from typing import Any

from heat.engine import function
from oslo_config import cfg
from oslo_log import log

from heat_plugins.core import clock, ledger, marks, policy, retry, schema, validation
from heat_plugins.core.engine import heat_server, marking
from heat_plugins.core.engine.operation import Foreseen, Operation, StackOperation
from heat_plugins.core.errors import Overdue, PluginError
from heat_plugins.core.fleet.plan import Action, Change, causes_among
from heat_plugins.core.fleet.wiping import Wiping
from heat_plugins.core.neutron import session_of
from heat_plugins.core.steps import Run, Steps
from heat_plugins.nova import schemas
from heat_plugins.nova.choices import Choices, Chosen
from heat_plugins.nova.floating import FloatingIPs, Wanted
from heat_plugins.nova.interfaces import Interfaces
from heat_plugins.nova.neutron import Neutron
from heat_plugins.nova.ownership import Usage

LOG = log.getLogger(__name__)

_ROUTING = ("OS::Neutron::Router", "OS::Neutron::RouterInterface", "OS::Neutron::RouterGateway")


def _optional(original: Any) -> Any:
    optional = copy.copy(original)
    optional.required = False
    return optional


def _rebuilding(prop_diff: Mapping[str, Any], props: Mapping[str, Any]) -> list[str]:
    """The changed properties for which Heat rebuilds the server."""
    names = ["image", *["user_data"] * (props["user_data_update_policy"] == "REBUILD")]
    return [name for name in names if name in prop_diff]


class Compute(heat_server.Bridge, Wiping):
    """A Nova server with its image and flavor chosen by description, and with floating IPs.

    It takes every property of OS::Nova::Server, and is created, updated and replaced in the same
    way. A chosen image or flavor is kept, so a newer image never rebuilds a running server.
    Floating IPs change in place and pass to a replacement; delete frees only those that this
    resource allocated.
    """

    # The ledger keys building, unfinished, unplugged and operation belong to this class.

    TYPE_NAME = "OS::Nova::Compute"
    support_status = schema.since("0.1.0")
    POLICY = policy.ANYONE

    properties_schema = {
        **heat_server.Bridge.properties_schema,
        "flavor": _optional(heat_server.Bridge.properties_schema["flavor"]),
        **schemas.PROPERTIES,
    }
    attributes_schema = {**heat_server.Bridge.attributes_schema, **schemas.ATTRIBUTES}

    # An outage can fail a check too. A server that is gone or in ERROR is replaced all the same.
    always_replace_on_check_failed = False

    _deadline: float | None = None
    _operation: Operation | None = None
    #: In a dry run: the definition that it asks about.
    _after: Any = None
    #: From comparing the properties to the update that follows: the old choice and the new.
    _chosen: tuple[Chosen, Chosen]

    @classmethod
    def rules(cls) -> list[Any]:
        return policy.type_rules(cls.TYPE_NAME, cls.POLICY)

    def authorize(self) -> None:
        policy.require(self.context, self.rules(), self.TYPE_NAME, self.stack.tenant_id)

    @property
    def ledger(self) -> ledger.ResourceLedger:
        return ledger.ResourceLedger(self)

    @property
    def operation(self) -> Operation:
        if self._operation is None:
            self._operation = StackOperation(self.stack)
        return self._operation

    def _before_wiping(self, what: str = "", why: str = "") -> None:
        """A server that was never built holds nothing."""
        if self.resource_id is not None and not self.ledger.get("building"):
            self.permit.require(self._label, self.resource_id, self.ledger.get("operation"))
            self.operation.check()
            if what:
                story = f"{what} ({why}): {self._label}; asked by {self.operation.asker}"
                LOG.info(
                    "stack %s (%s), resource %s: %s",
                    self.stack.name,
                    self.stack.id,
                    self.name,
                    story,
                )
                self.report(story)

    @property
    def _label(self) -> str:
        return f"server {self.resource_id}"

    # Dry runs.

    def begin_preview(self) -> None:
        self._operation = Foreseen()

    def take_up(self, after: Any, unknown: Container[str]) -> None:
        self.begin_preview()
        self._after = after

    def _change(self, action: Action, *reasons: str) -> list[Change]:
        if self.resource_id is None:
            return []
        return [Change(self._label, action, True, reasons, True, self.resource_id)]

    def foresee(self, *, deleting: bool) -> list[Change]:
        if deleting or self.action == self.INIT:
            return self._change(Action.RELEASE)
        after, before = (
            each.properties(self.properties_schema, self.context)
            for each in (self._after, self.frozen_definition())
        )
        names = _rebuilding(self.update_template_diff_properties(after, before), after)
        return self._change(Action.REINSTALL, *(f"{it} changed" for it in names)) if names else []

    def foresee_unknown(self, unknown: Mapping[str, str]) -> list[Change]:
        fixed = [name for name in unknown if not self.properties_schema[name].update_allowed]
        props = self._after.properties(self.properties_schema, self.context)
        risky = [*fixed, "image", "image_name", "image_exclude"]
        risky += ["user_data"] * (props["user_data_update_policy"] != "IGNORE")
        if props["flavor_update_policy"] == "REPLACE":
            risky += ["flavor", "flavor_ram", "flavor_include"]
        causes = causes_among(risky, unknown)
        return [it.possibly() for it in self._change(Action.REINSTALL, *causes)] if causes else []

    # Validation and order.

    def validate(self) -> None:
        # Whether an image matches is not asked here: a running server's may be long gone.
        self.validate_template()
        with validation.checking(self, ValueError):
            schemas.vet(self.properties, self._unknown())
        stand_in = {} if self.properties["image_name"] is None else {"image": "image_name"}
        with heat_server.supplying(self.properties, stand_in):
            super().validate()

    def validate_external(self) -> None:
        with validation.checking(self):
            super().validate_external()

    def _unknown(self) -> list[str]:
        given = self.properties.data
        if isinstance(given, function.Function):
            return list(schemas.PROPERTIES)
        return [key for key in given if not validation.is_known(self, given[key])]

    def names_image_and_flavor(self) -> bool:
        return self.properties["image_name"] is None and self.properties["flavor"] is not None

    def add_dependencies(self, deps: Any) -> None:
        """A floating IP needs its route first, and the route cannot go while it is attached."""
        super().add_dependencies(deps)
        if not any(key in self.properties.data for key in schemas.FLOATING):
            return
        for other in self.stack.values():
            if any(map(other.has_interface, _ROUTING)) and not self._required_by(other):
                deps += (self, other)

    def _required_by(self, other: Any) -> bool:
        seen, pending = set(), [other.name]
        while pending:
            if (name := pending.pop()) not in seen and name in self.stack:
                seen.add(name)
                pending += self.stack[name].t.required_resource_names()
        return self.name in seen

    # Create.

    def handle_create(self) -> Run:
        self.authorize()
        schemas.vet(self.properties)
        self._start_clock(self.properties)
        chosen = self._choices.fresh(self.properties)
        self._choices.keep((self.properties, chosen))
        self.ledger.put(building=True, unfinished=True, operation=self.operation.id)
        with heat_server.supplying(self.properties, chosen):
            super().handle_create()
        return Run(self._create())

    def _create(self) -> Steps[None]:
        yield from self._build()
        yield from self._finish(Wanted.of(self.properties))

    def _build(self) -> Steps[None]:
        while not super().check_create_complete(self.resource_id):
            yield None
        self.ledger.put(building=None)

    def _finish(self, wanted: Wanted) -> Steps[None]:
        yield from self._floating.reconcile(wanted)
        self.ledger.put(unfinished=None)
        self.attributes.reset_resolved_values()

    def handle_adopt(self, resource_data: Any = None) -> None:
        self.authorize()
        super().handle_adopt(resource_data)

    # Update.

    def needs_replace_failed(self) -> bool:
        return marking.is_marked(self.id) or bool(super().needs_replace_failed())

    def update_is_due(self) -> bool:
        observing = self.converge or cfg.CONF.observe_on_update
        return bool(
            self.status == self.FAILED
            or self.ledger.get("unfinished")
            or (observing and self.ledger.get("mark"))
        )

    def parse_live_resource_data(self, resource_properties: Any, resource_data: Any) -> Any:
        live = super().parse_live_resource_data(resource_properties, resource_data)
        # Heat spells live networks with address and port, so a template that names only the
        # network differs from them, and --converge would unplug a healthy server.
        live.pop(self.NETWORKS, None)
        return live

    def update_template_diff_properties(self, after_props: Any, before_props: Any) -> Any:
        """Heat compares the ids that were chosen, so its rebuild and resize policies apply."""
        going_back = self.stack.action == self.stack.ROLLBACK
        old = self._choices.standing(before_props, self.resource_id)
        new = self._choices.after(after_props, before_props, old, going_back=going_back)
        self._chosen = (old, new)
        with heat_server.supplying(before_props, old), heat_server.supplying(after_props, new):
            return super().update_template_diff_properties(after_props, before_props)

    def handle_update(self, json_snippet: Any, tmpl_diff: Any, prop_diff: Any) -> Run:
        self.authorize()
        props = json_snippet.properties(self.properties_schema, self.context)
        schemas.vet(props)
        if _rebuilding(prop_diff, props):
            self._before_wiping()
        self._deadline = None
        self._start_clock(props)
        old, new = self._chosen
        self._choices.keep((props, new), (self.properties, old))
        self.ledger.put(unfinished=True)
        definition = self.supplied(json_snippet, new)
        return Run(self._update(definition, tmpl_diff, prop_diff, Wanted.of(props)))

    def _update(
        self, definition: Any, tmpl_diff: Any, prop_diff: Any, wanted: Wanted
    ) -> Steps[None]:
        if self.ledger.get("building"):
            yield from self._build()
        while unplugged := self.ledger.get("unplugged"):
            self._interfaces.put_back(unplugged[0], [r.server_id for r in self.replacements()])
            self.ledger.put(unplugged=unplugged[1:] or None)
        updaters = super().handle_update(definition, tmpl_diff, prop_diff)
        while True:
            if heat_server.rebuilds_next(updaters):
                self._before_wiping("Wiping", "it is rebuilt for a change of its properties")
                self.ledger.put(operation=self.operation.id)
            if super().check_update_complete(updaters):
                break
            yield None
        yield from self._finish(wanted)

    def prepare_for_replace(self) -> None:
        # If the replacement is called off, these notes make an update mend this server.
        if self.resource_id is not None:
            ports = self.ledger.get("unplugged") or retry.read(self._interfaces.record)
            self.ledger.put(unfinished=True, unplugged=ports or None)
        super().prepare_for_replace()

    def handle_restore(self, defn: Any, restore_data: Any) -> Any:
        restored = super().handle_restore(defn, restore_data)
        props = restored.properties(self.properties_schema, self.context).data
        return restored.freeze(properties={k: v for k, v in props.items() if k != "image_name"})

    # Check.

    def handle_check(self) -> None:
        super().handle_check()
        if self.external_id is not None or not (wanted := Wanted.of(self.properties)):
            return
        if missing := retry.read(lambda: self._floating.missing(wanted)):
            lacking = f"the server lacks {', '.join(missing)}"
            raise PluginError(f"{lacking}; a stack update mends this in place")

    # Delete.

    def handle_delete(self) -> Run:
        self._before_wiping("Deleting", "its resource is deleted")
        return Run(self._delete_all(super().handle_delete()))

    def handle_snapshot_delete(self, state: Any) -> Run:
        self._before_wiping("Deleting", "its resource is deleted")
        return Run(self._delete_all(super().handle_snapshot_delete(state)))

    def _delete_all(self, progress: Any) -> Steps[None]:
        # The server goes first: if it cannot, it should still be reachable.
        while not super().check_delete_complete(progress):
            yield None
        yield from self._floating.reconcile(Wanted())

    def check_delete_complete(self, run: Run) -> bool:
        return run.advance()

    # Waiting.

    def _start_clock(self, props: Mapping[str, Any]) -> None:
        # Heat deletes a server that went to ERROR and tries again; all tries share the time.
        if self._deadline is None:
            self._wait_for = props["wait_for"]
            self._deadline = clock.now() + (self._wait_for or math.inf)

    def _advance(self, run: Run) -> bool:
        if run.advance():
            return True
        if self._deadline is not None and clock.now() >= self._deadline:
            run.cancel()
            server = self.client_plugin().fetch_server(self.resource_id)
            status = f"; Nova shows it as {server.status}" if server else ""
            raise Overdue(f"wait_for: the server was not ready in {self._wait_for} s{status}")
        return False

    check_create_complete = check_update_complete = _advance

    # Attributes.

    def attribute(self, name: str) -> str | None:
        if name == "private_ip":
            return retry.read(self._interfaces.private_ip)
        return retry.read(lambda: self._interfaces.public_ip(self.ledger.get("floating", [])))

    # Collaborators.

    @property
    def _choices(self) -> Choices:
        nova, glance = self.client_plugin(), self.client_plugin("glance")
        return Choices(self.ledger, nova, glance, self.stack.tenant_id)

    @functools.cached_property
    def _neutron(self) -> Neutron:
        return Neutron(session_of(self), self.stack.tenant_id)

    @property
    def _interfaces(self) -> Interfaces:
        return Interfaces(self.client_plugin(), self._neutron, self.resource_id)

    @property
    def _floating(self) -> FloatingIPs:
        return FloatingIPs(
            neutron=self._neutron,
            ledger=self.ledger,
            mark=self.ledger.get("mark") or marks.make(self.stack.id, self.uuid),
            server_id=self.resource_id,
            ports=self._interfaces.ports,
            replacements=self._usage_by_replacements,
            report=self.report,
        )

    def _usage_by_replacements(self) -> list[Usage]:
        return [
            Usage.read(each.server_id, ledger.decode(each.data.get(ledger.KEY)))
            for each in self.replacements()
        ]
