"""The simulator gives the replies that a real MAAS was recorded giving.

Status, content type, headers and body are compared, with numeric ids exact. Only what MAAS
draws at random or reads from the clock is mapped, and the departures are listed below.
"""

import hashlib
import json
import os
import re
import time
import unittest
import uuid
from datetime import datetime, timezone
from pathlib import Path

import ddt
import requests
from oslotest import base

from heat_plugins.sandbox.maas import API_KEY, OTHER_KEY, USER_KEY, Simulator, routing
from heat_plugins.sandbox.maas.model.world import DURATIONS
from heat_plugins.sandbox.maas.replies import PREFIX

CHECKOUT = Path(__file__).resolve().parents[3]
FOLDER = Path(os.environ.get("MAAS_EXCHANGES") or CHECKOUT.parent / "shared" / "maas-exchanges")
SCENARIOS = sorted(path.stem for path in FOLDER.glob("*.json") if path.stem != "api-surface")
# Recorded on a MAAS that had been in use, so that its ids do not start at 1.
USED = FOLDER.with_name(f"{FOLDER.name}-more")
USED_SCENARIOS = sorted(path.stem for path in USED.glob("*.json"))
# Recorded on that MAAS too, with machines that have three NICs and a BMC that takes its time.
HARDWARE = FOLDER.with_name(f"{FOLDER.name}-hardware")
HARDWARE_SCENARIOS = sorted(path.stem for path in HARDWARE.glob("*.json"))

ORIGIN = "http://maas.test"
KEYS = {"admin": API_KEY, "user": USER_KEY, "other": OTHER_KEY}
HEADERS = ("Retry-After", "Allow", "Location", "WWW-Authenticate")
# Uploads are named after the day.
RECORDED_AT = datetime(2026, 12, 25, 5, tzinfo=timezone.utc).timestamp()

# Ids that the real MAAS spent, before a step, on rows that no reply shows.
SPENT_IDS = {
    ("release-resets", 22): {"link": 4},
    ("snippets-repositories-scripts", 4): {"revision": 1},
}
# The next ids of the MAAS that had been in use.
FIRST_IDS = {
    "boot-disk-in-use": {"block device": 13},
    "clearing": {"repository": 5, "fabric": 18},
    "domain-forwarder-orphan": {"domain": 3},
    "dotted": {"dns record": 10},
    "filetypes": {"boot resource": 13, "boot file": 36},
    "normalised": {"snippet": 6},
    "raid-with-boot-disk": {"block device": 9},
    "selection-before-index": {"boot source": 7},
    "snippet-put": {"snippet": 9, "revision": 80},
    "sources": {"boot source": 4},
}
# In this scenario alone, MAAS gave each deployment the next address and not the one just freed.
# The simulator reuses it, as MAAS did in all the others.
OTHER_ADDRESSES = {"release-states": {"192.0.2.252": "192.0.2.251", "192.0.2.253": "192.0.2.251"}}
# Steps whose recorded text goes on to list the columns of MAAS's own database.
TEXT_ONLY_STARTS = {("machine-list-filters", 41)}
NETWORK = ("interface_set", "boot_interface", "ip_addresses")
AT_ONCE = (
    "release_seconds",
    "index_seconds",
    "power_seconds",
    "shutdown_seconds",
    "lease_seconds",
    "boot_seconds",
)

