"""A server that is rebuilt, replaced or deleted is in the plan, the permit and the stop rule."""

import ddt

from heat_plugins.core.permit import Permit
from heat_plugins.core.protocol import PERMIT_FILE
from heat_plugins.tests.harness.nova import ComputeTestCase, template
from heat_plugins.tests.harness.stack import hot

OTHER = {"image_name": "debian"}
WIPING = {
    "REINSTALL": template(**OTHER),
    "REPLACE": template(**OTHER, image_update_policy="REPLACE"),
    "RELEASE": hot({"other": {"type": "OS::Heat::None"}}),
}


@ddt.ddt
class Consent(ComputeTestCase):
    def setUp(self):
        super().setUp()
        self.stack = self.create(image_name="ubuntu")
        self.first = self.server(self.stack)

    def assertUntouched(self):
        self.assertEqual(self.ubuntu, self.nova.servers[self.first["id"]]["image"]["id"])

    def test_a_dry_run_says_that_no_image_matches(self):
        wrong = template(image_name="fedora")
        self.assertRefused("image_name: no active image", self.stack.plan, wrong)

    @ddt.data(*WIPING)
    def test_it_is_planned_and_needs_a_permit(self, action):
        plan = self.stack.plan(WIPING[action])
        self.assertEqual([(action, True)], [(it["action"], it["wipes"]) for it in plan.machines])
        files = {PERMIT_FILE: Permit.for_plan([]).dump()}
        self.assertFailed(self.stack.update(WIPING[action], files=files), "no permit")
        self.assertUntouched()
        files = {PERMIT_FILE: self.stack.plan(files={}).permit.dump()}
        self.assertComplete(self.stack.update(files=files))

    @ddt.data(
        ("REINSTALL", "Wiping (it is rebuilt for a change of its properties)"),
        ("REPLACE", "Deleting (its resource is deleted)"),
        ("RELEASE", "Deleting (its resource is deleted)"),
    )
    @ddt.unpack
    def test_an_event_and_the_log_say_who_asked_and_why(self, action, words):
        self.assertComplete(self.stack.update(WIPING[action]))
        story = f"{words}: server {self.first['id']}; asked by user admin"
        said = [event.reason for event in self.stack.events() if "; asked by" in event.reason]
        self.assertEqual([story], said)
        self.assertIn(story, str(self.heat.log))

    def test_a_resize_wipes_nothing(self):
        self.assertEqual(0, self.stack.plan(template(image_name="ubuntu", flavor_ram=8000)).wipes)

    def test_a_cancel_during_the_resize_before_it_stops_a_rebuild(self):
        self.stack.update(template(**OTHER, flavor_ram=8000), wait=False)
        self.heat.run_until(lambda: self.first["status"] != "ACTIVE")
        self.stack.cancel()
        self.heat.settle()
        self.assertUntouched()

    def test_a_server_that_was_off_at_a_check_is_not_replaced(self):
        self.first["status"] = "SHUTOFF"
        self.assertFailed(self.stack.check())
        self.assertComplete(self.stack.update())
        self.assertUntouched()
