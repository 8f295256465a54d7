"""Whether a failure is the machine's own, which ``MARK_BROKEN`` needs it to be."""

import threading

from heat_plugins.deployment.plan.state import MemberState, Signal, Stage, Store


class Blame:
    """What one action knows of its failures. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failed: set[str] = set()
        #: The operations that have brought a member into service, and so have a sound template.
        self._proven: set[int | None] = set()
        self._marked: list[str] = []

    def is_hardware(self, state: MemberState, store: Store) -> bool:
        """A template that has failed on several machines and worked on none is itself at fault."""
        states = [member.state for member in store.members]
        with self._lock:
            self._failed |= {state.system_id, *(it.system_id for it in states if _has_failed(it))}
            self._proven |= {
                it.operation for it in states if it.stage in (Stage.IN_SERVICE, Stage.DRAINING)
            }
            is_alone = len(self._failed) == 1 and not state.after_failure
            return is_alone or state.operation in self._proven

    def note_marked(self, system_id: str) -> None:
        with self._lock:
            self._marked.append(system_id)

    def take_acquitted(self) -> list[str]:
        """Those that were marked before other machines had failed too."""
        with self._lock:
            if self._proven or len(self._failed) < 2:
                return []
            marked, self._marked = self._marked, []
        return marked


def _has_failed(state: MemberState) -> bool:
    return state.status == "Failed deployment" or state.signal is Signal.FAILED
