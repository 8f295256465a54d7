"""Has heat-dashboard's Change Stack Template start from the stack's values.

By itself it fills in the template's defaults and sends them all, which Heat cannot tell from an
edit: one click would put a fleet's size and image back to what the template's author chose.
"""

import functools
from typing import Any

from django.apps import apps
from oslo_utils import strutils


def start_from_present_values() -> None:
    if not apps.is_installed("heat_dashboard"):
        return
    from heat_dashboard.content.stacks.forms import EditStackForm

    build = EditStackForm._build_parameter_fields

    @functools.wraps(build)
    def build_from_stack(form: Any, validation: dict[str, Any]) -> None:
        build(form, validation)
        present = form.initial["stack"].parameters
        for name, schema in validation.get("Parameters", {}).items():
            field = form.fields.get(form.param_prefix + name)
            # "Value" comes from an environment that the user has just given.
            if field is None or name not in present or "Value" in schema:
                continue
            if strutils.bool_from_string(schema.get("NoEcho")):
                field.initial, field.required = None, True
            elif schema["Type"] == "Boolean":
                field.initial = strutils.bool_from_string(present[name])
            else:
                field.initial = present[name]

    EditStackForm._build_parameter_fields = build_from_stack
