"""The panel in real Horizon, used through headless Chromium."""

import contextlib
import dataclasses
import os
import uuid
from pathlib import Path

import fixtures
import yaml
from heatclient import exc

from heat_plugins.sandbox.errors import MissingProgram
from heat_plugins.sandbox.services.dashboard import Dashboard
from heat_plugins.sandbox.services.maas import MEMBER_POOL
from heat_plugins.tests.functional import base
from heat_plugins.tests.harness.browser import Browser

IDENTITY = {"service_type": "identity", "interface": "public", "version": (3, 0)}
#: As HTML, as a template of AngularJS, and as one of Django.
MARKUP = "<b>fan</b> {$ 6*7 $} {{ 6 }}"
FLEET = """\
heat_template_version: 2021-04-16
parameters:
  count: {type: number, default: 2}
  series: {type: string, default: focal}
  token: {type: string, hidden: true}
  note: {type: string, default: none}
  pool: {type: string, constraints: [{custom_constraint: maas.pool}]}
resources:
  web:
    type: OS::MAAS::DeploymentGroup
    properties:
      count: {get_param: count}
      distro_series: {get_param: series}
      constraints: {pool: {get_param: pool}}
      spread: ZONE
      on_change: REDEPLOY
      max_in_flight: 4
      rolling_update: {canary: 1}
      user_data: {str_replace: {template: {get_file: boot.sh}, params: {TOKEN: {get_param: token}}}}
"""
PLAIN = FLEET.replace("{get_file: boot.sh}", '"#!/bin/sh\\necho TOKEN"')
VALUES = {"count": 4, "series": "jammy", "token": "s3cret-token", "pool": MEMBER_POOL}


@base.needs_simulator("for its zones and failures")
class DashboardTest(base.FunctionalTest):
    services = ("maas", "dashboard")
    machines = 0

    def setUp(self):
        super().setUp()
        try:
            self.browser = Browser(self.sandbox.get(Dashboard).url)
        except MissingProgram as error:
            if os.environ.get("CI"):
                raise
            self.skipTest(str(error))
        self.addCleanup(self.browser.close)
        self.directory = Path(self.useFixture(fixtures.TempDir()).path)
        self.simulator.set_durations(deploy_seconds=0)
        for zone in ("east", "west"):
            self.simulator.add_machines(3, hostname=zone, zone=zone, pool=MEMBER_POOL)
        self.browser.log_in(self.member.account)

    def file(self, name, text):
        (path := self.directory / name).write_text(text)
        return path

    def fleet(self, template=PLAIN, **values):
        return self.create_stack(template, user=self.member, parameters=VALUES | values)

    def deployed(self, field="hostname"):
        return sorted(machine[field] for machine in self.simulator.machines("Deployed"))

    def wiped(self):
        return sorted(self.browser.texts("#plan tr.danger li"))

    def plan(self, **values):
        self.browser.fill(**{f"parameter_{name}": value for name, value in values.items()})
        self.browser.follow("#send")

    def open_member(self, hostname):
        self.browser.follow(f".fleets-tile[title={hostname}]")

    def discard(self, name, user=None):
        stacks = (user or self.member).heat.stacks
        with contextlib.suppress(exc.HTTPNotFound):
            stacks.delete(name)
        self.wait_for(lambda: not list(stacks.list(name=name)), "the stack to go")

    def post(self, path):
        """The status and the text with which a form sent to this address is answered."""
        script = """
            const token = document.cookie.match(/csrftoken=([^;]+)/)[1];
            fetch(arguments[0], {method: 'POST', headers: {'X-CSRFToken': token}})
                .then(async (reply) => arguments[1]([reply.status, await reply.text()]));"""
        return self.browser.driver.execute_async_script(script, f"/project/fleets/{path}")


