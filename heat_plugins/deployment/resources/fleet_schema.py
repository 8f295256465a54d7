"""The properties for running a fleet: careful rolls, hooks, configs, placement and repair."""

from heat_plugins.core import schema
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.properties import Properties
from heat_plugins.deployment.hooks import before_release, boot, software_config

DAY = 86400
MOST_CANARIES = 1000


PROPERTIES = {
    **software_config.PROPERTIES,
    **before_release.PROPERTIES,
    **boot.PROPERTIES,
    "repair": schema.mapping(
        "What `heat-plugins supervise` has done about a machine that is unhealthy by MAAS's "
        "status, its power or a balancer's monitor.",
        {
            "after": schema.integer(
                "Seconds for which it must have been unhealthy.", least=0, most=DAY, default=300
            ),
            "max_unhealthy": schema.integer(
                "Nothing is done while more than this many are unhealthy. For a Deployment, "
                "all those with repair in the root stack count.",
                least=1,
                default=1,
            ),
            "steps": schema.listing(
                "Each is tried once, in turn, after twice the wait of the one before.",
                schema.text(choices=["REBOOT", "REINSTALL", "REPLACE"]),
                most=10,
                default=["REBOOT"],
            ),
        },
    ),
    "failed_machines": schema.text(
        "A machine that is given up on is released. MARK_BROKEN also marks it so, with the "
        "reason, and then nobody picks it again.",
        choices=["RELEASE", "MARK_BROKEN"],
        default="RELEASE",
    ),
}

GROUP_PROPERTIES = {
    "spread": schema.text(
        "ZONE keeps the members as even across zones as the free machines allow, when the group "
        "grows, shrinks and replaces. No working member is moved for it.",
        choices=["NONE", "ZONE"],
        default="NONE",
    ),
    "rolling_update": schema.mapping(
        "How carefully a change of the install or of software_configs, or a request, reaches the "
        "members.",
        {
            "canary": schema.integer(
                "So many go first. Then the update waits for `heat-plugins stack continue`; with "
                "pause_time, only that long.",
                least=0,
                most=MOST_CANARIES,
                default=0,
            ),
            "pause_time": schema.integer(
                "Seconds for which a member that is back in service keeps its place among "
                "max_in_flight, and must stay healthy.",
                least=0,
                most=DAY,
                default=0,
            ),
            "by_zone": schema.boolean("One zone ends before the next begins.", default=False),
            "health_timeout": schema.integer(
                "A member is in service only once each balancer's monitor says ONLINE, within "
                "this many seconds, and has had the time to find otherwise.",
                least=1,
                most=DAY,
            ),
        },
    ),
}


def vet(props: Properties, naming: str) -> None:
    """Values that are not known yet are absent."""
    if not props.get("software_config_transport", True):
        users = {
            "software_configs": props.get("software_configs"),
            "before_release.config": (props.get("before_release") or {}).get("config"),
        }
        for name in filter(users.get, users):
            raise InvalidProperty(name, "it needs software_config_transport: POLL_TEMP_URL")
    if (props.get("rolling_update") or {}).get("health_timeout") and not props.get(
        "load_balancers", True
    ):
        raise InvalidProperty("rolling_update.health_timeout", "there is no load balancer to ask")
    if props.get(naming) is not None:
        if props.get("spread") == "ZONE":
            raise InvalidProperty("spread", f"it picks machines, and {naming} names them")
        if "REPLACE" in (props.get("repair") or {}).get("steps", ()):
            raise InvalidProperty("repair.steps", f"REPLACE picks a machine, and {naming} names it")
