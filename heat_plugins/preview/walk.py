"""Walking a stack and its nested stacks as an update would, and asking each of our resources."""

import dataclasses
from collections.abc import Iterable
from typing import Any

from heat.common import exception
from heat.engine import function

from heat_plugins.core import errors, nulls, policy
from heat_plugins.core.engine import heat_preview
from heat_plugins.core.protocol import Change
from heat_plugins.core.resource import Reconciler, asks_to_converge
from heat_plugins.maas.resource import MaasResource
from heat_plugins.preview.references import Unknowns

#: The properties of Heat's groups that decide which members there are.
_SIZES = ("count", "desired_capacity", "min_size", "max_size", "removal_policies")


@dataclasses.dataclass(frozen=True)
class Entry:
    #: The way down to the resource, as in "outer/workers".
    resource: str
    change: Change


def plan_stack(stored: Any, new: Any, *, deleting: bool = False) -> list[Entry]:
    walk = _Walk("the stack is deleted" if deleting else "the template no longer has its resource")
    walk.stack(stored, new, Unknowns())
    # A machine that passes from a resource to its replacement is not released with the first.
    kept = {(e.resource, e.change.machine) for e in walk.entries if e.change.action == "TAKE_OVER"}
    entries = [
        e for e in walk.entries if not (e.change.wipes and (e.resource, e.change.machine) in kept)
    ]
    if any(entry.change.action == "REFUSE" for entry in entries):
        # A refusal fails the stack, and the other resources stop wherever they have got to.
        entries = [Entry(e.resource, e.change.possibly()) if e.change.wipes else e for e in entries]
    return entries


class _Walk:
    def __init__(self, why_deleted: str) -> None:
        self.entries: list[Entry] = []
        self._why_deleted = why_deleted
        #: A resource that changes MAAS before later ones look there, such as a new image.
        self._changes_maas: str | None = None

    def stack(self, stored: Any, new: Any, unknowns: Unknowns) -> bool:
        """Whether anything in the stack changes."""
        rows, order = heat_preview.Stored(stored), heat_preview.in_order(new)
        if stored is not None:
            new.id = stored.id
        for item in order:
            self._resource(rows.take(item.name, new), item, unknowns)
        deleted = list(rows.rest())
        for old in deleted:
            self._delete(old, unknowns.path, self._why_deleted)
        return bool(deleted or unknowns.made or unknowns.changed)

    def _add(self, path: str, item: Any, changes: Iterable[Change]) -> None:
        self.entries += [Entry(path + item.name, change) for change in changes]

    def _resource(self, old: Any, new: Any, unknowns: Unknowns) -> None:
        snippets = nulls.given(new.t.properties(new.properties_schema))
        unknown = unknowns.among(snippets) | dict(unknowns.properties)
        after = new.t
        if unknown and isinstance(new, Reconciler):
            # The plan is made with the values as they are, and then widened.
            known = old.last_complete if isinstance(old, Reconciler) else {}
            kept = {name: snippet for name, snippet in snippets.items() if name not in unknown}
            kept |= {name: known[name] for name in unknown if known.get(name) is not None}
            after = after.freeze(properties=kept)
        if isinstance(old, Reconciler):
            old.begin_preview()
            old.converge = asks_to_converge(new.stack)
        try:
            if old is not None and not heat_preview.is_same_type(old, new):
                raise exception.UpdateReplace(new.name)
            updated = old is None or heat_preview.is_updated(old, after)
        except exception.UpdateReplace:
            self._replace(old, after, unknowns.path)
            old, updated = None, True

        first = len(self.entries)
        if heat_preview.is_nested(new):
            updated = self._nested(old, new, unknowns, unknown)
        elif isinstance(new, Reconciler) and new.external_id is None and (updated or unknown):
            target = new if old is None else old
            self._add(unknowns.path, new, target.preview_change(after, unknown, self._changes_maas))
            updated = target.attributes_may_change(len(self.entries) > first)
            if updated and isinstance(new, MaasResource) and new.CHANGES_REGION:
                self._changes_maas = unknowns.path + new.name
        self._publish(old, new, unknowns, updated=updated, known=not unknown)

    def _publish(
        self, old: Any, new: Any, unknowns: Unknowns, *, updated: bool, known: bool
    ) -> None:
        if known and new.has_interface("OS::Heat::Value"):
            heat_preview.publish_value(new)
            return
        if old is None:
            unknowns.made.add(new.name)
            return
        heat_preview.publish(old, new.stack)
        if updated or not known:
            unknowns.changed.add(new.name)
        schemas = new.properties_schema.values()
        if not known and not all(getattr(each, "update_allowed", False) for each in schemas):
            unknowns.made.add(new.name)

    def _replace(self, old: Any, after: Any, path: str) -> None:
        if not policy.may_replace(old):
            cause = str(errors.restricted("replace the resource"))
            self._add(path, old, [Change("", "REFUSE", False, (cause,))])
            return
        reason = "Heat replaces its resource"
        if isinstance(old, Reconciler) and (changed := old.changed_properties(after)):
            reason = f"{', '.join(changed)} changed"
        elif old.state == (old.CHECK, old.FAILED):
            reason = f"{path}{old.name} is CHECK_FAILED, so Heat replaces it"
        self._delete(old, path, reason, action="REPLACE")

    def _delete(
        self, old: Any, path: str, reason: str, *, action: str = "RELEASE", retained: bool = False
    ) -> None:
        retained = retained or old.t.deletion_policy() == old.t.RETAIN
        if heat_preview.is_nested(old):
            rows = heat_preview.Stored(old.nested())
            for inner in rows.rest():
                self._delete(inner, f"{path}{old.name}/", reason, action=action, retained=retained)
        elif isinstance(old, Reconciler) and old.external_id is None:
            self._add(path, old, old.preview_delete(action, reason, retained=retained))

    def _nested(self, old: Any, new: Any, outer: Unknowns, unknown: dict[str, str]) -> bool:
        inner = Unknowns(f"{outer.path}{new.name}/", parameters=unknown)
        resized = None
        if key := heat_preview.member_definition_key(new):
            definition = nulls.given(new.t.properties(new.properties_schema)).get(key)
            members = definition.get("properties") if isinstance(definition, dict) else None
            inner = Unknowns(inner.path, properties=outer.among(members))
            sizes = (*_SIZES, key) if not inner.properties else _SIZES
            resized = next((unknown[name] for name in sizes if name in unknown), None)
        stored = old.nested() if old is not None else None
        first = len(self.entries)
        if resized:
            if old is not None:
                self._delete(old, outer.path, f"its group depends on {resized}, which changes")
            self.entries[first:] = [
                Entry(e.resource, e.change.possibly()) for e in self.entries[first:]
            ]
            return True
        child = heat_preview.child_stack(old, new)
        changed = self.stack(stored, child, inner)
        return changed or stored is None or _inputs(old, stored) != _inputs(new, child)


def _inputs(item: Any, nested: Any) -> Any:
    """What a nested stack's outputs are made of, beside its resources."""
    properties = function.resolve(item.frozen_definition().render_hot().get("properties"))
    if heat_preview.member_definition_key(item):
        return properties
    return properties, nested.t.t, nested.env.param_defaults
