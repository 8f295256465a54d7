"""Which image and which flavor a description means."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from heat_plugins.core.errors import InvalidProperty

#: An image as Glance shows it, or a flavor as Nova does.
Record = Mapping[str, Any]

NAMES_SHOWN = 5
#: A kernel and a ramdisk are often named after their image, and neither boots alone.
_PARTS = ("aki", "ari")


def name_matches(image: Record, part: str, exclude: str) -> bool:
    name = image.get("name") or ""
    return part in name and not (exclude and exclude in name)


def newest_image(
    images: Iterable[Record], part: str, exclude: str, ours: Callable[[Record], bool]
) -> Record:
    """``ours`` may cost a request, so it is asked about as few images as possible."""
    named = [i for i in images if i.get("name") and i.get("disk_format") not in _PARTS]
    # Glance's times are in whole seconds; after them, the name is the best sign of a version.
    named.sort(key=lambda image: (image["created_at"], image["name"], image["id"]), reverse=True)
    labels = {}
    for image in named:
        note = ""
        if image["status"] != "active":
            note = f" ({image['status']})"
        elif exclude and exclude in image["name"]:
            note = " (skipped by image_exclude)"
        elif part in image["name"]:
            if ours(image):
                return image
            note = " (another project's)"
        labels[image["name"]] = f"{image['name']!r}{note}"
    cause = f"no active image has {part!r} in its name"
    raise InvalidProperty("image_name", f"{cause}; {_offer(_by_likeness(part, labels), labels)}")


def smallest_flavor(flavors: Iterable[Record], ram: int, part: str, image: Record) -> Record:
    """The smallest by RAM, then processors, then disk, among those that can boot ``image``."""
    usable = [flavor for flavor in flavors if not flavor.get("OS-FLV-DISABLED:disabled")]
    usable.sort(key=lambda flavor: (flavor["ram"], flavor["vcpus"], flavor["disk"], flavor["name"]))
    least_ram, least_disk = max(ram, image.get("min_ram") or 0), image.get("min_disk") or 0
    named = [flavor for flavor in usable if part in flavor["name"]]
    for flavor in named:
        # A disk of 0 means the size of the image.
        if flavor["ram"] >= least_ram and not 0 < flavor["disk"] < least_disk:
            return flavor

    labels = {f["name"]: f"{f['name']!r} ({f['ram']} MiB, {f['disk']} GiB)" for f in usable}
    if part and not named:
        offer = _offer(_by_likeness(part, labels), labels)
        raise InvalidProperty("flavor_include", f"no flavor has {part!r} in its name; {offer}")
    cause = f"no flavor with {part!r} in its name" if part else "no flavor"
    cause += f" has {least_ram} MiB of RAM"
    if least_disk:
        cause += f" and {least_disk} GiB of disk"
    if least_disk or least_ram > ram:
        cause += f", which image {image.get('name')!r} needs"
    largest = [flavor["name"] for flavor in reversed(named)]
    raise InvalidProperty("flavor_ram", f"{cause}; {_offer(largest, labels)}")


def _by_likeness(part: str, names: Iterable[str]) -> list[str]:
    def likeness(name: str) -> tuple[int, float]:
        # Counting the characters found, rather than their share, is fair to long names.
        matcher = difflib.SequenceMatcher(None, part.casefold(), name.casefold(), autojunk=False)
        return sum(block.size**2 for block in matcher.get_matching_blocks()), matcher.ratio()

    return sorted(names, key=likeness, reverse=True)


def _offer(names: Sequence[str], labels: Mapping[str, str]) -> str:
    if not names:
        return "this project can see none at all"
    return "the nearest are " + ", ".join(labels[name] for name in names[:NAMES_SHOWN])
