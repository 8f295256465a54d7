"""Every private part of Heat's server that OS::Nova::Compute leans on. A test pins each."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from heat.engine import translation
from heat.engine.resources.openstack.nova import server

from heat_plugins.core.engine import database
from heat_plugins.core.engine.lease import Fenced


class Replacement(NamedTuple):
    """Another resource under the same name: one that we replace, or one that replaced us."""

    server_id: str | None
    data: dict[str, str]


@contextlib.contextmanager
def supplying(props: Any, values: Mapping[str, str | None]) -> Iterator[None]:
    """Make ``props`` answer with these values, which are neither looked up nor stored."""
    translated = props.translation.resolved_translations
    before = dict(translated)
    translated.update(values)
    try:
        yield
    finally:
        translated.clear()
        translated.update(before)


def rebuilds_next(updaters: list[Any]) -> bool:
    """Whether the next poll of Heat's update may ask Nova for a rebuild."""
    left = [updater for updater in updaters if not updater.complete]
    return bool(left) and left[0].handler.endswith("rebuild") and not left[0].called


class Bridge(Fenced, server.Server):
    """Gives public names to the private methods of Heat's server that we call or override."""

    def update_is_due(self) -> bool:
        """Whether ``handle_update`` runs although the template is unchanged."""
        raise NotImplementedError

    def names_image_and_flavor(self) -> bool:
        """Whether both are known at validation, so that Heat can compare them."""
        raise NotImplementedError

    def report(self, reason: str) -> None:
        self._add_event(self.action, self.status, reason)

    def supplied(self, definition: Any, values: Mapping[str, str | None]) -> Any:
        """A copy of ``definition`` whose properties answer with these values."""
        rule = translation.TranslationRule
        rules = self.translation_rules(self.properties)
        rules = [each for each in rules if each.translation_path[0] not in values]
        rules += [rule(self.properties, rule.REPLACE, [k], value=v) for k, v in values.items()]
        definition = copy.copy(definition)
        definition.set_translation_rules(rules)
        return definition

    def replacements(self) -> list[Replacement]:
        found = database.namesakes(self.stack.id, self.name, self.context)
        return [
            Replacement(row.physical_resource_id, data) for row, data in found if row.id != self.id
        ]

    def _needs_update(self, *args: Any, **kwargs: Any) -> bool:
        return bool(super()._needs_update(*args, **kwargs)) or self.update_is_due()

    def _validate_image_flavor(self, image: Any, flavor: Any) -> None:
        if self.names_image_and_flavor():
            super()._validate_image_flavor(image, flavor)

    def attribute(self, name: str) -> Any:
        """An attribute that Heat's server does not have."""
        raise NotImplementedError

    def _resolve_attribute(self, name: str) -> Any:
        if name in server.Server.attributes_schema:
            return super()._resolve_attribute(name)
        return None if self.resource_id is None else self.attribute(name)
