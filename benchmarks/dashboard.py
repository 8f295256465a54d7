"""How long Chromium takes to load the pages of a fleet of 2,000 in Horizon."""

import contextlib
import itertools
import statistics
import sys
import time

from benchmarks.deployment import PATIENCE, hot, start
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.dashboard import Dashboard
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.tests.functional.user import User
from heat_plugins.tests.harness.browser import Browser

SIZE = 2000
ZONES = "abcd"
LOADS = 5
MOST_SECONDS = 3


def load(browser: Browser, path: str) -> float:
    """From the request to the first frame that is drawn after the page's load event."""
    started = time.monotonic()
    browser.open(path)
    browser.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
    return time.monotonic() - started


def main() -> int:
    missed = False
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas", "dashboard"])
        maas = sandbox.get(Maas).control()
        maas.reset(SIZE, deploy_seconds=0)
        for zone in ZONES:
            maas.call("POST", "zones/", {"name": zone})
        for machine, zone in zip(maas.machines(), itertools.cycle(ZONES)):
            maas.call("PUT", f"machines/{machine['system_id']}/", {"zone": zone})
        group = {"type": "OS::MAAS::DeploymentGroup", "properties": {"count": SIZE}}
        with contextlib.closing(User(sandbox, sandbox.identity.admin)) as user:
            (stack := start(user, hot({"fleet": group}))).wait(timeout=PATIENCE)
        member = f"resource=fleet&member={maas.machine('node-1234')['system_id']}"
        pages = {
            "list": ("", "tbody tr", 1),
            "grid": (f"{stack.id}/", ".fleets-dots a", SIZE),
            "table": (f"{stack.id}/table/", "tbody tr", 100),
            "search": (f"{stack.id}/table/?search=node-1234", "tbody tr", 1),
            "member": (f"{stack.id}/member/?{member}", "#fleets-member", 1),
            "events": (f"{stack.id}/events/", "#fleets-events table", 1),
        }
        with contextlib.closing(Browser(sandbox.get(Dashboard).url)) as browser:
            browser.log_in(sandbox.identity.admin)
            for name, (path, selector, expected) in pages.items():
                maas.clear_journal()
                times = [load(browser, path) for _ in range(LOADS)]
                figures = {
                    "page": name,
                    "shown": len(browser.texts(selector)),
                    "median_seconds": round(statistics.median(times), 2),
                    "slowest_seconds": round(max(times), 2),
                    "maas_requests": maas.counters()["requests"] / LOADS,
                }
                print(figures, flush=True)
                missed |= figures["shown"] != expected or max(times) >= MOST_SECONDS
    if missed:
        print(f"MISSED: every load of each page shows all that it should, in {MOST_SECONDS} s")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
