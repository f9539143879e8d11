"""Numbers as people read them, on pages and in the terminal."""

from collections.abc import Mapping
from itertools import islice


def percent(share: float | None) -> str:
    """A share of 0 to 1. One that is small but present never reads as zero."""
    if share is None or share != share:
        return "-"
    return "<0.01%" if 0 < share < 0.0001 else f"{share:.2%}"


def score(value: float | None) -> str:
    return "-" if value is None or value != value else f"{value:.3f}"


def thousands(count: int) -> str:
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def css_colour(rgb: tuple[int, int, int]) -> str:
    return "#" + bytes(map(int, rgb)).hex()


def tally(counts: Mapping[str, int], limit: int = 6) -> str:
    """As in "120 train, 40 val"."""
    shown = ", ".join(f"{count:,} {name}" for name, count in islice(counts.items(), limit))
    return shown + (f" and {len(counts) - limit:,} more" if len(counts) > limit else "")
