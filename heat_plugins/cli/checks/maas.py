"""Each MAAS of heat.conf: its section, TLS, version, clock, key and rights."""

import dataclasses
import re
import urllib.parse
from typing import Any

from heat_plugins.cli.checks.finding import Check, Finding, Findings
from heat_plugins.cli.checks.site import RESTART, TIMEOUT, Site
from heat_plugins.core import http, retry
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.maas import config
from heat_plugins.maas.api.client import Maas, Settings

#: Before 3.0 MAAS has no workload annotations.
OLDEST = (3, 0)
TESTED = ((3, 4), (3, 5), (3, 6), (3, 7))
#: The age in seconds at which MAAS refuses a signed request, and the difference that we warn of.
FATAL_SKEW, WORRYING_SKEW = 300, 60


def regions(site: Site) -> list[str | None]:
    """Also those without a url, which the engine passes over in silence."""
    named = sorted(name.removeprefix("maas:") for name in site.written if name.startswith("maas:"))
    return [None, *named] if site.written.get("maas") else [*named]


def none(site: Site, check: Check) -> Findings:
    yield check.warn(
        "heat.conf names no MAAS, so the OS::MAAS types cannot be used",
        f"add a section [maas] with url and api_key_file, and {RESTART}",
    )


def region(name: str | None, site: Site, check: Check) -> Findings:
    def part(what: str) -> Check:
        return Check(f"{check.name} {what}")

    try:
        settings = dataclasses.replace(config.settings(name, site.conf), request_timeout=TIMEOUT)
        maas = Maas(settings)
        grants = config.pools_by_project(name, site.conf)
    except PluginError as error:
        yield check.fail(error, f"correct [{check.name}] as in heat-plugins.conf.sample")
        return
    yield from site.review(check, check.name, config.OPTIONS)
    try:
        reply = retry.read(lambda: _ask_version(settings))
    except RemoteError as error:
        if isinstance(error, http.TlsFailure):
            yield part("tls").fail(
                error,
                f"set ca_file in {settings.source} to the CA of MAAS's certificate, and use "
                "the scheme, port and host name in url that the certificate is served for",
            )
        else:
            yield check.fail(
                error, f"see that MAAS is up, and that url in {settings.source} ends in /MAAS"
            )
        return
    yield _tls(part("tls"), settings)
    yield _version(part("version"), reply.json()["version"])
    yield _clock(part("clock"), http.clock_skew(reply.headers))
    try:
        user = retry.read(lambda: maas.get("users", op="whoami"))
    except RemoteError as error:
        yield part("key").fail(
            error,
            "use a key that `maas apikey --username NAME` prints on the region controller, and "
            "synchronise the clocks with NTP",
        )
        return
    yield part("key").ok(f"accepted, as the MAAS user {user['username']}")
    yield _rights(part("rights"), user)
    yield from _deploy_key(part("deploy key"), maas, user)
    yield from _erasing(part("erasing"), maas)
    if grants:
        yield from _pools(part("pools"), maas, grants)


def _ask_version(settings: Settings) -> http.Reply:
    """Unsigned, so that a bad key or a wrong clock does not hide the rest."""
    with http.new_session() as session:
        reply = http.send(
            session,
            "GET",
            f"{settings.root}/api/2.0/version/",
            service="MAAS",
            timeout=TIMEOUT,
            verify=settings.verify,
        )
    if not reply.ok:
        raise reply.error(http.readable(reply.text))
    if not isinstance(body := reply.json(), dict) or "version" not in body:
        raise reply.garbled()
    return reply


def _tls(check: Check, settings: Settings) -> Finding:
    url = urllib.parse.urlsplit(settings.url)
    if url.scheme == "https" and not settings.insecure:
        return check.ok(f"the certificate of {url.netloc} is verified")
    if url.scheme == "https":
        return check.warn(
            "the certificate is not verified, so anyone on the path can take the key",
            f"replace insecure by ca_file in {settings.source}",
        )
    if url.hostname in ("127.0.0.1", "::1", "localhost"):
        return check.ok(f"none, but {url.netloc} is on loopback")
    return check.warn(
        f"every request carries the key to {url.netloc} in clear text",
        f"turn on TLS in MAAS, and use its https address in {settings.source}",
    )


