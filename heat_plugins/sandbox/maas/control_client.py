"""The control API of a simulator in another process."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urljoin

import requests

from heat_plugins.sandbox.maas.control import Control

PATH = "/control/"
OPERATIONS = frozenset(name for name in vars(Control) if not name.startswith("_"))


class ControlClient:
    """Has the methods of ``Control``. ``url`` is the simulator's, with or without /MAAS."""

    def __init__(self, url: str, verify: bool | str = True, timeout: float = 300) -> None:
        self._url = urljoin(url, PATH)
        self._verify = verify
        self._timeout = timeout

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in OPERATIONS:
            raise AttributeError(name)

        def call(*args: Any, **kwargs: Any) -> Any:
            with requests.Session() as session:
                session.trust_env = False
                response = session.post(
                    self._url + name,
                    json={"args": args, "kwargs": kwargs},
                    verify=self._verify,
                    timeout=self._timeout,
                )
            if response.status_code == 400:
                raise ValueError(response.text)
            response.raise_for_status()
            return response.json()

        return call
