"""The shell command that sends a signal, and how its retries are told from new signals."""

import re
import shlex

#: Shell text for a name that no other sender has, with tools that BusyBox has too.
RANDOM_NAME = "$(od -An -N16 -tx1 /dev/urandom | tr -dc 0-9a-f)"
#: Where all send to one object, each run of the command names itself in this header. The text has
#: no space or quote, so the command still works where no shell reads it.
RUN_HEADER = "X-Object-Meta-Run"
_RUN = f"-H {RUN_HEADER}:$(cat</proc/sys/kernel/random/uuid)"
#: Retries a timeout, 429 and 5xx. The options for other errors are unknown to CentOS 7's curl.
RETRY = "--retry 10"


def command(url: str, senders_url: str | None, *, retries: bool) -> str:
    """Without ``retries`` it is the first release's text, which servers hold in their user data."""
    words = ["curl -i -X PUT", *([RETRY] if retries else [])]
    if senders_url:
        path, _, query = senders_url.partition("?")
        words.append(f"{shlex.quote(path)}{RANDOM_NAME}{shlex.quote('?' + query)}")
    else:
        words += [*([_RUN] if retries else []), shlex.quote(url)]
    return " ".join(words)


def run_id(text: str | None) -> str | None:
    """None unless it is what the command makes: a sender that lacks the tools gives other text."""
    digits = (text or "").replace("-", "")
    return digits if re.fullmatch("[0-9a-f]{32}", digits) else None
