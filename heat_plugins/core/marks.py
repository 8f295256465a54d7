"""The ownership mark: ``heat:<stack id>:<resource uuid>``, known before the first request."""

import re

_MARK = r"heat:[0-9a-f-]{36}:[0-9a-f-]{36}"
_IN_TEXT = re.compile(rf" ?\[({_MARK})\]")


def make(stack_id: str, resource_uuid: str) -> str:
    return f"heat:{stack_id}:{resource_uuid}"


def is_mark(text: object) -> bool:
    return isinstance(text, str) and re.fullmatch(_MARK, text) is not None


def stack_of(mark: str) -> str:
    return mark.split(":")[1]


def resource_of(mark: str) -> str:
    return mark.split(":")[2]


def embed(text: str | None, mark: str) -> str:
    """A description or comment that ends in the mark, and holds no other."""
    return f"{strip(text)} [{mark}]".lstrip()


def find(text: str | None) -> str | None:
    """The mark in a description or comment."""
    found = _IN_TEXT.findall(text or "")
    return found[-1] if found else None


def strip(text: str | None) -> str:
    text, removed = _IN_TEXT.subn("", text or "")
    return strip(text) if removed else text


def describe(mark: str) -> str:
    """Its holder, for a message."""
    return f"a resource of stack {stack_of(mark)}"
