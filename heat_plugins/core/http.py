"""One bounded HTTP exchange, and what its failure means."""

import contextlib
import dataclasses
import datetime
import email.utils
import errno
import json
import os
import re
import socket
import ssl
import threading
import urllib.parse
from collections.abc import Iterable, Mapping
from http import cookiejar
from typing import Any

import requests
import requests.adapters
import urllib3.exceptions
from oslo_utils import timeutils

from heat_plugins.core import clock, shared
from heat_plugins.core.errors import RemoteError, Verdict

CONNECT_TIMEOUT = 10.0
LARGEST_REPLY = 256 * 2**20
LONGEST_RETRY_AFTER = 600.0
LONGEST_DETAIL = 600

#: OpenSSL's reasons for which a connection is never made, so that no request can have landed.
_TLS_REFUSALS = {
    "SSLV3_ALERT_BAD_CERTIFICATE",
    "SSLV3_ALERT_CERTIFICATE_EXPIRED",
    "SSLV3_ALERT_CERTIFICATE_REVOKED",
    "SSLV3_ALERT_CERTIFICATE_UNKNOWN",
    "SSLV3_ALERT_HANDSHAKE_FAILURE",
    "SSLV3_ALERT_UNSUPPORTED_CERTIFICATE",
    "TLSV13_ALERT_CERTIFICATE_REQUIRED",
    "TLSV1_ALERT_PROTOCOL_VERSION",
    "TLSV1_ALERT_UNKNOWN_CA",
    "UNSUPPORTED_PROTOCOL",
    # The file of trusted authorities holds none.
    "NO_CERTIFICATE_OR_CRL_FOUND",
    # The port does not speak TLS. Later OpenSSL gives the second, for which Python may lack a name.
    "WRONG_VERSION_NUMBER",
    "RECORD_LAYER_FAILURE",
    None,
}


class TlsFailure(RemoteError):
    """The handshake failed, so nothing was sent."""


def new_session() -> requests.Session:
    session = requests.Session()
    adapter = requests.adapters.HTTPAdapter(pool_maxsize=32)
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session


def shared_session() -> requests.Session:
    """Connections that all of an engine's users share, so no cookie is kept for the next."""

    def make() -> requests.Session:
        session = new_session()
        session.cookies.set_policy(cookiejar.DefaultCookiePolicy(allowed_domains=[]))
        return session

    return shared.get("openstack connections", make)


def classify(status: int, *, writing: bool) -> Verdict:
    """What a status means at any service; a client refines it from the reply's text."""
    if status in (408, 429):
        return Verdict.RETRY
    if status >= 500 and status != 501:
        return Verdict.of_breakdown(writing=writing)
    return Verdict.FINAL


def retry_after(value: str | None) -> float | None:
    """Seconds to wait, from seconds, an HTTP date or an ISO 8601 time; None if it is neither."""
    text = (value or "").strip().removeprefix("Retry-After").strip(": ")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return min(float(text), LONGEST_RETRY_AFTER)
    for parse in (timeutils.parse_isotime, email.utils.parsedate_to_datetime):
        with contextlib.suppress(ValueError, OverflowError, IndexError):
            moment = parse(text)
            moment = moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc)
            return min(max(moment.timestamp() - clock.now(), 0.0), LONGEST_RETRY_AFTER)
    return None


def clock_skew(headers: Mapping[str, str]) -> float | None:
    """Seconds by which the server's clock is ahead of ours; None if its reply has no date."""
    date = email.utils.parsedate_tz(headers.get("Date"))
    return email.utils.mktime_tz(date) - clock.now() if date else None


def readable(text: str, secrets: Iterable[str] = ()) -> str:
    """A service's words, fit for an error: one short line, without markup or secrets."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        for spelling in (secret, json.dumps(secret)[1:-1], repr(secret)[1:-1]):
            text = text.replace(spelling, "***")
    text = text[: 20 * LONGEST_DETAIL]
    if text.lstrip().startswith("<"):
        text = re.sub(r"<[^<>]*>", " ", text)
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_DETAIL else text[:LONGEST_DETAIL] + "..."


@dataclasses.dataclass(frozen=True)
class Reply:
    service: str
    request: str
    writing: bool
    status: int
    headers: Mapping[str, str]
    content: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        return self.content.decode("utf-8", "replace")

    def json(self) -> Any:
        try:
            return json.loads(self.content)
        except (ValueError, RecursionError):
            raise self.garbled() from None

    def garbled(self) -> RemoteError:
        """For a success whose body is not what the service sends, such as a proxy's page."""
        verdict = Verdict.of_breakdown(writing=self.writing)
        return self.error("the reply is not what its API sends", verdict, patience=4)

    def error(
        self, detail: str, verdict: Verdict | None = None, patience: int | None = None
    ) -> RemoteError:
        return RemoteError(
            f"{self.service} answered {self.status} to {self.request}: {detail}",
            verdict or classify(self.status, writing=self.writing),
            request=self.request,
            status=self.status,
            detail=detail,
            retry_after=retry_after(self.headers.get("Retry-After")),
            patience=patience,
        )


