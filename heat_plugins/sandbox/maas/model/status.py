"""Machine statuses."""

from enum import IntEnum


class Status(IntEnum):
    NEW = 0
    COMMISSIONING = 1
    FAILED_COMMISSIONING = 2
    MISSING = 3
    READY = 4
    RESERVED = 5
    DEPLOYED = 6
    RETIRED = 7
    BROKEN = 8
    DEPLOYING = 9
    ALLOCATED = 10
    FAILED_DEPLOYMENT = 11
    RELEASING = 12
    FAILED_RELEASING = 13
    DISK_ERASING = 14
    FAILED_DISK_ERASING = 15
    RESCUE_MODE = 16
    ENTERING_RESCUE_MODE = 17
    FAILED_ENTERING_RESCUE_MODE = 18
    EXITING_RESCUE_MODE = 19
    FAILED_EXITING_RESCUE_MODE = 20
    TESTING = 21
    FAILED_TESTING = 22

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {status: status.name.replace("_", " ").capitalize() for status in Status} | {
    Status.FAILED_RELEASING: "Releasing failed",
    Status.FAILED_ENTERING_RESCUE_MODE: "Failed to enter rescue mode",
    Status.FAILED_EXITING_RESCUE_MODE: "Failed to exit rescue mode",
}

RELEASABLE = {
    Status.ALLOCATED,
    Status.BROKEN,
    Status.DEPLOYING,
    Status.DEPLOYED,
    Status.FAILED_DEPLOYMENT,
    Status.FAILED_DISK_ERASING,
    Status.FAILED_RELEASING,
}
COMMISSIONABLE = {
    Status.NEW,
    Status.READY,
    Status.BROKEN,
    Status.FAILED_COMMISSIONING,
}
# Statuses in which a machine shows its owner's filesystems, not the lasting ones.
ACQUIRED = RELEASABLE - {Status.BROKEN} | {Status.RELEASING, Status.DISK_ERASING}
