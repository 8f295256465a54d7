"""The image and flavor that were chosen for a description, kept so that they don't drift."""

from collections.abc import Iterator, Mapping
from typing import Any

from heat_plugins.core.ledger import ResourceLedger
from heat_plugins.nova import matching
from heat_plugins.nova.matching import Record

Properties = Mapping[str, Any]
#: Ids for Heat's own ``image`` and ``flavor``, for each of them that the template only describes.
Chosen = dict[str, str | None]

PAGE = 200


def description(kind: str, props: Properties) -> list[Any] | None:
    """How the template describes the image or the flavor; None if it names it or has none."""
    if kind == "image":
        return [props["image_name"], props["image_exclude"]] if props["image_name"] else None
    if props["flavor_ram"] is None and props["flavor_include"] is None:
        return None
    return [props["flavor_ram"] or 0, props["flavor_include"] or ""]


class Choices:
    """The ledger keys image and flavor each hold [description, id] pairs, the latest first."""

    def __init__(self, ledger: ResourceLedger, nova: Any, glance: Any, project_id: str) -> None:
        self._ledger = ledger
        self._nova = nova
        self._glance = glance
        self._project_id = project_id

    def fresh(self, props: Properties) -> Chosen:
        """For a new server."""
        return self.after(props, None, {}, going_back=False)

    def standing(self, props: Properties, server_id: str | None) -> Chosen:
        """What was chosen for the properties that the server has now."""
        chosen: Chosen = {}
        for kind in ("image", "flavor"):
            if asked := description(kind, props):
                chosen[kind] = self._recall(kind, asked) or self._running(kind, server_id)
        return chosen

    def after(
        self, props: Properties, before: Properties | None, standing: Chosen, *, going_back: bool
    ) -> Chosen:
        """For new properties. It saves nothing, since a dry run asks too."""
        chosen: Chosen = {}
        for kind in ("image", "flavor"):
            if not (asked := description(kind, props)):
                continue
            if before is not None and asked == description(kind, before) and standing[kind]:
                chosen[kind] = standing[kind]
            elif going_back and (earlier := self._recall(kind, asked)):
                chosen[kind] = earlier
            elif kind == "image":
                running = None if before is None else standing.get(kind) or before[kind]
                chosen[kind] = self._image(asked[0], asked[1], running)
            else:
                image = self._show_image(chosen.get("image") or props["image"])
                flavor = matching.smallest_flavor(self._flavors(), asked[0], asked[1], image)
                chosen[kind] = flavor["id"]
        return chosen

    def keep(self, *choices: tuple[Properties, Chosen]) -> None:
        """Save these and forget the rest. An update keeps the old ones too, for a rollback."""
        for kind in ("image", "flavor"):
            pairs = [[description(kind, p), ids[kind]] for p, ids in choices if ids.get(kind)]
            self._ledger.put(**{kind: pairs or None})

    def _recall(self, kind: str, asked: list[Any]) -> str | None:
        return next((chosen for each, chosen in self._ledger.get(kind, []) if each == asked), None)

    def _running(self, kind: str, server_id: str | None) -> str | None:
        """An adopted server comes with no record of a choice."""
        with self._nova.ignore_not_found:
            if server_id and (found := getattr(self._nova.client().servers.get(server_id), kind)):
                # From microversion 2.47 on, a server shows only its flavor's name.
                named = (f["id"] for f in self._flavors() if f["name"] == found["original_name"])
                return found.get("id") or next(named, None)
        return None

    def _image(self, part: str, exclude: str, running: str | None) -> str:
        if running and matching.name_matches(self._show_image(running), part, exclude):
            return running
        images = self._glance.client().images.list(page_size=PAGE)
        return matching.newest_image(images, part, exclude, self._offered_to_us)["id"]

    def _show_image(self, image_id: str | None) -> Record:
        with self._glance.ignore_not_found:
            if image_id:
                return self._glance.get_image(image_id)
        return {}

    def _offered_to_us(self, image: Record) -> bool:
        """An admin's list holds every project's images, and anyone can name theirs ubuntu."""
        if image["visibility"] == "public" or image.get("owner") == self._project_id:
            return True
        if image["visibility"] != "shared":
            return False
        members = self._glance.client().image_members.list(image["id"])
        return any(
            m["member_id"] == self._project_id and m["status"] == "accepted" for m in members
        )

    def _flavors(self) -> Iterator[Record]:
        # The client fetches one page, and the operator decides how long that may be.
        marker = None
        while page := self._nova.client().flavors.list(marker=marker):
            yield from (flavor.to_dict() for flavor in page)
            marker = page[-1].id