def send(
    session: requests.Session,
    method: str,
    url: str,
    *,
    service: str,
    timeout: float,
    label: str | None = None,
    tls_advice: str = "",
    largest: int = LARGEST_REPLY,
    follow_redirects: bool = False,
    **options: Any,
) -> Reply:
    """Make one request and return its reply, whatever the status, or raise RemoteError.

    By default redirects are refused, so credentials go to the configured host only. Errors never
    quote the query or the headers. ``options`` are those of ``requests``.
    """
    parts = urllib.parse.urlsplit(url)
    request = f"{method} {label or parts.path}"
    writing = method not in ("GET", "HEAD")
    verdict = Verdict.of_breakdown(writing=writing)
    host = parts.netloc.rpartition("@")[2]

    def failure(what: str, verdict: Verdict) -> RemoteError:
        return RemoteError(f"{service} at {host} {what}", verdict, request=request)

    try:
        response = session.request(
            method,
            url,
            timeout=(min(CONNECT_TIMEOUT, timeout), timeout),
            allow_redirects=follow_redirects,
            stream=True,
            hooks={"response": _drop_redirect_body},
            **options,
        )
        with response:
            content = _read(response, largest, timeout)
    except requests.RequestException as error:
        cause = _root_cause(error)
        if isinstance(error, requests.exceptions.SSLError) and _refused_by_tls(error):
            message = f"{service} at {host} failed TLS: {cause}. {tls_advice}".strip()
            raise TlsFailure(message, Verdict.FINAL, request=request) from None
        if _never_connected(error):
            raise failure(f"is unreachable: {cause}", Verdict.RETRY) from None
        raise failure(f"did not answer {request}: {cause}", verdict) from None
    reply = Reply(service, request, writing, response.status_code, response.headers, content or b"")
    if content is None:
        limits = f"{largest // 2**20} MiB and {timeout:g} s"
        raise reply.error(f"the reply did not end within {limits}", verdict, patience=2)
    if _ends_early(response):
        raise failure(f"did not answer {request}: the body was cut short", verdict)
    if 300 <= reply.status < 400:
        target = readable(reply.headers.get("Location", "").partition("?")[0])
        raise reply.error(f"a redirect to {target}, which is not followed; configure that address")
    return reply


def _drop_redirect_body(response: requests.Response, **_: Any) -> None:
    # Even when it does not follow a redirect, requests reads its body, without any bound.
    if response.is_redirect:
        response.close()


def _read(response: requests.Response, largest: int, timeout: float) -> bytes | None:
    """The body, or None if it is too long or too slow."""
    if response.is_redirect:
        return b""
    # The socket's timeout counts from the last byte, so a trickle would never trip it.
    expired = threading.Event()
    link = getattr(getattr(response.raw, "connection", None), "sock", None)

    def hang_up() -> None:
        expired.set()
        with contextlib.suppress(OSError, AttributeError, RuntimeError, ValueError):
            if link is not None:
                link.shutdown(socket.SHUT_RDWR)
            else:
                response.raw.shutdown()

    timer = threading.Timer(timeout, hang_up)
    timer.daemon = True
    timer.start()
    body = bytearray()
    try:
        for chunk in response.iter_content(2**16):
            body += chunk
            if len(body) > largest or expired.is_set():
                return None
    except requests.RequestException:
        if not expired.is_set():
            raise
    finally:
        timer.cancel()
    return None if expired.is_set() else bytes(body)


def _ends_early(response: requests.Response) -> bool:
    """Before version 2, urllib3 takes a closed connection for the end of any body."""
    return not response.is_redirect and bool(getattr(response.raw, "length_remaining", None))


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while len(chain) < 10 and (cause := chain[-1].__cause__ or chain[-1].__context__):
        chain.append(cause)
    return chain


def _root_cause(error: BaseException) -> str:
    """The operating system's words; those of requests and urllib3 quote the URL."""
    root = _causes(error)[-1]
    if isinstance(root, OSError) and not isinstance(root, requests.RequestException):
        # Under eventlet, the words are the constant's name, such as ECONNREFUSED.
        if root.errno and root.strerror == errno.errorcode.get(root.errno, ""):
            return os.strerror(root.errno)
        return readable(root.strerror or str(root))
    return type(root).__name__


def _refused_by_tls(error: BaseException) -> bool:
    """A failed handshake, as opposed to an established connection that broke."""
    for cause in _causes(error):
        # Both ssl and urllib3 raise a ValueError for a certificate that they do not accept.
        if isinstance(cause, ValueError):
            return True
        if isinstance(cause, ssl.SSLError):
            return type(cause) is ssl.SSLError and getattr(cause, "reason", "") in _TLS_REFUSALS
    return False


def _never_connected(error: BaseException) -> bool:
    kinds = (requests.ConnectTimeout, urllib3.exceptions.NewConnectionError)
    return any(isinstance(cause, kinds) for cause in _causes(error))
