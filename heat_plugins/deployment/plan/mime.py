"""The parts of user data that is a MIME message, as OS::Heat::MultipartMime makes it."""

import email
import re
from collections.abc import Callable
from email.encoders import encode_base64
from email.message import Message

#: Python's parser recurses into each message within a message.
_MOST_MESSAGES = 100
_ENCODINGS = ("base64", "quoted-printable")
_ENCODED_PART = re.compile(rf"content-transfer-encoding:\s*({'|'.join(_ENCODINGS)})")


def is_message(text: str) -> bool:
    """By cloud-init's own test."""
    return "mime-version:" in text[:4096].lower()


def _parse(text: str) -> tuple[Message, list[Message]]:
    """The message and its parts of text. Anything else has no parts."""
    if not is_message(text) or text.lower().count("boundary=") > _MOST_MESSAGES:
        return Message(), []
    whole = email.message_from_string(text)
    return whole, [part for part in whole.walk() if part.get_content_maintype() == "text"]


def _text(part: Message) -> str:
    if _is_encoded(part):
        content = part.get_payload(decode=True)
        assert isinstance(content, bytes)
        return content.decode(errors="surrogateescape")
    return str(part.get_payload())


def _is_encoded(part: Message) -> bool:
    return str(part["Content-Transfer-Encoding"]).lower() in _ENCODINGS


def parts(text: str) -> list[tuple[str, str]]:
    """The content type and the text of each."""
    return [(part.get_content_type(), _text(part)) for part in _parse(text)[1]]


def edit(text: str, change: Callable[[str], str], *, only_encoded: bool = False) -> str:
    """Change the text of each part, and keep the message one that cloud-init reads rightly."""
    if only_encoded and text.isascii() and not _ENCODED_PART.search(text.lower()):
        return text  # Parsing takes milliseconds, and a group does this for each member.
    whole, found = _parse(text)
    edited = False
    for part in found:
        old = _text(part)
        new = change(old) if _is_encoded(part) or not only_encoded else old
        # cloud-init garbles all but ASCII in a part that is not encoded.
        if new == old and (new.isascii() or _is_encoded(part)):
            continue
        edited = True
        del part["Content-Transfer-Encoding"]
        part.set_payload(new)
        if not new.isascii():
            part.set_param("charset", "utf-8")
            part.set_payload(new.encode(errors="surrogateescape"))
            encode_base64(part)
    return whole.as_string() if edited else text
