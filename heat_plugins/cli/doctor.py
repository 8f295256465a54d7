"""heat-plugins doctor"""

import argparse
import dataclasses
import functools
import logging
import re
import warnings
from collections.abc import Callable

from oslo_config import cfg

from heat_plugins.cli import arguments, output
from heat_plugins.cli.checks import (
    engine,
    installation,
    maas,
    patches,
    policy,
    rackspace,
    running,
    swift,
)
from heat_plugins.cli.checks.finding import Check, Finding, Findings, Result
from heat_plugins.cli.checks.site import Site
from heat_plugins.core import http
from heat_plugins.core.errors import PluginError
from heat_plugins.maas.config import section_name

Examination = Callable[[Site, Check], Findings]

OF_HEAT: dict[str, Examination] = {
    "heat version": installation.heat_version,
    "plugin path": installation.plugin_path,
    "client plugins": installation.client_plugins,
    "patches": patches.every_patch,
    "policy": policy.registration,
    "convergence": engine.convergence,
    "thread pool": engine.thread_pool,
    "trusts": engine.trusts,
    "running engine": running.types,
    "swift": swift.capabilities,
}


def configure(parser: argparse.ArgumentParser) -> None:
    for option, kind, default in (
        ("--config-file", "FILE", "/etc/heat/heat.conf"),
        ("--config-dir", "DIR", "/etc/heat/heat.conf.d"),
    ):
        parser.add_argument(
            option,
            action="append",
            metavar=kind,
            help=f"as heat-engine is given it; may be repeated (default: {default})",
        )
    parser.add_argument(
        "--in-progress",
        type=arguments.whole("a whole number", 1, 999_999),
        default=64,
        metavar="N",
        help="resources of one project to work on at once on this host (default: 64)",
    )
    parser.add_argument(
        "--send-signal",
        action="store_true",
        help="send a real signal through a temporary container in your project; on Ceph this sets "
        "the account's temporary URL key if it has none",
    )
    parser.add_argument("--strict", action="store_true", help="also fail on warn and skip")
    output.add_format_option(parser)
    arguments.add_cloud_option(parser)


def run(args: argparse.Namespace) -> int:
    # What Heat's libraries say as they load and fail would bury the findings.
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(record=True):
            findings = list(_examine(args))
    finally:
        logging.disable(logging.NOTSET)
    amiss = [finding for finding in findings if finding.result is not Result.OK]
    failed = any(args.strict or finding.result is Result.FAIL for finding in amiss)
    if args.format == "json":
        checks = [dataclasses.asdict(finding) for finding in findings]
        output.print_json({"ok": not failed, "checks": checks})
    else:
        _print_table(findings)
    return int(failed)


def _examine(args: argparse.Namespace) -> Findings:
    check = Check("heat.conf")
    try:
        site = Site(args)
    except PluginError as error:
        yield check.fail(
            error,
            "run this as Heat's user on an engine host, with the --config-file and --config-dir "
            "that heat-engine is given",
        )
        return
    yield check.ok(f"read {', '.join(map(str, site.files))}")
    regions: dict[str, Examination] = {
        section_name(name): functools.partial(maas.region, name) for name in maas.regions(site)
    }
    regions = regions or {"maas": maas.none}
    examinations = OF_HEAT | regions
    examinations["rackspace"] = rackspace.account
    for name, examination in examinations.items():
        yield from _guarded(examination, site, Check(name))


def _guarded(examination: Examination, site: Site, check: Check) -> Findings:
    """A check that breaks down is a failure, and the others still run."""
    try:
        yield from examination(site, check)
    except cfg.NoSuchOptError:
        # The error quotes what follows the dollar sign, which may be part of a password.
        yield check.fail("a value in heat.conf has a $ that names no option", "write it as $$")
    except cfg.Error as error:
        option = re.search(r"for option (\w+)", str(error))
        detail = f"the value of {option[1] if option else 'an option'} in heat.conf is not valid"
        yield check.fail(detail, "correct it; the sample configuration gives its type and range")
    except ImportError as error:
        yield check.fail(error, "install heat-plugins with pip, beside Heat, and run pip check")
    except Exception as error:
        known = isinstance(error, PluginError | OSError)
        said = http.readable(str(error)) if known else f"it broke down ({type(error).__name__})"
        yield check.fail(
            said, "mend any failure above, and see that each address and file is right"
        )


def _print_table(findings: list[Finding]) -> None:
    rows = []
    for finding in findings:
        rows.append((finding.result.upper(), finding.check, finding.detail))
        if finding.remedy:
            rows.append(("", "", f"Remedy: {finding.remedy}"))
    output.print_table(("RESULT", "CHECK", "DETAIL"), rows)
