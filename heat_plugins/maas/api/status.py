"""MAAS's machine statuses, and what each means for each transition that we ask for."""

import enum
import functools


class Status(enum.IntEnum):
    """Named as the ``status`` filter spells them."""

    UNKNOWN = -1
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

    @classmethod
    def _missing_(cls, value: object) -> "Status":
        return cls.UNKNOWN

    @classmethod
    def parse(cls, text: str) -> "Status":
        """From a label or a filter name, in any letter case. Raises ValueError."""
        name = "_".join(text.upper().replace("-", " ").split())
        name = {"RELEASING_FAILED": "FAILED_RELEASING"}.get(name, name)
        if name not in cls.__members__ or name == "UNKNOWN":
            raise ValueError(f"{text!r} is not a MAAS status")
        return cls[name]

    @property
    def filter_name(self) -> str:
        return self.name.lower()

    @property
    def failed(self) -> bool:
        return self.name.startswith("FAILED_") or self is Status.BROKEN


class Progress(enum.Enum):
    WORKING = "in progress"
    DONE = "done"
    FAILED = "failed"
    #: Not part of this transition: it has not started, or someone else has stepped in.
    FOREIGN = "foreign"


class Transition(enum.Enum):
    """The statuses that are in progress, done and failed; every other one is foreign."""

    COMMISSION = (
        {Status.COMMISSIONING, Status.TESTING},
        {Status.READY},
        {Status.FAILED_COMMISSIONING, Status.FAILED_TESTING, Status.BROKEN},
    )
    DEPLOY = (
        {Status.DEPLOYING},
        {Status.DEPLOYED},
        {Status.FAILED_DEPLOYMENT, Status.BROKEN},
    )
    # A machine that never passed commissioning is released to New.
    RELEASE = (
        {Status.RELEASING, Status.DISK_ERASING},
        {Status.READY, Status.NEW},
        {Status.FAILED_RELEASING, Status.FAILED_DISK_ERASING},
    )

    @property
    def working(self) -> frozenset[Status]:
        return frozenset(self.value[0])

    @functools.cache
    def progress(self, status: Status) -> Progress:
        for statuses, progress in zip(self.value, Progress, strict=False):
            if status in statuses:
                return progress
        return Progress.FOREIGN


#: Statuses in which MAAS lets an admin change interfaces and links.
NETWORK_EDITABLE = frozenset({Status.NEW, Status.READY, Status.ALLOCATED, Status.BROKEN})
#: Statuses in which nobody's workload is on the machine.
UNUSED = frozenset({Status.NEW, Status.READY, Status.FAILED_COMMISSIONING, Status.FAILED_TESTING})
