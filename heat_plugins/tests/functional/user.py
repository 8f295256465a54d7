"""The clients of one Keystone user."""

import functools

import heatclient.client
import swiftclient

from heat_plugins.sandbox.balancers import Balancers
from heat_plugins.sandbox.services.octavia import Octavia


def object_store(sandbox):
    """The endpoint of Swift or of Ceph's gateway, with ``{project_id}`` in it."""
    service = sandbox.service("ceph" if sandbox.has("ceph") else "swift")
    return service.endpoints()["object-store"].replace("%(project_id)s", "{project_id}")


class User:
    def __init__(self, sandbox, account):
        self._sandbox = sandbox
        self.account = account
        self.project_id = account.project_id
        self.session = account.session()

    @functools.cached_property
    def heat(self):
        return heatclient.client.Client("1", session=self.session, service_type="orchestration")

    @functools.cached_property
    def swift(self):
        """A swiftclient Connection."""
        url = object_store(self._sandbox).format(project_id=self.project_id)
        return swiftclient.Connection(
            preauthurl=url, preauthtoken=self.session.get_token(), retries=0
        )

    @functools.cached_property
    def balancers(self):
        return Balancers(self.session, self._sandbox.get(Octavia))

    def close(self):
        if "swift" in vars(self):
            self.swift.close()
        self.session.close()
