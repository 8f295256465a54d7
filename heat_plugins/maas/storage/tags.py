"""Tags on a machine's disks. MAAS puts some there itself, such as ssd, and those stay.

The ledger key ``disk_tags`` lists those that we have added, each as a disk's id and a tag.
"""

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.ledger import Ledger
from heat_plugins.core.steps import Steps
from heat_plugins.maas import occupancy
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.storage import selection
from heat_plugins.maas.storage.spec import Storage

Tags = set[tuple[int, str]]


def left_over(machine: Machine, storage: Storage, ledger: Ledger) -> list[str]:
    """Tags of ours that are no longer wanted, as clauses for a message."""
    try:
        surplus = (_ours(ledger) & _present(machine)) - _wanted(machine, storage)
    except InvalidProperty:
        # ``disks.differences`` names a disk that cannot be found.
        return []
    return [f"a disk still has the tag {tag}" for tag in sorted({tag for _, tag in surplus})]


def reconcile(maas: Maas, machine: Machine, storage: Storage, ledger: Ledger) -> Steps[None]:
    ours = _ours(ledger)
    if not (ours or storage.tags):
        return
    wanted, present = _wanted(machine, storage), _present(machine)
    missing, surplus = wanted - present, (ours & present) - wanted
    if missing or surplus:
        if machine.status is not Status.READY:
            cause = f"MAAS tags disks only while it is Ready, and {occupancy.describe(machine)}"
            raise InvalidProperty("storage.disks", cause)
        yield from ledger.save(disk_tags=sorted(map(list, ours | missing)))
    for op, changes in (("add_tag", missing), ("remove_tag", surplus)):
        for disk, tag in sorted(changes):
            maas.post(("nodes", machine.system_id, "blockdevices", disk), {"tag": tag}, op=op)
    yield from ledger.save(disk_tags=sorted(map(list, (ours | missing) & wanted)) or None)


def _ours(ledger: Ledger) -> Tags:
    return {(disk, tag) for disk, tag in ledger.get("disk_tags", [])}


def _wanted(machine: Machine, storage: Storage) -> Tags:
    chosen = selection.select(machine, storage).machine
    return {(selection.find_disk(chosen, name)["id"], tag) for name, tag in storage.tags}


def _present(machine: Machine) -> Tags:
    return {(each["id"], tag) for each in selection.block_devices(machine) for tag in each["tags"]}
