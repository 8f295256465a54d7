"""Measuring one action: the engine's CPU and memory, the SQL that it reads, and MAAS's work."""

import concurrent.futures
import resource
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy

from benchmarks.deployment import PATIENCE, Figures, engine_processes
from heat_plugins.core.engine import lease
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.maas import Maas
from heat_plugins.sandbox.services.mariadb import MariaDB

#: Seconds between looks at the engine's memory, and at whether it has finished.
LOOK_EVERY = 0.25


class Meter:
    """Make it after the engine has started."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._engines = engine_processes(sandbox)
        self._maas = sandbox.get(Maas).control()
        url = sandbox.get(MariaDB).database_url("heat")
        self._database = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT")

    def measure(self, action: Callable[[], object]) -> Figures:
        self._maas.clear_journal()
        memory = peak = self._resident()
        before = self._totals()
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            running = pool.submit(action)
            while concurrent.futures.wait([running], LOOK_EVERY).not_done:
                peak = max(peak, self._resident())
            running.result()
        figures = {name: round(total - before[name], 2) for name, total in self._totals().items()}
        counters = self._maas.counters()
        return figures | {
            "growth_mb": round((max(peak, self._resident()) - memory) / 2**20),
            "requests": counters["requests"],
            "records": counters["records_read"],
        }

    def wait(self, stack_id: str, before: Any = None) -> None:
        """Until an operation after the one that was ``before`` is complete, and no request runs.

        It asks the database, as asking Heat would add to the figures.
        """
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            action, status, reason, _ = state = self.state(stack_id)
            if state != before and status == "FAILED":
                raise RuntimeError(f"{action} failed: {reason}")
            leased = self._row("SELECT id FROM resource_data WHERE `key` = :it", it=lease.KEY)
            if state != before and status == "COMPLETE" and not leased:
                return
            time.sleep(LOOK_EVERY)
        raise TimeoutError(f"stack {stack_id} is still busy")

    def state(self, stack_id: str) -> Any:
        columns = "action, status, status_reason, current_traversal"
        return self._row(f"SELECT {columns} FROM stack WHERE id = :it", it=stack_id)

    def _totals(self) -> dict[str, float]:
        commands = resource.getrusage(resource.RUSAGE_CHILDREN)
        return {
            "seconds": time.monotonic(),
            "cpu_seconds": sum(sum(engine.cpu_times()[:2]) for engine in self._engines),
            "command_seconds": commands.ru_utime + commands.ru_stime,
            "sql_mb": int(self._row("SHOW GLOBAL STATUS LIKE 'Bytes_sent'")[1]) / 1e6,
        }

    def _resident(self) -> int:
        return sum(engine.memory_info().rss for engine in self._engines)

    def _row(self, query: str, **values: str) -> Any:
        with self._database.connect() as connection:
            return connection.execute(sqlalchemy.text(query), values).first()
