"""OS::MAAS::MachineWait."""

import collections
from collections.abc import Mapping
from typing import Any

from heat_plugins.core import policy, schema, validation
from heat_plugins.core.errors import InvalidProperty, Overdue, PluginError
from heat_plugins.core.listing import first_few
from heat_plugins.core.properties import Properties
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.resource import REGION, TIMEOUT, MaasResource

#: Machines named in one message.
MOST_NAMED = 10


class MachineWait(MaasResource):
    """Waits until each of some machines has reached a status. It changes nothing in MAAS.

    It fails as soon as one of them has a failed status. A machine that has got there once is not
    waited for again.
    """

    # Ledger keys: reached (system ids) and status.

    TYPE_NAME = "OS::MAAS::MachineWait"
    POLICY = policy.ANYONE

    properties_schema = {
        "machines": schema.listing(
            "The machines, by hostname, MAC address or system id.",
            schema.text(longest=255),
            required=True,
            most=5000,
        ),
        "ignore": schema.listing(
            "Those of them not to wait for; MAAS need not know them.",
            schema.text(longest=255),
            most=5000,
        ),
        "status": schema.text("The status, such as Ready or Deployed.", default="Ready"),
        "timeout": TIMEOUT,
        "region": REGION,
    }
    attributes_schema = {
        "machines": schema.attribute("Each machine's hostname, system_id and status.", "List"),
        "summary": schema.attribute("How many of the machines have each status.", "Map"),
    }

    _give_up_at: float | None = None

    def vet(self, props: Properties) -> None:
        super().vet(props)
        try:
            Status.parse(props.get("status") or "Ready")
        except ValueError as error:
            raise InvalidProperty("status", str(error)) from None
        for name in ("machines", "ignore"):
            if not all((each or "").strip() for each in props.get(name) or []):
                raise InvalidProperty(name, "has an empty entry")

    def validate_external(self) -> None:
        raise validation.refusal(self, "a wait stands for nothing in MAAS, so takes no external_id")

    def _awaited(self) -> list[Machine]:
        ignore = self.wanted["ignore"] or []
        listed = [each for each in self.wanted["machines"] if each not in ignore]
        found = self.access.resolve_all(self.maas, listed).values()
        ignored = {each.system_id for each in machines.resolve_all(self.maas, ignore).values()}
        return list({m.system_id: m for m in found if m.system_id not in ignored}.values())

    def reconcile(self) -> Steps[None]:
        self._give_up_at = self._give_up_at or self.deadline(self.wanted["timeout"])
        self.resource_id_set(self.uuid)
        goal = Status.parse(self.wanted["status"])
        earlier = self.ledger.get("reached", []) if self.ledger.get("status") == goal else []
        awaited = self._awaited()
        pending = {each.system_id: each for each in awaited if each.system_id not in earlier}
        passing = frozenset(s for s in Status if s not in (goal, Status.UNKNOWN) and not s.failed)
        news: Mapping[str, Machine | None] = dict(pending)
        while True:
            for system_id, machine in news.items():
                if machine is None:
                    raise PluginError(f"{pending[system_id]} was deleted from MAAS")
                if machine.status is goal:
                    del pending[system_id]
                # The watch cannot ask MAAS to leave out a status that it has no name for.
                elif machine.status.failed or machine.status is Status.UNKNOWN:
                    raise PluginError(machines.explain(self.maas, machine))
            if not pending:
                break
            try:
                news = yield from self.watch.until_any(
                    dict.fromkeys(pending, passing), self._give_up_at
                )
            except Overdue:
                raise Overdue(self._stragglers(list(pending))) from None
        self.ledger.put(reached=[each.system_id for each in awaited], status=goal)
        self._give_up_at = None

    def _stragglers(self, system_ids: list[str]) -> str:
        late = machines.by_ids(self.maas, system_ids[:MOST_NAMED])
        states = [f"{each.hostname} is {each.status_name}" for each in late]
        named = first_few(states, MOST_NAMED, total=len(system_ids))
        return f"timed out waiting for {self.wanted['status']}: {named}"

    def dispose(self) -> Steps[None]:
        yield from nothing()

    def inspect(self) -> Steps[None]:
        """Machines move on after the wait, so only one that is gone or has failed is a fault."""
        goal = Status.parse(self.wanted["status"])
        for machine in self._awaited():
            if machine.status.failed and machine.status is not goal:
                raise PluginError(machines.explain(self.maas, machine))
        yield from nothing()

    def describe(self) -> Any:
        reached = machines.by_ids(self.maas, self.ledger.get("reached", []))
        listed = [
            {"hostname": each.hostname, "system_id": each.system_id, "status": each.status_name}
            for each in filter(self.access.reaches, reached)
        ]
        summary = collections.Counter(each["status"] for each in listed)
        return {"machines": listed, "summary": dict(summary)}

    def attribute(self, name: str) -> Any:
        return self.describe()[name]
