"""The schemas of an interface and of a link."""

from heat_plugins.core import schema
from heat_plugins.maas.api.models import (
    AUTO,
    DHCP,
    LARGEST_VID,
    LEAST_MTU,
    LINK_UP,
    MOST_MTU,
    STATIC,
)
from heat_plugins.maas.network.spec import BOND, BRIDGE, PHYSICAL, VLAN

LINK = {
    "subnet": schema.text("The subnet's CIDR, name or id. AUTO and STATIC need one.", longest=255),
    "mode": schema.text(
        "AUTO: MAAS picks an address at each deployment. STATIC: a fixed address. DHCP: the "
        "machine asks for one. LINK_UP: up, without an address.",
        choices=[AUTO, DHCP, STATIC, LINK_UP],
        default=AUTO,
    ),
    "ip_address": schema.text("The address of a STATIC link. Default: a free one.", longest=255),
    "default_gateway": schema.boolean(
        "Make this subnet's gateway the machine's default route. For AUTO and STATIC.",
        default=False,
    ),
}

_OPTIONS = {
    "bond_mode": schema.text(
        "The bonding mode. MAAS's default is balance-rr.",
        choices=[
            "balance-rr",
            "active-backup",
            "balance-xor",
            "broadcast",
            "802.3ad",
            "balance-tlb",
            "balance-alb",
        ],
    ),
    "bond_miimon": schema.integer("Milliseconds between a bond's link checks.", least=0),
    "bond_downdelay": schema.integer("Milliseconds before a failed member is dropped.", least=0),
    "bond_updelay": schema.integer("Milliseconds before a recovered member is used.", least=0),
    "bond_lacp_rate": schema.text("How often LACP packets are sent.", choices=["fast", "slow"]),
    "bond_xmit_hash_policy": schema.text(
        "How a bond picks the member for a packet.",
        choices=["layer2", "layer2+3", "layer3+4", "encap2+3", "encap3+4"],
    ),
    "bond_num_grat_arp": schema.integer("Announcements after a failover.", least=0, most=255),
    "bridge_type": schema.text("The kind of bridge.", choices=["standard", "ovs"]),
    "bridge_stp": schema.boolean("Whether a bridge runs the spanning tree protocol."),
    "bridge_fd": schema.integer("A bridge's forward delay, in seconds.", least=0),
}
_INTERFACE = {
    "name": schema.text(
        "The interface's name. A physical interface that is found by mac is renamed to it. A VLAN "
        "interface's default is PARENT.VID.",
        longest=255,
    ),
    "type": schema.text(
        "A physical interface must exist; the others are made.",
        choices=[PHYSICAL, BOND, BRIDGE, VLAN],
        default=PHYSICAL,
    ),
    "mac": schema.text(
        "Which physical interface, or the address to give a new bond or bridge.", longest=255
    ),
    "parents": schema.listing(
        "A bond's members, or the one interface under a bridge or VLAN, by name or MAC address.",
        schema.text(longest=255),
        most=64,
    ),
    # Text, so that they can hold a placeholder.
    "vid": schema.text(f"A VLAN interface's tag, 1 to {LARGEST_VID}.", longest=255),
    "mtu": schema.text(f"The MTU, {LEAST_MTU} to {MOST_MTU}.", longest=255),
    "accept_ra": schema.boolean("Whether to accept IPv6 router advertisements."),
    "tags": schema.listing("Exactly these tags.", schema.text(longest=255), most=64),
    "links": schema.listing(
        "Exactly these links; none if left out.", schema.mapping(keys=LINK), most=256
    ),
    **_OPTIONS,
}
INTERFACES = schema.listing(
    "Interfaces to set up before the install, and to put back after the release. A listed "
    "interface gets exactly its links, and moves to their VLAN; others are left alone. The MAAS "
    "key must be an admin's.",
    schema.mapping(keys=_INTERFACE),
    most=256,
)
