"""An instance's user data, as the properties that give its machine the same again."""

import base64
import re
import zlib
from typing import Any

from heat_plugins.deployment.plan.user_data import BUILT_IN, LARGEST

_BASE64 = re.compile(r"[A-Za-z0-9+/]*={0,2}")
_GZIP = 16 + zlib.MAX_WBITS


def properties(stored: str) -> dict[str, Any]:
    content = _unpacked(_sent(stored))
    try:
        text = content.decode()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        return {"user_data": base64.b64encode(content).decode(), "user_data_encoding": "base64"}
    return {"user_data": text}


def has_placeholders(text: str) -> bool:
    """Terraform sent them as they are, and a deployment would fill them in."""
    return any(f"%{name}%" in text for name in BUILT_IN)


def _sent(stored: str) -> bytes:
    """The provider takes whatever is valid base64, line breaks aside, as already encoded."""
    joined = re.sub("[\r\n]", "", stored)
    encoded = len(joined) % 4 == 0 and _BASE64.fullmatch(joined)
    return base64.b64decode(joined) if encoded else stored.encode()


def _unpacked(content: bytes) -> bytes:
    """cloudinit_config compresses by default, and cloud-init reads either form."""
    unpacker = zlib.decompressobj(_GZIP)
    try:
        unpacked = unpacker.decompress(content, LARGEST)
    except zlib.error:
        return content
    return unpacked if unpacker.eof and not unpacker.unused_data else content
