"""OAuth 1.0 with PLAINTEXT signatures, as MAAS checks it."""

import re
import time
from collections import deque
from collections.abc import Mapping
from urllib.parse import quote, unquote

from heat_plugins.sandbox.maas.replies import HTML, Refusal

API_KEY = "simulator:admin-token:admin-secret"
USER_KEY = "simulator:user-token:user-secret"
OTHER_KEY = "simulator:other-token:other-secret"

MAX_AGE = 300

_FIELD = re.compile(r'(oauth_\w+)="([^"]*)"')
_NEEDED = {
    f"oauth_{name}"
    for name in ("consumer_key", "token", "signature", "signature_method", "timestamp", "nonce")
}


def unauthorized(reason: str) -> Refusal:
    challenge = {"WWW-Authenticate": 'OAuth realm="OAuth"'}
    return Refusal(401, f"Authorization Error: {reason}", HTML, challenge)


class Keys:
    def __init__(self, keys_by_user: Mapping[str, str]) -> None:
        self._tokens: dict[tuple[str, str], tuple[str, str]] = {}
        for user, key in keys_by_user.items():
            if key.count(":") != 2 or not all(key.split(":")):
                raise ValueError("an API key has the form consumer:token:secret")
            consumer, token, secret = key.split(":")
            self._tokens[consumer, token] = (secret, user)
        self._nonces: set[tuple[str, str]] = set()
        self._by_age: deque[tuple[float, tuple[str, str]]] = deque()

    def identify(self, header: str) -> str | None:
        """The user who signed a request, or None when it does not count as signed."""
        fields = {name: unquote(value) for name, value in _FIELD.findall(header)}
        if not header.startswith("OAuth") or not fields.keys() >= _NEEDED:
            return None
        consumer, token = fields["oauth_consumer_key"], fields["oauth_token"]
        if all(consumer != known for known, _ in self._tokens):
            raise unauthorized("Invalid API key.")
        if (consumer, token) not in self._tokens:
            raise unauthorized(f"'Invalid access token: {token}'")
        # Clients sign with the wall clock even where a test drives the states by another.
        now, stamp = int(time.time()), fields["oauth_timestamp"]
        if not stamp.isdecimal() or now - int(stamp) > MAX_AGE:
            raise unauthorized(
                f"'Expired timestamp: given {stamp} and now {now} "
                f"has a greater difference than threshold {MAX_AGE}'"
            )
        self._spend(token, fields["oauth_nonce"], now)
        secret, user = self._tokens[consumer, token]
        expected = ("PLAINTEXT", "&" + quote(secret, safe="~"))
        if (fields["oauth_signature_method"], fields["oauth_signature"]) != expected:
            raise unauthorized("'Invalid signature.")
        return user

    def _spend(self, token: str, nonce: str, now: float) -> None:
        while self._by_age and self._by_age[0][0] < now - 2 * MAX_AGE:
            self._nonces.discard(self._by_age.popleft()[1])
        if (token, nonce) in self._nonces:
            raise unauthorized(f"'Nonce already used: {nonce}'")
        self._nonces.add((token, nonce))
        self._by_age.append((now, (token, nonce)))
