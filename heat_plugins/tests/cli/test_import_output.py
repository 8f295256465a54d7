"""The templates that both importers write, and how they are divided."""

import hypothesis
import testtools
import yaml
from heat.common import template_format
from hypothesis import strategies as st

from heat_plugins.cli.importing import stacks, writer
from heat_plugins.cli.importing.draft import Draft, Place
from heat_plugins.maas.resources.machine import MaasMachine
from heat_plugins.maas.resources.zone import Zone

_TEXT = st.text() | st.lists(
    st.sampled_from([*" \t\r\n\x85\u2028\ufeff#:-'\"|é0~=<", "no", "1e3", "12:30", "---", "..."])
).map("".join)


class WriterTest(testtools.TestCase):
    @hypothesis.settings(max_examples=100, derandomize=True, deadline=None, database=None)
    @hypothesis.given(_TEXT)
    def test_any_text_comes_back_from_heats_parser_as_it_went_in(self, text):
        draft = Draft("")
        for _ in range(2):
            draft.add(Zone, text, {"tags": [text], "name": text}, comment=text, adopt=False)
        written = writer.template(text, list(draft.resources.values()), None)
        parsed = template_format.simple_parse(written)
        self.assertEqual(text, parsed["description"])
        self.assertEqual(
            [{"type": "OS::MAAS::Zone", "properties": {"tags": [text], "name": text}}] * 2,
            list(parsed["resources"].values()),
        )

    def test_labels_that_differ_little_get_names_of_their_own(self):
        draft = Draft("")
        names = [draft.add(Zone, label, {}).name for label in ("a b", "A.b", "東", "西", "x" * 300)]
        self.assertEqual("zone_a_b", names[0])
        self.assertEqual(5, len(set(names)))
        for name in names:
            self.assertRegex(name, "^[a-z0-9_]{1,255}$")


class SplitTest(testtools.TestCase):
    def written(self, stack):
        return writer.template(stack.name, stack.resources, None)

    def test_many_resources_go_to_stacks_whose_events_heat_keeps(self):
        draft = Draft("")
        zone = draft.add(Zone, "east", {"name": "east"})
        for number in range(600):
            draft.add(MaasMachine, str(number), {"zone": zone.link("east")}, place=Place("east"))
        self.assertIn("1202 events", stacks.excess(list(draft.resources.values()), ""))
        found = stacks.split(draft, "zone")
        self.assertEqual(
            [("region", 1), ("zone-east", 450), ("zone-east.2", 150)],
            [(stack.name, len(stack.resources)) for stack in found],
        )
        last = yaml.safe_load(self.written(found[-1]))["resources"]["machine_599"]
        self.assertEqual("east", last["properties"]["zone"])

    def test_large_resources_go_to_stacks_whose_size_heat_takes(self):
        draft = Draft("")
        for number in range(6):
            draft.add(Zone, str(number), {"description": "東" * 30_000})
        found = stacks.split(draft, None)
        self.assertEqual(["region", "region.2"], [stack.name for stack in found])
        for stack in found:
            self.assertIsNone(stacks.excess(stack.resources, self.written(stack)))
