"""What all commands share: errors without tracebacks, consoles, progress bars, option types.

Commands import the library inside their bodies, so that `--help` stays instant.
"""

import errno
import io
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
from rich.console import Console

from sa_datasets.errors import SceneAdaptError

# Markup is off because paths and class names are the user's text.
console = Console(markup=False, highlight=False, soft_wrap=True)
messages = Console(markup=False, highlight=False, soft_wrap=True, stderr=True)

_SECONDS_BETWEEN_LOG_LINES = 10


class Command(click.Command):
    """Use as `@click.command(cls=Command)`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings.update(help_option_names=["-h", "--help"], show_default=True)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows is not UTF-8
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits quietly on this one
        except SceneAdaptError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            fix = "Free some space" if error.errno == errno.ENOSPC else "Check the path"
            raise click.ClickException(f"{error}. {fix}, and repeat the command.") from error


class Size(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """WxH, as (width, height)."""

    name = "WxH"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int]:
        match = re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", str(value))
        if not match:
            self.fail(f"{value!r} is not a size. Write width x height, as in 800x600.", param, ctx)
        return int(match[1]), int(match[2])


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a `report(task, done, total)` callback, as the library's long jobs take.

    A terminal gets a bar for each task; a log gets a line every few seconds.
    """
    from rich import progress

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=messages,
        disable=not messages.is_terminal,
    )
    tasks: dict[str, progress.TaskID] = {}
    logged_at = time.monotonic()

    def report(task: str, done: int, total: int) -> None:
        nonlocal logged_at
        if task not in tasks:
            tasks[task] = bars.add_task(task, total=total, completed=done)
        bars.update(tasks[task], completed=done, total=total)
        if bars.disable and time.monotonic() - logged_at > _SECONDS_BETWEEN_LOG_LINES:
            logged_at = time.monotonic()
            left = bars.tasks[tasks[task]].time_remaining
            messages.print(f"{task}: {done}/{total}" + (f", {left:.0f} s left" if left else ""))

    with bars:
        yield report