def _version(check: Check, text: object) -> Finding:
    match = re.match(r"([0-9]{1,3})\.([0-9]{1,3})", str(text))
    release = (int(match[1]), int(match[2])) if match else None
    tested = " to ".join(f"{major}.{minor}" for major, minor in (TESTED[0], TESTED[-1]))
    if release in TESTED:
        return check.ok(f"MAAS {text}")
    if release and release < OLDEST:
        return check.fail(f"MAAS {text} has no workload annotations", f"upgrade MAAS to {tested}")
    return check.warn(
        f"MAAS {text or 'of an unknown version'} is not one whose API the client follows",
        f"use MAAS {tested}, or first try your templates on spare machines",
    )


def _clock(check: Check, skew: float | None) -> Finding:
    if skew is None:
        return check.skip("MAAS's reply has no date", "compare the two hosts' clocks by hand")
    detail = f"MAAS is {abs(skew):.0f} s {'ahead of' if skew > 0 else 'behind'} this host"
    if abs(skew) < WORRYING_SKEW:
        return check.ok(detail)
    report = check.fail if skew >= FATAL_SKEW else check.warn
    return report(
        f"{detail}; it refuses a request that seems {FATAL_SKEW} s old", "run NTP on both"
    )


def _rights(check: Check, user: dict[str, Any]) -> Finding:
    if user.get("is_superuser"):
        return check.ok("an administrator")
    return check.warn(
        "not an administrator: it can deploy, but cannot enlist machines or change interfaces, "
        "storage or the region's objects",
        "use an administrator's key, unless deploying is all that you need",
    )


def _deploy_key(check: Check, maas: Maas, main_user: dict[str, Any]) -> Findings:
    remedy = (
        "make a MAAS user who is no administrator, and name a file with that user's key in "
        f"deploy_key_file of {maas.settings.source}"
    )
    try:
        user = retry.read(maas.check_deploy_key)
    except PluginError as error:
        yield check.fail(error, f"keep an administrator's key as the API key; {remedy}")
        return
    if (user or main_user).get("is_superuser"):
        yield check.warn(
            "an administrator deploys, which costs MAAS twice the work, and MAAS would not stop "
            "the release of another user's machine",
            remedy,
        )
    elif user:
        yield check.ok(f"the ordinary MAAS user {user['username']} deploys")


def _erasing(check: Check, maas: Maas) -> Findings:
    setting = "enable_disk_erasing_on_release"
    if retry.read(lambda: maas.get_config(setting)):
        yield check.warn(
            f"{setting} is on: MAAS erases at every release, in its own way whatever a template's "
            "release says, and twice where a deployment has interfaces",
            "keep it only if MAAS has other users too; erase_shared_pools already erases the "
            "machines of project_pools, and a template's release can ask for more",
        )


def _pools(check: Check, maas: Maas, grants: dict[str, frozenset[str]]) -> Findings:
    existing = {pool["name"] for pool in retry.read(lambda: maas.get("resourcepools"))}
    granted = {pool for pools in grants.values() for pool in pools}
    if missing := sorted(granted - existing):
        yield check.warn(
            f"project_pools names pools that MAAS does not have: {', '.join(missing)}",
            f"create them, or use those that it has: {', '.join(sorted(existing))}",
        )
    if names := sorted(it for it in grants if not re.fullmatch("[0-9a-f-]{32,64}", it)):
        yield check.warn(
            f"project_pools takes project ids, and these look like names: {', '.join(names)}",
            "use what `openstack project show -f value -c id NAME` prints",
        )
    if not missing and not names:
        yield check.ok(f"MAAS has the pools of project_pools: {', '.join(sorted(granted))}")
