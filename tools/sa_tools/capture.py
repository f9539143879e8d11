"""sa-capture: record scenes from CARLA or minitown."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sa_capture.servers import Server
from sa_tools.cli import Command, Size, console, messages, progress_bar

if TYPE_CHECKING:
    from sa_capture.previews import Preview
    from sa_capture.scenes import Scene

_PORT = click.IntRange(1, 65535)
_COUNT = click.IntRange(min=1)


@click.command(cls=Command)
@click.option(
    "--scene",
    "scene_names",
    metavar="SCENE",
    multiple=True,
    required=True,
    help="1, 2, 3, all, or a TOML file. May be repeated.",
)
@click.option(
    "--views",
    metavar="A,B",
    help="The built-in scenes have A, B (their default), C, car, bus, pedestrian and helicopter.",
)
@click.option("--sim", "simulator", type=click.Choice(["carla", "minitown"]), default="carla")
@click.option("--frames", type=_COUNT, default=5000, help="Frames for each view.")
@click.option("--seed", type=int, default=0, help="Sets weather and traffic.")
@click.option("--size", type=Size(), metavar="WxH", help="Replaces the scene's size, 800x600.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Gets a dataset for each view.  [default: data/carla-sa or data/minitown]",
)
@click.option("--preview", is_flag=True, help="Only write a contact sheet of a few shots.")
@click.option("--overwrite", is_flag=True, help="Replace datasets that are in the way.")
@click.option("--frames-per-shard", type=_COUNT, default=100, help="The most a crash can lose.")
@click.option("--workers", type=_COUNT, help="minitown: processes.  [default: one a core]")
@click.option("--start", type=click.IntRange(0), default=0, help="minitown: the first frame.")
@click.option("--host", help=f"CARLA: the server's host.  [default: {Server.host}]")
@click.option("--port", type=_PORT, help=f"CARLA: the server's port.  [default: {Server.port}]")
@click.option(
    "--server",
    "addresses",
    metavar="HOST:PORT",
    multiple=True,
    help="CARLA: repeat it to share the scenes between servers.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(1, 3600),
    default=Server.timeout,
    help="CARLA: seconds of silence after which a server counts as lost.",
)
@click.option(
    "--wait",
    type=click.FloatRange(0),
    default=Server.wait,
    help="CARLA: seconds for which a lost server may come back.",
)
@click.option(
    "--server-version",
    metavar="RELEASE",
    help="CARLA: the release of a source build that reports a commit in its place.",
)
def main(
    scene_names: tuple[str, ...],
    views: str | None,
    size: tuple[int, int] | None,
    preview: bool,
    frames: int,
    frames_per_shard: int,
    overwrite: bool,
    host: str | None,
    port: int | None,
    addresses: tuple[str, ...],
    timeout: float,
    wait: float,
    server_version: str | None,
    **shared: Any,
) -> None:
    """Record labelled frames from a simulator, as one dataset for each view.

    If it is interrupted, the same command carries on from the last finished shard.

    \b
    sa-capture --scene 1 --views A,B
    sa-capture --scene all --server gpu1:2000 --server gpu2:2000
    sa-capture --scene 1 --sim minitown --frames 200
    sa-capture --scene market.toml --preview
    """
    import sa_capture

    scenes = _scenes(scene_names, views, size)
    places = _places(host, port, addresses, needed=shared["simulator"] == "carla")
    shared["servers"] = [Server(*place, timeout, wait, server_version) for place in places]
    if preview:
        with progress_bar() as report:
            previews = sa_capture.preview(scenes, **shared, progress=report, notify=messages.print)
        _print_previews(previews)
        return
    try:
        with progress_bar() as report:
            folders = sa_capture.capture(
                scenes,
                **shared,
                frames=frames,
                frames_per_shard=frames_per_shard,
                overwrite=overwrite,
                progress=report,
                notify=messages.print,
            )
    except KeyboardInterrupt:
        messages.print("Interrupted. The same command carries on from the last finished shard.")
        raise SystemExit(130) from None
    except OSError as error:
        raise click.ClickException(
            f"{error}. Finished shards are kept: mend this, and the same command carries on."
        ) from error
    _print_datasets(folders)


def _scenes(names: Sequence[str], views: str | None, size: tuple[int, int] | None) -> list["Scene"]:
    from sa_capture.scene_files import BUILT_IN, load_scene

    chosen = views.replace(",", " ").split() if views else None
    expanded = [each for name in names for each in (BUILT_IN if name.lower() == "all" else [name])]
    return [load_scene(name, chosen, size) for name in dict.fromkeys(expanded)]


def _places(
    host: str | None, port: int | None, addresses: Sequence[str], needed: bool
) -> list[tuple[str, int]]:
    if addresses and (host or port):
        raise click.UsageError("Give either --server, or --host and --port.")
    places = []
    for address in addresses:
        name, _, number = address.rpartition(":")
        if not (name and number.isdecimal() and 0 < int(number) < 65536):
            raise click.UsageError(f"--server takes HOST:PORT, as in gpu1:2000, not {address!r}.")
        places.append((name, int(number)))
    if not places and (needed or host or port):
        places.append((host or Server.host, port or Server.port))
    return places


def _print_previews(previews: Sequence["Preview"]) -> None:
    for sheet, shares_by_view in previews:
        for name, shares in shares_by_view.items():
            listed = [f"{label} {share:.2%}" for label, share in shares.items()]
            console.print(f"{name}: {', '.join(listed)}")
        console.print(f"Wrote {sheet}")


def _print_datasets(folders: Sequence[Path]) -> None:
    from sa_capture.review import findings
    from sa_datasets import open_dataset

    for folder in folders:
        dataset = open_dataset(folder)
        megabytes = sum(shard.path.stat().st_size for shard in dataset.shards) / 1e6
        size = dataset.info.options["size"]
        console.print(f"{folder}: {len(dataset)} frames of {size}, {megabytes:,.1f} MB")
        for finding in findings(dataset):
            console.print(f"  {finding}")
