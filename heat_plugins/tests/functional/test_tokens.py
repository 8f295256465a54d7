"""Work that outlasts a real token, under Heat's default settings."""

import datetime
import json

from heat_plugins.core.protocol import STATUS_KEY
from heat_plugins.tests.functional import base
from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.deployment.containers import in_a_stack
from heat_plugins.tests.harness.stack import hot


@base.needs_simulator("to hold installs until a token has expired")
class Tokens(base.FunctionalTest):
    services = ("maas", "octavia", "swift")
    machines = 4

    def finish_installs(self):
        self.simulator.set_durations(deploy_seconds=1)
        for machine in self.simulator.machines("Deploying"):
            self.simulator.hardware("deployed", machine["hostname"])

    def test_a_roll_a_request_and_what_follows_them_outlast_a_token_of_a_minute(self):
        pool = self.create_pool()
        serving = {"load_balancers": [{"pool": pool.id, "port": 80}], "on_change": "REDEPLOY"}
        rolled = self.create_stack(group(count=2, user_data="a", **serving), wait=False)
        asked = self.create_stack(deployment(**serving))
        system_id = self.admin.heat.resources.list(asked.path)[0].physical_resource_id
        rolled.wait()
        self.addCleanup(self.sandbox.up, settings={"token_seconds": None})
        self.sandbox.up(settings={"token_seconds": 60})
        self.admin.session.invalidate()
        self.simulator.set_durations(deploy_seconds=None)

        # Heat's own type, in a nested stack that is made once the roll is over.
        template = group(count=2, user_data="b", **serving)
        template["resources"]["later"] = {"type": "later.yaml", "depends_on": "box"}
        later = hot({"container": {"type": "OS::Swift::Container"}})
        rolled.update(template, files={"later.yaml": json.dumps(later)}, wait=False)
        asked.signal("box", {"action": "reinstall", "machines": [system_id]})
        remote = self.create_stack(in_a_stack(deployment())["template"], wait=False)
        self.wait_for(lambda: len(self.simulator.machines("Deploying")) == 3, "three installs")
        newest = self.admin.session.auth.get_access(self.admin.session)
        self.assertEqual(60, (newest.expires - newest.issued).total_seconds())
        self.wait_for(
            lambda: datetime.datetime.now(datetime.timezone.utc) > newest.expires,
            "tokens to expire",
        )
        self.finish_installs()

        rolled.wait()
        remote.wait()

        def result():
            request = self.admin.heat.resources.metadata(asked.path, "box")[STATUS_KEY]["request"]
            return request["result"] != "running" and request

        self.assertEqual("complete", self.wait_for(result, "the request to end")["result"])
        self.assertEqual([1, 2, 2, 2], sorted(it["installs"] for it in self.simulator.machines()))
        members = self.admin.balancers.members(pool.id)
        self.assertEqual(
            [True] * 3, [bool(it["admin_state_up"] and it["weight"]) for it in members]
        )
