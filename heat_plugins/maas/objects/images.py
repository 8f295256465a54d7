"""Which boot images MAAS has, and waiting for more."""

from heat_plugins.core import clock
from heat_plugins.core.steps import Steps, pause_until
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.images import commissioning_series
from heat_plugins.maas.api.models import Record


def importing(maas: Maas) -> bool:
    return bool(maas.get("boot-resources", op="is_importing"))


def is_for_commissioning(maas: Maas, selection: Record) -> bool:
    """MAAS refuses to delete such a selection, whichever source it is of."""
    return f"{selection['os']}/{selection['release']}" == commissioning_series(maas)


def until_imported(maas: Maas, deadline: float) -> Steps[None]:
    """Until no import runs, or the deadline. One that was just asked for gets time to start."""
    while True:
        yield from pause_until(min(clock.now() + 2 * maas.settings.poll_interval, deadline))
        if clock.now() >= deadline or not importing(maas):
            return


def missing(maas: Maas, selection: Record) -> list[str]:
    """The selection's architectures that have no complete image."""
    name = f"{selection['os']}/{selection['release']}"
    listed = [r for r in maas.get("boot-resources", {"type": "synced"}) if r["name"] == name]

    def present(arch: str) -> bool:
        wanted = [r for r in listed if arch in ("*", r["architecture"].partition("/")[0])]
        images = (maas.find(("boot-resources", each["id"])) or {"sets": {}} for each in wanted)
        return bool(wanted) and all(
            any(each["complete"] for each in image["sets"].values()) for image in images
        )

    absent = [arch for arch in selection["arches"] or ["*"] if not present(arch)]
    return ["any architecture" if arch == "*" else arch for arch in absent]
