"""The panel in real Horizon, used through headless Chromium."""

import contextlib
import dataclasses
import os
import uuid
from pathlib import Path

import fixtures
import yaml
from heatclient import exc
from selenium.webdriver.common.keys import Keys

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

    def leave_tab(self):
        """Go on in a new tab, and return the one that stays open."""
        left = self.browser.driver.current_window_handle
        self.browser.driver.switch_to.new_window()
        return left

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
    def test_a_fleet_from_its_template_to_its_delete(self):
        self.addCleanup(self.discard, "shop")
        self.assertIn("This project has no fleets", self.browser.text)
        self.create()
        self.roll()
        self.hold()
        self.read_the_log_of_a_failed_install()
        self.delete()
        self.assertEqual([], self.browser.script_errors())
        self.assertNotIn("s3cret", self.sandbox.get(Dashboard).log.read_text())

    def create(self):
        browser, template = self.browser, self.file("fleet.yaml", FLEET)
        browser.follow("#create")
        browser.fill(name="shop", template=template)
        browser.follow("#send")
        self.assertIn("boot.sh was not uploaded", browser.text)
        browser.fill(template=template, files=[self.file("boot.sh", "#!/bin/sh\necho TOKEN\n")])
        browser.follow("#send")
        browser.fill(password=VALUES["token"])
        self.plan(count=4, series="jammy", pool=MEMBER_POOL, note=MARKUP)
        self.assertIn("This wipes no machine", browser.text)
        self.assertNotIn("s3cret", browser.driver.page_source)
        self.assertEqual([], list(self.member.heat.stacks.list(name="shop")))
        browser.follow("#send")
        browser.await_text("Create complete")
        browser.await_text("4 healthy and up to date")
        self.assertEqual(["Zone east 2", "Zone west 2"], browser.texts(".fleets-zone"))

        browser.find(".fleets-tile").send_keys(Keys.ARROW_RIGHT)
        second = browser.texts(".fleets-tile strong")[1]
        with browser.leaving():
            browser.driver.switch_to.active_element.send_keys(Keys.ENTER)
        self.assertEqual([second], browser.texts("h1"))
        self.assertTrue(browser.texts("#fleets-member tbody tr"), "it has no history")
        browser.follow(".breadcrumb li:last-child a")

    def roll(self):
        browser, names = self.browser, self.deployed()
        browser.follow("#change")
        shown = [browser.value(it) for it in ("parameter_count", "parameter_series", "password")]
        self.assertEqual(["4", "jammy", ""], shown)
        self.assertEqual(MARKUP, browser.value("parameter_note"))
        self.plan(series="noble")
        self.assertEqual(names, self.wiped())
        browser.follow("#send")
        browser.wait(lambda: browser.texts("#continue-1"), "canary")
        browser.await_text("3 not up to date")
        self.assertEqual(["jammy"] * 3 + ["noble"], self.deployed("distro_series"))
        browser.open()
        self.assertIn("canary", browser.texts("tr.warning")[0])
        browser.follow("tbody th a")
        browser.follow("#continue-1")
        browser.follow("#send")
        browser.await_text("Update complete")
        self.assertEqual(["noble"] * 4, self.deployed("distro_series"))
        self.assertEqual({"#!/bin/sh\necho s3cret-token\n"}, set(self.deployed("user_data")))

    def hold(self):
        browser, name = self.browser, self.deployed()[0]
        self.open_member(name)
        browser.follow("#hold")
        browser.fill(reason=MARKUP)
        browser.follow("#send")
        browser.await_text("1 held")
        browser.wait(lambda: "is running" not in browser.text, "end of the hold")
        self.open_member(name)
        self.assertIn(f"yes: {MARKUP}", browser.text)
        self.assertEqual(["Unhold"], browser.texts("#fleets-actions a"))
        browser.follow("#unhold")
        browser.follow("#send")
        browser.await_text("4 healthy and up to date")
        browser.wait(lambda: "is running" not in browser.text, "end of the unhold")

    def read_the_log_of_a_failed_install(self):
        browser, name = self.browser, self.deployed()[-1]
        self.simulator.fail("deployment", name)
        browser.follow(".nav-tabs li:nth-child(2) a")
        with browser.leaving():
            browser.fill(search=name + Keys.ENTER)
        self.assertEqual([name], browser.texts("tbody th"))
        browser.click("input[name=member]")
        browser.follow("#reinstall")
        self.assertEqual([name], self.wiped())
        browser.follow("#send")
        browser.await_text("the last reinstall failed")
        self.open_member(name)
        browser.follow(".nav-tabs li:nth-child(2) a")
        self.assertIn("curtin", browser.texts("pre")[0])
        browser.follow(".breadcrumb li:last-child a")

    def delete(self):
        browser = self.browser
        names = sorted(browser.texts(".fleets-tile strong"))
        browser.follow("#delete")
        self.assertEqual(names, self.wiped())
        self.assertEqual(["Delete and Wipe 4 Machines"], browser.texts("#send"))
        browser.follow("#send")
        browser.await_text("This project has no fleets")
        self.assertEqual(6, len(self.simulator.machines("Ready")))

    def test_only_the_plan_that_was_shown_is_carried_out(self):
        browser, stack = self.browser, self.fleet(count=2)
        browser.open(f"{stack.id}/change/")
        self.plan(count=1)
        change_tab = self.leave_tab()
        browser.open(f"{stack.id}/request/replace/?member={self.deployed('system_id')[0]}")
        request_tab = self.leave_tab()
        browser.open(f"{stack.id}/delete/")
        self.assertEqual(2, len(self.wiped()))
        stack.update(parameters=VALUES | {"count": 3})

        browser.follow("#send")
        self.assertIn("Nothing was sent, as the plan has changed", browser.text)
        self.assertEqual(self.deployed(), self.wiped())
        browser.driver.switch_to.window(change_tab)
        browser.follow("#send")
        self.assertIn("has been changed since this form was opened", browser.text)
        browser.driver.switch_to.window(request_tab)
        browser.follow("#send")
        self.assertIn("Nothing more was sent", browser.text)
        self.assertEqual(("UPDATE_COMPLETE", 3), (stack.status, len(self.deployed())))

    def test_a_request_that_is_sent_twice_wipes_once(self):
        browser, stack = self.browser, self.fleet(count=1)
        path = f"{stack.id}/request/reinstall/?member={self.deployed('system_id')[0]}"
        browser.open(path)
        first_tab = self.leave_tab()
        browser.open(path)
        browser.follow("#send")
        browser.wait(lambda: "is running" not in browser.text, "end of the reinstall")

        browser.driver.switch_to.window(first_tab)
        browser.follow("#send")
        self.assertIn("Nothing more was sent", browser.text)
        browser.follow("#back")
        self.assertEqual([stack.name], browser.texts("h1"))
        self.assertNotIn("is running", browser.text)
        self.assertEqual([2], self.deployed("installs"))

    def test_a_member_is_approved_and_a_roll_is_stopped(self):
        template = yaml.safe_load(PLAIN)
        template["resources"]["web"]["properties"]["before_release"] = {"timeout": 120}
        browser, stack = self.browser, self.fleet(template, count=2)
        stack.update(parameters=VALUES | {"count": 2, "series": "noble"}, wait=False)
        browser.open(f"{stack.id}/")
        browser.follow("#approvals-1")
        browser.click("#tick-all")
        browser.follow("#approve")
        self.assertIn("the update waits for your approval", browser.text)
        browser.follow("#send")
        browser.wait(lambda: browser.texts("#continue-1"), "canary")
        browser.follow("#stop")
        browser.follow("#send")
        browser.await_text("Update failed")
        self.assertEqual(["jammy", "noble"], self.deployed("distro_series"))
        self.wait_for(lambda: stack.resource("web").resource_status == "UPDATE_FAILED", "the stop")
        del template["resources"]["web"]["properties"]["before_release"]
        stack.update(template, parameters=VALUES | {"count": 0})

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
        browser.await_text("Heat does not answer. This page is as it was at")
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


class StockPanel(DashboardTest):
    def give_template(self):
        self.browser.driver.execute_script(
            """const form = document.querySelector('[name=template_source]').form;
            form.template_source.value = 'raw';
            form.template_data.value = arguments[0];""",
            PLAIN,
        )
        self.browser.follow(".modal-footer [type=submit]")

    def test_it_launches_with_our_constraints_and_changes_from_the_stacks_values(self):
        browser = self.browser
        self.addCleanup(self.discard, "stock")
        browser.open("/project/stacks/select_template")
        self.give_template()
        browser.fill(stack_name="stock", **{f"__param_{k}": v for k, v in VALUES.items()})
        browser.follow(".modal-footer [type=submit]")
        stacks = self.member.heat.stacks
        self.wait_for(lambda: stacks.get("stock").stack_status == "CREATE_COMPLETE", "the create")
        self.assertEqual(["jammy"] * 4, self.deployed("distro_series"))

        browser.open(f"/project/stacks/{stacks.get('stock').id}/change_template")
        self.give_template()
        shown = {name: browser.value(f"__param_{name}") for name in VALUES}
        self.assertEqual(VALUES | {"count": "4", "token": ""}, shown)
