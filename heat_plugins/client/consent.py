"""Whether the user agrees to a plan: by a flag, by a saved plan, or by an answer."""

import dataclasses
import json
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from heat_plugins.client import documents, receipt
from heat_plugins.client.api import ignore
from heat_plugins.client.plan import Plan
from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.listing import first_few

FORMAT = 1


@dataclasses.dataclass(frozen=True)
class SavedPlan:
    """It holds a slow, salted digest of the inputs, and so no secret."""

    stack: str
    #: present or absent.
    state: str
    salt: str
    inputs: str
    machines: list[dict[str, Any]]

    @classmethod
    def of(cls, stack: str, inputs: dict[str, Any] | None, plan: Plan) -> "SavedPlan":
        salt, state = secrets.token_hex(16), "absent" if inputs is None else "present"
        return cls(stack, state, salt, receipt.digest(inputs or {}, salt), plan.machines)

    def write(self, path: str) -> None:
        text = json.dumps({"format": FORMAT, **dataclasses.asdict(self)}, indent=2)
        try:
            Path(path).write_text(text + "\n", encoding="utf-8")
        except OSError as error:
            raise PluginError(f"cannot write {path}: {error.strerror}") from None

    @classmethod
    def read(cls, path: str) -> "SavedPlan":
        try:
            entries = json.loads(documents.read(documents.url_of(path)))
            if entries.pop("format") == FORMAT:
                saved = cls(**entries)
                Plan(saved.machines).wiped()
                saved.salt.encode()
                return saved
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            pass
        raise PluginError(f"{path} is not a plan that `--dry-run --out` has saved")

    def require_same_inputs(self, stack: str, inputs: dict[str, Any] | None) -> None:
        if (self.stack, self.state) != (stack, "absent" if inputs is None else "present"):
            raise PluginError(f"nothing was sent, as the plan is for `{self.state} {self.stack}`")
        if self.inputs != receipt.digest(inputs or {}, self.salt):
            raise PluginError("nothing was sent, as the inputs differ from those of the saved plan")

    def difference(self, plan: Plan) -> str | None:
        earlier = Plan(self.machines)
        then, now = earlier.wiped(), plan.wiped()
        if more := [now[each] for each in now.keys() - then.keys()]:
            return f"the saved plan does not wipe {first_few(sorted(more), 5)}"
        if fewer := [then[each] for each in then.keys() - now.keys()]:
            return f"the saved plan wipes {first_few(sorted(fewer), 5)}, and the present one not"
        if plan.releases and not earlier.releases:
            return "the saved plan releases no machine, and the present one does"
        return None


@dataclasses.dataclass(frozen=True)
class Consent:
    max_wipes: int | None = None
    confirm: bool = False
    yes: bool = False
    saved: SavedPlan | None = None
    #: Shows a plan that is refused, or that has a question to follow.
    show: Callable[[Plan], None] = ignore
    #: Asks whether to go ahead.
    ask: Callable[[], bool] = lambda: False
    #: Whether a person is there, who can be asked without ``confirm``.
    attended: bool = False

    @property
    def _holds_to_the_plan(self) -> bool:
        return self.confirm or self.max_wipes is not None or self.saved is not None

    def objection(self, plan: Plan, *, strict: bool = True) -> str | None:
        """Unless ``strict``, a shortage of machines is left for the operation to find."""
        if plan.error and self._holds_to_the_plan:
            return f"no plan could be had: {plan.error}"
        if refusal := plan.refusal if strict or self._holds_to_the_plan else plan.final_refusal:
            return f"it would be refused: {refusal}"
        if self.max_wipes is not None and (unseen := plan.having(Action.UNSEEN)):
            return (
                f"the plan cannot see into {unseen[0]['resource']}, and so cannot count its wipes"
            )
        if self.max_wipes is not None and (plan.wipes or 0) > self.max_wipes:
            return f"the plan wipes {plan.wipes}, and --max-wipes allows {self.max_wipes}"
        return self.saved.difference(plan) if self.saved else None

    def require(self, plan: Plan, *, deleting: bool = False) -> None:
        """Raise unless the operation may be sent. ``deleting`` is for ``stack absent``."""
        objection = self.objection(plan, strict=False)
        given = self.yes or self.saved is not None
        if deleting:
            unanswered = self.attended and not given
        else:
            risky = plan.releases or bool(plan.error and not plan.is_missing)
            unanswered = risky and not given and self.max_wipes is None
        if objection or unanswered or self.confirm:
            self.show(plan)
        if not objection and (self.confirm or (unanswered and self.attended)):
            if not self.ask():
                objection = "it was not confirmed"
        elif not objection and unanswered:
            what = "no plan could be had" if plan.error else "the plan may release machines"
            objection = f"{what}; agree with --yes, --max-wipes or --plan"
        if objection:
            raise PluginError(f"nothing was sent, as {objection}")
