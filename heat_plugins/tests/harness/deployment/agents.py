"""Heat's agent on each simulated machine, as its source has it. The real one runs in guests."""

import email
import functools
import re

from heat_plugins.deployment.apply import boots
from heat_plugins.tests.harness.deployment.base import GROUP
from heat_plugins.tests.harness.stack import hot

RUN_SECONDS = 3
AGENT = {"software_config_transport": "POLL_TEMP_URL"}


def script(text, **more):
    properties = {"group": "script", "config": text, "outputs": [{"name": "said"}], **more}
    return {"type": "OS::Heat::SoftwareConfig", "properties": properties}


def cared_for(kind=GROUP, version=None, drain=None, **properties):
    """With a config that gets ``version``, and the script ``drain`` before each release."""
    resources = {}
    if version is not None:
        resources["app"] = script("app")
        values = {"version": version, "node": "%hostname%"}
        properties["software_configs"] = [
            {"config": {"get_resource": "app"}, "input_values": values}
        ]
    if drain is not None:
        resources["drain"] = script(drain)
        given = properties.get("before_release", {})
        properties["before_release"] = {"config": {"get_resource": "drain"}, **given}
    return hot(resources | {"box": {"type": kind, "properties": AGENT | properties}})


class Agents:
    """A config fails if its text or its version is "bad", and never ends if its text is "hang"."""

    def __init__(self, case):
        self._case = case
        #: (time, hostname, config, inputs) of each run.
        self.runs = []
        #: Hostnames whose agent does nothing.
        self.dead = set()
        #: Hostnames whose results are lost.
        self.mute = set()
        #: The hostname of each machine that its agent has shut down.
        self.shutdowns = []
        self._deployed = set()
        #: By hostname and install. An agent keeps its URL when MAAS loses the user data.
        self._urls = {}
        case.heat.each_tick(self._tick)

    def of(self, config):
        return [(name, inputs.get("version")) for _, name, it, inputs in self.runs if it == config]

    def url_of(self, machine):
        for part in email.message_from_string(machine["user_data"] or "").walk():
            text = (part.get_payload(decode=True) or b"").decode(errors="replace")
            if found := re.search(r"metadata_url = (\S+?)'", text):
                return found[1]
        return None

    def _tick(self):
        for machine in self._case.simulator.machines("Deployed"):
            runs = machine["works"] and machine["hostname"] not in self.dead
            if (install := (machine["hostname"], machine["installs"])) not in self._urls:
                self._urls[install] = self.url_of(machine)
            url = runs and self._urls[install]
            for work in ((url and self._case.swift.fetch(url)) or {}).get("deployments", ()):
                if (url, work["id"]) not in self._deployed and self._run(machine, work):
                    self._deployed.add((url, work["id"]))

    def _run(self, machine, work):
        """False for a component that has nothing for the action."""
        inputs = {each["name"]: each["value"] for each in work["inputs"]}
        config, name, heat = work["config"], machine["hostname"], self._case.heat
        if work["group"] == "component":
            fitting = (it for it in config["configs"] if inputs["deploy_action"] in it["actions"])
            if (config := next((it["config"] for it in fitting), None)) is None:
                return False
        if config in (boots.WHICH_BOOT, boots.SHUT_DOWN):
            installs = self._case.simulator.installs()
            boot = next(it["power_ons"] for it in installs if it["hostname"] == name)
            result = {"boot_id": f"boot{boot}\n"}
        else:
            self.runs.append((heat.now(), name, config, inputs))
            result = {"said": f"{inputs.get('node')} {inputs.get('version')}"}
        if "print" in inputs:
            result |= {"deploy_stdout": inputs["print"], "deploy_status_code": 0}
        if "bad" in (config, inputs.get("version")):
            result = {"deploy_status_code": 3, "deploy_stderr": f"no {inputs.get('key')}"}
        if config != "hang" and name not in self.mute:
            answer = functools.partial(self._case.swift.signal, inputs["deploy_signal_id"], result)
            heat.later(RUN_SECONDS, answer)
        if config == boots.SHUT_DOWN:
            heat.later(RUN_SECONDS + 1, functools.partial(self._halt, name))
        return True

    def _halt(self, hostname):
        self.shutdowns.append(hostname)
        self._case.simulator.hardware("powered-off", hostname)
