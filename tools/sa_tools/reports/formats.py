"""Numbers as people read them, on pages and in the terminal."""


def percent(share: float | None) -> str:
    """A share of 0 to 1. One that is small but present never reads as zero."""
    if share is None or share != share:
        return "-"
    return "<0.01%" if 0 < share < 0.0001 else f"{share:.2%}"


def thousands(count: int) -> str:
    return f"{count:,}"


def css_colour(rgb: tuple[int, int, int]) -> str:
    return "#" + bytes(map(int, rgb)).hex()
