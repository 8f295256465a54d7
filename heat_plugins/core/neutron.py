"""Reaching Neutron through openstacksdk, and what its failures mean."""

import atexit
import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import keystoneauth1.session
import keystoneauth1.token_endpoint
import openstack.connection
import openstack.exceptions

from heat_plugins.core import http, keystone
from heat_plugins.core.errors import RemoteError, Verdict

Record = dict[str, Any]

TIMEOUT = 60.0


class Unrouted(RemoteError):
    """No router joins that fixed address to that external network."""


class _Login(keystoneauth1.token_endpoint.Token):
    """``keystone.Session`` as keystoneauth's plugin, so a refused token gives way to the trust."""

    def __init__(self, resource: Any, login: keystone.Session) -> None:
        super().__init__("", "")
        self._resource, self._login = resource, login

    def get_endpoint(self, *_: Any, **__: Any) -> str:
        # Looked up at first use, as a server may need nothing of Neutron.
        self.endpoint = self.endpoint or keystone.endpoint(self._resource, "neutron", "network")
        return self.endpoint

    def get_token(self, session: Any, **_: Any) -> str:
        return self._login.get_token()

    def invalidate(self) -> bool:
        return self._login.invalidate()


def session_of(resource: Any) -> keystoneauth1.session.Session:
    """As the stack's user, at the endpoint that heat.conf names."""
    login = keystone.Session(resource)
    return keystoneauth1.session.Session(
        _Login(resource, login),
        verify=login.verify,
        cert=login.cert,
        timeout=TIMEOUT,
        redirect=False,
    )


class Client:
    """openstacksdk follows Neutron's pages."""

    def __init__(self, session: Any) -> None:
        self._cloud = openstack.connection.Connection(session=session)
        # Older releases would keep every connection until the process ends.
        atexit.unregister(self._cloud.close)

    @property
    def network(self) -> Any:
        """openstacksdk's proxy. Use it inside ``translating``."""
        # Raises if the catalog lacks it, where openstacksdk would return a proxy that cannot work.
        self._cloud.session.get_endpoint(service_type="network")
        proxy: Any = self._cloud.network
        # Older releases send a dropped request again, which hides that the first may yet land.
        proxy.request = functools.partial(type(proxy).request, proxy, connect_retries=0)
        return proxy

    def listed(self, kind: str, **filters: Any) -> list[Record]:
        with translating(f"list {'floating IPs' if kind == 'ips' else kind}", writes=False):
            return list(map(record_of, getattr(self.network, kind)(**filters)))

    def get(self, kind: str, identifier: str) -> Record | None:
        """None if it is hidden. Older releases list them all to filter these kinds by id."""
        with (
            translating(f"read {kind} {identifier}", writes=False),
            contextlib.suppress(openstack.exceptions.NotFoundException),
        ):
            return record_of(getattr(self.network, f"get_{kind}")(identifier))
        return None


def record_of(resource: Any) -> Record:
    return resource.to_dict(original_names=True, computed=False)


@contextlib.contextmanager
def translating(what: str, *, writes: bool) -> Iterator[None]:
    unclear = Verdict.of_breakdown(writing=writes)
    try:
        with keystone.translating("Neutron", writing=writes):
            yield
        return
    except (ValueError, KeyError, TypeError):
        message = f"could not {what}: the reply is not what Neutron's API sends"
        raise RemoteError(message, unclear, request=what, patience=4) from None
    except openstack.exceptions.HttpException as error:
        status, detail = error.status_code or 0, http.readable(error.details or "")
    message = f"could not {what}: Neutron answered {status}: {detail}"
    if status == 404 and "is not reachable from subnet" in detail:
        raise Unrouted(message, Verdict.FINAL, status=status)
    verdict, patience = http.classify(status, writing=writes), None
    if status == 412:
        verdict = Verdict.RETRY
    elif writes and (status == 404 or (status == 409 and "already has a floating IP" in detail)):
        # What we read is out of date, perhaps through an earlier request that landed late.
        verdict, patience = Verdict.RETRY, 3
    raise RemoteError(message, verdict, request=what, status=status, patience=patience)