class Tenant(DashboardTest):
    def test_only_the_plan_that_was_shown_is_carried_out(self):
        browser, stack = self.browser, self.fleet(count=2)
        browser.open(f"{stack.id}/change/")
        self.plan(count=1)
        first_tab = browser.driver.current_window_handle
        browser.driver.switch_to.new_window()
        browser.open(f"{stack.id}/delete/")
        self.assertEqual(2, len(self.wiped()))
        stack.update(parameters=VALUES | {"count": 3})

        browser.follow("#send")
        self.assertIn("Nothing was sent, as the plan has changed", browser.text)
        self.assertEqual(self.deployed(), self.wiped())
        browser.driver.switch_to.window(first_tab)
        browser.follow("#send")
        self.assertIn("has been changed since this form was opened", browser.text)
        self.assertEqual(("UPDATE_COMPLETE", 3), (stack.status, len(self.deployed())))

    def test_it_says_when_maas_or_heat_does_not_answer(self):
        browser, stack = self.browser, self.fleet(count=2)
        self.simulator.outage()
        browser.open(f"{stack.id}/")
        self.simulator.outage(False)
        self.assertIn("MAAS does not answer", browser.text)
        self.assertIn("2 health unknown", browser.text)
        self.kill_engine()
        if self.production:
            self.sandbox.kill("heat-api")
        browser.await_text("Heat does not answer")
        self.assertEqual(self.deployed(), sorted(browser.texts(".fleets-tile strong")))
        browser.open()
        self.assertEqual(["Heat does not answer"], browser.texts("h1"))


class Others(DashboardTest):
    def reader(self):
        """A new user, who may only read in the member's project."""

        def call(method, path, **options):
            return self.admin.session.request(path, method, endpoint_filter=IDENTITY, **options)

        name = uuid.uuid4().hex
        user = call("POST", "/users", json={"user": {"name": name, "password": name}}).json()[
            "user"
        ]
        self.addCleanup(call, "DELETE", f"/users/{user['id']}")
        [role] = call("GET", "/roles?name=reader").json()["roles"]
        call("PUT", f"/projects/{self.member.project_id}/users/{user['id']}/roles/{role['id']}")
        return dataclasses.replace(self.member.account, username=name, password=name)

    def test_a_reader_only_looks_and_another_project_sees_nothing(self):
        browser, stack = self.browser, self.fleet(count=2)
        ours = self.create_stack(PLAIN, parameters=VALUES | {"count": 0})
        browser.open(f"{ours.id}/")
        self.assertEqual(["Not found"], browser.texts("h1"))
        member = f"resource=web&member={self.deployed('system_id')[0]}"

        browser.log_in(self.reader())
        self.assertEqual([stack.name], browser.texts("tbody th"))
        for page in ("", "/", "/table/", f"/member/?{member}"):
            browser.open(page and stack.id + page)
            self.assertIn(self.deployed()[0] if page else stack.name, browser.text)
            self.assertEqual([], browser.texts("#fleets-actions a, #fleets-table button"), page)
        status, page = self.post(f"{stack.id}/request/reinstall/?{member}")
        self.assertEqual((403, True), (status, "do not allow this" in page))

        stack.update(parameters=VALUES | {"count": 2, "series": "noble"}, wait=False)
        browser.open(f"{stack.id}/")
        browser.wait(lambda: browser.texts(".fleets-need"), "canary")
        self.assertEqual([], browser.texts(".fleets .btn"))

        # Heat would show an admin the stack.
        browser.log_in(self.admin.account)
        self.assertEqual([ours.name], browser.texts("tbody th"))
        self.assertEqual(404, self.post(f"{stack.id}/stop/")[0])
        self.assertEqual("UPDATE_IN_PROGRESS", stack.status)

    def test_a_rack_is_enlisted_from_a_sheet_and_grows_with_a_new_one(self):
        browser, template = self.browser, yaml.safe_load((base.EXAMPLES / "rack.yaml").read_text())
        del template["resources"]["cluster"], template["outputs"]
        del template["resources"]["rack"]["properties"]["min_count"]
        lines = (base.EXAMPLES / "rack.csv").read_text().splitlines(keepends=True)
        self.addCleanup(self.discard, "rack", self.admin)
        browser.log_in(self.admin.account)
        browser.follow("#create")
        sheet = self.file("rack.csv", "".join(lines[:5]))
        browser.fill(name="rack", template=self.file("r.yaml", yaml.dump(template)), files=[sheet])
        browser.follow("#send")
        browser.fill(password="bmc")
        browser.follow("#send")
        browser.follow("#send")
        browser.await_text("Create complete")

        browser.follow("#change")
        browser.follow("#upload")
        browser.fill(files=[self.file("rack.csv", "".join(lines[:6]))])
        for _ in ("files", "parameters"):
            browser.follow("#send")
        self.assertEqual(["r7-u03"], browser.texts("#plan li"))
        browser.follow("#send")
        browser.await_text("Update complete")
        self.assertEqual(["r7-u01", "r7-u02", "r7-u03"], browser.texts(".fleets-tile strong"))
        self.open_member("r7-u03")
        self.assertEqual([], browser.texts("#fleets-actions a"))
