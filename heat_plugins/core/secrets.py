"""Reading a service's key and certificates from heat.conf, and keeping secrets out of text."""

import json
import os
import re
from pathlib import Path
from typing import Any

from heat_plugins.core.errors import NotConfigured

_SECRET_NAME = re.compile(r"pass(?!through|ive)|pwd|pw$|secret|token$|(private|api)key|^kg$")
_SUSPECT_NAME = re.compile(r"token|credential|community|key(?![a-z])|k_g$", re.IGNORECASE)


def api_key(section: Any, source: str) -> str:
    """From the section's ``api_key`` or ``api_key_file``; ``source`` names it in errors."""
    if section.api_key and section.api_key_file:
        raise NotConfigured(f"{source} has both api_key and api_key_file; keep one")
    key = section.api_key or ""
    if section.api_key_file:
        try:
            raw = Path(section.api_key_file).read_bytes()
        except OSError as error:
            raise NotConfigured(
                f"cannot read the api_key_file of {source}, {error.filename}: {error.strerror}"
            ) from None
        key = raw.decode(json.detect_encoding(raw), "replace")
    if not key.strip():
        raise NotConfigured(f"{source} needs a key in api_key or api_key_file")
    return key.strip()


def ca_file(section: Any, source: str) -> str | None:
    if section.ca_file and not os.access(section.ca_file, os.R_OK):
        raise NotConfigured(f"cannot read the ca_file of {source}, {section.ca_file}")
    return section.ca_file


def names_a_secret(name: str) -> bool:
    """For where a false alarm would refuse something. Case and punctuation do not count."""
    return bool(_SECRET_NAME.search(re.sub(r"[\W_]+", "", name.casefold())))


def may_name_a_secret(name: str) -> bool:
    """Wider, for where a false alarm only hides a value."""
    return names_a_secret(name) or bool(_SUSPECT_NAME.search(name))


def without_credentials(text: str) -> str:
    """A mirror's or proxy's URL may hold a password."""
    return re.sub(r"(?<=://)[^/\s]*@", "***@", text)
