"""The few calls of Swift's API that signals need. Knows nothing of Heat."""

import dataclasses
import datetime
import re
import urllib.parse
from collections.abc import Mapping
from typing import Any

import swiftclient.utils
from oslo_utils import timeutils

from heat_plugins.core import clock, http, keystone, shared
from heat_plugins.core.errors import NotConfigured, PluginError, RemoteError, Verdict
from heat_plugins.core.secrets import may_name_a_secret

TIMEOUT = 30.0
#: Swift's default for the longest listing. One with a lower limit says so in a 412.
PAGE = 10_000
#: Seconds for which the answer of /info is kept.
INFO_AGE = 300.0
#: The expiry of a URL that must not expire: the start of the year 2100.
NEVER = 4_102_444_800


@dataclasses.dataclass(frozen=True)
class Entry:
    """One row of a listing. An object that is written again has another entry."""

    name: str
    size: int
    etag: str
    modified: datetime.datetime
    #: Under object versioning, which version of the object this is.
    version: str | None = None


@dataclasses.dataclass(frozen=True)
class Signer:
    """One way to sign a temporary URL."""

    key: str = dataclasses.field(repr=False)
    digest: str
    #: Swift checks the path from /v1 on. Ceph's gateway wants what comes before that too.
    whole_path: bool = False


@dataclasses.dataclass(frozen=True)
class _Endpoint:
    root: str
    account: str

    @classmethod
    def of(cls, endpoint: str) -> "_Endpoint":
        parts = re.fullmatch(r"(https?://.+)/v1/([^/]+)/*", endpoint)
        if parts is None:
            raise NotConfigured(
                f"the object store's endpoint in the catalog, {endpoint}, does not end in "
                "/v1/<account>, which temporary URLs need; Ceph's gateway takes such an endpoint "
                "with rgw_swift_account_in_url = true"
            )
        return cls(parts[1], urllib.parse.unquote(parts[2]))

    def url(self, *names: str) -> str:
        return "/".join([self.root, "v1", *map(_quote, (self.account, *names))])

    def temp_url(
        self,
        container: str,
        name: str,
        signer: Signer,
        expires: int,
        prefix: bool = False,
        method: str = "PUT",
    ) -> str:
        # What is signed is not quoted.
        path = f"/v1/{self.account}/{container}/{name}"
        if signer.whole_path:
            path = urllib.parse.unquote(urllib.parse.urlsplit(self.root).path) + path
        signed = swiftclient.utils.generate_temp_url(
            path, expires, signer.key, method, absolute=True, prefix=prefix, digest=signer.digest
        )
        # The library finds the prefix by counting segments, which a longer path upsets.
        query = signed.removeprefix(f"{path}?").partition("&temp_url_prefix=")[0]
        return f"{self.url(container, name)}?{query}" + (f"&temp_url_prefix={name}" * prefix)


@dataclasses.dataclass
class _Cluster:
    """What an engine process has learnt of one object store."""

    page: int = PAGE
    info: tuple[float, Mapping[str, Any]] | None = None


