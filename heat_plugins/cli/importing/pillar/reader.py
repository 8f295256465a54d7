"""A whole pillar: finding ``maas:region`` in a file, and accounting for each of its keys."""

from typing import Any

from heat_plugins.cli.importing.pillar import machines, networks, software
from heat_plugins.cli.importing.pillar.conversion import Conversion
from heat_plugins.cli.importing.pillar.entry import BadPillar, Entry
from heat_plugins.client import documents
from heat_plugins.maas.resources.domain import Domain

_ABOUT_THE_SERVER = (
    *("enabled", "bind", "admin", "database", "user", "token", "theme"),
    *("upstream_proxy", "enable_iframe", "salt_master_ip"),
)


def read(job: Conversion, content: bytes, name: str) -> None:
    try:
        region = _region(documents.parse(content, name, as_text=True))
        _domain(job, region["domain"])
        for part in (networks, software, machines):
            part.convert(job, region)
    except BadPillar as error:
        raise BadPillar(f"{name}: {error}") from None
    for key in _ABOUT_THE_SERVER:
        job.skip(region[key], "it is about the MAAS server itself")
    for entry, likely in region.unread():
        job.draft.skip(entry, "the formula does not read it" + f"; {likely}?" * bool(likely))


def _region(document: dict[str, Any]) -> Entry:
    """Salt prints a pillar under its minion's name, and reclass under ``parameters``."""
    holders = {"": document} if "maas" in document else document
    found = {
        name: holder["maas"]["region"]
        for name, holder in holders.items()
        if isinstance(holder, dict)
        and isinstance(holder.get("maas"), dict)
        and "region" in holder["maas"]
    }
    if len(found) > 1:
        raise BadPillar(f"maas:region is there for each of {', '.join(found)}; keep one")
    if not found:
        raise BadPillar("there is no maas:region in it")
    [region] = found.values()
    return Entry(region, "maas:region").required()


def _domain(job: Conversion, entry: Entry) -> None:
    if name := entry.text():
        job.add(entry, Domain, name, {"name": name, "rename_default": True})
        job.draft.note(
            entry,
            "the newer formula never applied it, so only TAKE_OVER renames the first domain",
        )
