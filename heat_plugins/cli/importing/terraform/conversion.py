"""What the parts of a state share while it is converted: names, references and secrets."""

import collections
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from heat_plugins.cli.importing import vetting
from heat_plugins.cli.importing.draft import (
    Draft,
    Place,
    Resource,
    kind_name,
    leaves,
    present,
)
from heat_plugins.cli.importing.terraform.state import Instance
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.secrets import holds_a_secret


class Conversion:
    def __init__(self, draft: Draft, instances: Iterable[Instance], split_by: str | None) -> None:
        self.draft = draft
        self.split_by = split_by
        #: Those that Terraform is to forget.
        self.handed_over: set[Instance] = set()
        #: By each of a machine's or device's names.
        self.system_ids: dict[str, str] = {}
        #: These two go by system id.
        self.deployed: set[str] = set()
        self.places: dict[str, Place] = {}
        self._by_type: dict[tuple[str, bool], list[Instance]] = collections.defaultdict(list)
        self._types_by_label: dict[str, set[str]] = collections.defaultdict(set)
        self._targets: dict[tuple[Any, str], Resource] = {}
        for each in instances:
            self._by_type[each.type, each.is_data].append(each)
            for label in () if each.is_data else (each.label, each.resource_label):
                self._types_by_label[label].add(each.type)

    def managed(self, *types: str) -> list[Instance]:
        return [each for name in types for each in self._by_type[name, False]]

    def described(self, *types: str) -> list[Instance]:
        """Data sources too, which tell what an id stands for."""
        return self.managed(*types) + [each for name in types for each in self._by_type[name, True]]

    def convert(self, type_name: str, function: Callable[["Conversion", Instance], object]) -> None:
        for instance in self.managed(type_name):
            try:
                function(self, instance)
            except InvalidProperty as error:
                self.draft.skip(instance, str(error))
            else:
                self.handed_over.add(instance)

    def leave_to_maas(self, instance: Instance, why: str) -> None:
        """Terraform must still forget it, or it would destroy it along with its block."""
        self.draft.skip(instance, f"{why}; MAAS keeps it as it is")
        instance.attributes.dismiss_all()
        self.handed_over.add(instance)

    # References. The state has only their values, so they are found again by those.

    def known_as(self, scope: Any, resource: Resource, *spellings: str | None) -> None:
        for spelling in filter(None, spellings):
            self._targets.setdefault((scope, spelling), resource)

    def link(self, scope: Any, spelling: str | None) -> Any:
        target = self._targets.get((scope, spelling or ""))
        return target.link(spelling) if target else spelling

    def system_id(self, reference: str) -> str:
        """Or the reference itself, for a machine that the state does not describe."""
        return self.system_ids.get(reference, reference)

    # Resources.

    def add(
        self,
        instance: Instance,
        kind: Any,
        given: dict[str, Any],
        *spellings: str | None,
        suffix: str = "",
        **options: Any,
    ) -> Resource:
        """Raises InvalidProperty for a value that the resource cannot do without."""
        label = f"{instance.label} {suffix}".strip()
        properties = self.vetted(instance, kind, given, label)
        name = self.name(kind, instance.label, suffix)
        resource = self.draft.add(kind, label, properties, name=name, **options)
        self.known_as(kind, resource, *spellings)
        return resource

    def name(self, kind: Any, label: str, suffix: str = "") -> str:
        """Terraform lets resources of different types share a name, and Heat does not."""
        prefix = kind_name(kind) if len(self._types_by_label[label]) > 1 else ""
        return unicodedata.normalize("NFC", " ".join(filter(None, [prefix, label, suffix])))

    def vetted(
        self, instance: Instance, kind: Any, given: dict[str, Any], label: str
    ) -> dict[str, Any]:
        properties = {}
        for name, value in present(given).items():
            if name not in kind.properties_schema:
                self.draft.skip(f"the {name} of {instance.resource}", f"{kind.TYPE_NAME} has none")
                continue
            needed = name in getattr(kind, "KEY", ()) or kind.properties_schema[name].required
            secret = any(self.is_secret(instance, each) for each in leaves(value))
            try:
                if secret and name in vetting.FREE_TEXT:
                    raise InvalidProperty(name, "it may hold a secret")
                _require_valid(kind, name, value, secret)
            except InvalidProperty as error:
                if needed:
                    raise
                self.draft.skip(f"a property of {instance}", str(error))
                continue
            properties[name] = self._without_secrets(instance, label, name, value)
        return properties

    # Secrets.

    def is_secret(self, instance: Instance, value: Any) -> bool:
        marked = isinstance(value, str) and value in instance.sensitive
        return marked or holds_a_secret(value)

    def _without_secrets(self, instance: Instance, label: str, name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: self._without_secrets(instance, label, name, v) for k, v in value.items()}
        if isinstance(value, list):
            return [self._without_secrets(instance, label, name, each) for each in value]
        if self.is_secret(instance, value):
            return self.draft.hidden(instance, label, name, value)
        return value


def _require_valid(kind: Any, name: str, value: Any, secret: bool) -> None:
    try:
        vetting.cleaned(kind, name, vetting.literal(value))
    except InvalidProperty:
        if secret:
            # The cause would quote the value.
            raise InvalidProperty(name, f"{kind.TYPE_NAME} does not take its value") from None
        raise
