"""A template inside each of Heat's containers, as the ``template`` and ``files`` of a stack."""

import json

from heat_plugins.tests.harness.deployment.base import DEPLOYMENT
from heat_plugins.tests.harness.stack import hot

INNER = "inner.yaml"


def _around(template, kind, /, **properties):
    outer = {"type": kind, "properties": properties}
    return {"template": hot({"outer": outer}), "files": {INNER: template}}


def in_a_stack(template):
    return _around(template, "OS::Heat::Stack", template=json.dumps(template))


#: In each, the container is named ``outer``.
WRAPPERS = {
    "template": lambda it: _around(it, INNER),
    "Stack": in_a_stack,
    "ResourceGroup": lambda it: _around(
        it, "OS::Heat::ResourceGroup", resource_def={"type": INNER}
    ),
    "ResourceChain": lambda it: _around(it, "OS::Heat::ResourceChain", resources=[INNER]),
    "AutoScalingGroup": lambda it: _around(
        it, "OS::Heat::AutoScalingGroup", min_size=1, max_size=3, resource={"type": INNER}
    ),
}


def scaling_group(member, **options):
    """A group of Deployments with these properties, and the policies ``grow`` and ``shrink``."""

    def policy(change):
        properties = {
            "auto_scaling_group_id": {"get_resource": "outer"},
            "adjustment_type": "change_in_capacity",
            "scaling_adjustment": change,
        }
        return {"type": "OS::Heat::ScalingPolicy", "properties": properties}

    resource = {"type": DEPLOYMENT, "properties": member}
    properties = {"min_size": 1, "max_size": 10, "resource": resource} | options
    outer = {"type": "OS::Heat::AutoScalingGroup", "properties": properties}
    return hot({"outer": outer, "grow": policy(1), "shrink": policy(-1)})
