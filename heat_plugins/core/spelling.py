"""Comparing names that people spell in many ways."""

import re
import unicodedata


def plain(text: object) -> str:
    """A name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(text)).casefold())
