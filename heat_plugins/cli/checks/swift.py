"""Whether the object store can carry signals."""

from keystoneauth1 import exceptions as keystone_errors

from heat_plugins.cli import cloud
from heat_plugins.cli.checks.finding import Check, Findings
from heat_plugins.cli.checks.site import CREDENTIALS, TIMEOUT, Site
from heat_plugins.core import http
from heat_plugins.core.errors import PluginError

_PROXY = "in Swift's proxy-server.conf"


def capabilities(site: Site, check: Check) -> Findings:
    from heat_plugins.swift.handle import VERSIONING
    from heat_plugins.swift.inbox import DIGESTS
    from heat_plugins.swift.store import Store

    try:
        catalog = cloud.catalog(site.heat.adapter) if site.heat else None
    except PluginError:
        catalog = None
    if catalog is None:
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
    try:
        Store(endpoint, None)
        with http.new_session() as session:
            url = f"{endpoint.rpartition('/v1/')[0]}/info"
            reply = http.send(
                session, "GET", url, service="Swift", timeout=TIMEOUT, **site.tls("swift")
            )
        if reply.status >= 500:
            raise reply.error(http.readable(reply.text))
        info = reply.json() if reply.ok else None
    except PluginError as error:
        yield check.fail(
            error, "see that Swift is up, and check its endpoint and ca_file in [clients_swift]"
        )
        return
    if not isinstance(info, dict):
        yield check.warn(
            "Swift hides /info, so handles do without object versioning, and simultaneous "
            "signals to one endpoint can be lost",
            f"set expose_info = true {_PROXY}",
        )
        return

    urls = info.get("tempurl")
    if not isinstance(urls, dict):
        yield check.fail("Swift offers no temporary URLs", f"add tempurl to the pipeline {_PROXY}")
    elif not {"PUT", "HEAD"} <= set(urls.get("methods", ("PUT", "HEAD"))):
        yield check.fail(
            "temporary URLs do not allow both PUT and HEAD",
            f"add them to methods in [filter:tempurl] {_PROXY}",
        )
    elif not set(DIGESTS) & set(urls.get("allowed_digests", DIGESTS)):
        yield check.fail(
            f"temporary URLs allow none of {', '.join(DIGESTS)}",
            f"add {DIGESTS[0]} to allowed_digests in [filter:tempurl] {_PROXY}",
        )
    elif VERSIONING not in info:
        yield check.warn(
            "Swift has no object versioning, so simultaneous signals to a handle's endpoint can "
            "be lost; those sent with curl_cli are safe",
            f"set allow_object_versioning = true in [filter:versioned_writes] {_PROXY}",
        )
    else:
        yield check.ok("it offers temporary URLs and object versioning")
