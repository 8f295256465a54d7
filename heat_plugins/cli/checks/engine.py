"""The settings of heat-engine that long work on many machines depends on."""

import os

from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1 import loading, session
from oslo_config import cfg

from heat_plugins.cli.checks.finding import Check, Findings
from heat_plugins.cli.checks.site import RESTART, TIMEOUT, Site
from heat_plugins.core import http

#: oslo.messaging registers it only when a server starts.
_HEATS_POOL_SIZE = 64
_POOL = cfg.IntOpt(
    "executor_thread_pool_size", default=_HEATS_POOL_SIZE, deprecated_name="rpc_thread_pool_size"
)


def convergence(site: Site, check: Check) -> Findings:
    # Heat means to remove the option, and the legacy engine with it.
    if getattr(site.heat_options, "convergence_engine", True):
        yield check.ok("convergence is on")
    else:
        yield check.fail(
            "convergence is off, and the types need it",
            f"remove convergence_engine from [DEFAULT], and {RESTART}; "
            "heat-manage migrate_convergence_1 converts an existing stack",
        )


def thread_pool(site: Site, check: Check) -> Findings:
    conf, wanted = site.heat_options, site.args.in_progress
    conf.register_opt(_POOL)
    size = conf.executor_thread_pool_size
    workers = conf.num_engine_workers or max(4, os.cpu_count() or 1)
    detail = f"{size} threads x {workers} workers: {size * workers} resources in progress at once"
    enough = max(-(-wanted // workers), _HEATS_POOL_SIZE)
    remedy = f"set executor_thread_pool_size = {enough} or more in [DEFAULT], and {RESTART}"
    if size < 1:
        yield check.fail(f"executor_thread_pool_size is {size}", remedy)
    elif size * workers < wanted:
        yield check.warn(
            f"{detail}, fewer than {wanted}; beyond that every stack waits",
            f"{remedy}; or use OS::MAAS::DeploymentGroup, which takes one for all its machines",
        )
    else:
        yield check.ok(detail)


def trusts(site: Site, check: Check) -> Findings:
    conf = site.heat_options
    if conf.reauthentication_auth_method != "trusts":
        yield check.warn(
            "Heat does not renew tokens, so a stack that outlasts its user's token (an hour at "
            "most, by default) fails at its next call to Swift, Octavia or Nova",
            f"set reauthentication_auth_method = trusts in [DEFAULT], and {RESTART}",
        )
        return
    if getattr(conf, "deferred_auth_method", "trusts") != "trusts":
        yield check.fail(
            "deferred_auth_method = password leaves Heat no trust to renew tokens with",
            f"remove deferred_auth_method from [DEFAULT], and {RESTART}",
        )
        return
    remedy = (
        "give [trustee] an auth_type of password, with auth_url, username, password and "
        f"user_domain_name but no project, and {RESTART}"
    )
    if site.written.get("trustee", {}).keys() & {"project_name", "project_id"}:
        yield check.fail("[trustee] has a project, and a token cannot have a trust too", remedy)
        return
    loading.register_auth_conf_options(conf, "trustee")
    try:
        trustee = loading.load_auth_from_conf_options(conf, "trustee", trust_id=None)
        if trustee is None:
            yield check.fail("heat.conf names no trustee", remedy)
        else:
            trustee.get_token(session.Session(timeout=TIMEOUT, **site.tls("keystone")))
            yield check.ok("Heat renews tokens through trusts, and its trustee can log in")
    except keystone_errors.ClientException as error:
        yield check.fail(f"the trustee cannot log in: {http.readable(str(error))}", remedy)
