"""sa-split"""

import re

import click

from sa_datasets.errors import SceneAdaptError
from sa_datasets.files import data_root
from sa_tools.cli import Command, console, messages


def _ratios(ctx: click.Context, param: click.Parameter, text: str) -> tuple[float, ...]:
    try:
        return tuple(float(ratio) for ratio in re.split("[/,:]", text))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not three numbers, as in 60/20/20.") from None


@click.command(cls=Command)
@click.argument("datasets", nargs=-1)
@click.option("--seed", type=int, default=0)
@click.option(
    "--by",
    type=click.Choice(["block", "frame"]),
    default="block",
    help="Cut recordings into blocks of time, or draw single frames as the SceneAdapt paper does.",
)
@click.option("--name", default="default", help="Splits with different names live side by side.")
@click.option("--ratios", default="60/20/20", callback=_ratios, help="Train, validation and test.")
@click.option("--ignore-official", is_flag=True, help="Do not keep the dataset's own splits.")
@click.option("--overwrite", is_flag=True, help="Replace a split of the same name.")
def main(
    datasets: tuple[str, ...],
    seed: int,
    by: str,
    name: str,
    ratios: tuple[float, ...],
    ignore_official: bool,
    overwrite: bool,
) -> None:
    """Make seeded train, validation and test splits that do not leak.

    DATASETS are paths, or names under the data root ($SA_DATA, else ./data). A folder of datasets
    stands for all of them, and the default is the whole root.
    """
    from sa_datasets.manifest import locate_all
    from sa_datasets.partition import Recipe
    from sa_datasets.splits import split_datasets, split_path

    if any("=" in dataset.partition(":")[2] for dataset in datasets):
        raise SceneAdaptError("A split covers a whole dataset. Leave out the selectors.")
    folders = [folder for dataset in datasets or [data_root()] for folder in locate_all(dataset)]
    recipe = Recipe(seed, by, ratios, keep_official=not ignore_official)
    for folder, split, written, out_of_step in split_datasets(folders, recipe, name, overwrite):
        sizes = ", ".join(f"{len(keys):,} {part}" for part, keys in split.parts.items())
        console.print(f"{split_path(folder, name)}: {sizes}{'' if written else ' (unchanged)'}")
        for view in out_of_step:
            messages.print(
                f"{view} shows the same moments and is split differently, so sa-eval will refuse "
                "a run trained on one and scored on the other. Split them in one command."
            )
