"""What the commands that run networks share."""

import logging
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sa_datasets.progress import Progress, no_progress
from sa_tools.cli import messages, progress_bar

if TYPE_CHECKING:
    from sceneadapt.runs import Run

device_option = click.option("--device", help="Such as cpu or cuda:1.  [default: CUDA if present]")


def is_main_process() -> bool:
    """Under torchrun, only one process talks and writes reports."""
    return os.environ.get("RANK", "0") == "0"


def assignments(
    ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> dict[str, Any]:
    """A callback for repeated NAME=VALUE options. A value is TOML, or else plain text."""
    values = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise click.BadParameter(f"{text!r} is not NAME=VALUE.")
        try:
            values[name] = tomllib.loads(f"value = {value}")["value"]
        except ValueError:
            values[name] = value
    return values


def as_settings(assigned: dict[str, Any]) -> dict[str, Any]:
    """`--set` values as keywords of `train`: a name that is no setting is the method's option."""
    from sceneadapt.settings import Settings

    named = {name.replace("-", "_"): value for name, value in assigned.items()}
    settings = {name: named.pop(name) for name in Settings.__dataclass_fields__ if name in named}
    return settings | {"options": named} if named else settings


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        messages.print(record.getMessage())


@contextmanager
def narration() -> Iterator[Progress]:
    """Shows the library's notes, and yields a callback that shows its progress."""
    if not is_main_process():
        yield no_progress
        return
    logger, handler = logging.getLogger("sceneadapt"), _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with progress_bar() as progress:
            yield progress
    finally:
        logger.removeHandler(handler)


def opened_run(folder: Path) -> "Run":
    from sceneadapt import load_run

    run = load_run(folder)
    if not run.finished and is_main_process():
        messages.print(f"{folder} is unfinished, so this uses its last checkpoint.")
    return run
