"""Guests under systemd: Heat's agent, real reboots behind HAProxy, and the supervisor's unit."""

import json
import os
import subprocess
import sys
from pathlib import Path

from heat_plugins.sandbox.demo import traffic
from heat_plugins.sandbox.demo.traffic import Clients
from heat_plugins.sandbox.guests import cgroups
from heat_plugins.sandbox.guests.supervisor import SYSTEMD_TAG
from heat_plugins.tests.functional import guests
from heat_plugins.tests.functional.stack import wait_for

UNIT = Path(__file__).parents[3] / "etc/systemd/heat-plugins-supervise.service"
FAREWELL = """
[Service]
RemainAfterExit=yes
ExecStop=/bin/sh -c 'echo shutdown >>/diary'
[Install]
WantedBy=multi-user.target
"""


def cloud_config(files, *commands):
    written = [{"path": path, "content": text} for path, text in files.items()]
    return "#cloud-config\n" + json.dumps({"write_files": written, "runcmd": commands})


def template(**resources):
    listed = {
        name: {"type": f"OS::{kind}", "properties": properties}
        for name, (kind, properties) in resources.items()
    }
    return {"heat_template_version": "2021-04-16", "resources": listed}


def web_servers(pool, last_command="true"):
    def note(word):
        script = f'#!/bin/sh\necho {word} >>/diary\necho "$me" >/address\necho "$peers"\n'
        return "Heat::SoftwareConfig", {"group": "script", "config": script}

    values = {"me": "%address%", "peers": "%peers%"}
    files = {"/etc/systemd/system/farewell.service": FAREWELL, "/var/www/html/name": "%hostname%"}
    group = {
        "count": 2,
        "on_change": "REDEPLOY",
        "user_data": cloud_config(files, "systemctl enable --now farewell", last_command),
        "software_config_transport": "POLL_TEMP_URL",
        "software_configs": [
            {"config": {"get_resource": "once"}, "input_values": values, "run": "ONCE"},
            {"config": {"get_resource": "boot"}, "input_values": values},
        ],
        "rolling_update": {"health_timeout": 40},
        "load_balancers": [{"pool": pool, "port": 80, "draining_timeout": 2}],
    }
    return template(once=note("once"), boot=note("boot"), web=("MAAS::DeploymentGroup", group))


class SystemdTest(guests.GuestTest):
    machines = 0

    def setUp(self):
        if cgroups.of_sandbox(Path()) is None and not os.environ.get("CI"):
            self.skipTest("systemd needs cgroup2")
        super().setUp()

    def read(self, machine, path):
        return (self.guests.disk(machine["system_id"]) / path).read_text().split()


class Fleet(SystemdTest):
    def members(self, *words):
        with self.sandbox.network.entered():
            done = subprocess.run(
                [sys.executable, "-m", "heat_plugins", "members", *words],
                env=os.environ | self.sandbox.identity.admin.environment(),
                capture_output=True,
                text=True,
                timeout=900,
            )
        self.assertEqual(0, done.returncode, done.stdout + done.stderr)

    def test_a_reboot_fails_no_request_and_an_image_that_never_answers_wipes_one(self):
        # MAAS can shut down only the first. The second needs its agent for that.
        for power_type in ("ipmi", "redfish"):
            self.simulator.add_machines(1, tags=[SYSTEMD_TAG], power_type=power_type)
        balancers = self.admin.balancers
        monitor = {"type": "HTTP", "url_path": "/name", "delay": 1, "timeout": 1, "max_retries": 1}
        monitor["max_retries_down"] = 1
        pool = balancers.create_pool("web", address=guests.ADDRESS, healthmonitor=monitor)
        stack = self.create_stack(web_servers(pool.id), name="web", wait=False)
        self.remove_afterwards(balancers, pool)
        stack.wait()
        members = stack.resource("web").attributes["machines"]
        peers = ",".join(it["first_address"] for it in members)
        for member in members:
            self.assertEqual([member["first_address"]], self.read(member, "address"))
            self.assertEqual(f"{peers}\n", member["config_outputs"]["deploy_stdout"])

        clients = [Clients("new", 2, pause=0.1)]
        with traffic.flowing(self.sandbox.network, guests.ADDRESS, clients) as exchanges:
            self.members("reboot", "web", "--all")
            for machine in self.simulator.machines():
                self.assertEqual(["once", "boot", "shutdown", "boot"], self.read(machine, "diary"))
                self.assertEqual((1, 0), (machine["shutdowns"], machine["power_cuts"]))
            self.assertEqual([], [each for each in exchanges if each.error])
            self.assertGreater(len(exchanges), 100)

            stack.update(web_servers(pool.id, "systemctl disable --now nginx"), wait=False)
            self.assertIn("not ONLINE", stack.wait(fails=True))
        self.assertEqual([0, 1], sorted(it["releases"] for it in self.simulator.machines()))
        self.assertEqual([], [each for each in exchanges if each.error])

        groups = cgroups.of_sandbox(self.guests.data)
        self.assertTrue(groups.exists())
        self.sandbox.stop("guests")
        self.assertFalse(groups.exists())


class Supervisor(SystemdTest):
    def test_started_by_the_shipped_unit_it_has_a_machine_repaired(self):
        if sys.version_info[:2] != (3, 11):
            self.skipTest("a guest runs this environment's packages on Python 3.11")
        self.simulator.add_machines(1, hostname="control", tags=[SYSTEMD_TAG])
        self.simulator.add_machines(1, hostname="sick")
        login = self.sandbox.identity.admin.environment()
        files = {
            f"/etc/systemd/system/{UNIT.name}": UNIT.read_text(),
            "/etc/heat/supervise.env": "".join(f"{key}={it}\n" for key, it in login.items()),
        }
        commands = "chmod 600 /etc/heat/supervise.env", f"systemctl enable --now {UNIT.name}"
        repair = {"machine": "sick", "repair": {"after": 0}, "reboot": {"boot_time": 0}}
        patient = self.create_stack(template(box=("MAAS::Deployment", repair)))
        self.simulator.hardware("powered-off", "sick")
        control = {"machine": "control", "user_data": cloud_config(files, *commands)}
        self.create_stack(template(box=("MAAS::Deployment", control)))

        wait_for(lambda: self.simulator.machine("sick")["power"] == "on", "the repair")
        request = patient.wait_for_request("box")
        self.assertEqual(("repair", "complete"), (request["action"], request["result"]))
