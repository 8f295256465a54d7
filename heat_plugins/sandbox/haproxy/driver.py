"""The provider's side: renders a balancer for the agent, and reads its health back."""

import re
import subprocess
from collections.abc import Iterator, Mapping
from typing import Any

import requests
from octavia.common import constants, data_models
from octavia.common.jinja.haproxy.combined_listeners.jinja_cfg import JinjaTemplater

from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.haproxy.instance import stats_socket

#: A balancer's backends as HAProxy reports them; None if it does not answer.
Health = Mapping[str, Any] | None

# By the first word of a server's status, which may go on with a count of checks.
_MEMBER_STATUS = {
    "UP": "ONLINE",
    "DOWN": "ERROR",
    "DRAIN": "DRAINING",
    "MAINT": "OFFLINE",
    "no": "NO_MONITOR",
}
_BEST_FIRST = ("ONLINE", "DEGRADED", "ERROR")


class Driver:
    def __init__(self, agent_url: str) -> None:
        self._url = agent_url
        self._templater = JinjaTemplater(
            base_amp_path=".", log_http="stderr", log_server="stderr", connection_logging=False
        )
        banner = subprocess.run(["haproxy", "-v"], capture_output=True, text=True, check=True)
        self._version = re.findall(r"\d+", banner.stdout)[:2]

    def apply(self, row: Any) -> None:
        """Return once HAProxy serves the balancer as Octavia's database has it."""
        balancer = row.to_data_model()
        listeners = [
            each
            for each in balancer.listeners
            if each.provisioning_status != constants.PENDING_DELETE and each.enabled
        ]
        doomed = balancer.provisioning_status in (constants.PENDING_DELETE, constants.DELETED)
        if doomed or not balancer.enabled or not listeners:
            self._ask("DELETE", balancer.id)
            return
        for listener in listeners:
            if listener.protocol not in ("HTTP", "HTTPS", "TCP"):
                raise SandboxError(f"the sandbox's HAProxy has no {listener.protocol} listeners")
        amphora = data_models.Amphora(id=balancer.id, role=constants.ROLE_STANDALONE)
        socket = f"unix@{stats_socket(balancer.id)}"
        text = self._templater.build_config(amphora, listeners, None, self._version, {}, socket)
        addresses = [vip.ip_address for vip in (balancer.vip, *balancer.additional_vips)]
        self._ask("PUT", balancer.id, {"configuration": text, "addresses": addresses})

    def health(self) -> dict[str, Health]:
        return self._ask("GET", "")

    def _ask(self, method: str, balancer: str, body: object = None) -> Any:
        try:
            reply = requests.request(method, f"{self._url}/{balancer}", json=body, timeout=120)
        except requests.RequestException as error:
            raise SandboxError(f"the service haproxy does not answer: {error}") from error
        if not reply.ok:
            raise SandboxError(reply.json())
        return reply.json()


def operating_statuses(balancer: Any, health: Health) -> Iterator[tuple[str, Any, str]]:
    """Each kind, row and status that HAProxy tells of, judged as by Octavia's health manager."""
    backends = {each["pool_uuid"]: each for each in (health or {}).values()}
    worst = "ERROR" if health is None else "ONLINE"
    for pool in balancer.pools:
        if not (backend := backends.get(pool.id)):
            continue
        verdict = "ERROR" if backend["status"] == "DOWN" else "ONLINE"
        for member in pool.members:
            word = backend["members"].get(member.id, "").partition(" ")[0]
            if status := _MEMBER_STATUS.get(word):
                yield "members", member, status
            if (status, verdict) == ("ERROR", "ONLINE"):
                verdict = "DEGRADED"
        yield "pools", pool, verdict
        worst = max(worst, verdict, key=_BEST_FIRST.index)
    yield "loadbalancers", balancer, worst
