"""User data that also points Heat's agent, os-collect-config, at a machine's own work."""

import contextlib
import email
import gzip
import io
import shlex
import zlib
from email.encoders import encode_base64
from email.message import Message
from email.mime.multipart import MIMEMultipart
from email.mime.nonmultipart import MIMENonMultipart
from typing import Any

POLLING_INTERVAL = 10
#: cloud-init runs scripts in the order of their names, and the user's may install the agent.
_LAST = "zz-heat-agent"
_MOST_UNPACKED = 16 * 2**20

#: Neither Debian's package of the agent nor PyPI's has a unit. With KillMode=process, what a config
#: has started outlives a restart of the agent.
_SCRIPT = """#!/bin/sh
umask 077
printf '%s\\n' {lines} > /etc/os-collect-config.conf
[ -d /run/systemd/system ] || exit 0
if ! systemctl cat os-collect-config.service >/dev/null 2>&1; then
    umask 022
    cat > /etc/systemd/system/os-collect-config.service <<END
[Unit]
Description=Run the software configs that Heat has for this machine
Wants=network-online.target
After=network-online.target

[Service]
Environment=HOME=/root "PATH=$PATH"
ExecStart=/usr/bin/env os-collect-config
Restart=always
RestartSec=10
KillMode=process

[Install]
WantedBy=multi-user.target
END
    systemctl daemon-reload
fi
systemctl enable os-collect-config && systemctl restart --no-block os-collect-config
"""


def agent_settings(url: str) -> dict[str, Any]:
    """The default collectors would also ask the link-local metadata address."""
    return {
        "command": "os-refresh-config",
        "collectors": ["request"],
        "polling_interval": POLLING_INTERVAL,
        "request": {"metadata_url": url},
    }


def with_agent(user_data: bytes, url: str) -> bytes:
    settings = agent_settings(url)
    sections = {"request": settings.pop("request")}
    lines = []
    for section, options in ({"DEFAULT": settings} | sections).items():
        lines.append(f"[{section}]")
        for name, value in options.items():
            lines += [f"{name} = {it}" for it in (value if isinstance(value, list) else [value])]
    whole = MIMEMultipart()
    if user_data:
        whole.attach(_users_part(user_data))
    script = _part("text/x-shellscript", _SCRIPT.format(lines=shlex.join(lines)).encode())
    script.add_header("Content-Disposition", "attachment", filename=_LAST)
    whole.attach(script)
    return whole.as_bytes()


def _users_part(content: bytes) -> Message:
    """Inside a part, cloud-init recognises every kind of user data but another MIME message."""
    with contextlib.suppress(OSError, EOFError, zlib.error):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_MOST_UNPACKED)
    if b"mime-version:" in content[:4096].lower():
        return email.message_from_bytes(content)
    return _part("text/plain", content)


def _part(kind: str, content: bytes) -> Message:
    part = MIMENonMultipart(*kind.split("/"), charset="utf-8")
    part.set_payload(content)
    encode_base64(part)
    return part
