"""The list of a machine's kept disks, which is a note in its description.

An install clears every disk in MAAS's record of the machine, so a disk is kept by deleting it from
that record. The note outlives releases and commissionings, and any stack can read it.
"""

import re
import urllib.parse
from collections.abc import Mapping

from heat_plugins.core import marks
from heat_plugins.maas.api.models import Machine

#: By serial number: the name of the entry in ``storage.disks`` that keeps the disk.
Kept = dict[str, str]

_NOTE = re.compile(r" ?\[heat-keep ([^\[\]]*)\]")


def on(machine: Machine) -> Kept:
    words = " ".join(_NOTE.findall(machine.description)).split()
    pairs = (word.partition("=") for word in words)
    return {urllib.parse.unquote(serial): urllib.parse.unquote(name) for name, _, serial in pairs}


def in_record(machine: Machine) -> list[str]:
    """The serial numbers of kept disks that a commissioning or a hardware sync has brought back."""
    return sorted(on(machine).keys() & machine.disk_serials)


def strip(text: str) -> str:
    """A description without its note and its mark."""
    return _NOTE.sub("", marks.strip(text)).strip()


def describe(text: str, kept: Mapping[str, str], mark: str | None) -> str:
    """A description with this text, this list and this mark."""
    words = sorted("=".join(map(urllib.parse.quote, (kept[serial], serial))) for serial in kept)
    noted = f"{strip(text)} [heat-keep {' '.join(words)}]".lstrip() if kept else strip(text)
    return marks.embed(noted, mark) if mark else noted
