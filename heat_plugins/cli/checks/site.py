"""The installation under examination: heat.conf, and the caller's way into the cloud."""

import argparse
import collections
import difflib
import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from oslo_config import cfg

from heat_plugins.cli import cloud, maas_login
from heat_plugins.cli.checks.finding import Check, Findings
from heat_plugins.client import api
from heat_plugins.core.errors import NotConfigured, PluginError

#: Seconds to wait for any one reply.
TIMEOUT = 30.0
RESTART = "restart heat-engine"
CREDENTIALS = "source an openrc file, best an admin's, or give --os-cloud"


class Site:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.conf = maas_login.heat_conf(args)
        self.files = [Path(name) for name in self.conf.config_file or ()]
        for directory in self.conf.config_dirs:
            self.files += sorted(Path(directory).glob("*.conf"))
        if not self.files:
            raise NotConfigured("found no heat.conf")

    @functools.cached_property
    def heat_options(self) -> Any:
        """heat.conf with Heat's own options, whose defaults depend on its version."""
        from heat.common import config

        for group, options in config.list_opts():
            self.conf.register_opts(options, group=group)
        return self.conf

    def client_option(self, client: str, name: str) -> Any:
        value = self.heat_options[f"clients_{client}"][name]
        return self.heat_options.clients[name] if value is None else value

    def tls(self, client: str) -> dict[str, Any]:
        """The ``verify`` and ``cert`` with which Heat calls that service."""
        ca_file, insecure, cert, key = (
            self.client_option(client, name)
            for name in ("ca_file", "insecure", "cert_file", "key_file")
        )
        return {
            "verify": False if insecure else ca_file or True,
            "cert": (cert, key) if cert and key else cert,
        }

    @functools.cached_property
    def heat(self) -> api.Heat | None:
        """None if the caller has given no credentials at all."""
        try:
            heat = cloud.heat(self.args)
        except PluginError:
            if self.args.os_cloud or any(name.startswith("OS_") for name in os.environ):
                raise
            return None
        heat.adapter.session.timeout = 3 * TIMEOUT
        return heat

    @functools.cached_property
    def written(self) -> dict[str, dict[str, Path]]:
        """Each section's option names, with the last file that sets each."""
        found: dict[str, dict[str, Path]] = collections.defaultdict(dict)
        for path in self.files:
            sections: dict[str, dict[str, list[str]]] = {}
            cfg.ConfigParser(str(path), sections).parse()
            for section, options in sections.items():
                found[section] |= dict.fromkeys(options, path)
        return dict(found)

    def review(self, check: Check, section: str, options: Iterable[Any]) -> Findings:
        """Misspelt options of one of our sections, and a key that everyone can read."""
        known = [option.name for option in options]
        written = self.written.get(section, {})
        for name in sorted(written.keys() - known):
            # A stray line may be a key, so only a near miss is quoted.
            near = difflib.get_close_matches(name, known, n=1)
            yield check.warn(
                f"[{section}] has an unknown option" + (f", {name}" if near else ""),
                f"spell it {near[0]}" if near else f"its options are {', '.join(known)}",
            )
        holders = (
            getattr(self.conf[section], "api_key_file", None) or written.get("api_key"),
            getattr(self.conf[section], "deploy_key_file", None),
        )
        for holder in holders:
            if holder and _open_to_all(Path(holder)):
                yield check.warn(
                    f"every user of this host can read the key in {holder}",
                    "keep the key in a file of its own with mode 600, owned by Heat's user",
                )


def _open_to_all(path: Path) -> bool:
    path = path.resolve()
    return bool(path.stat().st_mode & 0o004) and all(
        parent.stat().st_mode & 0o001 for parent in path.parents
    )
