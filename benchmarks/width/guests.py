"""What the machines would do: send their signal, and answer for their software config."""

import contextlib
import email
import re
import threading
from collections.abc import Iterator
from concurrent import futures
from typing import Any

import requests

LOOK_EVERY = 2.0


class Guests:
    """Every member has one signal and one config."""

    def __init__(self, maas: Any) -> None:
        self._maas = maas
        self._session = requests.Session()
        self._stop = threading.Event()
        self._installs: set[tuple[str, int]] = set()
        self._answered: set[tuple[str, str]] = set()
        #: By hostname, where its agent looks for work; and those that have work coming.
        self._urls: dict[str, str] = {}
        self._due: set[str] = set()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with futures.ThreadPoolExecutor(1) as pool:
            work = pool.submit(self._run)
            try:
                yield
            finally:
                self._stop.set()
                work.result()

    def expect_work(self, hostname: str | None = None) -> None:
        """For one machine, or all. Agents that always polled would crowd out the engine."""
        self._due |= {hostname} if hostname else self._urls.keys()

    def _run(self) -> None:
        while not self._stop.wait(LOOK_EVERY):
            for machine in self._maas.machines("Deployed"):
                if (install := (machine["hostname"], machine["installs"])) not in self._installs:
                    self._installs.add(install)
                    self._boot(machine)
            for hostname in self._due.copy():
                self._collect(hostname)

    def _boot(self, machine: dict[str, Any]) -> None:
        parts = email.message_from_string(machine["user_data"]).walk()
        payloads = (part.get_payload(decode=True) for part in parts)
        text = "".join(each.decode() for each in payloads if isinstance(each, bytes))
        [signal_url] = re.findall(r"curl -X PUT '(\S+)'", text)
        self._session.put(signal_url, timeout=120).raise_for_status()
        self._urls[machine["hostname"]] = re.findall(r"metadata_url = ([^\s']+)", text)[0]
        self.expect_work(machine["hostname"])

    def _collect(self, hostname: str) -> None:
        reply = self._session.get(self._urls[hostname], timeout=120)
        for work in reply.json().get("deployments", ()) if reply.ok else ():
            if (hostname, work["id"]) not in self._answered:
                inputs = {each["name"]: each["value"] for each in work["inputs"]}
                result: dict[str, object] = {"deploy_status_code": 0}
                # In a reboot it is asked which boot it runs, before its config comes again.
                if any(each["name"] == "boot_id" for each in work["outputs"]):
                    result["boot_id"] = work["id"]
                else:
                    self._due.discard(hostname)
                self._answered.add((hostname, work["id"]))
                self._session.put(inputs["deploy_signal_id"], json=result, timeout=120)
