"""The panel's entry in Horizon's menu."""

import horizon

from heat_plugins.dashboard import stock


class Fleets(horizon.Panel):
    name = "Fleets"
    slug = "fleets"
    permissions = ("openstack.services.orchestration",)


stock.start_from_present_values()
