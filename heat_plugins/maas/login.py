"""Which MAAS a resource last spoke to, and with which key.

An object that is missing is gone only if the same MAAS, asked as the same user, says so. MAAS's
API gives no id for a region, so the address and the key stand for one.
"""

import dataclasses
import hashlib

from heat_plugins.core.errors import PluginError
from heat_plugins.maas.api.client import Settings


@dataclasses.dataclass(frozen=True)
class Login:
    """The field names are stored."""

    url: str
    #: A digest of the API key.
    key: str

    @classmethod
    def of(cls, settings: Settings) -> "Login":
        return cls(settings.root, _digest(settings.api_key))

    @property
    def id(self) -> str:
        """What the operator lists in ``previous_logins``."""
        return _digest(f"{self.url} {self.key}")

    def refusal(self, now: Settings) -> PluginError:
        """For a resource that finds nothing of its own with the settings as they are now."""
        differs = f"the url of {now.source} has changed from {self.url} to {Login.of(now).url}"
        if self.url == Login.of(now).url:
            differs = f"the API key of {now.source} has changed"
        return PluginError(
            f"{differs}, and nothing of this resource's can be found, so this may be another MAAS "
            "or another user. This resource was not changed. Restore the setting; or, if it is "
            f"the same MAAS, add {self.id} to previous_logins in that section"
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
