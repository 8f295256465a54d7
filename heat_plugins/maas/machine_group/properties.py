"""The schemas of OS::MAAS::MachineGroup."""

from heat_plugins.core import schema
from heat_plugins.maas.enlistment import properties as machine
from heat_plugins.maas.inventory import sheet
from heat_plugins.maas.network.properties import INTERFACES

PROPERTIES = {
    "inventory": schema.Schema(
        schema.Schema.ANY,
        "A CSV, .xlsx or JSON file, as get_file gives it, or a list of maps: at most "
        f"{sheet.MOST_ROWS:,} rows. The columns are hostname, pxe_mac, power_type, any key of "
        "power_parameters, zone, pool, "
        "tags, architecture and description. Any other column is a placeholder, as %rack%.",
        required=True,
        update_allowed=True,
    ),
    "columns": schema.mapping(
        "Maps the sheet's own headings to columns, as {BMC IP: power_address}, or to the names "
        "of placeholders. For a sheet without headings, it maps positions, as {1: hostname}."
    ),
    "inventory_encoding": schema.text(
        "The code page of a sheet that is not Unicode, such as cp1252.", longest=64
    ),
    "inventory_worksheet": schema.text(
        "The worksheet to read, in a workbook in which several list machines.", longest=255
    ),
    "min_count": schema.integer(
        "The group is complete with this many machines ready. The next update tries the failed "
        "ones again. Default: all.",
        least=0,
        most=sheet.MOST_ROWS,
    ),
    "protect": schema.boolean(
        "Refuse whatever would delete a machine or replace its storage, the group's own delete "
        "included. Only an update that wipes nothing lifts it.",
        default=False,
    ),
    **{name: each for name, each in machine.PROPERTIES.items() if name != "pxe_mac"},
    "hostname": schema.text(
        "A name for the rows that have none, such as r%rack%-u%unit%. Default: a generated one.",
        longest=255,
    ),
    "interfaces": schema.listing(
        "Bonds, bridges, VLANs and links to set up after commissioning. They stay through every "
        "deployment, and can change only while the machine is Ready. A listed interface gets "
        "exactly its links; others are left alone.",
        INTERFACES.schema["*"],
        most=256,
    ),
    "timeout": schema.integer(
        "Seconds that each machine may take to commission. Default: the stack's timeout.", least=1
    ),
}

ATTRIBUTES = {
    "size": schema.attribute("How many machines are ready.", "Integer", live=True),
    "system_ids": schema.attribute(
        "Their system ids, in the order in which their rows were added.", "List", live=True
    ),
    "hostnames": schema.attribute("Their hostnames.", "List", live=True),
    "machines": schema.attribute(
        "For each: system_id, hostname, fqdn, pxe_mac, zone and pool.", "List", live=True
    ),
    "by_tag": schema.attribute(
        "For each tag of the rows, a list of {machine, vars} for a DeploymentGroup's machines. "
        "vars has the row's other columns, and no secret.",
        "Map",
        live=True,
    ),
    "failed": schema.attribute(
        "For each row that failed: hostname, pxe_mac, system_id and reason.", "List", live=True
    ),
}
