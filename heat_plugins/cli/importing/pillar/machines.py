"""A pillar's machines: a Machine for each, and a Deployment on it."""

import re
from typing import Any

from heat_plugins.cli.importing import vetting
from heat_plugins.cli.importing.draft import OnlyWith, Parameter, Place, present
from heat_plugins.cli.importing.pillar import disks, interfaces
from heat_plugins.cli.importing.pillar.conversion import Conversion
from heat_plugins.cli.importing.pillar.entry import Entry
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.deployment.resources.deployment import Deployment
from heat_plugins.maas.enlistment.settings import Settings
from heat_plugins.maas.resources.machine import MaasMachine

_RENAMED = {
    "power_password": "power_pass",
    "power_nova_id": "nova_id",
    **{f"power_os_{key}": f"os_{key}" for key in ("tenantname", "username", "password", "authurl")},
}


def convert(job: Conversion, region: Entry) -> None:
    hidden = []
    for entry in region["machines"].entries():
        hostname, mac = entry.key.strip(), _boot_mac(job, entry)
        job.once(entry, "hostname", hostname.partition(".")[0].lower())
        job.once(entry, "MAC address", mac)
        given = {
            "hostname": hostname,
            "architecture": entry["architecture"].text(),
            "pxe_mac": mac,
            **_power(job, entry),
            "storage": disks.storage(job, entry["disk_layout"]),
        }
        try:
            Settings.parse(vetting.literal(given))
        except InvalidProperty as error:
            raise entry.refuse(str(error)) from None
        machine = job.add(entry, MaasMachine, hostname, given, place=Place())
        hidden += [each.name for each in machine.parameters()]
        if job.deploy:
            given = {
                "machine": machine.link(hostname),
                "distro_series": entry["distro_series"].text(),
                "hwe_kernel": entry["hwe_kernel"].text(),
                "interfaces": interfaces.convert(job, entry, mac),
            }
            job.add(entry, Deployment, hostname, given, place=Place())
        else:
            for key in ("distro_series", "hwe_kernel", "interface", "interfaces"):
                job.skip(entry[key], "it belongs to a Deployment, and --no-deploy was given")
    if hidden:
        job.draft.note(
            region["machines"],
            f"power secrets are hidden parameters, such as {hidden[0]}; only a machine that MAAS "
            "does not have yet needs its own",
        )


def _boot_mac(job: Conversion, entry: Entry) -> str:
    listed = entry["pxe_interface_mac"].items()
    candidates = [*filter(None, [entry["interface"]["mac"]]), *listed]
    if not candidates:
        raise entry["pxe_interface_mac"].refuse("is needed, or interface:mac")
    mac = candidates[0].mac()
    for other in candidates[1:]:
        if other.mac() != mac:
            job.skip(other, f"the machine is enlisted by {mac}, and commissioning finds the rest")
    return mac


def _power(job: Conversion, machine: Entry) -> dict[str, Any]:
    entry = machine["power_parameters"]
    inner, outer = entry["power_type"].text(), machine["power_type"].text()
    if inner and outer and inner != outer:
        job.draft.skip(machine["power_type"], "power_parameters has another")
    # The older formula, which had no interfaces, took ipmi for granted.
    older = entry["power_address"] and not machine["interfaces"]
    kind = inner or outer or ("ipmi" if older else "manual")
    parameters = {}
    for each in entry.entries():
        if each.key == "power_type" or not each:
            continue
        name = _RENAMED.get(each.key, each.key)
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or vetting.is_code(name, each.value):
            raise entry.refuse("each key must be one of MAAS's, such as power_address")
        if name in parameters:
            raise each.refuse(f"is {name} by another name, and that is given too")
        if kind == "manual":
            job.skip(each, "the power type is manual")
        else:
            parameters[name] = _power_value(job, machine.key.strip(), each, name)
    # Commissioning may have given MAAS another account, whose password must not get this name.
    user, password = parameters.get("power_user"), parameters.get("power_pass")
    if isinstance(user, str) and isinstance(password, Parameter):
        parameters["power_user"] = OnlyWith(password, user)
    return {"power_type": kind, "power_parameters": present(parameters)}


def _power_value(job: Conversion, hostname: str, entry: Entry, name: str) -> Any:
    if vetting.is_secret(name, entry.value):
        return job.draft.parameter(
            f"{hostname} {name}",
            f"The {name} of {hostname}. Without it MAAS keeps the one that it has.",
            essential=False,
            secret=entry.verbatim(),
        )
    return entry.words() if isinstance(entry.value, list) else entry.text()
