"""Short digests of values. They are stored, so the same value must always give the same one."""

import hashlib
import json
from typing import Any


def digest(value: Any) -> str:
    text = json.dumps(_without_blanks(value), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _without_blanks(value: Any) -> Any:
    # A key that a later release adds to a schema must not look like a change.
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if isinstance(value, dict):
        kept = {k: v for k, v in value.items() if v is not None and v is not False}
        return {key: _without_blanks(item) for key, item in kept.items()}
    return value
