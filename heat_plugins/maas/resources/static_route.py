"""OS::MAAS::StaticRoute."""

from heat_plugins.maas.objects import directory as refs
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject


class StaticRoute(RegionObject):
    """A route that machines deployed on one subnet get to another."""

    TYPE_NAME = "OS::MAAS::StaticRoute"
    NOUN = "static route"
    ROUTE = "static-routes"
    KEY = ("source", "destination", "gateway_ip")
    FIELDS = {
        "source": fields.reference(refs.SUBNET, "The machines' subnet.", required=True),
        "destination": fields.reference(refs.SUBNET, "The subnet to reach.", required=True),
        "gateway_ip": fields.address("The router, in the source subnet.", required=True),
        "metric": fields.integer("The route's weight.", least=0, most=2**31 - 1, unset=0),
    }
