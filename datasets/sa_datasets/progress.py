"""How long jobs tell their caller where they stand."""

from collections.abc import Callable

type Progress = Callable[[str, int, int], None]  # task, done, total


def no_progress(task: str, done: int, total: int) -> None:
    """The default of library calls."""
