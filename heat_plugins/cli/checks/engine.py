"""The settings of heat-engine that long work on many machines depends on."""

import os

from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1 import loading, session
from oslo_config import cfg

from heat_plugins.cli.checks.finding import Check, Findings
from heat_plugins.cli.checks.site import RESTART, TIMEOUT, Site
from heat_plugins.core import http
from heat_plugins.core.engine import options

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
    bound = options.threads_per_project(conf)
    yield from site.review(check, options.SECTION, options.OPTIONS)
    detail = (
        f"{bound} threads x {workers} workers: {bound * workers} resources of one project in "
        f"progress at once, beside Heat's pool of {size}"
    )
    if size < 1:
        yield check.fail(
            f"executor_thread_pool_size is {size}",
            f"remove it from [DEFAULT], or set it to {_HEATS_POOL_SIZE} or more, and {RESTART}",
        )
    elif bound * workers < wanted:
        yield check.warn(
            f"{detail}; that is fewer than {wanted}, and the rest wait their turn",
            f"set threads_per_project = {-(-wanted // workers)} or more in [{options.SECTION}], "
            f"and {RESTART}; or use OS::MAAS::DeploymentGroup, which takes one thread in all",
        )
    else:
        yield check.ok(detail)


def trusts(site: Site, check: Check) -> Findings:
    conf = site.heat_options
    if conf.reauthentication_auth_method == "trusts":
        yield check.warn(
            "reauthentication_auth_method = trusts is not needed, and breaks Heat for everyone: "
            "stack adopt becomes a create and leaks the machines, OS::Heat::Stack gets 403, and an "
            "admin's update of another project's stack gets 404",
            f"remove reauthentication_auth_method from [DEFAULT], and {RESTART}",
        )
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
            yield check.ok("the trustee can log in, so work goes on when a token expires")
    except keystone_errors.ClientException as error:
        yield check.fail(f"the trustee cannot log in: {http.readable(str(error))}", remedy)
