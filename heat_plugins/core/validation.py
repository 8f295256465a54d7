"""What can be known of a resource before anything is made, and how a refusal reaches the user."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from heat.common import exception
from heat.engine import function

from heat_plugins.core.errors import PluginError


def refusal(resource: Any, message: str) -> Exception:
    path = [resource.stack.t.RESOURCES, resource.name]
    return exception.StackValidationFailed(path=path, message=message)


@contextlib.contextmanager
def checking(resource: Any, *also: type[Exception]) -> Iterator[None]:
    """Authorize the resource's user, and fail the validation for any error of ours in the block."""
    try:
        resource.authorize()
        yield
    except (PluginError, *also) as error:  # type: ignore[misc]
        raise refusal(resource, str(error)) from None


def needs_a_resource(snippet: Any) -> bool:
    """Whether its value is known only once another resource is made."""
    return any(True for _ in function.dependencies(snippet))


def is_known(resource: Any, snippet: Any) -> bool:
    # Without strict validation (nested stacks, template-validate) parameters are stand-ins.
    return not needs_a_resource(snippet) if resource.stack.strict_validate else _is_literal(snippet)


def known_properties(resource: Any) -> dict[str, Any]:
    properties = resource.properties
    if isinstance(properties.data, function.Function):
        return {}
    try:
        return {
            key: properties[key]
            for key in properties
            if is_known(resource, properties.data.get(key))
        }
    except ValueError as error:
        raise PluginError(str(error)) from None


def _is_literal(snippet: Any) -> bool:
    if isinstance(snippet, Mapping):
        return all(map(_is_literal, snippet.values()))
    if isinstance(snippet, list):
        return all(map(_is_literal, snippet))
    return not isinstance(snippet, function.Function)
