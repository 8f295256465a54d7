"""A region's objects, each by its type's own table."""

import collections
import functools
from collections.abc import Iterable
from typing import Any

from heat_plugins.cli.importing import vetting
from heat_plugins.cli.importing.draft import Draft, Resource, kind_name, natural
from heat_plugins.cli.importing.live.held import Holders
from heat_plugins.cli.importing.live.selection import REGION_KINDS, Selection
from heat_plugins.core import retry
from heat_plugins.core.errors import InvalidProperty, PluginError, RemoteError
from heat_plugins.core.secrets import holds_a_secret
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.enlistment import tags
from heat_plugins.maas.objects import forwarders
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.resources.domain import Domain
from heat_plugins.maas.resources.script import Script
from heat_plugins.maas.resources.ssh_key import SSHKey
from heat_plugins.maas.resources.tag import Tag
from heat_plugins.maas.resources.vlan import VLAN

#: The properties that name a resource, where its key is not the best for that.
_NAMED_BY = {
    "ip_range": ("start_ip",),
    "static_route": ("source", "destination"),
    "device": ("hostname",),
    "dns_record": ("fqdn", "rrtype"),
    "boot_source_selection": ("os", "release"),
}


class RegionReader:
    def __init__(
        self, directory: Directory, selection: Selection, draft: Draft, holders: Holders
    ) -> None:
        self.holders = holders
        self._directory = directory
        self._selection = selection
        self._draft = draft
        #: By type name, a key of the record, and its value.
        self._found: dict[tuple[str | None, str, str], Resource] = {}

    def read(self) -> None:
        for kind in filter(self._selection.wants, REGION_KINDS):
            for record in self._unambiguous(kind, self._listed(kind)):
                try:
                    retry.read(functools.partial(self._add, kind, record))
                except RemoteError:
                    raise
                except PluginError as error:
                    self._draft.skip(_label(kind, record), str(error))

    def link(self, type_name: str | None, key: str, identity: str, literal: Any) -> Any:
        target = self._found.get((type_name, key, identity))
        return target.link(literal) if target else literal

    def _listed(self, kind: Any) -> list[Record]:
        try:
            records = retry.read(lambda: kind.live(self._directory))
        except RemoteError as error:
            if error.status not in (403, 404):
                raise
            why = "only an admin's key can list" if error.status == 403 else "this MAAS has none of"
            self._draft.skip(f"every {kind.NOUN}", f"{why} them")
            return []
        records = [each for each in records if self._selection.admits(kind, each)]
        records = [each for each in records if not _comes_by_itself(kind, each)]
        return sorted(records, key=lambda each: (natural(kind.label(each)), kind.id_of(each)))

    def _unambiguous(self, kind: Any, records: Iterable[Record]) -> Iterable[Record]:
        by_key = collections.defaultdict(list)
        for record in records:
            values = kind.values_of(record)
            by_key[repr([values[name] for name in kind.KEY])].append(record)
        for twins in by_key.values():
            if twins[1:]:
                self._draft.skip(
                    _label(kind, twins[0]),
                    f"MAAS has {len(twins)} with the same key",
                )
            else:
                yield twins[0]

    def _add(self, kind: Any, record: Record) -> None:
        holder = self.holders.of_mark(kind.mark_on(record))
        if holder := holder or self.holders.by_id.get((kind.TYPE_NAME, kind.id_of(record))):
            raise PluginError(f"it belongs to {holder}")
        given = kind.to_properties(self._directory, record)
        if kind is VLAN and record["vid"] == 0:
            given.pop("name", None)
        if kind is Script:
            # Scripts often hold passwords, and MAAS keeps the text when a template gives none.
            given.pop("script", None)
        label = _name_for(kind, record, given)
        properties = {}
        for name, value in given.items():
            field = kind.FIELDS[name]
            needed = name in kind.KEY or field.schema.required
            if field.refers:
                properties[name] = self._reference(kind, record, name, value)
            elif not holds_a_secret(value):
                properties |= self._if_valid(kind, record, name, value, needed)
            elif needed:
                properties[name] = self._draft.hidden(
                    _label(kind, record), f"{kind_name(kind)} {label}", name, value
                )
            else:
                self._draft.skip(f"the {name} of {_label(kind, record)}", "it may hold a secret")
        resource = self._draft.add(kind, label, properties)
        for key in ("id", "name", "system_id"):
            if key in record:
                self._found[kind.TYPE_NAME, key, str(record[key])] = resource

    def _reference(self, kind: Any, record: Record, name: str, spelling: str) -> Any:
        refers, identity = kind.FIELDS[name].refers, kind.values_of(record)[name]
        try:
            # A name may be shared, or be another object's id.
            clear = refers.id_of(self._directory, spelling) == identity
        except RemoteError:
            raise
        except PluginError:
            clear = False
        if not clear or holds_a_secret(spelling):
            spelling = identity
        return self.link(refers.type_name, refers.id_key, identity, spelling)

    def _if_valid(
        self, kind: Any, record: Record, name: str, value: Any, needed: bool
    ) -> dict[str, Any]:
        try:
            if vetting.cleaned(kind, name, value) != value and not needed:
                raise InvalidProperty(name, "a template would not keep its spelling")
        except InvalidProperty as error:
            if needed:
                raise
            self._draft.skip(f"a property of {_label(kind, record)}", str(error))
            return {}
        return {name: value}


def _comes_by_itself(kind: Any, record: Record) -> bool:
    """MAAS's own scripts, and the tags and the domain that resources make by the way."""
    if kind is Domain:
        return record["name"] == forwarders.KEEPER
    if kind is Tag:
        return (record["comment"] or "").startswith(tags.MADE_HERE)
    return kind is Script and record["default"]


def _label(kind: Any, record: Record) -> str:
    label = kind.label(record)
    return f"{kind.NOUN} {kind.id_of(record)}" if holds_a_secret(label) else label


def _name_for(kind: Any, record: Record, given: dict[str, Any]) -> str:
    if kind is SSHKey:
        return " ".join(given["key"].split()[2:]) or kind.id_of(record)
    words = [str(given.get(name, "")) for name in _NAMED_BY.get(kind_name(kind), kind.KEY)]
    if any(map(holds_a_secret, words)):
        return kind.id_of(record)
    return " ".join(word.rpartition("://")[2] for word in words)
