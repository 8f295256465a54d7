"""Why cloud-init would do nothing with a piece of user data, while the machine says Deployed."""

import functools
import re
from typing import Any

import yaml

#: The first lines by which cloud-init knows what to do with a text.
HEADER = re.compile(
    r"(?i)\s*(#!|#cloud-config|#cloud-boothook|#include|#part-handler|## template: jinja)"
)
#: The content types of parts that cloud-init judges by that line, and those that need none.
PLAIN = "text/plain"
_UNTYPED = (PLAIN, "text/x-not-multipart")
_TYPED = re.compile(r"text/(x-shellscript|x-include|cloud-(config|boothook)|part-handler|jinja2)")
_CLOUD_CONFIG = re.compile(r"(?i)\s*#cloud-config(?![\w-])")
#: What YAML's ``>``, or a text without ``|``, makes of several lines.
_FOLDED = re.compile(r"(?i)\s*(#cloud-config +\S+:|#! ?(\S*/env )?\S*/?(ba|da)?sh +(-\w+ +)*[a-z])")
_PLACEHOLDER = re.compile(r"%[\w.-]+%")
_BUILT_IN = re.compile("%(index|hostname|system_id|signal_url)%")
_FILE_NAME = re.compile(r"(?i).*/.*|.+\.(ya?ml|sh|bash|py|cfg|conf|txt|tpl|j2|gz)")
#: The parser's time grows with the square of the depth.
_DEEPEST = 100
_FAST = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@functools.lru_cache(maxsize=32)
def why_ignored(kind: str, text: str) -> str | None:
    """Before placeholders are filled in. The answer quotes none of the text."""
    if kind not in _UNTYPED:
        if not _TYPED.match(kind):
            return (
                "has a type that cloud-init ignores; give it a subtype such as x-shellscript or "
                "cloud-config, as Heat otherwise makes one of its filename"
            )
        # A part of this type may still be a Jinja template.
        is_yaml = kind == "text/cloud-config" and not text.lstrip().startswith("##")
        return _yaml_mistake(text) if is_yaml else None
    if not HEADER.match(text):
        return _without_header(text.strip())
    if "\n" not in text.strip() and _FOLDED.match(text):
        return "is all on its first line, so none of it would run; in YAML, write it after |"
    if text[0].isspace() and text.lstrip().startswith("#!"):
        return "has white space before its #!, so the script would not start"
    return _yaml_mistake(text) if _CLOUD_CONFIG.match(text) else None


def _without_header(text: str) -> str | None:
    """One word passes as a label, such as a version that is changed to cause a reinstall."""
    if "\n" not in text and not _PLACEHOLDER.sub("", text).strip():
        return None  # A member's vars may bring the header.
    if len(text.split()) > 1:
        return "does not begin with #! or #cloud-config, so cloud-init would ignore it"
    if _FILE_NAME.fullmatch(text):
        return "is only a file's name or a URL; read it with get_file, or put #include above it"
    return None


def _yaml_mistake(text: str) -> str | None:
    text = _BUILT_IN.sub("x", text)
    if _PLACEHOLDER.search(text):
        return None  # A member's vars may bring YAML of their own.
    # The fast parser is a little stricter than cloud-init's, which therefore has the last word.
    return _parsing_error(text, _FAST) and _parsing_error(text, yaml.SafeLoader)


def _parsing_error(text: str, loader: Any) -> str | None:
    depth = 0
    try:
        for event in yaml.parse(text, loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:
                return None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        return f"is not valid YAML{where}, so cloud-init would ignore it"
    return None
