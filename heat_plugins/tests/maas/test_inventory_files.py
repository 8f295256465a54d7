"""Inventories in the files and with the headings that other programs give them."""

import datetime
import io
import json
import zipfile

import ddt
import mock
import openpyxl
import testtools

from heat_plugins.core import files
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.maas.inventory import rows
from heat_plugins.maas.machine_group.properties import PROPERTIES

MAC, OTHER, BMC = "52:54:00:ab:00:01", "52:54:00:ab:00:02", "203.0.113.1"
HEADER = ["hostname", "pxe_mac", "power_address", "description"]
ROW = ["a", MAC, BMC, "Zürich"]
TEXT = f"{';'.join(HEADER)}\r\n{';'.join(ROW)}\r\n"
LOGIN = {"power_user": "root", "power_pass": "s3cret"}


def book(*worksheets, edit=None):
    """Each worksheet is a list of rows."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for number, lines in enumerate(worksheets, 1):
        worksheet = workbook.create_sheet(f"Tab {number}")
        for line in lines:
            worksheet.append(line)
    if edit:
        edit(workbook)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def patched(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    name = "xl/worksheets/sheet1.xml"
    assert old in parts[name]
    parts[name] = parts[name].replace(old, new)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as target:
        for name, part in parts.items():
            target.writestr(name, part)
    return file.getvalue()


def parse(inventory, **given):
    sent = files.as_sent(inventory) if isinstance(inventory, bytes) else inventory
    defaults = {name: each.default for name, each in PROPERTIES.items()}
    return rows.parse(defaults | given | {"inventory": sent}, given)


PLAIN = book([HEADER, ROW])
FILES = {
    "workbook": (PLAIN, {}),
    "workbook_with_a_cover": (book([["Delivery 7"]], [["Rack 7"], [], HEADER, [], ROW]), {}),
    "workbook_of_two_racks": (book([HEADER], [HEADER, ROW]), {"inventory_worksheet": "Tab 2"}),
    "workbook_that_understates_its_size": (patched(PLAIN, b"A1:D2", b"A1:A1"), {}),
    "workbook_without_headings": (book([ROW]), {"columns": dict(zip("ABCD", HEADER, strict=True))}),
    "unicode_text": (TEXT.replace(";", "\t").encode("utf-16"), {}),
    "big_endian": (("\ufeff" + TEXT).encode("utf-16-be"), {}),
    "code_page": (TEXT.encode("cp1252"), {"inventory_encoding": "cp1252"}),
    "code_page_and_unicode": (TEXT.encode(), {"inventory_encoding": "cp1252"}),
    "by_position": (";".join(ROW), {"columns": dict(enumerate(HEADER, 1))}),
    "comments": (f"# Rack 7\n{TEXT}# spares, to come\n#b\n", {}),
    "total": (f"{TEXT}Total;;;1\n", {}),
    "padded_with_nul": (TEXT.replace("rich", "rich\0"), {}),
    "prefix_length": (TEXT.replace(BMC, f"{BMC}/24"), {}),
}
NODE = {"name": "a", "pm_type": "pxe_ipmitool", "pm_addr": BMC, "arch": "x86_64", "cpu": "4"}
NODE |= {"pm_user": "root", "pm_password": "s3cret"}
TOOLS = {
    "maas": (
        "hostname,mac_addresses,power_parameters_power_address,power_parameters_power_user,"
        f'power_parameters_power_pass\na,"{MAC},{OTHER}",{BMC},root,s3cret\n'
    ),
    "tinkerbell": (
        "hostname,bmc_ip,bmc_username,bmc_password,mac,ip_address,netmask,gateway,labels,disk\n"
        f"a,{BMC},root,s3cret,{MAC},192.0.2.11,255.255.255.0,192.0.2.1,type=cp,/dev/sda\n"
    ),
    "netbox": (
        "Name,Status,Site,IP Address,OOB IP,pxe_mac,power_user,power_pass\n"
        f"a,Active,East,192.0.2.11/24,{BMC}/24,{MAC},root,s3cret\n"
    ),
    "ironic": json.dumps({"nodes": [NODE | {"mac": [MAC, OTHER]}]}, indent=1),
    "ironic_with_ports": {"nodes": [NODE | {"ports": [{"address": MAC}]}]},
}
WRONG = {
    "code_page": (TEXT.encode("cp1252"), {}, "line 2 is not Unicode.*inventory_encoding"),
    "no_code_page": (TEXT, {"inventory_encoding": "zip"}, "inventory_encoding: 'zip' is not"),
    "wrong_code_page": (TEXT.encode("cp1252"), {"inventory_encoding": "ascii"}, "not in ascii"),
    "old_workbook": (b"\xd0\xcf\x11\xe0" + bytes(99), {}, "is an .xls workbook"),
    "cut_workbook": (PLAIN[:-99], {}, "is damaged"),
    "two_racks": (book([HEADER, ROW], [HEADER, ROW]), {}, "Tab 1, Tab 2; name one"),
    "no_worksheet": (PLAIN, {"inventory_worksheet": "x"}, "it has Tab 1"),
    "formula": (book([HEADER, ["=B2", MAC]]), {}, "row 2, column hostname: is a formula"),
    "bomb": (patched(PLAIN, b"<sheetData>", b" " * 2**25 + b"<sheetData>"), {}, "than 32 MiB"),
    "far_row": (patched(PLAIN, b'<row r="2"', b'<row r="999999999"'), {}, "1,500,000 cells"),
    "failed_lookup": (TEXT.replace(BMC, "#N/A"), {}, "row 2, column power_address: is a formula"),
    "commented_out": (TEXT + f"#b;{OTHER};;\n", {}, "row 3, column hostname: starts with #"),
    "unknown_headings": (f"Gerät,Karte\na,{MAC}\n", {}, "row 1: none of the headings Gerät, Karte"),
    "unread_macs": (f"hostname,LAN1 MAC\na,{MAC}\n", {}, "column LAN1 MAC: is it pxe_mac"),
    "macs_by_their_cells": ("hostname,Port\na,5254.00ab.0001\n", {}, "column Port: is it pxe_mac"),
    "macs_without_a_heading": (f"hostname,,zone\na,{MAC},z\n", {}, "column 2 holds MAC addresses"),
    "unread_passwords": (
        "hostname,BMC Unique Password\na,s3cret\n",
        {"power_parameters": LOGIN},
        "column BMC Unique Password: is it power_pass",
    ),
    "headings_and_positions": (TEXT, {"columns": {1: "hostname"}}, "row 1 looks like a title"),
    "cut_json": (TOOLS["ironic"][:-9], {}, "is not JSON: line"),
}


@ddt.ddt
class Files(testtools.TestCase):
    def refusal(self, inventory, **given):
        said = str(self.assertRaises(InvalidProperty, parse, inventory, **given))
        self.assertNotIn("s3cret", said)
        return said

    @ddt.data(*FILES)
    def test_each_kind_of_file_means_the_same(self, name):
        inventory, given = FILES[name]
        [row] = parse(inventory, **given)
        self.assertEqual(ROW, [row.hostname, row.mac, row.bmc, row.wanted["description"]])

    @ddt.data(*TOOLS)
    def test_the_headings_of_other_tools_are_known(self, name):
        [row] = parse(TOOLS[name])
        self.assertEqual(("a", MAC, "ipmi"), (row.hostname, row.mac, row.wanted["power_type"]))
        self.assertEqual({"power_address": BMC, **LOGIN}, row.wanted["power_parameters"])
        self.assertIn(row.wanted["architecture"], ("amd64", "amd64/generic"))

    @ddt.data(
        ({"pm_port": 6230}, {"power_address": f"{BMC}:6230"}),
        ({"pm_port": "623"}, {"power_address": BMC}),
        ({"pm_port": 443, "pm_type": "idrac"}, {"power_address": BMC}),
        ({"pm_port": "6230", "pm_addr": "2001:db8::1"}, {"power_address": "[2001:db8::1]:6230"}),
        (
            {"pm_type": "redfish", "pm_system_id": "/redfish/v1/Systems/Blade.2/"},
            {"power_address": BMC, "node_id": "Blade.2"},
        ),
    )
    @ddt.unpack
    def test_ironics_port_and_system_say_which_server_is_switched(self, keys, power):
        [row] = parse({"nodes": [NODE | {"mac": [MAC]} | keys]})
        self.assertEqual(power | LOGIN, row.wanted["power_parameters"])

    def test_ironics_nodes_may_lack_a_bmc_and_list_their_macs_in_either_way(self):
        first = {"name": "a", "pm_type": "fake_pxe", "ports": [{"address": MAC}]}
        second = {"name": "b", "pm_type": "manual-management", "mac": [OTHER]}
        rows = parse({"nodes": [first, second]})
        found = [(it.hostname, it.mac, it.wanted["power_type"]) for it in rows]
        self.assertEqual([("a", MAC, "manual"), ("b", OTHER, "manual")], found)

    def test_a_netbox_tag_with_a_space_is_one_tag(self):
        [row] = parse(f'Name,OOB IP,Tags\na,{BMC}/24,"ssd,Big Disk"\n')
        self.assertEqual(["ssd", "Big-Disk"], row.wanted["tags"])

    def test_a_missing_package_is_not_taken_for_a_damaged_workbook(self):
        unread = book([HEADER, ROW, ["# not in the cache"]])
        with mock.patch.dict("sys.modules", openpyxl=None):
            self.assertIn("lacks the Python package openpyxl", self.refusal(unread))

    def test_the_template_has_the_last_word_on_another_tools_heading(self):
        text = f"Name,OOB IP,Second\na,{BMC},203.0.113.2\n"
        [row] = parse(text, hostname="x-%name%", power_parameters={"power_address": "%second%"})
        self.assertEqual(("x-a", "203.0.113.2"), (row.hostname, row.bmc))

    @ddt.data(*WRONG)
    def test_each_mistake_is_named(self, name):
        inventory, given, pattern = WRONG[name]
        self.assertRegex(self.refusal(inventory, **given), pattern)

    @ddt.data("TBD", "n/a", "-", "203.0.113", "203.0.113.256", "203.0.113.001", f"{BMC} (old)")
    def test_a_bmc_address_that_is_none_is_refused(self, cell):
        said = self.refusal(TEXT.replace(BMC, cell))
        self.assertIn("row 2, column power_address: is not an IP address", said)

    @ddt.data("bmc-1.example.com", f"{BMC}:6230", "2001:db8::1", "https://[2001:db8::1]:8443/v1")
    def test_each_form_of_a_bmc_address_passes_as_it_is(self, cell):
        [row] = parse(TEXT.replace(BMC, cell))
        self.assertEqual(cell, row.wanted["power_parameters"]["power_address"])

    def test_a_servers_own_address_is_not_taken_for_its_bmcs(self):
        [row] = parse(f"hostname,pxe_mac,ip_address\na,{MAC},192.0.2.11\n")
        self.assertEqual((None, {"ip_address": "192.0.2.11"}), (row.bmc, row.variables))

    def test_more_mac_addresses_and_numeric_serials_may_stand_by(self):
        self.assertEqual(1, len(parse(f"hostname,pxe_mac,Port 2\na,{MAC},{OTHER}\n")))
        self.assertEqual(1, len(parse("hostname,Serial\na,123456789012\n")))

    def test_cells_are_read_as_a_spreadsheet_shows_them(self):
        def edit(workbook):
            worksheet = workbook["Tab 1"]
            worksheet.merge_cells("B2:B3")
            worksheet["C2"].number_format = "00"
            workbook["Tab 2"].sheet_state = "hidden"

        day = datetime.date(2026, 1, 2)
        lines = [["hostname", "Rack", "Unit", "Came"], ["a", "r7", 1, day], ["b", None, 2.0, 0.5]]
        self.assertEqual(
            [
                {"rack": "r7", "unit": "01", "came": "2026-01-02"},
                {"rack": "r7", "unit": "2", "came": "0.5"},
            ],
            [row.variables for row in parse(book(lines, [HEADER, ROW], edit=edit))],
        )
