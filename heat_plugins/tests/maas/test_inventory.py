"""A MachineGroup's inventory, as people save it and as they get it wrong."""

import ddt
import testtools

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.maas.inventory import rows, sheet
from heat_plugins.maas.machine_group.properties import PROPERTIES

HEADER = "hostname,pxe_mac,power_address,tags\n"
A, B = "a,02:54:00:aa:00:01,10.0.0.1,x y\n", "b,02:54:00:aa:00:02,10.0.0.2,\n"
CLEAN = HEADER + A + B
MEANING = [
    ("a", "02:54:00:aa:00:01", {"power_address": "10.0.0.1"}, ["x", "y"]),
    ("b", "02:54:00:aa:00:02", {"power_address": "10.0.0.2"}, []),
]
FIRST = MEANING[0][1]

SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace("x y", "x,y"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte_order_mark": "\ufeff" + CLEAN.replace("hostname", '"hostname"'),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old_mac": CLEAN.replace("\n", "\r"),
    "no_last_line_break": CLEAN.rstrip(),
    "title": 'Rack 7; "east, hall 2\n\nZone,east\n' + CLEAN,
    "separator_line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty_rows": f"\n{HEADER},,,\n{A} \n{B},,,\n\n",
    "empty_columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "headings": f" Host Name ,PXE-MAC,Power\u00a0Address,TAGS\n{A}{B}",
    "padding": CLEAN.replace(",", " , "),
    "quotes": CLEAN.replace("x y", '"x,\ny" '),
    "repeated_header": HEADER + A + HEADER + B,
    "short_row": HEADER + A + B.replace(",\n", "\n"),
    "list": [
        {"hostname": "a", "pxe_mac": FIRST, "power_address": "10.0.0.1", "tags": ["x", "y"]},
        {
            "Hostname": "b",
            "pxe_mac": "02:54:00:aa:00:02",
            "power_parameters": {"power_address": "10.0.0.2"},
        },
    ],
}
WRONG = {
    "mac_twice": (
        CLEAN + "c,025400AA0001,10.0.0.3,\n",
        "row 4, column pxe_mac: repeats the MAC address of row 2",
    ),
    "name_twice": (CLEAN.replace("b,", "A.maas,"), "row 3, column hostname: repeats the hostname"),
    "bmc_twice": (CLEAN.replace("0.2", "0.1"), "row 3, column power_address: repeats the BMC"),
    "bad_name": ("Title\n\n" + CLEAN.replace("b,", "b_1,"), "row 5, column hostname: 'b_1' must"),
    "bad_tag": (CLEAN.replace("x y", "x/y"), "row 2, column tags: 'x/y' must"),
    "bad_mac": (CLEAN.replace(":01", ""), "row 2, column pxe_mac: '02:54:00:aa:00' is not a MAC"),
    "nameless": (CLEAN + ",,10.0.0.3,\n", "row 4, column pxe_mac: is empty"),
    "typo": (CLEAN.replace("hostname", "hostnmae"), "column hostnmae: is it hostname?"),
    "vendors_mac": (CLEAN.replace("pxe_mac", "MAC Address"), "column MAC Address: is it pxe_mac?"),
    "vendors_bmc": (CLEAN.replace("power_address", "BMC IP"), "BMC IP: is it power_address?"),
    "column_twice": (CLEAN.replace("tags", "PXE MAC"), "columns pxe_mac and PXE MAC are the same"),
    "unquoted_comma": (CLEAN.replace("x y", "x,y"), "row 2 has more cells"),
    "open_quote": (CLEAN.replace("x y", '"x y'), "row 2 has a quote that does not close"),
    "ditto_marks": (HEADER + A.replace("x y", '"') + B[:-1] + '"\n', "enclose the next row"),
    "cut_short": (CLEAN[:-5], "row 3 ends before column tags, so the sheet looks cut short"),
    "sorted_with_header": (A + HEADER + B, "row 1 looks like a machine"),
    "no_headings": (A.replace("x y", "ipmi") + B, "has no row of headings"),
    "empty": (" \n,,\n", "is empty"),
    "only_headings": (HEADER, "has headings and no rows"),
    "file_name": ("rack.csv", "give the sheet's text with get_file"),
    "map": ({"a": FIRST}, "must be CSV text"),
    "list_of_names": (["a"], "row 1 must be a map"),
    "yaml_number": ([{"pxe_mac": 41135167201}], "row 1, column pxe_mac: YAML read this"),
    "list_with_both": ([{"hostname": "a", "Hostname": "b"}], "row 1 gives Hostname twice"),
}


def parse(inventory, **given):
    defaults = {name: each.default for name, each in PROPERTIES.items()}
    return rows.parse(defaults | given | {"inventory": inventory}, given)


