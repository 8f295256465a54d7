"""Keystone, with an admin, a member of another project, and Heat's domain for stack users."""

import base64
import json
from collections.abc import Mapping

from heat_plugins.sandbox.identity import REGION, STACK_DOMAIN
from heat_plugins.sandbox.service import Sections, Service, ini, sqlite


class Keystone(Service):
    name = "keystone"
    modules = ("keystone", "cheroot")
    probe = "/v3"

    def files(self) -> Mapping[str, str]:
        identity = self.sandbox.identity
        keys = {"key_repository": self.etc / "keys"}
        seed = {
            "url": self.url,
            "region": REGION,
            "accounts": [
                vars(each) for each in (identity.admin, identity.member, identity.service)
            ],
            "stack_domain": [STACK_DOMAIN, *identity.stack_domain_admin],
        }
        configuration: Sections = {
            "DEFAULT": {"use_stderr": True, "transport_url": "fake://"},
            "oslo_messaging_notifications": {"driver": "noop"},
            "database": sqlite(self.data / "keystone.db"),
            "cache": {"enabled": True, "backend": "dogpile.cache.memory_pickle"},
            "identity": {"password_hash_rounds": 4, "max_password_length": 72},
            "token": {"expiration": self.sandbox.setting("token_seconds", 24 * 3600)},
            "fernet_tokens": keys,
            "fernet_receipts": keys,
            "credential": {"key_repository": self.etc / "credential-keys"},
        }
        return {
            "keystone.conf": ini(configuration),
            "seed.json": json.dumps(seed, indent=2),
            "keys/0": self._key("staged"),
            "keys/1": self._key("tokens"),
            "credential-keys/0": self._key("credentials"),
        }

    def command(self) -> list[str]:
        return self.launcher("keystone", self.etc, self.port)

    def _key(self, purpose: str) -> str:
        secret = self.sandbox.state.secret(f"keystone key for {purpose}")
        return base64.urlsafe_b64encode(secret.encode()).decode()
