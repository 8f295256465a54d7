"""Whether this Heat has what the types and each patch rely on. Nothing is patched here."""

import importlib.util

from heat_plugins import catalog
from heat_plugins.cli.checks.finding import Check, Findings
from heat_plugins.cli.checks.site import Site
from heat_plugins.patch_table import PATCHES

_REMEDY = "upgrade heat-plugins, or go back to a version of Heat that it has been tested on"


def every_patch(site: Site, check: Check) -> Findings:
    _choose_threads()
    for module, error in catalog.load()[1].items():
        yield check.fail(
            f"{module} does not load, so its types are off: {error!r}",
            f"run pip check, or {_REMEDY}",
        )
    for patch in PATCHES:
        own = Check(f"patch {patch.name}")
        if not patch.applies:
            yield own.ok("This Heat does not need it.")
        elif not (why := patch.lack()):
            yield own.ok(patch.does)
        else:
            report = own.warn if patch.without else own.fail
            yield report(f"{why}. {patch.loss}", _REMEDY)


def _choose_threads() -> None:
    """Heat's engine imports eventlet unless it is told not to, as heat-engine 27 does."""
    if importlib.util.find_spec("eventlet") is None:
        from oslo_service import backend

        backend.init_backend(backend.BackendType.THREADING)
