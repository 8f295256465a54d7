"""OS::MAAS::SSHKey."""

import base64
import hashlib
import re

from heat_plugins.core import schema
from heat_plugins.maas.api.models import Record
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.fields import Change


def _public_key(text: str) -> str:
    # The text is never quoted: it may be a private key, pasted by mistake.
    words = fields.plain(text).split()
    if "\n" in text.strip() or len(words) < 2 or not re.match("ssh-|ecdsa-|sk-", words[0]):
        raise ValueError("must be one public key, on one line, as in a .pub file")
    try:
        base64.b64decode(words[1], validate=True)
    except ValueError:
        raise ValueError("is damaged: its second word is not base64") from None
    return " ".join(words)


class SSHKey(RegionObject):
    """A public key for the machines that the configured MAAS user deploys.

    MAAS lets nobody list or delete another user's keys.
    """

    TYPE_NAME = "OS::MAAS::SSHKey"
    NOUN = "SSH key"
    ROUTE = ("account", "prefs", "sshkeys")
    KEY = ("key",)
    FIELDS = {
        "key": fields.text(
            "The public key, as in a .pub file.",
            required=True,
            longest=2**14,
            clean=_public_key,
            read=lambda record: " ".join(record["key"].split()),
            change=Change.REPLACE,
            quiet=True,
        ),
    }
    ATTRIBUTES = {"fingerprint": schema.attribute("Its SHA-256 fingerprint, as ssh-keygen has it.")}

    @classmethod
    def shown(cls, record: Record) -> Record:
        digest = hashlib.sha256(base64.b64decode(record["key"].split()[1])).digest()
        fingerprint = "SHA256:" + base64.b64encode(digest).decode().rstrip("=")
        return super().shown(record) | {"fingerprint": fingerprint}
