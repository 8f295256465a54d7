"""Simulated machines that signal, and what a balancer sees of them."""

import re
import threading
import time

import requests


class Machines(threading.Thread):
    """Signals for each machine a moment after its install, and records who is serving."""

    def __init__(self, simulator, balancers, pool):
        super().__init__(daemon=True)
        self._simulator, self._balancers, self._pool = simulator, balancers, pool
        self.stop = threading.Event()
        #: Each look: when it began and ended, and the addresses that were enabled.
        self.timeline = []
        #: Each install's hostname and address, and the time just before it signalled.
        self.signals = {}
        self.error = None

    def run(self):
        try:
            while not self.stop.wait(0.2):
                self._look()
        except Exception as error:
            self.error = error

    def _look(self):
        began = time.time()
        members = self._balancers.members(self._pool)
        enabled = {m["address"] for m in members if m["admin_state_up"] and m["weight"]}
        self.timeline.append((began, time.time(), enabled))
        for machine in self._simulator.machines("Deployed"):
            url = re.search(r"'(http[^']*)'", machine["user_data"])[1]
            if url not in self.signals:
                self.signals[url] = (machine["hostname"], machine["addresses"][0], time.time())
                requests.put(url, timeout=60).raise_for_status()
