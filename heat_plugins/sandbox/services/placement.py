"""Placement, which Nova's scheduler asks for room."""

from collections.abc import Mapping

from heat_plugins.sandbox.service import ini
from heat_plugins.sandbox.services.compute_base import ComputePart


class Placement(ComputePart):
    name = "placement"
    service_type = "placement"
    modules = ("placement", "cheroot")

    def files(self) -> Mapping[str, str]:
        options = {"placement_database": self.database("placement")}
        return {"placement.conf": ini(self.common_options(), options)}
