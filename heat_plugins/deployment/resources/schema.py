"""The properties that a Deployment and a DeploymentGroup share, and what they may hold."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from heat_plugins.core import schema
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.fleet import movable
from heat_plugins.core.ownership import IfExists
from heat_plugins.core.properties import Properties
from heat_plugins.deployment.plan import erasing, user_data
from heat_plugins.deployment.plan.machine_spec import INSTALLED, MachineSpec
from heat_plugins.deployment.plan.placeholders import Measure
from heat_plugins.deployment.plan.spec import OnChange
from heat_plugins.deployment.plan.user_data import PLACEHOLDERS
from heat_plugins.deployment.resources import fleet_schema
from heat_plugins.loadbalancer import membership
from heat_plugins.maas import provenance
from heat_plugins.maas.network import plan as network
from heat_plugins.maas.network import spec as network_spec
from heat_plugins.maas.network.properties import INTERFACES
from heat_plugins.maas.resource import IF_EXISTS, REGION

MOST_ANNOTATIONS = 100
_PART_OF_USER_DATA = ("user_data_encoding", "placeholders")
_PRODUCT_KEY = re.compile("([A-Za-z0-9]{5}-){4}[A-Za-z0-9]{5}")


def _names(description: str) -> Any:
    return schema.listing(description, schema.text(longest=255), most=100)


CONSTRAINTS = {
    "arch": schema.text("Architecture, such as amd64 or arm64/generic.", longest=255),
    "cpu_count": schema.integer("At least this many cores.", least=1),
    "memory": schema.integer("At least this much memory, in MiB.", least=1),
    "tags": _names("All of these tags."),
    "not_tags": _names("None of these tags."),
    "zone": schema.text("In this zone.", longest=255),
    "not_in_zone": _names("In none of these zones."),
    "pool": schema.text("In this resource pool.", longest=255),
    "not_in_pool": _names("In none of these resource pools."),
    "fabrics": _names("Connected to these fabrics."),
    "subnets": _names("Linked to these subnets, by CIDR or a specifier such as name:storage."),
    "storage": schema.text(
        "Disks in MAAS's notation, root disk first, in GB: root:100(ssd),data:900."
    ),
    "interfaces": schema.text("Interfaces in MAAS's notation: san:space=storage."),
}

RELEASE = {
    "erase": schema.boolean("Overwrite the disks.", default=False),
    "secure_erase": schema.boolean("Erase with the disks' own secure erase.", default=False),
    "quick_erase": schema.boolean("Erase only the start and end of each disk.", default=False),
    "scripts": _names("Names of release scripts to run."),
    "when": schema.text(
        "ALWAYS erases and runs the scripts at every release. FINAL does so only when the machine "
        "leaves, and not before a reinstall.",
        choices=[erasing.ALWAYS, erasing.FINAL],
        default=erasing.ALWAYS,
    ),
    "on_failure": schema.text(
        "If MAAS cannot release or erase the machine: FAIL, or ABANDON it as it is, still "
        "allocated, and go on.",
        choices=["FAIL", "ABANDON"],
        default="FAIL",
    ),
}

PROPERTIES = {
    "region": REGION,
    "constraints": schema.mapping(
        "What a machine must have to be allocated, whether it is picked or named. They do not "
        "apply to one that is held already.",
        CONSTRAINTS,
    ),
    "distro_series": schema.text(
        "The image, such as noble, 24.04 or custom/rocky9. Default: MAAS's.",
        blank=True,
        longest=255,
    ),
    "hwe_kernel": schema.text(
        "The kernel, such as hwe-24.04. Default: MAAS's.", blank=True, longest=255
    ),
    "user_data": schema.text(
        "For cloud-init: text, or a software config's id, at most 1 MiB. It may hold %index%, "
        "%hostname%, %system_id%, %signal_url% and a member's vars as %name%.",
        longest=None,
    ),
    "user_data_encoding": schema.text(
        "With base64 the machine gets the decoded bytes, in which no placeholder is filled in.",
        choices=["text", "base64"],
        default="text",
    ),
    "placeholders": schema.listing(
        "The built-in %names% that are filled in. The others stay as they are written.",
        schema.text(choices=[*PLACEHOLDERS, *(f"%{it}%" for it in PLACEHOLDERS)]),
        most=2 * len(PLACEHOLDERS),
        default=list(PLACEHOLDERS),
    ),
    "enable_hw_sync": schema.boolean(
        "Have the machine report changes of its hardware to MAAS. Only for Linux.", default=False
    ),
    "enable_kernel_crash_dump": schema.boolean(
        "Reserve memory for a crash kernel, where MAAS finds the machine large enough. It needs "
        "MAAS 3.6. Default: MAAS's."
    ),
    "license_key": schema.text(
        "A Windows product key. Give it through a hidden parameter.", blank=True
    ),
    "bridge_all": schema.boolean(
        "Put a bridge on each configured interface until the machine is released.", default=False
    ),
    "ephemeral": schema.boolean("Run the image in memory, leaving the disks alone.", default=False),
    "interfaces": INTERFACES,
    "address_subnet": schema.text(
        "The subnet (CIDR, name or id) whose address is first_address.", longest=255
    ),
    "annotations": schema.mapping(
        "Workload annotations. A key is letters, digits, - and _; heat- is reserved."
    ),
    "release": schema.mapping(
        "How an installed machine is released, on delete and before a reinstall.", RELEASE
    ),
    "attempts": schema.integer(
        "Installs to try in one action: each on another machine, unless the machine is named.",
        least=1,
        most=10,
        default=1,
    ),
    "ready_timeout": schema.integer(
        "A machine is complete only once it has signalled to its %signal_url%, within this many "
        "seconds of being deployed.",
        least=1,
        most=43200,
    ),
    "load_balancers": schema.listing(
        "A machine's first_address joins these when it is complete, and drains and leaves "
        "before the machine is released, reinstalled or suspended.",
        membership.TARGET,
        most=20,
    ),
    "on_change": schema.text(
        "What a change of the image, the user data, interfaces or an option of the install does. "
        "REFUSE fails the update and touches nothing; REDEPLOY reinstalls the machine; REPLACE "
        "installs another and then releases this one; IGNORE applies it to later installs only.",
        choices=[choice.value for choice in OnChange],
        default=OnChange.REFUSE.value,
    ),
    "ignore_changes": schema.listing(
        "Properties whose changes only later installs get. The others follow on_change.",
        schema.text(choices=[it for it in INSTALLED if it not in _PART_OF_USER_DATA]),
        most=len(INSTALLED),
    ),
    "moved_from": movable.PROPERTY,
    "protect": schema.boolean(
        "Refuse whatever would wipe or release a machine, delete included, and lock the machines "
        "in MAAS. Only an update that wipes nothing lifts it.",
        default=False,
    ),
    **fleet_schema.PROPERTIES,
    "if_exists": IF_EXISTS,
    "deployed_only": schema.boolean(
        "While if_exists is ADOPT, refuse a named machine that is Ready instead of installing it.",
        default=False,
    ),
    "timeout": schema.integer(
        "Seconds that each machine may take to deploy, release or apply a config. Default: the "
        "stack's timeout.",
        least=1,
    ),
}


def vet(props: Properties, naming: str) -> None:
    """``naming`` is the property that names machines. Values that are not known are absent."""
    if props.get(naming) is not None:
        if props.get("on_change") == OnChange.REPLACE:
            raise InvalidProperty("on_change", f"REPLACE picks a machine, and {naming} names it")
    elif naming in props and props.get("if_exists", IfExists.FAIL) != IfExists.FAIL:
        raise InvalidProperty("if_exists", f"it applies to machines that {naming} names")
    if {"user_data", "user_data_encoding"} <= props.keys():
        user_data.vet(props)
    if props.get("bridge_all") and props.get("interfaces"):
        raise InvalidProperty("bridge_all", "with interfaces, list the bridges there instead")
    if (key := props.get("license_key")) and not _PRODUCT_KEY.fullmatch(key):
        raise InvalidProperty("license_key", "must be five groups of five letters and digits")
    fleet_schema.vet(props, naming)
    annotations(props.get("annotations"))
    network.vet(props.get("interfaces"))
    for script in (props.get("release") or {}).get("scripts") or []:
        if "," in script:
            raise InvalidProperty("release", f"{script!r} has a comma; list each script by itself")
    for index, target in enumerate(props.get("load_balancers") or []):
        try:
            membership.vet_target(target)
        except InvalidProperty as error:
            raise InvalidProperty(f"load_balancers[{index}]", str(error)) from None


def vet_members(props: Properties, variables: Iterable[Mapping[str, str]]) -> None:
    """Check each member's user data and interfaces as they are with its placeholders filled in."""
    texts = {
        "user_data": user_data.fillable(props),
        "interfaces": json.dumps(props.get("interfaces")),
    }
    measures = {name: Measure(text) for name, text in texts.items() if "%" in text}
    holders: dict[str, int] = {}
    addresses: list[str] = []
    for index, each in enumerate(variables):
        for name, measure in measures.items():
            if (size := measure.at_most(index, each)) > user_data.LARGEST:
                raise InvalidProperty(
                    name,
                    f"can be {size} bytes with its placeholders filled in; the limit is "
                    f"{user_data.LARGEST}",
                )
        if props.get("interfaces"):
            wanted = MachineSpec(props, index, each)
            # Without placeholders they are the same for every member.
            if not index or "interfaces" in measures:
                network_spec.parse(wanted.interfaces(None))
                addresses = wanted.static_addresses()
            for address in addresses:
                if holders.setdefault(address, index) != index:
                    cause = f"two members would have the address {address}"
                    raise InvalidProperty("interfaces", cause)


def annotations(given: Mapping[str, Any] | None) -> dict[str, str]:
    given = given or {}
    if len(given) > MOST_ANNOTATIONS:
        raise InvalidProperty("annotations", f"the limit is {MOST_ANNOTATIONS}")
    for key in given:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,100}", str(key)):
            cause = "must be 1 to 100 letters, digits, - and _"
            raise InvalidProperty("annotations", f"the key {key!r} {cause}")
        # MAAS takes "op" for the name of the operation, and drops it.
        if str(key).startswith(provenance.PREFIX) or key == "op":
            raise InvalidProperty("annotations", f"the key {key!r} is reserved")
    return {str(key): as_text("annotations", key, value) for key, value in given.items()}


def as_text(name: str, key: str, value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise InvalidProperty(name, f"the value of {key!r} must be text or a number")
    if len(str(value)) > schema.LONGEST_TEXT:
        raise InvalidProperty(
            name, f"the value of {key!r} is over {schema.LONGEST_TEXT} characters"
        )
    return str(value)
