"""An instance's user data, as the properties that give its machine the same again."""

import base64
import re
import zlib
from typing import Any

from heat_plugins.deployment.machine_spec import BUILT_IN
from heat_plugins.deployment.schema import LARGEST_USER_DATA

_BASE64 = re.compile(r"([A-Za-z0-9+/]{4})*+([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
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


def placeholders_in(text: str) -> list[str]:
    """Those that Terraform sent as they are, and that a deployment would fill in."""
    return [f"%{name}%" for name in BUILT_IN if f"%{name}%" in text]


def _sent(stored: str) -> bytes:
    """The provider takes whatever is valid base64, line breaks aside, as already encoded."""
    joined = re.sub("[\r\n]", "", stored)
    return base64.b64decode(joined) if _BASE64.fullmatch(joined) else stored.encode()


def _unpacked(content: bytes) -> bytes:
    """cloudinit_config compresses by default, and cloud-init reads either form."""
    unpacker = zlib.decompressobj(_GZIP)
    try:
        unpacked = unpacker.decompress(content, LARGEST_USER_DATA)
    except zlib.error:
        return content
    return unpacked if unpacker.eof and not unpacker.unused_data else content
