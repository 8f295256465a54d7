"""How many writes a group of 200 needs to join a pool of real Octavia, with a 2 s provider."""

import contextlib
import sys

from benchmarks.deployment import Figures, hot, start
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.sandbox.services.octavia import Octavia
from heat_plugins.tests.functional.user import User

SIZE = 200
MOST_WRITES = 10


def run() -> Figures:
    with Sandbox.temporary() as sandbox:
        sandbox.up(["maas", "octavia"])
        sandbox.get(Maas).control().reset(SIZE, deploy_seconds=20)
        sandbox.get(Octavia).set_delay(2)
        with contextlib.closing(User(sandbox, sandbox.identity.admin)) as user:
            pool = user.balancers.create_pool("fleet")
            log = sandbox.get(Octavia).requests()
            wanted = {"count": SIZE, "load_balancers": [{"pool": pool.id, "port": 80}]}
            fleet = {"type": "OS::MAAS::DeploymentGroup", "properties": wanted}
            start(user, hot({"fleet": fleet})).wait(timeout=900)
            requests = log.requests()
            members = user.balancers.members(pool.id)
    writes = sum(request.method != "GET" for request in requests)
    active = sum(member["provisioning_status"] == "ACTIVE" for member in members)
    return {"members": active, "writes": writes, "reads": len(requests) - writes}


def main() -> int:
    figures = run()
    print(figures)
    if figures["members"] != SIZE or figures["writes"] > MOST_WRITES:
        print(f"MISSED: {SIZE} members join in at most {MOST_WRITES} writes")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
