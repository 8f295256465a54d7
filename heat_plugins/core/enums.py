"""What ``enum`` lacks in Python 3.10."""

import enum


class StrEnum(str, enum.Enum):
    """A member is its value, also when it is printed or formatted."""

    def __str__(self) -> str:
        return str.__str__(self)

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)
