"""The bytes of a file that a template reads with ``get_file``."""

import base64


def as_sent(content: bytes) -> str:
    """Byte for byte what Heat's clients send: UTF-8 as it is, and anything else as base64."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        return base64.encodebytes(content).decode()


def original(text: str) -> bytes:
    """Undo ``as_sent``. Text that no client would have made of another file stands for itself."""
    try:
        content = base64.b64decode(text.replace("\n", ""), validate=True)
        if as_sent(content) == text:
            return content
    except ValueError:
        pass
    return text.encode(errors="surrogatepass")
