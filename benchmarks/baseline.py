"""Two plain clients to compare with, each on a simulator of its own."""

import concurrent.futures
import contextlib
import queue
import time
from collections.abc import Iterator

from benchmarks.deployment import DEPLOY_SECONDS, Figures, load_on_maas
from heat_plugins.core.errors import RemoteError
from heat_plugins.maas.api.client import Maas, Settings
from heat_plugins.maas.api.status import Status
from heat_plugins.sandbox.maas import API_KEY, USER_KEY, Server, Simulator

#: Other tools read each machine this often.
INTERVAL = 10
#: Requests at a time, as for a group.
WIDTH = 8


@contextlib.contextmanager
def _region(size: int, latency: str, ordinary: bool) -> Iterator[tuple[Simulator, Maas]]:
    simulator = Simulator(size, latency=latency, deploy_seconds=DEPLOY_SECONDS)
    with Server(simulator) as server:
        yield simulator, Maas(Settings(server.url, USER_KEY if ordinary else API_KEY))


def _allocate(maas: Maas) -> str:
    while True:
        try:
            return str(maas.post("machines", op="allocate")["system_id"])
        except RemoteError as error:
            if not error.transient:
                raise


def least_seconds(size: int, ordinary: bool = False) -> float:
    """What MAAS needs for the allocations and deploys alone, each at the width that suits it."""
    # An administrator's deploys take longer when they overlap.
    pool = concurrent.futures.ThreadPoolExecutor(WIDTH if ordinary else 1)
    with _region(size, "real", ordinary) as (_, maas), pool:
        started = time.monotonic()
        system_ids = [_allocate(maas) for _ in range(size)]
        list(pool.map(lambda it: maas.post(("machines", it), op="deploy"), system_ids))
        return round(time.monotonic() - started, 1)


def polling(size: int, latency: str, ordinary: bool = False) -> Figures:
    """Allocate, annotate and deploy each machine, and then read it until it is deployed."""
    waiting: queue.SimpleQueue[tuple[float, str | None]] = queue.SimpleQueue()
    for _ in range(size):
        waiting.put((0, None))

    def work(maas: Maas) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                due, system_id = waiting.get_nowait()
                time.sleep(max(due - time.monotonic(), 0))
                if system_id is None:
                    route = ("machines", system_id := _allocate(maas))
                    maas.post(route, {"owner": "baseline"}, op="set_workload_annotations")
                    maas.post(route, op="deploy")
                elif maas.get(("machines", system_id))["status"] == Status.DEPLOYED.value:
                    continue
                waiting.put((time.monotonic() + INTERVAL, system_id))

    with _region(size, latency, ordinary) as (simulator, maas):
        started = time.monotonic()
        with concurrent.futures.ThreadPoolExecutor(WIDTH) as pool:
            list(pool.map(work, [maas] * WIDTH))
        seconds, control = time.monotonic() - started, simulator.control
        if len(control.machines("Deployed")) != size:
            raise RuntimeError("the baseline did not deploy every machine")
        figures = load_on_maas(control.journal(), control.timeline())
    case = {"form": "baseline", "size": size, "latency": latency, "ordinary": ordinary}
    return case | figures | {"over_floor": round(seconds - DEPLOY_SECONDS, 1)}
