"""A create, a change or a delete on its way through the forms.

It travels in the page, as a session may be a cookie or a small cache entry. It is encrypted, as it
holds hidden parameters, and that also keeps a plan from being altered after it was shown.
"""

import base64
import dataclasses
import json
import zlib
from typing import Any

from cryptography import fernet
from django.http import HttpRequest
from django.utils import crypto

from heat_plugins.core.errors import PluginError

#: Seconds for which a form may stay open.
LIFETIME = 3600


@dataclasses.dataclass
class Draft:
    name: str
    #: None for a create.
    stack_id: str | None = None
    #: The stack's ``version_of`` when the draft began.
    version: str = ""
    #: What Heat is sent, apart from the form's parameters. None for a delete.
    body: dict[str, Any] | None = None
    #: The fields of each ``Parameter``.
    parameters: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    #: What the user has entered, by parameter.
    values: dict[str, str] = dataclasses.field(default_factory=dict)
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    #: The fields of the ``SavedPlan`` that the user was shown.
    saved: dict[str, Any] | None = None

    @property
    def verb(self) -> str:
        return "create" if self.stack_id is None else "delete" if self.body is None else "change"

    def seal(self, request: HttpRequest) -> str:
        return _cipher(request).encrypt(zlib.compress(json.dumps(vars(self)).encode())).decode()

    @classmethod
    def posted(cls, request: HttpRequest) -> "Draft":
        try:
            packed = _cipher(request).decrypt(request.POST.get("draft", "").encode(), LIFETIME)
        except fernet.InvalidToken:
            raise PluginError(
                "This form is more than an hour old, or was opened in another project; start again"
            ) from None
        return cls(**json.loads(zlib.decompress(packed)))


def version_of(stack: dict[str, Any]) -> str:
    """It differs once another operation has begun."""
    return f"{stack['stack_status'].partition('_')[0]} {stack['updated_time']}"


def _cipher(request: HttpRequest) -> fernet.Fernet:
    user = request.user
    owner = f"{user.id} {user.project_id} {user.services_region}"
    key = crypto.salted_hmac(__name__, owner, algorithm="sha256").digest()
    return fernet.Fernet(base64.urlsafe_b64encode(key))