RANDOM = [
    (re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"), "UUID"),
    (re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"), "ISO TIME"),
    (re.compile(r"\w{3}, \d\d \w{3}\. \d{4} \d\d:\d\d:\d\d"), "LOG TIME"),
    (re.compile(r"\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d \+0000"), "MAIL TIME"),
    (re.compile(r"and now \d+"), "and now NOW"),
]


def without_randomness(text):
    for pattern, name in RANDOM:
        text = pattern.sub(name, text)
    return text


def differences(recorded, actual, where="body", subset=False, ordered=False):
    """Each place where two bodies differ. Lists other than machines and events have no order."""
    if isinstance(recorded, dict) and isinstance(actual, dict):
        for key in recorded.keys() | (set() if subset else actual.keys()):
            pair = (each.get(key, "<absent>") for each in (recorded, actual))
            yield from differences(*pair, f"{where}.{key}", ordered=key == "events")
    elif isinstance(recorded, list) and isinstance(actual, list) and len(recorded) == len(actual):
        if not ordered:
            recorded, actual = sorted(recorded, key=identity), sorted(actual, key=identity)
        for index, pair in enumerate(zip(recorded, actual, strict=True)):
            yield from differences(*pair, f"{where}[{index}]", subset)
    elif recorded != actual or isinstance(recorded, bool) != isinstance(actual, bool):
        yield f"{where}: recorded {recorded!r:.300}, got {actual!r:.300}"


def identity(item):
    if isinstance(item, dict):
        keys = [
            key for key in ("id", "system_id", "ip", "name", "username", "start") if key in item
        ]
        return str(item[keys[0]]) if keys else ""
    return str(item)


class Replay:
    """One scenario, played against a fresh simulator."""

    folder = FOLDER

    def __init__(self, name):
        self.name = name
        self.scenario = json.loads((self.folder / f"{name}.json").read_text())
        # Hardware does nothing until a step says so, except that a BMC obeys at once.
        # The first recordings had each boot source's index at once too.
        durations = dict.fromkeys(DURATIONS) | dict.fromkeys(AT_ONCE, 0)
        self.simulator = Simulator(clock=lambda: RECORDED_AT, **durations)
        self.control = self.simulator.control
        self.control.set_inventory(nics=1)
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.mount(ORIGIN, self.simulator.adapter())
        self.names = dict(OTHER_ADDRESSES.get(name, {}))

    def problems(self):
        for machine in self.scenario["given"]["machines"]:
            yield from self.add(machine)
        for index, step in enumerate(self.scenario["steps"]):
            self.simulator.world.sequences.update(SPENT_IDS.get((self.name, index)))
            if step.get("note", "").startswith("DOUBTFUL"):
                continue
            found = self.happen(step) if "hardware" in step else self.exchange(index, step)
            what = step.get("hardware") or f"{step['method']} {step['path']}"
            yield from (f"step {index}, {what}: {problem}" for problem in found)

    def add(self, given):
        same = ("hostname", "system_id", "architecture", "cpu_count", "memory", "power_type")
        self.control.add_machines(
            nics=len(given["nics"]),
            disks=[disk["size"] for disk in given["disks"]],
            **{key: given[key] for key in same},
        )
        path = f"machines/{given['system_id']}/"
        machine = self.control.call("GET", path)
        machine["power_parameters"] = self.control.call("GET", path + "?op=power_parameters")
        machine["nics"] = [
            {key: nic[key] for key in ("id", "name", "mac_address")}
            | {"vlan": nic["vlan"]["id"]}
            | {"links": [link | {"subnet": link["subnet"]["id"]} for link in nic["links"]]}
            for nic in machine["interface_set"]
        ]
        machine["disks"] = [
            {key: disk[key] for key in ("id", "name", "size", "tags")}
            | {
                "partitions": [
                    {key: part[key] for key in ("id", "size")}
                    | {key: part["filesystem"][key] for key in ("fstype", "mount_point")}
                    for part in disk["partitions"]
                ]
            }
            for disk in machine["blockdevice_set"]
        ]
        return differences(given, machine, f"given {given['hostname']}", subset=True)

    def happen(self, step):
        machine = self.translate(step.get("system_id", ""))
        self.control.hardware(step["hardware"], machine, step.get("vlan"))
        if "user_data_served" in step:
            served = self.control.machine(machine)["user_data"]
            served = served and served.encode(errors="surrogateescape").decode("latin-1")
            yield from differences(step["user_data_served"], served, "user data")

    def exchange(self, index, step):
        response = self.send(step)
        yield from differences(step["status"], response.status_code, "status")
        content_type = response.headers.get("Content-Type", "")
        yield from differences(step["content_type"] or "", content_type, "content type")
        headers = {name: response.headers[name] for name in HEADERS if name in response.headers}
        yield from differences(step.get("headers") or {}, headers, "headers")
        body = response.json() if "json" in content_type else response.text
        recorded = step["body"]
        if step["status"] == 204 and step.get("abridged"):
            recorded = recorded or ""
        if (self.name, index) in TEXT_ONLY_STARTS:
            recorded = recorded.partition(" Choices are")[0]
        if step["status"] == 414:  # The page is nginx's own.
            return
        recorded, body = self.comparable(recorded), self.comparable(body)
        self.learn(recorded, body)
        texts = self.translate(json.dumps(recorded)), json.dumps(body)
        recorded, body = (json.loads(without_randomness(text)) for text in texts)
        in_order = step["path"].endswith("/machines/")
        yield from differences(recorded, body, subset=step.get("abridged"), ordered=in_order)

    def comparable(self, body):
        return body

    def learn(self, recorded, actual):
        """Pair the random names of a node that is seen for the first time."""
        if isinstance(recorded, list) and isinstance(actual, list) and len(actual) == 1:
            recorded, actual = next(iter(recorded), None), actual[0]
        if not all(isinstance(each, dict) and "system_id" in each for each in (recorded, actual)):
            return
        given = [machine["system_id"] for machine in self.scenario["given"]["machines"]]
        if recorded["system_id"] not in given and actual["system_id"] not in self.names.values():
            self.names.setdefault(recorded["system_id"], actual["system_id"])
            if actual.get("hostname") == f"host-{actual['system_id']}":
                self.names[recorded["hostname"]] = actual["hostname"]

    def translate(self, text):
        for recorded, actual in self.names.items():
            text = text.replace(recorded, actual)
        return text

    def send(self, step):
        params = json.loads(self.translate(json.dumps(step.get("params") or {})))
        pairs = [
            (name, item)
            for name, value in params.items()
            for item in (value if isinstance(value, list) else [value])
        ]
        parts = [(name, (None, value)) for name, value in pairs]
        parts += [(name, (name, content)) for name, content in step.get("files", {}).items()]
        default = "multipart" if step["method"] in ("POST", "PUT") else "query"
        headers = {} if step["as"] == "anonymous" else {"Authorization": self.sign(step)}
        encoding = step.get("encoding", default)
        if encoding == "empty-multipart":
            headers["Content-Type"] = "multipart/form-data; boundary=end"
        elif encoding == "json":
            headers["Content-Type"] = "application/json"
        body = {
            "multipart": {"files": parts},
            "query": {"params": pairs},
            "urlencoded": {"data": pairs},
            "json": {"data": json.dumps(params)},
            "no-body": {},
            "empty-multipart": {"data": b"--end--\r\n"},
        }[encoding]
        url = ORIGIN + self.translate(step["path"])
        return self.session.request(step["method"], url, headers=headers, **body)

    def sign(self, step):
        consumer, token, secret = KEYS[step["as"]].split(":")
        fields = {
            "oauth_version": "1.0",
            "oauth_signature_method": "PLAINTEXT",
            "oauth_consumer_key": consumer,
            "oauth_token": token,
            "oauth_signature": f"%26{secret}",
            "oauth_nonce": uuid.uuid4().hex,
            "oauth_timestamp": int(time.time()),
        } | step.get("oauth", {})
        return "OAuth " + ", ".join(f'{k}="{v}"' for k, v in fields.items() if v is not None)


class UsedReplay(Replay):
    """First sets the scene, and moves the simulator's ids on to where that MAAS's were."""

    folder = USED

    def __init__(self, name):
        super().__init__(name)
        self.control.set_durations(index_seconds=None)
        world = self.simulator.world
        for sequence, first in FIRST_IDS.get(name, {}).items():
            world.sequences[sequence] = first - 1
        if name == "normalised":
            world.config |= {"remote_syslog": "192.0.2.9:514", "http_proxy": ""}
        if name == "boot-disk-in-use":
            self.control.add_machines(system_id="rk8cqy")
            blank = {"storage_layout": "blank"}
            self.control.call("POST", "machines/rk8cqy/?op=set_storage_layout", blank)
            self.control.call("POST", "nodes/rk8cqy/blockdevices/14/?op=set_boot_disk")
            group = {"name": "vg", "block_devices": 13}
            self.control.call("POST", "nodes/rk8cqy/volume-groups/", group)

    def add(self, given):
        self.control.add_machines(hostname=given["hostname"], system_id=given["system_id"])
        return []


class HardwareReplay(Replay):
    """Ids, and which free address a link gets, depend on what that MAAS had done before."""

    folder = HARDWARE

    def __init__(self, name):
        super().__init__(name)
        self.control.set_durations(lease_seconds=None)
        content = b"a disk"
        upload = {"name": "windows/win2016", "architecture": "amd64/generic", "filetype": "ddtgz"}
        digest = {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}
        self.control.call("POST", "boot-resources/", upload | digest)
        for [file] in self.simulator.world.boot_resources[-1].sets.values():
            file.received = file.size

    def add(self, given):
        self.control.add_machines(hostname=given["hostname"], system_id=given["system_id"], nics=3)
        return []

    def comparable(self, body):
        if not (isinstance(body, dict) and "interface_set" in body):
            return body
        assigned = {link.get("ip_address") for it in body["interface_set"] for link in it["links"]}
        return {
            "status_name": body["status_name"],
            "shown": [address in assigned for address in body["ip_addresses"]],
            "interfaces": {
                it["name"]: {
                    "links": [[link["mode"], str("ip_address" in link)] for link in it["links"]],
                    "leases": it["discovered"] and len(it["discovered"]),
                    "parents": it["parents"],
                }
                for it in body["interface_set"]
            },
        } | {key: value for key, value in body.items() if key not in NETWORK}


@unittest.skipUnless(HARDWARE_SCENARIOS, f"no recordings in {HARDWARE}")
@ddt.ddt
class HardwareReplayTest(base.BaseTestCase):
    @ddt.data(*HARDWARE_SCENARIOS)
    def test_simulator_answers_as_recorded(self, name):
        if problems := list(HardwareReplay(name).problems()):
            self.fail("\n".join(problems))


@unittest.skipUnless(USED_SCENARIOS, f"no recordings in {USED}")
@ddt.ddt
class UsedReplayTest(base.BaseTestCase):
    @ddt.data(*USED_SCENARIOS)
    def test_simulator_answers_as_recorded(self, name):
        if problems := list(UsedReplay(name).problems()):
            self.fail("\n".join(problems))


@unittest.skipUnless(SCENARIOS, f"no recordings in {FOLDER}; set MAAS_EXCHANGES to their folder")
@ddt.ddt
class ReplayTest(base.BaseTestCase):
    @ddt.data(*SCENARIOS)
    def test_simulator_answers_as_recorded(self, name):
        if problems := list(Replay(name).problems()):
            self.fail("\n".join(problems))

    def test_a_simulator_that_departs_from_the_recordings_is_caught(self):
        replay = Replay("release-erase")
        replay.simulator.world.config["default_distro_series"] = "jammy"
        self.assertIn("distro_series: recorded 'noble', got 'jammy'", "\n".join(replay.problems()))

    def test_offers_no_operation_and_no_right_that_maas_lacks(self):
        surface = json.loads((FOLDER / "api-surface.json").read_text())
        real = {
            (re.sub(r"{.*?}", "{}", path.removeprefix(PREFIX)), each["method"], each["op"]): each
            for each in surface["operations"]
            for path in filter(None, (each["route"], each.get("alias")))
        }
        for path, method, op, operation in routing.operations():
            key = (re.sub(r"{.*?}", "{}", path), method, op)
            self.assertIn(key, real)
            self.assertEqual(real[key]["anonymous"], operation.anonymous, key)
            if real[key]["admin_only"]:
                call = {"method": method, "path": re.sub(r"{.*?}", "1", path) + f"?op={op or ''}"}
                call["path"] = call["path"].removesuffix("?op=")
                refusal = self.assertRaises(
                    ValueError, Simulator().control.call, **call, user="user"
                )
                self.assertIn("answered 403", str(refusal))
