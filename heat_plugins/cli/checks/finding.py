"""What a check reports."""

import dataclasses
from collections.abc import Iterator

from heat_plugins.core.enums import StrEnum


class Result(StrEnum):
    OK = "ok"
    #: It works, but something is at risk or some types are unusable.
    WARN = "warn"
    FAIL = "fail"
    SKIP = "skip"


@dataclasses.dataclass(frozen=True)
class Finding:
    check: str
    result: Result
    detail: str
    remedy: str | None = None


Findings = Iterator[Finding]


@dataclasses.dataclass(frozen=True)
class Check:
    """Makes the findings of one name. Nothing but a pass comes without a remedy."""

    name: str

    def ok(self, detail: str) -> Finding:
        return Finding(self.name, Result.OK, detail)

    def warn(self, detail: str, remedy: str) -> Finding:
        return Finding(self.name, Result.WARN, detail, remedy)

    def fail(self, detail: object, remedy: str) -> Finding:
        return Finding(self.name, Result.FAIL, str(detail), remedy)

    def skip(self, detail: str, remedy: str) -> Finding:
        return Finding(self.name, Result.SKIP, detail, remedy)
