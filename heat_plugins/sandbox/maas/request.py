"""An HTTP request, decoded the way Django decodes it for MAAS."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qs, unquote, urlsplit

Fields = dict[str, list[str]]

_OP_IN_PATH = re.compile(r"(.*/)op-(\w+)")
_BOUNDARY = re.compile(r'boundary="?([^";]+)')
_PART_NAME = re.compile(r'[; ]name="((?:[^"\\]|\\.)*)"')


@dataclass
class Request:
    method: str
    path: str
    op: str | None = None
    fields: Fields = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    body: bytes = b""
    authorization: str = ""
    is_json: bool = False
    malformed: bool = False


def decode(method: str, target: str, headers: Mapping[str, str], body: bytes) -> Request:
    headers = {name.lower(): value for name, value in headers.items()}
    url = urlsplit(target)
    request = Request(method, unquote(url.path), body=body)
    request.authorization = headers.get("authorization", "")
    query = parse_qs(url.query, keep_blank_values=True)
    if method in ("POST", "PUT"):
        # Only the operation is read from the query string of a write.
        try:
            _decode_body(request, headers.get("content-type", ""))
        except ValueError:
            request.malformed = True
    else:
        request.fields = dict(query)
    in_form = request.fields.pop("op", [])
    if in_path := _OP_IN_PATH.fullmatch(request.path):
        request.path, request.op = in_path.groups()
    elif named := query.get("op") or in_form:
        request.op = named[-1]
    return request


def as_fields(values: Mapping[str, object]) -> Fields:
    """Plain Python values as the form fields that a client would send."""
    return {
        name: [
            str(item).lower() if isinstance(item, bool) else str(item)
            for item in (value if isinstance(value, list | tuple) else [value])
        ]
        for name, value in values.items()
    }


def _decode_body(request: Request, content_type: str) -> None:
    if not request.body:
        return
    if content_type.startswith("multipart/form-data"):
        _decode_multipart(request, content_type)
    elif content_type.startswith("application/json"):
        values = json.loads(request.body)
        if not isinstance(values, dict):
            raise ValueError("not an object")
        request.is_json = True
        request.fields = as_fields(values)
    elif content_type.startswith("application/x-www-form-urlencoded"):
        request.fields = parse_qs(request.body.decode(errors="replace"), keep_blank_values=True)


def _decode_multipart(request: Request, content_type: str) -> None:
    # The email package would do this too, at some fifty times the cost of the whole request.
    boundary = _BOUNDARY.search(content_type)
    if not boundary:
        raise ValueError("no boundary")
    parts = (b"\r\n" + request.body).split(b"\r\n--" + boundary[1].encode())[1:-1]
    if not parts:
        raise ValueError("no parts")
    for part in parts:
        raw_head, _, content = part.partition(b"\r\n\r\n")
        head = raw_head.decode(errors="replace")
        if not (name := _PART_NAME.search(head)):
            continue
        if 'filename="' in head:
            request.files[name[1]] = content
        else:
            request.fields.setdefault(name[1], []).append(content.decode(errors="replace"))
