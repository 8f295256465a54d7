"""The manual's links lead somewhere, and so do the mentions of its pages in other files."""

import re
from pathlib import Path

import fixtures
import testtools

ROOT = Path(__file__).resolve().parents[3]
#: Where a comment or a message may name a page, as its path from the root.
SOURCES = ("benchmarks", "devstack", "etc", "examples", "heat_plugins", "tools")


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text("utf-8"))


def links(page):
    """The relative ones, outside code."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    return [target for target in targets if not re.match(r"\w+:", target)]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(target, start):
    """``start`` is the file that has the link, or a file in the directory that it starts from."""
    name, _, anchor = target.partition("#")
    path = start.parent / name if name else start
    return path.exists() and (not anchor or anchor in anchors(path))


def broken(page):
    return [target for target in links(page) if not resolves(target, page)]


class ManualLinksTest(testtools.TestCase):
    def test_every_link_resolves(self):
        pages = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
        found = [f"{page.relative_to(ROOT)}: {target}" for page in pages for target in broken(page)]
        self.assertEqual([], found)

    def test_every_page_that_another_file_names_is_there(self):
        files = [ROOT / "Makefile", *(it for name in SOURCES for it in (ROOT / name).rglob("*"))]
        named = [
            (str(path.relative_to(ROOT)), target)
            for path in files
            if path.is_file() and path.suffix != ".pyc"
            for target in re.findall(
                r"(?<![\w/])docs/[\w/-]+\.md(?:#[\w-]+)?", path.read_text("utf-8", "replace")
            )
        ]
        self.assertIn(("Makefile", "docs/develop/testing.md"), named)
        self.assertEqual([], [it for it in named if not resolves(it[1], ROOT / "README.md")])

    def test_the_readme_leads_to_every_page(self):
        listed = {ROOT / target.partition("#")[0] for target in links(ROOT / "README.md")}
        self.assertEqual(set(), set((ROOT / "docs").glob("*.md")) - listed)

    def test_a_missing_page_and_a_missing_heading_are_found(self):
        page = Path(self.useFixture(fixtures.TempDir()).path, "page.md")
        page.write_text(
            "## Heat's `own` options\n"
            "```sh\n# comment\n[code](skipped.md)\n```\n"
            "[a](#heats-own-options) [b](page.md#comment) [c\nd](gone.md) [e](https://example.com)\n"
        )
        self.assertEqual(["page.md#comment", "gone.md"], broken(page))
