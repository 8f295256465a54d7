"""Whether the object store can carry signals."""

import re
from typing import Any

from keystoneauth1 import exceptions as keystone_errors

from heat_plugins.cli.checks.finding import Check, Finding, Findings
from heat_plugins.cli.checks.site import CREDENTIALS, TIMEOUT, Site
from heat_plugins.client import api
from heat_plugins.core import http
from heat_plugins.core.errors import PluginError

_PROXY = "in Swift's proxy-server.conf"
_UNTRIED = "no signal was tried"
_TRY = "run doctor with --send-signal"


def capabilities(site: Site, check: Check) -> Findings:
    from heat_plugins.swift.access import senders_interface
    from heat_plugins.swift.store import Store

    try:
        catalog = api.catalog(site.heat.adapter) if site.heat else None
    except PluginError:
        catalog = None
    if catalog is None or site.heat is None:
        yield check.skip("finding Swift needs credentials that Keystone accepts", CREDENTIALS)
        return
    conf = site.heat_options
    interface = site.client_option("swift", "endpoint_type")
    try:
        endpoint = catalog.url_for("object-store", interface, conf.region_name_for_services)
    except keystone_errors.CatalogException:
        yield check.warn(
            f"the catalog has no object-store endpoint ({interface}), so the OS::Swift types and "
            "ready_timeout cannot be used",
            "add Swift to the catalog, or correct endpoint_type in [clients_swift]",
        )
        return
    interface = senders_interface(conf)
    try:
        for_senders = catalog.url_for("object-store", interface, conf.region_name_for_services)
    except keystone_errors.CatalogException:
        for_senders = endpoint
    try:
        Store(for_senders, None)
        store = Store(endpoint, site.heat.adapter.session, site.tls("swift"), for_senders)
        with http.new_session() as session:
            reply = http.send(
                session,
                "GET",
                store.info_url,
                service="Swift",
                timeout=TIMEOUT,
                **site.tls("swift"),
            )
        if reply.status >= 500:
            raise reply.error(http.readable(reply.text))
        info = reply.json() if reply.ok else None
    except PluginError as error:
        yield check.fail(
            error, "see that Swift is up, and check its endpoint and ca_file in [clients_swift]"
        )
        return
    yield _advertised(check, info, tried=site.args.send_signal)
    if site.args.send_signal:
        yield _signal(Check("signal"), site, store, for_senders)


def _signal(check: Check, site: Site, store: Any, endpoint: str) -> Finding:
    from heat_plugins.cli.checks import signal

    try:
        signal.round_trip(store, site.tls("swift"))
    except PluginError as error:
        return check.fail(
            error,
            "mend what the store names, and see that you may create containers; machines send to "
            "its public endpoint, unless endpoint_type in [clients_swift] names another",
        )
    return check.ok(f"one was sent to {endpoint} and read back")


def _is_ceph(info: dict[str, Any]) -> bool:
    """Swift's versions are 2.x, and the gateway gives Ceph's."""
    core = info.get("swift")
    return isinstance(core, dict) and bool(re.match(r"[0-9]{2}\.", str(core.get("version"))))


def _advertised(check: Check, info: object, *, tried: bool) -> Finding:
    from heat_plugins.swift.handle import VERSIONING
    from heat_plugins.swift.inbox import DIGESTS

    untried = "" if tried else f"; {_UNTRIED}"
    if not isinstance(info, dict):
        return check.warn(
            "Swift hides /info, so handles do without object versioning, and simultaneous "
            "signals to one endpoint can be lost",
            f"set expose_info = true {_PROXY}",
        )
    if _is_ceph(info):
        detail = "it is Ceph's gateway, where simultaneous signals must be sent with curl_cli"
        return check.ok(detail) if tried else check.warn(detail + untried, _TRY)

    urls = info.get("tempurl")
    if not isinstance(urls, dict):
        return check.fail("Swift offers no temporary URLs", f"add tempurl to the pipeline {_PROXY}")
    if not {"PUT", "HEAD"} <= set(urls.get("methods", ("PUT", "HEAD"))):
        return check.fail(
            "temporary URLs do not allow both PUT and HEAD",
            f"add them to methods in [filter:tempurl] {_PROXY}",
        )
    if not set(DIGESTS) & set(urls.get("allowed_digests", DIGESTS)):
        return check.fail(
            f"temporary URLs allow none of {', '.join(DIGESTS)}",
            f"add {DIGESTS[0]} to allowed_digests in [filter:tempurl] {_PROXY}",
        )
    if VERSIONING not in info:
        return check.warn(
            "Swift has no object versioning, so simultaneous signals to a handle's endpoint can "
            f"be lost unless they are sent with curl_cli{untried}",
            f"set allow_object_versioning = true in [filter:versioned_writes] {_PROXY}",
        )
    return check.ok(f"it offers temporary URLs and object versioning{untried}")
