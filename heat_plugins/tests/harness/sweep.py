"""Try every fault at every request of a scenario, and check that Heat always gets there.

    def test_deploy_and_release(self):
        sweep(self, [Create(one), Update(two), Delete()], set_up=self.enlist, check=self.audit)

Each run starts with ``case.reset()`` and ``set_up()``, and meets one fault. The operation that met
it gets one more update or delete. After each operation that completes, ``check(run)`` asserts the
invariants.

HEAT_PLUGINS_SWEEP=full tries everything, and otherwise a fixed sample is tried. A failure gives
the value of HEAT_PLUGINS_SWEEP that repeats that run alone.
"""

import contextlib
import dataclasses
import os
import random
import sys
import traceback

from heat.common import exception

from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.heat import EngineDied

VARIABLE = "HEAT_PLUGINS_SWEEP"
MOST_FAILURES = 10


class Create:
    """Takes the arguments of ``Heat.create``."""

    def __init__(self, template, **options):
        self.template = template
        self.options = options

    def apply(self, heat, stack):
        if stack is None:
            return heat.create(self.template, **self.options)
        return stack.update()


class Update:
    """Takes the arguments of ``Stack.update``. ``before()`` may first change the back end."""

    def __init__(self, template=None, before=None, **options):
        self.template = template
        self.before = before
        self.options = options

    def apply(self, heat, stack):
        return stack.update(self.template, **self.options)


class Delete:
    def apply(self, heat, stack):
        return stack and stack.delete()


@dataclasses.dataclass(frozen=True)
class Point:
    """One run: the fault, and the request of the operation that meets it, both counted from 1."""

    operation: int
    request: int
    fault: str
    #: After the fault, delete the stack instead of updating it.
    then_delete: bool = False

    def __str__(self):
        return f"{self.operation}:{self.request}:{self.fault}" + ":delete" * self.then_delete


class Run:
    """What ``check`` is given."""

    def __init__(self, heat, point=None):
        self.heat = heat
        #: None in the run without a fault.
        self.point = point
        #: None if the create was refused, and the run went straight on to delete.
        self.stack = None
        #: The operation that has just completed.
        self.operation = None
        #: The engine's requests in each operation so far.
        self.requests = []

    @property
    def deleted(self):
        return isinstance(self.operation, Delete)

    def play(self, operations, check):
        for number, operation in enumerate(operations, 1):
            if before := getattr(operation, "before", None):
                before()
            faulty = self.point is not None and self.point.operation == number
            start = len(self.heat.network.sent)
            if faulty:
                operation = self._meet_fault(operation)
            else:
                self.stack = operation.apply(self.heat, self.stack)
                self.heat.settle()
            self.requests.append(self.heat.network.sent[start:])
            self.operation = operation
            assert self._complete() or self.stack is None, f"operation {number} left {self.stack}"
            check(self)
            if self.deleted:
                break

    def _complete(self):
        status = self.stack.status if self.stack else ""
        return status.endswith("_COMPLETE") and not status.startswith("ROLLBACK")

    def _meet_fault(self, operation):
        fault = faults.ALL[self.point.fault](self.heat, self.point.request)
        answered = False
        # A fault during validation makes Heat refuse the call, or leaves it unanswered.
        with contextlib.suppress(EngineDied, exception.HeatException):
            self.stack = operation.apply(self.heat, self.stack)
            answered = True
        self.heat.settle()
        assert fault.met, "the request never came: the scenario does not repeat itself"
        if self.point.then_delete:
            operation = Delete()
        is_complete = getattr(operation, "is_complete", lambda stack: self._complete())
        if self.point.then_delete or not (answered and is_complete(self.stack)):
            self.stack = operation.apply(self.heat, self.stack)
            self.heat.settle()
        fault.finish()
        return operation


def points(operations, requests, kinds):
    """Each point, with the request that the run without a fault made there."""
    for number, (operation, sent) in enumerate(zip(operations, requests, strict=True), 1):
        for position, request in enumerate(sent, 1):
            for kind in kinds:
                yield Point(number, position, kind), request
                if kind in faults.DEATHS and not isinstance(operation, Delete):
                    yield Point(number, position, kind, then_delete=True), request


def choose(everything, size):
    """A fixed sample: mostly writes, spread evenly over the kinds of fault."""
    shuffled = list(everything)
    random.Random(0).shuffle(shuffled)
    seen = {}

    def rank(point):
        is_read = everything[point].is_read
        group = (point.fault, point.then_delete, is_read)
        seen[group] = seen.get(group, 0) + 1
        return seen[group] * (4 if is_read else 1)

    chosen = set(sorted(shuffled, key=rank)[:size])
    return [point for point in everything if point in chosen]


def sweep(
    case,
    operations,
    *,
    check,
    set_up=None,
    sample=12,
    kinds=tuple(faults.ALL),
    full=False,
    only=None,
):
    """Returns the number of runs with a fault.

    ``operations`` is a list, or a function that returns one after each ``set_up()``, for
    templates that hold ids. ``case`` is an EngineTestCase. With ``only``, just the operation with
    that number meets faults.
    """

    def play(point):
        case.reset()
        case.heat.serialize_pools()
        if set_up is not None:
            set_up()
        run = Run(case.heat, point)
        steps = operations() if callable(operations) else operations
        run.play(steps, check)
        return steps, run.requests

    everything = dict(points(*play(None), kinds))
    everything = {point: it for point, it in everything.items() if only in (None, point.operation)}
    assert everything, "the scenario makes no request"
    wanted = os.environ.get(VARIABLE, "")
    if ":" in wanted:
        [point] = [point for point in everything if str(point) == wanted]
        play(point)
        return 1
    chosen = list(everything) if full or wanted == "full" else choose(everything, sample)
    failures = []
    for point in chosen:
        try:
            play(point)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            failures.append(
                f"{VARIABLE}={point}  ({everything[point]}: {faults.ALL[point.fault].__doc__})\n"
                f"    {type(error).__name__} in {place.name}: {error}"
            )
            if len(failures) == MOST_FAILURES:
                break
    if failures:
        case.fail("the sweep failed; a setting below repeats its run alone\n" + "\n".join(failures))
    print(f"{case.id()}: {len(chosen)} of {len(everything)} fault runs passed", file=sys.stderr)
    return len(chosen)