def meaning(inventory, **given):
    return [
        (row.hostname, row.mac, row.wanted["power_parameters"], row.wanted["tags"])
        for row in parse(inventory, **given)
    ]


@ddt.ddt
class Inventory(testtools.TestCase):
    def refusal(self, inventory, **given):
        return str(self.assertRaises(InvalidProperty, parse, inventory, **given))

    @ddt.data(*SAVED)
    def test_each_way_to_save_a_sheet_means_the_same(self, name):
        self.assertEqual(MEANING, meaning(SAVED[name]))

    @ddt.data(*WRONG)
    def test_each_mistake_is_named(self, name):
        inventory, phrase = WRONG[name]
        self.assertIn(phrase, self.refusal(inventory))

    @ddt.data(
        *("02-54-00-AA-00-01", "0254.00aa.0001", "0254-00aa-0001", "025400AA0001"),
        *("025400-aa0001", "02 54 00 aa 00 01", "2:54:0:aa:0:1", "'025400aa0001"),
        '="025400aa0001"',
    )
    def test_each_spelling_of_a_mac_address(self, spelling):
        self.assertEqual(MEANING, meaning(CLEAN.replace(FIRST, spelling)))

    @ddt.data("5.25400E+11", '"5,254E+11"', "25400110001", "525400110001.0", "525400.110001")
    def test_a_mac_address_that_became_a_number_is_not_guessed(self, number):
        self.assertIn("turned into a number", self.refusal(CLEAN.replace(FIRST, number)))

    def test_all_mistakes_are_told_at_once(self):
        said = self.refusal(HEADER + "a_,x,10.0.0.1,\n" * 30)
        self.assertIn("row 2, column hostname", said)
        self.assertIn("row 2, column pxe_mac", said)
        self.assertIn("row 3, column power_address", said)
        self.assertRegex(said, r"And \d+ more$")

    def test_columns_and_placeholders_fill_the_defaults_and_a_cell_wins(self):
        text = f"Rack No,NIC,Name,PW,zone,tags\n7,{FIRST},,p%w%,,gpu\n8,,b,q,west,\n"
        first, second = parse(
            text,
            columns={"nic": "pxe_mac", "Name": "hostname"},
            hostname="r%rack_no%",
            zone="east",
            tags=["rack%Rack_No%"],
            power_parameters={"power_pass": "%pw%", "k_g": "a%b%c"},
        )
        keys = ("hostname", "zone", "tags")
        self.assertEqual(["r7", "east", ["rack7", "gpu"]], [first.given[key] for key in keys])
        self.assertEqual(["b", "west", ["rack8"]], [second.given[key] for key in keys])
        self.assertEqual({"power_pass": "p%w%", "k_g": "a%b%c"}, first.wanted["power_parameters"])
        self.assertNotIn("architecture", first.given)

    def test_a_private_address_is_no_secret(self):
        [row] = parse("hostname,Private IP\na,10.0.0.1\n", description="%private_ip%")
        self.assertEqual("10.0.0.1", row.given["description"])

    def test_machines_behind_one_address_differ_by_their_id(self):
        text = "hostname,power_address,power_id\na,qemu://h,one\nb,qemu://h,two\n"
        self.assertEqual(2, len(parse(text)))

    @ddt.data(
        ({"description": "%rak%"}, "description: %rak% is not a column"),
        ({"columns": {"Rak": "zone"}}, "columns.Rak: the sheet has no such heading"),
        ({"columns": {"rack": "zoen"}}, "column rack: is it zone?"),
        ({"columns": {"rack": None}}, "columns.rack: must be a column's name"),
        ({"zone": "z%rack%"}, "row 3, column rack: is empty, and zone needs it"),
        ({"description": "%power_pass%"}, "holds a secret"),
    )
    @ddt.unpack
    def test_a_mistake_between_template_and_sheet(self, given, phrase):
        self.assertIn(phrase, self.refusal("hostname,rack,power_pass\na,1,p\nb,,p\n", **given))

    @ddt.data("a,s3cret!\n", "a,s3cret!,\n", f"a,{FIRST},s3cret,x\n", f'a,{FIRST},"s3cret\n')
    def test_a_password_in_the_wrong_cell_is_not_repeated(self, line):
        self.assertNotIn("s3cret", self.refusal("hostname,pxe_mac,power_pass\n" + line))

    def test_the_limit_is_stated(self):
        text = "hostname\n" + "".join(f"n{number}\n" for number in range(sheet.MOST_ROWS))
        self.assertEqual(20_000, len(parse(text)))
        self.assertIn("the limit is 20,000", self.refusal(text + "more\n"))
