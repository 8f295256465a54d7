"""The install page's table of patches."""

from heat_plugins.patch_table import PATCHES
from tools.docs import markdown


def with_table(page: str) -> str:
    rows = [(patch.name, patch.does, patch.loss) for patch in PATCHES]
    return markdown.fill(page, "patches", markdown.table(("Patch", "Does", "Without it"), rows))
