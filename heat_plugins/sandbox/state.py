"""What a sandbox remembers between runs: its ports, passwords and settings."""

import json
import secrets
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from heat_plugins.sandbox import ports
from heat_plugins.sandbox.errors import SandboxError


class State:
    """A JSON file of sections. A value that is asked for and missing is made and kept."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._sections: dict[str, dict[str, Any]] = {}
        self.reload()

    def reload(self) -> None:
        try:
            self._sections = json.loads(self.path.read_text())
        except (FileNotFoundError, NotADirectoryError):
            self._sections = {}
        except (OSError, ValueError) as error:
            raise SandboxError(f"cannot read {self.path}: {error}") from error

    def get(self, section: str, key: str, default: Any = None) -> Any:
        return self._sections.get(section, {}).get(key, default)

    def set(self, section: str, key: str, value: Any) -> None:
        self.update(section, {key: value})

    def update(self, section: str, values: Mapping[str, Any]) -> None:
        with self._lock:
            if all(self.get(section, key) == value for key, value in values.items()):
                return
            self._sections.setdefault(section, {}).update(values)
            draft = self.path.with_suffix(".new")
            draft.touch(mode=0o600)
            draft.write_text(json.dumps(self._sections, indent=2))
            draft.replace(self.path)

    def port(self, name: str) -> int:
        return self._remembered("ports", name, ports.claim)

    def ports(self) -> frozenset[int]:
        """All that have been given out."""
        return frozenset(self._sections.get("ports", {}).values())

    def secret(self, name: str) -> str:
        """32 hexadecimal digits, which also serve as a Keystone id."""
        return self._remembered("secrets", name, lambda: secrets.token_hex(16))

    def _remembered(self, section: str, key: str, make: Callable[[], Any]) -> Any:
        with self._lock:
            if self.get(section, key) is None:
                self.set(section, key, make())
            return self.get(section, key)
