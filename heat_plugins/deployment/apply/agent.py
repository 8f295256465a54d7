"""Running software configs on a machine, through Heat's own agents and the group's container.

Each install has an object that only its machine's URL can read, and each run of a config has an
object that only takes its result. Both are in the container that the install began with, so a
member can move to another resource in the middle of a run.
"""

import contextlib
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from heat_plugins.core import clock, hidden, http
from heat_plugins.core.errors import PluginError
from heat_plugins.core.steps import Steps, pause
from heat_plugins.deployment.apply.arrivals import GRACE, WORK, Arrivals
from heat_plugins.deployment.plan import cloud_init
from heat_plugins.deployment.plan.configs import Config
from heat_plugins.swift import body

#: The agent trims its result to just under this.
LARGEST_RESULT = 2**20
_LINES_SHOWN = 3
#: Characters that are kept from the end of each stream.
MOST_PRINTED = 1000


class ConfigFailed(PluginError):
    """The config ran, and did not succeed."""


class Agent:
    """Any thread may use it. ``token`` names an install, and ``run`` one run of a config."""

    def __init__(
        self, arrivals: Arrivals, key: str, stack: str, resource: str, secrets: Sequence[str] = ()
    ) -> None:
        self._hidden = secrets
        self._arrivals = arrivals
        #: The container of an install, if it is not ours.
        self.container_of: Callable[[str], str | None] = lambda token: None
        self._keys = {arrivals.inbox.container: key}
        self._opening = threading.Lock()
        self._whose = {"deploy_stack_id": stack, "deploy_resource_name": resource}

    def url(self, token: str) -> str:
        return self._signed(token, _work(token), "GET")

    def _signed(self, token: str, name: str, method: str) -> str:
        box = self._listing(token).inbox
        with self._opening:
            if box.container not in self._keys:
                self._keys[box.container] = box.reopen()
        return box.url(name, self._keys[box.container], method=method)

    def _listing(self, token: str) -> Arrivals:
        return self._arrivals.of(self.container_of(token))

    def deployment(
        self,
        token: str,
        config: Config,
        run: str,
        values: Mapping[str, Any],
        *,
        server: str,
        action: str,
    ) -> dict[str, Any]:
        heats_own = self._whose | {
            "deploy_server_id": server,
            "deploy_action": action,
            "deploy_signal_transport": "TEMP_URL_SIGNAL",
            "deploy_signal_id": self._signed(token, _result(run), "PUT"),
            "deploy_signal_verb": "PUT",
        }
        return config.deployment(run, {**values, **heats_own})

    def publish(self, token: str, deployments: Sequence[Mapping[str, Any]]) -> Steps[None]:
        # The agent tells a change by Last-Modified, which is in whole seconds.
        yield from pause(1)
        settings = cloud_init.agent_settings(self.url(token))
        document = {"os-collect-config": settings, "deployments": deployments}
        box = self._listing(token).inbox
        box.store.upload(box.container, _work(token), json.dumps(document).encode())

    def result(self, token: str, run: str, deadline: float) -> Steps[dict[str, Any] | None]:
        """What the agent sent for that run; None if it had not by the deadline."""
        listing = self._listing(token)
        entry = yield from listing.await_object(_result(run), deadline, deadline + GRACE)
        fetched = listing.inbox.fetch(entry, LARGEST_RESULT) if entry else None
        if fetched is None:
            if entry and clock.now() < deadline:
                yield from pause(1)
                return (yield from self.result(token, run, deadline))
            return None
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(result := json.loads(fetched.content), dict):
                return result
        return {"deploy_status_code": "unknown", "deploy_stderr": "its result is not a JSON object"}

    def discard_result(self, token: str, run: str) -> None:
        self._listing(token).inbox.discard(_result(run))

    def withdraw(self, token: str) -> None:
        self._listing(token).inbox.discard(_work(token))

    def outputs_of(
        self, config: Config, result: Mapping[str, Any], inputs: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The declared outputs. Raises ConfigFailed where Heat's own deployment would fail."""
        declared = {each["name"]: each for each in config.body["outputs"] or ()}
        outputs = {name: result[name] for name in declared if name in result}
        errors = [f"{n}: {it}" for n, it in outputs.items() if declared[n].get("error_output")]
        if (code := str(result.get("deploy_status_code") or 0)) == "0" and not errors:
            return outputs
        secrets = [*self._hidden, *hidden.texts_in(dict(inputs))]
        stderr = _masked(str(result.get("deploy_stderr") or ""), secrets)
        said = errors or stderr.strip().splitlines()[-_LINES_SHOWN:]
        words = body.quotable(http.readable(" / ".join(said), secrets))
        raise ConfigFailed(f"exit status {body.quotable(code, 20)}" + (words and f": {words}"))

    def printed(self, result: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs that Heat's own deployments have without declaring them."""
        streams: dict[str, Any] = {
            name: _masked(str(result[name]), self._hidden)[-MOST_PRINTED:]
            for name in ("deploy_stdout", "deploy_stderr")
            if result.get(name) is not None
        }
        return streams | ({"deploy_status_code": 0} if "deploy_status_code" in result else {})


def _masked(text: str, secrets: Sequence[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def is_work(object_name: str) -> bool:
    return object_name.startswith(WORK)


def _work(token: str) -> str:
    return WORK + token


def _result(run: str) -> str:
    return f"result-{run}"
