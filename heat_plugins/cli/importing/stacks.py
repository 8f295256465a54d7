"""Dividing a draft among stacks that stay within Heat's default limits, and saving them."""

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from heat_plugins.cli.importing import writer
from heat_plugins.cli.importing.draft import Draft, Resource, unique_name
from heat_plugins.core.engine import bridge
from heat_plugins.core.errors import PluginError
from heat_plugins.deployment.resources.deployment import Deployment
from heat_plugins.deployment.resources.group import DeploymentGroup

#: Heat's defaults for max_resources_per_stack, max_template_size and max_events_per_stack.
MOST_RESOURCES = 1000
LARGEST_TEMPLATE = 512 * 2**10
MOST_EVENTS = 1000
#: The share of each that a stack is filled to, which leaves room for edits.
_FILL = 0.9
#: Events in one action, beside the two of every resource.
_REPORTS = {DeploymentGroup: bridge.MOST_EVENTS, Deployment: 4}
#: What Heat accepts.
_RESOURCE_NAME = re.compile("[^/]{1,255}")


@dataclasses.dataclass(frozen=True)
class Stack:
    name: str
    resources: Sequence[Resource]

    def secrets(self) -> dict[str, Any]:
        parameters = [each for resource in self.resources for each in resource.parameters()]
        return {each.name: each.secret for each in parameters if each.secret}


def split(draft: Draft, by: str | None) -> list[Stack]:
    """In the order in which to create them. ``by`` is a field of Place."""
    parts: dict[str | None, list[Resource]] = {}
    earlier: dict[tuple[str, str], list[Resource]] = {}
    for resource in draft.resources.values():
        if (was := resource.was) and was.stack_name:
            # Stacks of different projects can have the same name.
            earlier.setdefault((was.stack_name, was.stack), []).append(resource)
            continue
        key = getattr(resource.place, by) if by and resource.place else None
        parts.setdefault(key, []).append(resource)
    stacks, names = [], set[str]()
    labelled = [
        ("region" if key is None else f"{by}-{key}" if key else "untagged", parts[key])
        for key in sorted(parts, key=lambda key: (key is not None, str(key).lower(), key))
    ]
    labelled += [(f"stack-{key[0]}", named_as_before(earlier[key])) for key in sorted(earlier)]
    for label, part in labelled:
        names.add(name := unique_name(label, names))
        for number, resources in enumerate(_packed(part), 1):
            stacks.append(Stack(name if number == 1 else f"{name}.{number}", resources))
    return stacks


def named_as_before(resources: Sequence[Resource]) -> list[Resource]:
    """For one template. Each lost resource gets its old name back, if that is free there.

    Under another name, an update with the stack's own template would release its machines.
    """
    taken = {resource.name for resource in resources if not resource.was}
    named = []
    for resource in resources:
        name = resource.name
        if resource.was:
            name = resource.was.resource
            # Anyone who owns the machine can edit the annotation.
            if not (_RESOURCE_NAME.fullmatch(name) and name.isprintable()) or name.lower() in taken:
                name = unique_name(resource.name, taken)
            taken.add(name.lower())
        named.append(dataclasses.replace(resource, name=name))
    return named


def _packed(resources: Sequence[Resource]) -> Iterator[list[Resource]]:
    """Events run out long before the number of resources does."""
    names = {resource.name for resource in resources}
    batch: list[Resource] = []
    events = size = 0
    for resource in resources:
        # A reference may be longer either way, as a function or as a literal.
        own = max(len(writer.entry(resource, each, None).encode()) for each in (names, ()))
        if parameters := resource.parameters():
            own += len(writer.dump(writer.declarations(parameters)).encode())
        events, size = events + _events(resource), size + own
        if batch and (events > MOST_EVENTS * _FILL or size > LARGEST_TEMPLATE * _FILL):
            yield batch
            batch, events, size = [], _events(resource), own
        batch.append(resource)
    yield batch


def _events(resource: Resource) -> int:
    return 2 + _REPORTS.get(resource.kind, 0)


def excess(resources: Sequence[Resource], text: str) -> str | None:
    """The default limit that one stack of all these would exceed."""
    if len(resources) > MOST_RESOURCES:
        return f"it has {len(resources)} resources, and max_resources_per_stack is {MOST_RESOURCES}"
    if (size := len(text.encode())) > LARGEST_TEMPLATE:
        return f"it has {size} bytes, and max_template_size is {LARGEST_TEMPLATE}"
    if (events := sum(map(_events, resources))) > MOST_EVENTS:
        return f"one action may make {events} events, and Heat keeps {MOST_EVENTS} for a stack"
    return None


def save(
    stacks: Sequence[Stack], source: str, directory: Path, *, secrets: bool, overwrite: bool
) -> list[Path]:
    """Nothing is written if any file would lose an edit. Returns the paths."""
    files: dict[Path, tuple[str, int]] = {}
    for stack in stacks:
        text = writer.template(f"{stack.name}, imported from {source}", stack.resources, directory)
        files[directory / f"{stack.name}.yaml"] = text, 0o666
        if secrets and (values := stack.secrets()):
            files[directory / f"{stack.name}.env"] = writer.dump({"parameters": values}), 0o600
    try:
        for path, (text, _) in files.items():
            if not overwrite and path.exists() and path.read_bytes() != text.encode():
                raise PluginError(
                    f"{path} exists and differs; choose another --output-dir, or give --overwrite"
                )
        directory.mkdir(parents=True, exist_ok=True)
        for path, (text, mode) in files.items():
            # An existing file would keep its wider mode.
            path.unlink(missing_ok=True)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                file.write(text.encode())
    except OSError as error:
        raise PluginError(f"cannot write {error.filename or directory}: {error.strerror}") from None
    return list(files)
