"""The files that ``make docs`` generates from the code."""

from pathlib import Path

from tools.docs import patches, phases, samples, statuses, types

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = Path("docs/reference")
CONFIGURATION = Path("docs/configuration.md")
INSTALL = Path("docs/install.md")
ARCHITECTURE = Path("docs/develop/architecture.md")


def generate(root: Path = ROOT) -> dict[Path, str]:
    """Each file's text, by its path below the root."""
    pages = types.pages(root / "examples") | {"statuses.md": statuses.page()}
    return {REFERENCE / name: text for name, text in pages.items()} | {
        Path("etc/heat/heat-plugins.conf.sample"): samples.configuration(),
        Path("etc/heat/policy.yaml.sample"): samples.policy(),
        CONFIGURATION: samples.with_tables((root / CONFIGURATION).read_text("utf-8")),
        INSTALL: patches.with_table((root / INSTALL).read_text("utf-8")),
        ARCHITECTURE: phases.with_diagram((root / ARCHITECTURE).read_text("utf-8")),
    }


def drift(root: Path = ROOT) -> dict[Path, str | None]:
    """The files that differ, with their right text; None for a page whose type is gone."""
    wanted = generate(root)
    surplus = {path.relative_to(root) for path in (root / REFERENCE).glob("*.md")} - wanted.keys()
    return dict.fromkeys(sorted(surplus)) | {
        path: text
        for path, text in wanted.items()
        if not (root / path).exists() or (root / path).read_text("utf-8") != text
    }
