"""What a template's ``user_data`` stands for: text, encoded bytes, or a software config."""

import base64
import re

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.properties import Properties

BUILT_IN = ("index", "hostname", "system_id", "signal_url")
SIGNAL_URL = "%signal_url%"
LARGEST = 2**20
#: The key under which ``with_config`` keeps the id whose text it has put in ``user_data``.
CONFIG_ID = "config id"

#: The first bytes of every gzip file, in base64.
_GZIP = re.compile(r"\s*H4sI[A-Za-z0-9+/=\s]*")
_MIME_BOUNDARY = re.compile(r"={15}[0-9]{19}==")


def is_encoded(props: Properties) -> bool:
    return props.get("user_data_encoding") == "base64"


def content(props: Properties) -> str:
    """Before placeholders are filled in. Bytes that are not UTF-8 are lone surrogates."""
    text = props.get("user_data") or ""
    if not is_encoded(props):
        return text
    try:
        decoded = base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        cause = "is not valid base64, which user_data_encoding says that it is"
        raise InvalidProperty("user_data", cause) from None
    return decoded.decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def left_alone(props: Properties) -> list[str]:
    """The built-in placeholders that are not filled in."""
    chosen = props.get("placeholders")
    names = BUILT_IN if chosen is None else [name.strip("%") for name in chosen]
    return [name for name in BUILT_IN if name not in names]


def has_signal_url(props: Properties) -> bool:
    filled = not is_encoded(props) and "signal_url" not in left_alone(props)
    return filled and SIGNAL_URL in (props.get("user_data") or "")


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


def prove(props: Properties) -> None:
    """Only for a new install: a machine that already has such user data keeps working."""
    if not is_encoded(props) and _GZIP.fullmatch(props["user_data"] or ""):
        raise InvalidProperty(
            "user_data",
            "is a gzip file in base64, which cloud-init ignores; set user_data_encoding: base64",
        )
