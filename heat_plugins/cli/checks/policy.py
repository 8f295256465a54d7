"""Whether Heat knows our policy rules, and what the operator's policy makes of them."""

import difflib
import importlib.metadata

from oslo_policy import policy

from heat_plugins import catalog
from heat_plugins.cli.checks.finding import Check, Findings
from heat_plugins.cli.checks.site import Site


def registration(site: Site, check: Check) -> Findings:
    try:
        catalog.register_rules()
        loaded = True
    except Exception:
        loaded = False
    (source,) = importlib.metadata.entry_points(group="oslo.policy.policies", name="heat")
    registered = {rule.name for rule in source.load()()}
    ours = {rule.name for rule in catalog.policy_rules()}
    if not loaded or ours - registered:
        yield check.fail(
            "this Heat does not take the policy rules, so the types are disabled",
            "use a version of Heat that this heat-plugins supports, or upgrade heat-plugins",
        )
        return

    enforcer = policy.Enforcer(site.conf)
    try:
        enforcer.load_rules()
    except (ValueError, AttributeError, TypeError):
        yield check.fail(
            f"the policy file {enforcer.policy_path}, or one in policy_dirs, is not valid",
            "make it a YAML mapping of quoted rule names to rules",
        )
        return
    changed = sorted(ours & enforcer.file_rules.keys())
    overrides = f"; the policy file sets {', '.join(changed)}" if changed else ""
    yield check.ok(f"{len(ours)} rules are registered{overrides}")

    families = ("resource_types:os::maas:", "maas:", "rackspace:")
    spellings = {name.lower(): name for name in ours}
    for name in sorted(enforcer.file_rules.keys() - registered):
        near = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0.95)
        if near or name.lower().startswith(families):
            yield check.warn(
                f"the policy rule {name} matches nothing, and so restricts nothing",
                f"spell it {spellings[near[0]]}" if near else "see policy.yaml.sample",
            )
