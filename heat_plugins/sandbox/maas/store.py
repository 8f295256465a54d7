"""Keeps a simulator's world in a file, so that it outlasts the process."""

import hashlib
import logging
import pickle
import threading
import time
from pathlib import Path

from heat_plugins.sandbox.maas.model import images
from heat_plugins.sandbox.maas.simulator import Simulator

LOG = logging.getLogger(__name__)
#: The share of the time that saving may take. A large world is therefore saved less often.
_DUTY = 0.01
_MAGIC = b"simulated MAAS "


class Store:
    """A saved world fits only the same model, started with the same ``seed``."""

    def __init__(self, simulator: Simulator, path: Path, seed: object) -> None:
        self._simulator = simulator
        self._path = path
        model = [each.read_bytes() for each in sorted(Path(images.__file__).parent.glob("*.py"))]
        digest = hashlib.sha256(repr((seed, model)).encode()).hexdigest()
        self._heading = _MAGIC + digest.encode()
        self._writing = threading.Lock()

    def load(self) -> None:
        if not self._path.exists():
            return
        heading, _, saved = self._path.read_bytes().partition(b"\n")
        if not heading.startswith(_MAGIC):
            raise ValueError("the file holds something else")
        if heading != self._heading:
            LOG.warning("Starting afresh: %s is of other options or other code", self._path)
            return
        world = self._simulator.world = pickle.loads(saved)
        world.durations = dict(self._simulator.durations)
        if world.importing:
            world.importing = False
            images.start_import(world)

    def save(self) -> None:
        with self._writing:
            with self._simulator.present() as world:
                saved = pickle.dumps(world)
            draft = self._path.with_name(f"{self._path.name}.new")
            draft.touch(mode=0o600)
            draft.write_bytes(self._heading + b"\n" + saved)
            draft.replace(self._path)

    def save_after(self, written: threading.Event) -> None:
        """Save whenever the event is set, for ever."""
        while written.wait():
            written.clear()
            began = time.thread_time()
            self.save()
            time.sleep((time.thread_time() - began) / _DUTY)
