"""A resource's resolved properties."""

from typing import Any

Properties = dict[str, Any]
