"""Long lists in short messages."""

from collections.abc import Iterable, Sequence

REASONS_SHOWN = 3


def first_few(
    items: Sequence[str],
    most: int,
    separator: str = ", ",
    *,
    total: int = 0,
    rest: str = "{separator}and {more} more",
) -> str:
    """At most so many, and how many more there are. Give ``total`` if ``items`` is only a part."""
    shown = items[:most]
    more = max(total, len(items)) - len(shown)
    return separator.join(shown) + (rest.format(separator=separator, more=more) if more else "")


def summarize(reasons: Iterable[str], separator: str = "; ") -> str:
    """The first few that differ. A remedy that all of them end with is given once."""
    distinct = list(dict.fromkeys(reasons))
    endings = {reason.partition("; ")[2] for reason in distinct[:REASONS_SHOWN]}
    remedy = [*filter(None, endings)] if len(endings) == 1 else []
    causes = [reason.partition("; ")[0] for reason in distinct] if remedy else distinct
    return separator.join([first_few(causes, REASONS_SHOWN, separator), *remedy])
