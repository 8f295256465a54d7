"""Heat's agent on each simulated machine, as its source has it. The real one runs in guests."""

import email
import functools
import re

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
        swift = self._case.swift
        for machine in self._case.simulator.machines("Deployed"):
            runs = machine["power_state"] == "on" and machine["hostname"] not in self.dead
            if (install := (machine["hostname"], machine["installs"])) not in self._urls:
                self._urls[install] = self.url_of(machine)
            url = runs and self._urls[install]
            for work in ((url and swift.fetch(url)) or {}).get("deployments", ()):
                if (url, work["id"]) in self._deployed:
                    continue
                self._deployed.add((url, work["id"]))
                inputs = {each["name"]: each["value"] for each in work["inputs"]}
                self.runs.append(
                    (self._case.heat.now(), machine["hostname"], work["config"], inputs)
                )
                result = {"said": f"{inputs.get('node')} {inputs.get('version')}"}
                if "bad" in (work["config"], inputs.get("version")):
                    result = {"deploy_status_code": 3, "deploy_stderr": f"no {inputs.get('key')}"}
                if work["config"] != "hang":
                    answer = functools.partial(swift.signal, inputs["deploy_signal_id"], result)
                    self._case.heat.later(RUN_SECONDS, answer)
