"""Public names for the private methods of Heat's resource that we call or override."""

from collections.abc import Callable
from typing import Any

from heat.common import exception, service_utils
from heat.engine import event, function
from heat.objects import resource as resource_objects

from heat_plugins.core.engine.lease import Fenced
from heat_plugins.core.secrets import without_credentials

#: Events that one action of a resource adds.
MOST_EVENTS = 60


class Bridge(Fenced):
    """Gives public names to the private methods of Heat's resource that we call or override."""

    #: Those that may hold a password. Events show no properties while one of these is set, or
    #: while another holds a URL with credentials.
    SECRET_PROPERTIES: tuple[str, ...] = ()

    #: Heat starts a thread for a signal only if this can be called. ``accept_signal`` sets it.
    handle_signal: Callable[[Any], None] | None = None

    _stored_properties_data: Any
    _rsrc_prop_data_id: int | None
    #: The properties of this update are not carried out, so the stored ones stay.
    keeps_properties = False
    _outdated = False
    _events = 0

    def report(self, reason: str) -> None:
        """Add an event. Heat keeps 1,000 for a whole stack, so the excess of one action is lost."""
        self.report_as(self.action, reason)

    def report_as(self, action: str, reason: str) -> None:
        self._events += 1
        if self._events <= MOST_EVENTS:
            self._add_event(action, self.status, reason)

    def is_stalled(self) -> bool:
        """Whether the engine that was working on the resource has died."""
        row = resource_objects.Resource.get_obj(
            self.context, self.id, refresh=True, fields=("engine_id",)
        )
        return bool(row.engine_id) and not service_utils.engine_alive(self.context, row.engine_id)

    def show(self) -> Any:
        """The ``show`` attribute."""
        raise NotImplementedError

    def update_is_due(self, after: Any, after_props: Any, changed: bool) -> bool:
        """Whether ``handle_update`` runs. Dry runs ask too. May raise UpdateReplace."""
        raise NotImplementedError

    def accept_signal(self, details: Any) -> None:
        """Runs before the caller is answered, and so can refuse."""
        raise NotImplementedError

    def report_signal(self, words: str) -> None:
        self._add_event("SIGNAL", self.status, f"Signal: {words}")

    def signal(self, details: Any = None, need_check: bool = True) -> bool:
        if isinstance(details, dict) and "unset_hook" in details:
            return super().signal(details, need_check)
        if need_check:
            self._signal_check_action()
            self.accept_signal(details)
        if self.handle_signal is not None:
            self.handle_signal(details)
        return False

    @property
    def stored_properties(self) -> dict[str, Any]:
        """As they were given, without defaults."""
        return dict(self._stored_properties_data or {})

    def store_properties(self, given: dict[str, Any]) -> None:
        """Now, and not only once the update has completed. Heat encrypts them if it is set to."""
        if given != self.stored_properties:
            with self.writing():
                self._stored_properties_data, self._rsrc_prop_data_id = given, None
                values = {"rsrc_prop_data_id": self._create_or_replace_rsrc_prop_data()}
                resource_objects.Resource.update_by_id(self.context, self.id, values)

    def resolved(self, definition: Any) -> dict[str, Any]:
        """A definition's properties as Heat would store them."""
        return dict(function.resolve(definition.properties(self.properties_schema).data) or {})

    def frozen_definition(self) -> Any:
        # Heat stores nothing for no properties, and then falls back on the newest template.
        stored_none = self._stored_properties_data is None and self.action != self.INIT
        if stored_none and self.external_id is None and self.t.properties({}).data:
            return self.t.freeze(properties={})
        return super().frozen_definition()

    def _update_stored_properties(self) -> None:
        if not self.keeps_properties:
            super()._update_stored_properties()

    def _signal_check_hook(self, details: Any) -> None:
        if isinstance(details, dict) and "unset_hook" in details:
            super()._signal_check_hook(details)
        else:
            self.accept_signal(details)

    def _add_event(self, action: str, status: str, reason: str) -> None:
        shown = (self._rsrc_prop_data_id, self._stored_properties_data)
        if any(
            name in self.SECRET_PROPERTIES
            or (isinstance(value, str) and value != without_credentials(value))
            for name, value in (shown[1] or {}).items()
            if value
        ):
            shown = (None, None)
        physical_id = self.resource_id or self.physical_resource_name()
        about = (physical_id, *shown, self.name, self.type())
        added = event.Event(self.context, self.stack, action, status, reason, *about)
        added.store()
        # Heat dispatches in a new thread even if nothing listens. Heat 27.0.1 keeps that thread
        # for good, and stalls once a stack has had 1,000.
        if self.stack.env.get_event_sinks():
            self.stack.dispatch_event(added)

    def _show_resource(self) -> Any:
        return self.show()

    def _needs_update(
        self, after: Any, before: Any, after_props: Any, *args: Any, **kwargs: Any
    ) -> bool:
        changed = super()._needs_update(after, before, after_props, *args, **kwargs)
        return self.update_is_due(after, after_props, bool(changed))

    def _prepare_update_props(self, after: Any, before: Any) -> Any:
        # Under --converge Heat replaces a resource that has no id, though it may hold a machine.
        saved: str | None = self.resource_id
        self.resource_id: str | None = saved or "pending"
        try:
            return super()._prepare_update_props(after, before)
        finally:
            self.resource_id = saved

    # Heat tries a held lock again for some seconds. If the holder ends meanwhile, it starts the
    # waiting action anew, and the first attempt also goes on, with the state from before. These
    # three make that attempt give way, after which Heat loads the resource again.

    def update_convergence(self, *args: Any, **kwargs: Any) -> None:
        self._give_way()
        super().update_convergence(*args, **kwargs)

    def delete_convergence(self, template_id: int, *args: Any, **kwargs: Any) -> None:
        if self.current_template_id != template_id:
            self._give_way()
        super().delete_convergence(template_id, *args, **kwargs)

    def _store_with_lock(self, rs: dict[str, Any], lock: Any) -> None:
        if self._outdated:
            raise exception.UpdateInProgress(self.name)
        try:
            super()._store_with_lock(rs, lock)
        except exception.UpdateInProgress:
            self._outdated = lock == self.LOCK_ACQUIRE
            raise

    def _give_way(self) -> None:
        if self.status != self.IN_PROGRESS:
            return
        row = resource_objects.Resource.get_obj(
            self.context, self.id, refresh=True, fields=("engine_id",)
        )
        if row.engine_id is not None:
            raise exception.UpdateInProgress(self.name)
