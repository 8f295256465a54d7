"""What a template's ``user_data`` stands for: text, encoded bytes, or a software config."""

import base64
import codecs
import contextlib
import functools
import re
from collections.abc import Callable

from heat_plugins.core import files
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.properties import Properties
from heat_plugins.deployment.plan import mime
from heat_plugins.deployment.plan.first_boot import HEADER, PLAIN, why_ignored

BUILT_IN = ("index", "hostname", "system_id", "signal_url")
#: Only for a software config's inputs. A member's vars may have these names, and come first.
FACTS = ("address", "fqdn", "zone", "peers")
PLACEHOLDERS = (*BUILT_IN, *FACTS)
SIGNAL_URL = "%signal_url%"
LARGEST = 2**20
#: The key under which ``with_config`` keeps the id whose text it has put in ``user_data``.
CONFIG_ID = "config id"

#: The first bytes of every gzip file, as ``content`` gives them.
_GZIP = "\x1f\udc8b"
_NOT_UTF_8 = re.compile("[\0\udc80-\udcff]")
_UUID = re.compile(r"(?i)\s*[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\s*")
#: A pattern that starts with plain text is found twenty times as fast.
_MIME_BOUNDARY = re.compile("=" * 15 + "[0-9]{19}==")


def is_encoded(props: Properties) -> bool:
    return props.get("user_data_encoding") == "base64"


def content(props: Properties) -> str:
    """Before placeholders are filled in. Bytes that are not UTF-8 are lone surrogates."""
    text = props.get("user_data") or ""
    if not is_encoded(props):
        return _as_written(text)
    try:
        decoded = base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        cause = "is not valid base64, which user_data_encoding says that it is"
        raise InvalidProperty("user_data", cause) from None
    return decoded.decode(errors="surrogateescape")


@functools.lru_cache(maxsize=8)
def _as_written(text: str) -> str:
    text = _undo_base64(text)
    return mime.edit(text, _undo_base64) if _is_utf_8(text) else text


def _undo_base64(text: str) -> str:
    """Of a file or a part. cloud-init knows neither UTF-16 nor a byte order mark."""
    raw = files.original(text) if text.isascii() else to_bytes(text)
    with contextlib.suppress(ValueError):
        decoded = base64.b64decode(b"".join(raw.split()), validate=True)
        inner = decoded.decode(errors="surrogateescape")
        # A MultipartMime within another keeps its parts' base64, and loses the header for it.
        from_heat = base64.encodebytes(decoded) == raw and not decoded.isascii()
        if from_heat or HEADER.match(inner) or inner.startswith(_GZIP) or mime.is_message(inner):
            raw = decoded
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with contextlib.suppress(UnicodeDecodeError):
            return raw.decode("utf-16")
    return raw.decode("utf-8-sig", "surrogateescape")


def _is_text(props: Properties) -> bool:
    return not is_encoded(props) and _is_utf_8(content(props))


@functools.lru_cache(maxsize=8)
def _is_utf_8(text: str) -> bool:
    return not _NOT_UTF_8.search(text)


def fillable(props: Properties) -> str:
    """All the text in which placeholders are filled in."""
    if not _is_text(props):
        return ""
    text = content(props)
    return "\n".join(part for _, part in mime.parts(text)) or text


def filled(props: Properties, fill: Callable[[str], str]) -> str:
    if not _is_text(props):
        return content(props)
    return mime.edit(fill(content(props)), fill, only_encoded=True)


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def left_alone(props: Properties, among: tuple[str, ...] = BUILT_IN) -> list[str]:
    """The built-in placeholders that are not filled in."""
    chosen = props.get("placeholders")
    names = among if chosen is None else [name.strip("%") for name in chosen]
    return [name for name in among if name not in names]


def has_signal_url(props: Properties) -> bool:
    return "signal_url" not in left_alone(props) and SIGNAL_URL in fillable(props)


def without_boundary(text: str) -> str:
    """Heat draws a new MIME boundary each time that it makes the same MultipartMime."""
    return _MIME_BOUNDARY.sub("boundary", text)


def vet(props: Properties) -> None:
    try:
        (props["user_data"] or "").encode()
    except UnicodeEncodeError:
        raise InvalidProperty("user_data", "is not valid Unicode text") from None
    if (size := len(to_bytes(content(props)))) > LARGEST:
        raise InvalidProperty("user_data", f"is {size} bytes; the limit is {LARGEST}")
    if props.get("ready_timeout") and not has_signal_url(props):
        cause = f"user_data has no {SIGNAL_URL} to signal to"
        if is_encoded(props):
            cause = f"{SIGNAL_URL} is not filled in where user_data_encoding is base64"
        elif "signal_url" in left_alone(props):
            cause = f"placeholders leaves {SIGNAL_URL} out"
        raise InvalidProperty("ready_timeout", cause)


def prove(props: Properties, *, for_cloud_init: bool) -> None:
    """Only for a new install: a machine that already has such user data keeps working."""
    if is_encoded(props) or (text := content(props)).startswith(_GZIP):
        return
    parts = mime.parts(text)
    # A part handler can make sense of any part.
    judged = for_cloud_init and not any(
        kind == "text/part-handler" or part.startswith("#part-handler") for kind, part in parts
    )
    for number, (kind, part) in enumerate(parts, 1):
        if cause := _fault(part) or (judged and why_ignored(kind, part)):
            raise InvalidProperty("user_data", f"part {number} {cause}")
    whole_judged = for_cloud_init and not mime.is_message(text)
    if cause := _fault(text) or (whole_judged and why_ignored(PLAIN, text)):
        remedy = "To send it as it is, give it in base64 with user_data_encoding: base64"
        raise InvalidProperty("user_data", f"{cause}. {remedy}")


def _fault(text: str) -> str | None:
    if not _is_utf_8(text):
        return "is not in the encoding UTF-8 or UTF-16; save the file as UTF-8"
    if _UUID.fullmatch(text):
        return "is an id, and there is no such software config"
    return None
