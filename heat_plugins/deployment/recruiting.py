"""Filling a plan's vacancies: all are allocated before any is installed."""

from collections.abc import Callable

from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.deployment import takeover
from heat_plugins.deployment.custody import Lost, Sighting, Tenure
from heat_plugins.deployment.hold import Hold
from heat_plugins.deployment.order import Order
from heat_plugins.deployment.picking import NoneFree, Picker
from heat_plugins.deployment.plan import Vacancy
from heat_plugins.deployment.roster import Member
from heat_plugins.deployment.shift import Shift
from heat_plugins.maas.api.machines import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.resource import IfExists


class Recruiting:
    def __init__(self, shift: Shift, order: Order, before_allocating: Callable[[], None]) -> None:
        self._shift = shift
        self._job = shift.job
        self._order = order
        self._before_allocating = before_allocating
        self.newcomers: dict[Member, Sighting] = {}
        #: Why vacancies stay open.
        self.shortfall: list[str] = []

    def adopt_deployed(self, vacancies: list[Vacancy]) -> dict[Member, Sighting]:
        """Enrol, without a word to MAAS, the named machines that ``if_exists`` lets us use."""
        if self._order.if_exists is IfExists.FAIL:
            return {}
        deployed = [(v, v.machine) for v in vacancies if v.machine]
        deployed = [(v, machine) for v, machine in deployed if machine.status is Status.DEPLOYED]
        for _, machine in deployed:
            takeover.refuse_if_held(machine, self._job.provenance)
        enrolled = {}
        for vacancy, machine in deployed:
            member = self._enrol(vacancy, machine)
            installed = self._order.recipe(member).fingerprint()
            member.note(adopted=True, installed=installed, complete=True, served=True)
            enrolled[member] = Sighting(Tenure.FOREIGN, machine)
        return enrolled

    def by_name(self, vacancies: list[Vacancy], may_stay_open: int) -> Steps[None]:
        free = []
        for vacancy in vacancies:
            assert vacancy.machine is not None
            if vacancy.machine.status is Status.READY:
                free.append((vacancy, vacancy.machine))
            else:
                self.shortfall.append(self._not_free(vacancy.machine))
        if free and len(self.shortfall) <= may_stay_open:
            self._before_allocating()
            members = [self._enrol(vacancy, machine) for vacancy, machine in free]
            yield from self._shift.run(self._allocate(member) for member in members)

    def _enrol(self, vacancy: Vacancy, machine: Machine) -> Member:
        return self._job.roster.add(
            vacancy.index, id=machine.system_id, name=vacancy.name, hostname=machine.hostname
        )

    def _not_free(self, machine: Machine) -> str:
        try:
            takeover.refuse_if_held(machine, self._job.provenance)
        except PluginError as error:
            return str(error)
        advice = "; set if_exists to use it as it is" if machine.status is Status.DEPLOYED else ""
        return f"{machine} is {machine.status_name}, not Ready{advice}"

    def _allocate(self, member: Member) -> Steps[None]:
        def attempt() -> Steps[Sighting]:
            yield from self._job.roster.flushed()
            # For a named machine a repeat is safe: MAAS refuses it, and the hold then looks.
            return Hold(self._job, member).allocate(self._order.pools)

        try:
            self.newcomers[member] = yield from self._job.persist(attempt)
        except PluginError as error:
            self.shortfall.append(str(error))
            if isinstance(error, Lost):
                self._job.roster.remove(member)

    def by_constraints(self, vacancies: list[Vacancy], picker: Picker) -> Steps[None]:
        members = [self._job.roster.add(vacancy.index) for vacancy in vacancies]
        try:
            yield from self._job.persist(lambda: self._pick_all(members, picker))
        except NoneFree as error:
            self.shortfall += [str(error)] * (len(members) - len(self.newcomers))
        finally:
            for member in members:
                if not member.system_id:
                    self._job.roster.remove(member)

    def _pick_all(self, members: list[Member], picker: Picker) -> Steps[None]:
        """A lost reply cannot be traced to one member, so all stop, and the next round looks."""
        picker.look()
        self._before_allocating()
        errors: list[PluginError] = []

        def pick(member: Member) -> Steps[None]:
            yield from nothing()
            try:
                if not errors:
                    self.newcomers[member] = picker.pick(member)
            except PluginError as error:
                errors.append(error)

        yield from self._shift.run(pick(member) for member in members if not member.system_id)
        if errors:
            raise max(errors, key=_urgency)


def _urgency(error: PluginError) -> tuple[bool, bool]:
    """Nothing is concluded while an allocation may be unaccounted for."""
    if isinstance(error, RemoteError):
        return error.may_land_late, error.transient
    return False, False
