"""What MAAS has logged of a machine, without the secrets that an installer prints."""

import re
from collections.abc import Sequence

from heat_plugins.core import http
from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.core.secrets import without_secrets
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.machines import chunks, event_text

#: Characters at the end of a log that are kept.
LONGEST_LOG = 200_000
LINES_QUOTED = 3
#: The most events that MAAS gives in one reply.
_PAGE = 1000
_TELLING = re.compile(r"(?i)^E: |error|fail|cannot|could not|no such|no space|not found")
#: What curtin prints around any failure.
_WRAPPING = re.compile(
    r"Unexpected error while running command|^(finish:|Traceback|File \"|raise |Command:"
    r"|Exit code:|Reason: -$|Std(out|err): ''$)"
)


def installation(maas: Maas, system_id: str) -> str:
    """The end of the last install's log, which is empty until the installer has sent it."""
    route = ("nodes", system_id, "results", "current-installation")
    try:
        text = maas.exchange("GET", route, op="download").text[-LONGEST_LOG:]
    except RemoteError as error:
        if error.status != 400:
            raise
        return ""
    return without_secrets(text)


def why_install_failed(maas: Maas, system_id: str) -> str:
    """The last lines that tell of an error, or else the very last ones. The newest is first."""
    try:
        lines = [
            line.strip() for line in installation(maas, system_id).splitlines() if line.strip()
        ]
    except PluginError:
        return ""
    lines = [line for line in lines if not _WRAPPING.search(line)] or lines
    telling = list(dict.fromkeys(filter(_TELLING.search, lines[::-1]))) or lines[::-1]
    return http.readable(" | ".join(line[:200] for line in telling[:LINES_QUOTED]))


def last_events(maas: Maas, system_ids: Sequence[str]) -> dict[str, str]:
    """By system id. A machine that has been quiet for long may be missing."""
    found: dict[str, str] = {}
    for chunk in chunks(system_ids):
        query = {"id": chunk, "limit": min(_PAGE, 50 * len(chunk))}
        for event in maas.get("events", query, op="query")["events"]:
            found.setdefault(event["node"], http.readable(event_text(event)))
    return found
