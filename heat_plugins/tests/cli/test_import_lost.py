"""After Heat's database is lost, `import maas` writes the templates that take everything back."""

from pathlib import Path

import yaml

from heat_plugins.sandbox.maas import API_KEY
from heat_plugins.tests.harness.deployment.agents import cared_for
from heat_plugins.tests.harness.deployment.base import DEPLOYMENT
from heat_plugins.tests.harness.deployment.cases import POOL, CareTestCase
from heat_plugins.tests.harness.import_command import run_import
from heat_plugins.tests.harness.stack import hot

A, B, C, D = (f"node-00{number}" for number in (1, 2, 3, 4))


class LostDatabase(CareTestCase):
    machines = 4

    def setUp(self):
        super().setUp()
        self.export(MAAS_URL="http://maas.test/MAAS", MAAS_API_KEY=API_KEY)
        template = cared_for(version=1, machines=[C, A, B], protect=True, **POOL)
        template["resources"] |= {
            "one": {"type": DEPLOYMENT, "properties": {"machine": D}, "deletion_policy": "Retain"},
            "zone": {"type": "OS::MAAS::Zone", "properties": {"name": "east"}},
            "spare": {
                "type": "OS::MAAS::Machine",
                "properties": {"pxe_mac": "52:54:00:aa:00:01", "power_type": "manual"},
            },
        }
        self.stack = self.create(template, name="web")

    def imported(self, *words):
        return run_import("maas", "--kind", "zone,machine,deployment", *words)

    def test_what_a_living_stack_holds_is_skipped(self):
        self.assertEqual(["zone_default"], list(self.imported().properties))

    def test_indexes_nodes_and_agents_come_back(self):
        nodes = self.web.conditions()
        self.heat.database.empty()
        self.agents.runs.clear()

        result = self.imported("--output-dir", str(self.directory))
        self.assertEqual(2, len(result.paths), result.err)
        region, web = result.paths

        self.assertEqual("stack-web", Path(web).stem)
        self.assertNotIn("heat:", region.read_text())
        self.assertEqual(3, len(self.create(region.read_text()).resources))
        template = yaml.safe_load(web.read_text())
        box, one = (template["resources"][name] for name in ("box", "one"))
        self.assertEqual((DEPLOYMENT, "Retain"), (one["type"], one["deletion_policy"]))
        self.assertTrue(box["properties"]["protect"])
        stack = self.create(template)
        rows = stack.attribute("box", "machines")
        self.assertEqual({C: 0, A: 1, B: 2}, {row["hostname"]: row["index"] for row in rows})
        changed = cared_for(version=2, **box["properties"])["resources"]
        self.assertComplete(stack.update(template | {"resources": changed | {"one": one}}))
        self.assertEqual([(A, 2), (B, 2), (C, 2)], sorted(self.agents.of("app")))
        counted = changed["box"]["properties"]
        del counted["machines"], counted["if_exists"]
        counted["count"] = 3
        self.assertComplete(stack.update(template | {"resources": changed | {"one": one}}))
        self.assertEqual((nodes, 0), (self.web.conditions(), self.wipes()))


class LostStacks(CareTestCase):
    machines = 4

    def test_each_stack_has_a_file_in_which_its_resources_keep_their_names(self):
        """Under another name, the return to the stack's own template would release them."""
        self.export(MAAS_URL="http://maas.test/MAAS", MAAS_API_KEY=API_KEY)

        def template(**machines):
            given = {name: {"machine": machine} for name, machine in machines.items()}
            return hot({name: {"type": DEPLOYMENT, "properties": it} for name, it in given.items()})

        self.create(template(db=A), name="shop").abandon()
        self.create(template(db=B), name="shop")
        own = template(**{"db": C, "Web.Server": D})
        self.create(own, name="blog")
        self.heat.database.empty()

        result = run_import("maas", "--kind", "deployment", "--output-dir", str(self.directory))

        blog, *shops = (yaml.safe_load(path.read_text()) for path in result.paths)
        self.assertEqual([["db"], ["db"]], [list(it["resources"]) for it in shops])
        self.assertEqual({"db", "Web.Server"}, set(blog["resources"]))
        self.assertComplete(self.create(blog).update(own))
        self.assertEqual(0, self.wipes())