class Store:
    """One project's account. Any thread may use it.

    ``session`` is a keystoneauth session, and ``tls`` holds requests' ``verify`` and ``cert``.
    ``for_senders`` is the endpoint in the URLs that machines get; no request goes to it.
    """

    def __init__(
        self,
        endpoint: str,
        session: Any,
        tls: Mapping[str, Any] | None = None,
        for_senders: str | None = None,
    ) -> None:
        self._endpoint = _Endpoint.of(endpoint)
        self._for_senders = for_senders or endpoint
        self.account = self._endpoint.account
        self.info_url = f"{self._endpoint.root}/info"
        self._keystone = session
        self._tls = dict(tls or {})
        self._cluster = shared.get(("swift", self._endpoint.root), _Cluster)

    def offers(self, feature: str) -> bool:
        """Whether /info names the feature. A store that hides /info offers nothing."""
        known = self._cluster.info
        if known is None or clock.now() - known[0] > INFO_AGE:
            reply = self._send("GET", self.info_url)
            if not reply.ok and (error := _error(reply)).transient:
                raise error
            info = reply.json() if reply.ok else {}
            if not isinstance(info, dict):
                raise reply.garbled()
            known = self._cluster.info = (clock.now(), info)
        return feature in known[1]

    def temp_url(
        self,
        container: str,
        name: str,
        signer: Signer,
        expires: int,
        prefix: bool = False,
        method: str = "PUT",
    ) -> str:
        """A URL that allows the method for one object, or with ``prefix`` any that starts so."""
        return _Endpoint.of(self._for_senders).temp_url(
            container, name, signer, expires, prefix, method
        )

    def honours(self, container: str, signer: Signer) -> bool:
        """Whether URLs signed so are good: one for PUT also allows HEAD."""
        tomorrow = int(clock.now()) + 24 * 3600
        # Ceph is stricter about the path in a prefix's signature than in an object's.
        probe = self._endpoint.temp_url(container, "probe", signer, tomorrow, signer.whole_path)
        reply = self._send("HEAD", probe)
        if reply.ok or reply.status == 404:
            return True
        if reply.status in (401, 403):
            return False
        raise _error(reply)

    def account_headers(self) -> Mapping[str, str]:
        return self._call("HEAD").headers

    def edit_account(self, headers: Mapping[str, str]) -> None:
        self._call("POST", headers=headers)

    def put_container(self, container: str, headers: Mapping[str, str]) -> bool:
        """Whether this request made it."""
        return self._call("PUT", container, headers=headers).status == 201

    def edit_container(self, container: str, headers: Mapping[str, str]) -> None:
        self._call("POST", container, headers=headers)

    def container(self, container: str) -> Mapping[str, str]:
        """Its headers."""
        return self._call("HEAD", container).headers

    def delete_container(self, container: str) -> bool:
        """False if it is not empty."""
        return self._call("DELETE", container, allow=(404, 409)).status != 409

    def listing(
        self, container: str, *, versions: bool = False, enough: int | None = None, before: str = ""
    ) -> list[Entry]:
        """Every object, or once there are more than ``enough``, those read so far.

        ``before`` leaves out the names that sort after it.
        """
        entries: list[Entry] = []
        # A store without object versioning ignores `versions`.
        query = {"format": "json"} | ({"versions": ""} if versions else {})
        query |= {"end_marker": before} if before else {}
        while True:
            page, more = self._page(container, query)
            entries += page
            if not more or (enough is not None and len(entries) > enough):
                return entries
            marker = {"marker": page[-1].name}
            if versions:
                marker["version_marker"] = page[-1].version or "null"
            if query | marker == query:
                raise PluginError(f"Swift's listing of {container} does not advance")
            query |= marker

    def _page(self, container: str, query: dict[str, str]) -> tuple[list[Entry], bool]:
        """Some rows, and whether more may follow."""
        limit = self._cluster.page
        reply = self._call("GET", container, query=query | {"limit": str(limit)}, allow=(412,))
        if reply.status == 412:
            most = re.search(r"Maximum limit is ([0-9]{1,9})", reply.text)
            if most is None or not 0 < int(most[1]) < limit:
                raise _error(reply)
            self._cluster.page = int(most[1])
            return self._page(container, query)
        rows = [] if reply.status == 204 else reply.json()
        try:
            if isinstance(rows, list):
                # Ceph shortens a page without saying so, and only an empty one is its last.
                more = bool(rows) if is_ceph(reply.headers) else len(rows) >= limit
                return [_entry(row) for row in rows], more
        except (KeyError, TypeError, ValueError):
            pass
        raise reply.garbled()

    def upload(self, container: str, name: str, content: bytes) -> None:
        self._call("PUT", container, name, data=content)

    def download(self, container: str, entry: Entry, most: int) -> http.Reply | None:
        """At most so many bytes of the listed object; None if Swift does not serve it now."""
        part = {"Range": f"bytes=0-{most - 1}", "Accept-Encoding": "identity"}
        reply = self._call(
            "GET" if entry.size else "HEAD",
            container,
            entry.name,
            query=_version(entry.version),
            headers=part if entry.size else None,
            allow=(404, 416),
            largest=most,
        )
        # Another hash is a replica that lags, or a write since the listing.
        listed = reply.ok and entry.etag in reply.headers.get("ETag", "")
        return reply if listed else None

    def delete(self, container: str, name: str, version: str | None = None) -> None:
        # 409: the object is newer than this request, and the next listing shows it again.
        self._call("DELETE", container, name, query=_version(version), allow=(404, 409))

    def _call(
        self,
        method: str,
        *names: str,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        allow: tuple[int, ...] = (),
        **options: Any,
    ) -> http.Reply:
        sent = dict(headers or {})

        def request(token: dict[str, str]) -> http.Reply:
            sent.update(token)
            url, label = self._endpoint.url(*names), "/".join(names)
            return self._send(method, url, label=label, params=query, headers=sent, **options)

        reply = keystone.send(self._keystone, "Swift", request)
        if reply.ok or reply.status in allow:
            return reply
        if reply.status == 401:
            # Swift also answers so while it cannot reach Keystone.
            raise reply.error(
                "the stack's token was refused, and its trust did not help",
                Verdict.RETRY,
            )
        if reply.status == 404:
            raise reply.error("there is no such container", Verdict.GONE)
        raise _error(reply, [value for name, value in sent.items() if may_name_a_secret(name)])

    def _send(self, method: str, url: str, **options: Any) -> http.Reply:
        return http.send(
            http.shared_session(),
            method,
            url,
            service="Swift",
            timeout=TIMEOUT,
            tls_advice="Set ca_file under [clients_swift] in heat.conf.",
            **self._tls,
            **options,
        )


def is_ceph(container_headers: Mapping[str, str]) -> bool:
    """Only Ceph's gateway says how much a container takes on disk."""
    return "X-Container-Bytes-Used-Actual" in container_headers


def _error(reply: http.Reply, secrets: list[str] | None = None) -> RemoteError:
    # 498 is how Swift's rate limiter says 429.
    verdict = Verdict.RETRY if reply.status == 498 else None
    return reply.error(http.readable(reply.text, secrets or ()), verdict)


def _version(version: str | None) -> dict[str, str]:
    return {"version-id": version} if version else {}


def _quote(name: str) -> str:
    """Senders choose object names, and an HTTP client would resolve ``a/../..`` in one."""
    if name in ("", ".", ".."):
        raise PluginError(f"{name!r} cannot name a container or an object")
    plain = not {".", "..", ""} & set(name.removesuffix("/").split("/"))
    return urllib.parse.quote(name, safe="/" if plain else "")


def _entry(row: Mapping[str, Any]) -> Entry:
    version = row.get("version_id")
    return Entry(
        name=str(row["name"]),
        size=int(row["bytes"]),
        etag=str(row["hash"]),
        modified=timeutils.parse_isotime(row["last_modified"]),
        version=None if version in (None, "null") else str(version),
    )
