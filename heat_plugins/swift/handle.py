"""OS::Swift::SignalHandle."""

import math
from typing import Any

from heat_plugins.core import clock, schema
from heat_plugins.core.errors import PluginError, RemoteError, unless_gone
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.swift import access, inbox, sender
from heat_plugins.swift.address import OBJECT, SENDERS, Address
from heat_plugins.swift.resource import SwiftResource
from heat_plugins.swift.store import NEVER

#: Keys in resource data, all redacted. Heat's own handle has the first alone.
ENDPOINT = "endpoint"
SENDERS_URL = "senders_url"
KEY = "key"

VERSIONING = "object_versioning"
LONGEST_LIFE = 50 * 365 * 24 * 3600


class SignalHandle(SwiftResource):
    """A URL to which any number of machines can send signals at once.

    ``get_resource`` gives the URL, for an ``OS::Swift::Signal`` to wait on. It allows PUT alone,
    needs no credentials, and stays the same through stack updates. Each handle has a container
    of its own, in Swift or Ceph's gateway.
    """

    TYPE_NAME = "OS::Swift::SignalHandle"

    properties_schema = {
        "expires_in": schema.integer(
            "Seconds from creation after which the URL is refused. By default it does not "
            "expire. A change makes a new handle, with a new URL.",
            least=1,
            most=LONGEST_LIFE,
            update_allowed=False,
        ),
    }
    # Live, or Heat would keep a copy of the URL unencrypted.
    attributes_schema = {
        "endpoint": schema.attribute("The URL to which a signal is PUT.", live=True),
        "curl_cli": schema.attribute(
            "A shell command that sends a signal and retries, once you add a body: "
            """--data-binary '{"status": "SUCCESS"}'.""",
            live=True,
        ),
        "token": schema.attribute(
            "Empty. For templates written for OS::Heat::WaitConditionHandle.", live=True
        ),
    }

    def reconcile(self) -> Steps[None]:
        if self._built_in():
            return
        box = self._inbox()
        if KEY not in self.data():
            self.data_set(KEY, inbox.new_key(), redact=True)
        if self.ledger.get("versioned") is None:
            self.ledger.put(versioned=box.store.offers(VERSIONING))
        key = self.data()[KEY]
        self._open(box, key)
        if ENDPOINT not in self.data():
            life = self.wanted["expires_in"]
            expires = NEVER if life is None else math.ceil(clock.now()) + life
            by_account = box.account_signer is not None
            self.ledger.put(expires_in=life, retries=True, account_key=by_account or None)
            if not self.ledger.get("versioned"):
                url = box.url(SENDERS, key, expires, prefix=True)
                self.data_set(SENDERS_URL, url, redact=True)
            self.data_set(ENDPOINT, box.url(OBJECT, key, expires), redact=True)
        else:
            self._require_account_key(box)
        self.resource_id_set(box.container)
        yield from nothing()

    def _open(self, box: inbox.Inbox, key: str) -> None:
        if self.ledger.get("versioned"):
            box.open(key, {"X-Versions-Enabled": "true"})
            return
        try:
            box.open(key, {"X-Versions-Location": box.container})
        except RemoteError as error:
            if error.status != 412:
                raise
            box.open(key)  # Legacy versioning is turned off too.

    def _require_account_key(self, box: inbox.Inbox) -> None:
        if self.ledger.get("account_key") and not box.account_signs(self.data()[ENDPOINT]):
            raise PluginError(
                "the account's key that signed its URL was changed or removed; put that key back, "
                "or mark the handle unhealthy and update the stack for a new URL"
            )

    def needs_replacement(self, props: Properties) -> bool:
        signed = ENDPOINT in self.data()
        return self.unhealthy or (signed and props["expires_in"] != self.ledger.get("expires_in"))

    def dispose(self) -> Steps[None]:
        if address := self._built_in():
            yield from self._leave_shared_container(address)
        elif self.ledger.get("versioned"):
            # While versioning is on, a delete adds a version.
            yield from self._inbox().remove({"X-Versions-Enabled": "false"})
        elif self.ledger.get("versioned") is not None:
            yield from self._inbox().remove({"X-Remove-Versions-Location": "x"})

    def _leave_shared_container(self, address: Address) -> Steps[None]:
        box = self._inbox()
        with unless_gone():
            while True:
                listing = box.store.listing(box.container)
                own = list(filter(address.holds, listing))
                # Archived copies first: a delete of the object brings the last of them back.
                yield from box.erase([entry for entry in own if entry.name != address.name])
                yield from box.erase([entry for entry in own if entry.name == address.name])
                if not own and (listing or box.store.delete_container(box.container)):
                    return
                yield None

    def inspect(self) -> Steps[None]:
        box = self._inbox()
        try:
            headers = box.store.container(box.container)
        except RemoteError as error:
            if not error.gone:
                raise
            raise PluginError(f"its container {box.container} is gone") from None
        if self.ledger.get("account_key"):
            self._require_account_key(box)
        elif not self._built_in() and headers.get(inbox.KEY_HEADER) != self.data().get(KEY):
            raise PluginError(f"the key of its container {box.container} was changed")
        if self.ledger.get("versioned") and headers.get("X-Versions-Enabled") != "True":
            raise PluginError(f"versioning was turned off on its container {box.container}")
        yield from nothing()

    def verify_adoption(self) -> Steps[None]:
        if Address.of(self.data().get(ENDPOINT, "")).container != self._inbox().container:
            raise PluginError("the URL in the adopt data is not that of this handle")
        yield from self.inspect()

    def attribute(self, name: str) -> Any:
        if name == "token":
            return ""
        url = self.data().get(ENDPOINT)
        if name == "endpoint" or url is None:
            return url
        retries = bool(self.ledger.get("retries"))
        return sender.command(url, self.data().get(SENDERS_URL), retries=retries)

    def get_reference_id(self) -> str | None:
        return self.data().get(ENDPOINT)

    def _built_in(self) -> Address | None:
        """The address, if Heat's own handle made it before its name was mapped to this class."""
        if ENDPOINT in self.data() and (address := Address.of(self.data()[ENDPOINT])).built_in:
            return address
        return None

    def _inbox(self) -> inbox.Inbox:
        address = self._built_in()
        container = address.container if address else inbox.container_for(self.mark)
        return inbox.Inbox(access.store_for(self), container)
