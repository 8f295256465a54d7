"""Running heat-plugins in the test's process, against Heat's real API and a stand-in Keystone."""

import io
import json

import fixtures

from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.api import Api
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.command import run_main
from heat_plugins.tests.harness.identity import ADMIN, AUTH_URL, MEMBER

PASSWORD = "the-right-password"


class Keystone:
    """Gives either user a token that holds the engine's catalog."""

    def __init__(self, heat):
        self._heat = heat

    def send(self, request, **options):
        user = json.loads(request.body)["auth"]["identity"]["password"]["user"]
        if user["password"] != PASSWORD:
            return network.reply(request, 401)
        known = {each.name: each for each in (ADMIN, MEMBER)}[user["name"]]
        token = json.dumps(self._heat.context(known).auth_token_info)
        return network.reply(request, 201, token, {"X-Subject-Token": known.token})


class CommandTestCase(EngineTestCase):
    def setUp(self):
        super().setUp()
        self.heat.network.mount(AUTH_URL, Keystone(self.heat))
        self.log_in(ADMIN)

    def log_in(self, user):
        self.api = self.useFixture(Api(self.heat, user))
        self.export(
            OS_TOKEN=None,
            OS_ENDPOINT=None,
            OS_AUTH_TYPE="v3password",
            OS_AUTH_URL=AUTH_URL,
            OS_USERNAME=user.name,
            OS_PASSWORD=PASSWORD,
            OS_USER_DOMAIN_ID="default",
            OS_PROJECT_ID=user.project_id,
        )

    def export(self, **variables):
        for name, value in variables.items():
            self.useFixture(fixtures.EnvironmentVariable(name, value))

    def command(self, *words, status=0):
        """Returns standard output, and keeps standard error in ``self.stderr``."""
        out, err = io.StringIO(), io.StringIO()
        actual = run_main(words, out, err)
        self.stdout, self.stderr = out.getvalue(), err.getvalue()
        self.assertEqual(status, actual, self.stdout + self.stderr)
        return self.stdout

    def result(self, *words, status=0):
        return json.loads(self.command(*words, "-f", "json", status=status) or "null")
