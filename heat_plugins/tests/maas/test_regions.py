"""Several MAAS regions, their keys, and the watch on each."""

import fixtures

from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.deployment.base import deployment, group


class Regions(EngineTestCase):
    maas_options = {"machines": 1, "deploy_seconds": 1}

    def test_region_chooses_the_maas_and_a_refused_move_still_deletes_in_the_first(self):
        east = self.add_maas(
            "east", machines=1, deploy_seconds=1, api_key="east:east-token:east-secret"
        )
        stack = self.assertComplete(self.heat.create(deployment(region="east")))
        self.assertEqual(1, len(east.control.machines("Deployed")))
        self.assertFailed(stack.update(deployment()), "region: cannot change")
        self.assertComplete(stack.delete())
        self.assertEqual((1, []), (len(east.control.machines("Ready")), self.simulator.journal()))

    def test_a_key_file_is_read_as_editors_save_it(self):
        path = self.useFixture(fixtures.TempDir()).join("maas.key")
        self.heat.configure("maas", api_key=None, api_key_file=path)
        self.assertRefused("cannot read the api_key_file of [maas]", self.heat.create, deployment())
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            with open(path, "w", encoding=encoding) as file:
                file.write(f"{self.maas.api_key}\r\n")
            self.assertComplete(self.assertComplete(self.heat.create(deployment())).delete())


class Watch(EngineTestCase):
    maas_options = {"machines": 2, "deploy_seconds": 240}

    def rounds_in_two_minutes(self, trouble):
        self.heat.configure("maas", poll_interval=1)
        self.heat.create(group(count=2), wait=False)
        self.heat.run_until(lambda: len(self.simulator.machines("Deploying")) == 2)
        asked = []

        def hook(request, send):
            if "not_status" in request.url:
                asked.append(request)
                trouble()
            return send()

        self.heat.network.intercept(hook)
        self.heat.advance(120)
        return len(asked)

    def test_it_keeps_to_its_interval(self):
        self.assertIn(self.rounds_in_two_minutes(lambda: None), range(55, 100))

    def test_many_resources_ask_every_other_second(self):
        self.heat.configure("maas", poll_interval=1)
        self.simulator.reset(20, deploy_seconds=240)
        for _ in range(20):
            self.heat.create(deployment(), wait=False)
            self.heat.advance(0.05)
        self.heat.run_until(lambda: len(self.simulator.machines("Deploying")) == 20)
        self.heat.advance(5)
        self.simulator.clear_journal()
        self.heat.advance(60)
        rounds = [each for each in self.simulator.journal() if "not_status" in each["params"]]
        self.assertIn(len(rounds), range(28, 32))

    def test_it_rests_twice_as_long_as_maas_takes(self):
        self.assertIn(self.rounds_in_two_minutes(lambda: self.heat.timeline.sleep(5)), range(6, 10))

    def test_it_backs_off_in_an_outage(self):
        self.assertIn(self.rounds_in_two_minutes(self.simulator.outage), range(8, 16))
