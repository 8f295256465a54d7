"""The values of hidden parameters, so that they can be masked in what a machine says."""

from collections.abc import Iterator
from typing import Any

from heat.engine import stack as heat_stack

#: Shorter values would mask ordinary words and numbers.
SHORTEST = 6


def texts_in(value: Any) -> Iterator[str]:
    """Each text or number within a value that is long enough to be masked."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)
    elif value is not None and len(text := str(value).strip()) >= SHORTEST:
        yield text


def values(stack: Any) -> list[str]:
    """Of the stack and of those above it, as a nested template need not hide what it is given."""
    hidden = stack.parameters.map(lambda it: it.value(), lambda it: it.hidden() and it.has_value())
    found = list(texts_in(hidden))
    if stack.owner_id:
        found += values(heat_stack.Stack.load(stack.context, stack.owner_id))
    return found
