"""Signals: ours beside Heat's own, on the same Heat and Swift.

``python -m benchmarks.signals`` prints the figures, and exits with 1 if one misses its target.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import json
import sys
import time
from collections.abc import Iterator

import requests

from benchmarks.deployment import Figures, hot, start
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.tests.functional.user import User

TYPES = {"ours": "OS::Swift::Signal", "built_in": "OS::Heat::SwiftSignal"}
BURST, AT_ONCE = 1000, 100
STEADY, STEADY_SECONDS = 300, 60
IDLE, IDLE_SECONDS = 10, 5
PATIENCE = 300


class Trial:
    """One stack that waits for signals, and Swift's log of what Heat asks meanwhile."""

    def __init__(self, sandbox: Sandbox, user: User, kind: str, count: int) -> None:
        wanted = {"handle": {"get_resource": "handle"}, "count": count, "timeout": 900}
        resources = {
            "handle": {"type": f"{kind}Handle"},
            "wait": {"type": kind, "properties": wanted},
        }
        outputs = {"data": {"value": {"get_attr": ["wait", "data"]}}}
        self.stack = start(user, hot(resources) | {"outputs": outputs})
        self.stack.wait_for_resource("wait", "CREATE_IN_PROGRESS")
        self.url = self.stack.resource("handle").attributes["endpoint"]
        self.ours = "/heat-signals-" in self.url
        self.log = sandbox.service("swift").requests()

    def send(self, number: int) -> bool:
        body = json.dumps({"id": f"node-{number}", "data": f"data-{number}"})
        return requests.put(self.url, data=body, timeout=PATIENCE).ok

    def reads(self) -> tuple[int, int, int]:
        """Heat's requests, how many were listings, and its most fetches of any one object."""
        asked = [each.path for each in self.log.requests() if "temp_url_sig" not in each.path]
        fetches = collections.Counter(p for p in asked if p.partition("?")[0].count("/") > 3)
        listings = sum("format=json" in path for path in asked)
        return len(asked), listings, max(fetches.values(), default=0)

    def seconds_until(self, status: str, since: float) -> float | None:
        while time.monotonic() - since < PATIENCE:
            now = self.stack.status
            if now == status:
                return round(time.monotonic() - since, 1)
            if now.endswith("_FAILED"):
                break
            time.sleep(0.2)
        return None

    def delete(self) -> float | None:
        started = time.monotonic()
        self.stack.delete(wait=False)
        return self.seconds_until("DELETE_COMPLETE", started)

    def close(self) -> None:
        if not self.stack.status.startswith("DELETE"):
            self.delete()


def intact(data: str | None) -> int:
    """How many signals are there with the data that was sent."""
    found = json.loads(data or "null") or {}
    return sum(value == name.replace("node", "data") for name, value in found.items())


def burst(trial: Trial) -> Figures:
    with concurrent.futures.ThreadPoolExecutor(AT_ONCE) as pool:
        accepted = sum(pool.map(trial.send, range(BURST)))
    # Heat's own type loses signals, and would only wait for its timeout.
    took = trial.seconds_until("CREATE_COMPLETE", time.monotonic()) if trial.ours else None
    counted = intact(trial.stack.resource("wait").attributes["data"])
    return {
        "burst_accepted": accepted,
        "burst_counted": counted,
        "burst_completed": took is not None,
    }


def idle(trial: Trial) -> Figures:
    for number in range(IDLE):
        trial.send(number)
    time.sleep(3)
    trial.log.clear()
    time.sleep(IDLE_SECONDS)
    asked, listings, _ = trial.reads()
    trial.send(IDLE)
    trial.stack.wait()
    return {
        "idle_polls": listings,
        "idle_requests_per_poll": round(asked / listings, 1) if listings else None,
    }


def steady(trial: Trial) -> Figures:
    started = time.monotonic()
    for number in range(STEADY):
        time.sleep(max(0, started + (number + 1) * STEADY_SECONDS / STEADY - time.monotonic()))
        trial.send(number)
    figures: Figures = {
        "seconds_after_last": trial.seconds_until("CREATE_COMPLETE", time.monotonic())
    }
    asked, _, most = trial.reads()
    figures |= {"waiting_requests": asked, "most_fetches_of_a_signal": most}
    trial.log.clear()
    figures["steady_counted"] = intact(trial.stack.outputs()["data"])
    figures["show_requests"] = trial.log.count()
    trial.log.clear()
    figures["delete_seconds"] = trial.delete()
    figures["delete_requests"] = trial.log.count()
    return figures


@contextlib.contextmanager
def _cloud(sandbox: Sandbox | None) -> Iterator[tuple[Sandbox, User]]:
    with contextlib.nullcontext(sandbox) if sandbox else Sandbox.temporary() as cloud:
        cloud.up(["swift"], settings={"object_versioning": True}, reload=True)
        with contextlib.closing(User(cloud, cloud.identity.member)) as user:
            yield cloud, user


def run(sandbox: Sandbox | None = None) -> Figures:
    """The figures under "ours" and "built_in", and under "misses" each target that was missed."""
    figures: Figures = {name: {} for name in TYPES}
    with _cloud(sandbox) as (cloud, user):
        for scenario, count in ((idle, IDLE + 1), (steady, STEADY), (burst, BURST)):
            for name, kind in TYPES.items():
                with contextlib.closing(Trial(cloud, user, kind, count)) as trial:
                    if name == "built_in" and trial.ours:
                        raise RuntimeError("this Heat maps its own signal types to ours")
                    figures[name] |= scenario(trial)
    return figures | {"misses": misses(figures["ours"], figures["built_in"])}


def misses(ours: Figures, built_in: Figures) -> list[str]:
    after, delete = ours["seconds_after_last"], ours["delete_seconds"]
    targets = {
        f"{BURST} signals sent {AT_ONCE} at a time all count, with their data": (
            ours["burst_counted"] == BURST and ours["burst_completed"]
        ),
        "each signal is fetched once": (
            ours["most_fetches_of_a_signal"] == 1 and ours["steady_counted"] == STEADY
        ),
        # Heat polls once a second at most, so more listings than that would be two to a poll.
        "an idle poll is one request": (
            ours["idle_requests_per_poll"] == 1 and ours["idle_polls"] <= IDLE_SECONDS + 1
        ),
        "stack show makes at most one request": ours["show_requests"] <= 1,
        "the stack completes within 3 s of the last signal": after is not None and after <= 3,
        "delete takes under half the built-in's time": (
            delete is not None and delete < (built_in["delete_seconds"] or 0) / 2
        ),
    }
    return [target for target, met in targets.items() if not met]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dir", help="a sandbox to use, instead of a temporary one")
    directory = parser.parse_args().dir
    figures = run(Sandbox(directory) if directory else None)
    print(f"{'':28}{'ours':>10}{'built-in':>10}")
    for name, value in figures["ours"].items():
        print(f"{name:28}{value!s:>10}{figures['built_in'][name]!s:>10}")
    for target in figures["misses"]:
        print(f"MISSED: {target}")
    return 1 if figures["misses"] else 0


if __name__ == "__main__":
    sys.exit(main())
