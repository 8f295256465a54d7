"""Releasing orphans that the operator names."""

from collections.abc import Sequence
from typing import Any

from heat_plugins.cli.fleet import listing, waiting
from heat_plugins.cli.fleet.orphans import Judge
from heat_plugins.core import retry
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.deployment.plan import identity
from heat_plugins.maas import config, occupancy
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Progress, Status, Transition


class Release:
    def __init__(
        self,
        maas: Maas,
        judge: Judge,
        erase: Sequence[str],
        region: str | None,
        conf: Any,
    ) -> None:
        """``conf`` is heat.conf, or None without one."""
        self._maas = maas
        self._judge = judge
        self._erase = erase
        self._region, self._conf = region, conf

    def run(self, system_ids: Sequence[str], timeout: float) -> list[listing.Row]:
        """A row for each machine. Nothing is released unless every one of them may be."""
        named = self._vet(list(dict.fromkeys(system_ids)))
        rows, going = {}, []
        for system_id, machine in named.items():
            if not occupancy.in_use(machine):
                rows[system_id] = _row(machine, "already free")
                continue
            try:
                going.append(self._send(machine))
            except PluginError as error:
                rows[system_id] = _row(machine, "failed", str(error))
        outcome = waiting.follow(self._maas, going, Transition.RELEASE.working, timeout)
        for machine in outcome.ended:
            rows[machine.system_id] = self._ending(named[machine.system_id], machine)
        for machine in outcome.deleted:
            rows[machine.system_id] = _row(machine, "failed", "it was deleted from MAAS meanwhile")
        for machine in outcome.stragglers:
            reason = outcome.outage or f"not free after {timeout:g} s; MAAS goes on with it"
            rows[machine.system_id] = _row(machine, "releasing", str(reason) if timeout else "")
        return [rows[system_id] for system_id in named]

    def _vet(self, system_ids: list[str]) -> dict[str, Machine]:
        by_id = listing.read(self._maas, system_ids)
        objections = []
        for system_id in system_ids:
            if (machine := by_id.get(system_id)) is None:
                objections.append(f"MAAS has no machine with the system id {system_id}")
            elif occupancy.in_use(machine) and (objection := self._objection(machine)):
                objections.append(f"{machine}: {objection}")
        if objections:
            raise PluginError(f"nothing was released. {'. '.join(objections)}")
        return {system_id: by_id[system_id] for system_id in system_ids}

    def _objection(self, machine: Machine) -> str:
        [finding] = self._judge.judge_with(self._maas, [machine])
        if not finding.releasable:
            return finding.reason
        if machine.status is Status.FAILED_DISK_ERASING:
            return "erasing failed, and a release would free it with its data; erase it in MAAS"
        if self._is_a_strangers(machine) and not self._erase and self._conf is None:
            return (
                "it has another project's data, and only heat.conf says whether its pool is "
                "shared; give --config-file, or an option that erases"
            )
        return "it is locked in MAAS" if machine.locked else ""

    def _is_a_strangers(self, machine: Machine) -> bool:
        return listing.holder(machine).project != self._judge.project

    def _least_erase(self, machine: Machine) -> str | None:
        region, conf = self._region, self._conf
        if conf is None:
            return None
        may_be_lent = self._is_a_strangers(machine) and config.erases_some_pool(region, conf)
        was_lent = identity.was_lent(machine, presumed=may_be_lent)
        return config.shared_erase(region, machine.pool, was_lent, conf)

    def _send(self, machine: Machine) -> Machine:
        """MAAS has no conditional release, so Heat and then MAAS are asked again just before."""
        self._judge.forget()
        if objection := self._objection(machine):
            raise PluginError(objection)
        now = listing.read(self._maas, [machine.system_id]).get(machine.system_id)
        if now is None or _tenancy(now) != _tenancy(machine):
            raise PluginError("it changed a moment ago, so it was left alone")
        if objection := self._objection(now):
            raise PluginError(objection)
        if now.status in Transition.RELEASE.working:
            return now
        comment = f"Released as an orphan of {listing.holder(now)}"
        erase = machines.erase_params(machines.erase_at_least(self._erase, self._least_erase(now)))
        try:
            return machines.act(
                self._maas.as_owner(now.owner),
                now.system_id,
                "release",
                {"comment": comment, **erase},
            )
        except RemoteError as error:
            if not error.transient:
                raise
            # A second request could hit the machine's next user.
            after = retry.read(lambda: machines.read(self._maas, machine.system_id))
            if after is None or Transition.RELEASE.progress(after.status) is Progress.FOREIGN:
                raise PluginError(f"{error}; MAAS may yet release it, so look again") from None
            return after

    def _ending(self, before: Machine, after: Machine) -> listing.Row:
        # A release can fail back to Deployed, and a free machine can be taken again at once.
        unmoved = after.status is before.status and after.installation == before.installation
        if after.status.failed or unmoved:
            return _row(after, "failed", machines.explain(self._maas, after))
        return _row(after, "released")


def _tenancy(machine: Machine) -> object:
    return listing.holder(machine), machine.owner, machine.installation


def _row(machine: Machine, result: str, reason: str = "") -> listing.Row:
    return {
        "hostname": machine.hostname,
        "system_id": machine.system_id,
        "status": machine.status_name,
        "result": result,
        "reason": reason,
    }
