"""What a signal's body means."""

import dataclasses
import json
import re
from typing import Any

from heat_plugins.core.errors import PluginError
from heat_plugins.core.secrets import without_secrets

SUCCESS = "SUCCESS"
FAILURE = "FAILURE"
FIELDS = ("status", "reason", "data", "id")

LARGEST = 256 * 1024
DEEPEST = 50

_WANTED = 'send nothing, or a JSON object such as {"status": "SUCCESS"}'
_KINDS = {list: "a JSON list", str: "a JSON string", type(None): "JSON null"}


class BadSignal(PluginError):
    """A body whose meaning is not clear. The text never quotes it: it may hold secrets."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"a signal cannot be read: {cause}")
        self.cause = cause


@dataclasses.dataclass(frozen=True)
class Signal:
    """``reason`` and ``id`` are None where the sender gave none."""

    status: str = SUCCESS
    reason: str | None = None
    data: Any = None
    id: str | int | float | None = None

    @property
    def failed(self) -> bool:
        return self.status == FAILURE


def check_size(size: int, largest: int = LARGEST) -> None:
    if size > largest:
        raise BadSignal(f"it has {size} bytes, and the limit is {largest}")


def parse(body: bytes, charset: str | None = None) -> Signal:
    """``charset`` is what the sender declared; it counts only for a body that is not Unicode."""
    check_size(len(body))
    text = _decode(body, charset).strip("\ufeff\x1a \t\r\n")
    if not text:
        return Signal()
    if (word := text.strip("\"'").upper()) in (SUCCESS, FAILURE):
        return Signal(word)
    document = _load(text)
    if not isinstance(document, dict):
        kind = _KINDS.get(type(document), "a bare JSON value")
        raise BadSignal(f"it is {kind}; {_WANTED}")
    status, reason, data, identity = (_field(document, name) for name in FIELDS)
    if isinstance(identity, list | dict):
        raise BadSignal("its id must be text or a number")
    if reason is not None and not isinstance(reason, str):
        reason = json.dumps(reason, ensure_ascii=False)
    return Signal(_status(status), reason, data, identity)


def quotable(text: str, longest: int = 1000) -> str:
    """A sender's words, fit for an error or an event."""
    text = " ".join(without_secrets(text).split())
    text = text if len(text) <= longest else text[:longest] + "..."
    # Heat's MySQL tables hold three bytes to a character, and no database holds a lone surrogate.
    return re.sub(r"[^ -\ud7ff\ue000-\uffff]", lambda found: ascii(found[0])[1:-1], text)


def _decode(body: bytes, charset: str | None) -> str:
    encoding = json.detect_encoding(body)
    # Windows PowerShell sends its Western code page, and does not say so.
    for each in (encoding, charset or "cp1252") if encoding == "utf-8" else (encoding,):
        try:
            return body.decode(each)
        except (ValueError, LookupError):
            continue
    raise BadSignal(f"it is not {encoding.removesuffix('-sig').upper()} text")


def _load(text: str) -> Any:
    too_deep = BadSignal(f"it is nested more than {DEEPEST} deep")
    try:
        # Not strict: a shell script that pastes a file into a string leaves its line breaks raw.
        document = json.loads(text, strict=False)
        json.dumps(document, allow_nan=False)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise BadSignal(f"it is not JSON ({error.msg}: {place}); {_WANTED}") from None
    except ValueError:
        raise BadSignal("it holds NaN, or a number that is too large for JSON") from None
    except RecursionError:
        raise too_deep from None
    level = [document]
    for _ in range(DEEPEST + 1):
        nests = [each for each in level if isinstance(each, list | dict)]
        if not nests:
            return document
        level = [v for each in nests for v in (each.values() if isinstance(each, dict) else each)]
    raise too_deep


def _field(document: dict[str, Any], name: str) -> Any:
    """In any letter case, or {"Status": "FAILURE"} would pass for a success."""
    values = [value for key, value in document.items() if key.strip().lower() == name]
    if any(value != values[0] for value in values):
        raise BadSignal(f"it gives {name} twice, in different spellings")
    return values[0] if values else None


def _status(value: Any) -> str:
    if value is None:
        return SUCCESS
    if isinstance(value, str) and (word := value.strip().upper()) in (SUCCESS, FAILURE):
        return word
    shown = quotable(value if isinstance(value, str) and value else json.dumps(value), 40)
    raise BadSignal(f"Unknown status: {shown}; it must be {SUCCESS} or {FAILURE}")
