"""Reading a service's key and certificates from heat.conf, and keeping secrets out of text."""

import json
import os
import re
from pathlib import Path
from typing import Any

from heat_plugins.core.errors import NotConfigured
from heat_plugins.core.spelling import plain

_SECRET_NAME = re.compile(r"pass(?!through|ive)|pwd|pw$|secret|token$|(private|api)key|^kg$")
_SUSPECT_NAME = re.compile(r"(?i)token|credential|community|(key|k_g)(?![a-z])")
#: What leads up to a secret: an assignment, a command's option, or a DHCP server's key.
_LEAD = (
    r"(?:(?:secret|token|passw|signature|authorization|apikey|(?<!authorized)_key"
    r"|[_?&]sig(?![a-z]))\w{0,64}['\"]?\s*[:=]\s*"
    # Such as cloud-init's lock_passwd: false.
    r"(?!(?:true|false)[ \t]*(?:\r?\n|$))"
    r"|--(?:password|token)\s+(?![:=])"
    r"|\bsecret\s+(?=\S+\s*;))(?=\S)"
)
#: A secret ends at a space, except in quotes or after a word such as Bearer.
_OPENING = r"""(?:"[^"\n]*"|'[^'\n]*'|\w+ )?"""
#: In each of these, the first group leads up to a secret, and the rest of the match is hidden.
_SECRETS_IN_TEXT = (
    # Text that begins in the middle of a key, such as the tail of a log.
    re.compile(r"(?is)\A()(?:(?!PRIVATE KEY).)*?-----END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"),
    re.compile(r"(?is)(PRIVATE KEY(?: BLOCK)?-----).*?(?:-----END [A-Z0-9 ]*-----|$)"),
    # A secret that runs into the name of another takes that one's value with it.
    re.compile(rf"(?i)({_LEAD})(?:{_OPENING}\S*?{_LEAD})*{_OPENING}\S*"),
)
#: A password may hold a slash, as people seldom escape one.
_USER_AND_PASSWORD = r"[^/\s:]*:(?:(?!://)\S)*@"
#: A user's name alone is a token on the web, and only a name in qemu+ssh://user@host.
_SECRET_IN_URL = re.compile(rf"(?i)https?://[^/\s]*@|://{_USER_AND_PASSWORD}")


def api_key(section: Any, source: str) -> str:
    """From the section's ``api_key`` or ``api_key_file``; ``source`` names it in errors."""
    if section.api_key and section.api_key_file:
        raise NotConfigured(f"{source} has both api_key and api_key_file; keep one")
    key = key_in_file(section, "api_key_file", source) or (section.api_key or "").strip()
    if not key:
        raise NotConfigured(f"{source} needs a key in api_key or api_key_file")
    return key


def key_in_file(section: Any, option: str, source: str) -> str | None:
    """What is in the file that the option names. None if it is not set."""
    if not (path := getattr(section, option)):
        return None
    try:
        raw = Path(path).read_bytes()
    except OSError as error:
        raise NotConfigured(
            f"cannot read the {option} of {source}, {error.filename}: {error.strerror}"
        ) from None
    return raw.decode(json.detect_encoding(raw), "replace").strip()


def ca_file(section: Any, source: str) -> str | None:
    if section.ca_file and not os.access(section.ca_file, os.R_OK):
        raise NotConfigured(f"cannot read the ca_file of {source}, {section.ca_file}")
    return section.ca_file


def names_a_secret(name: str) -> bool:
    """For where a false alarm would refuse something. Case and punctuation do not count."""
    return bool(_SECRET_NAME.search(plain(name)))


def may_name_a_secret(name: str) -> bool:
    """Wider, for where a false alarm only hides a value."""
    return names_a_secret(name) or bool(_SUSPECT_NAME.search(name))


def holds_a_secret(value: object) -> bool:
    """A password in a URL, an assignment such as ``token=``, or a private key."""
    patterns = (_SECRET_IN_URL, *_SECRETS_IN_TEXT)
    return isinstance(value, str) and any(pattern.search(value) for pattern in patterns)


def without_secrets(text: str) -> str:
    """For text that another program wrote, such as a log."""
    for pattern in _SECRETS_IN_TEXT:
        text = pattern.sub(r"\1***", text)
    return without_credentials(text)


def without_credentials(text: str) -> str:
    """A mirror's or proxy's URL may hold a password."""
    # An attribute must keep a port or an IPv6 address that comes before a path with an @.
    not_a_host = r"(?!\[|[^/\s:]*:[0-9]+/)"
    return re.sub(rf"(?<=://)(?:{not_a_host}{_USER_AND_PASSWORD}|[^/\s]*@)", "***@", text)
