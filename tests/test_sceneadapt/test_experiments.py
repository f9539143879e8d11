import csv
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

import pytest
from click.testing import CliRunner

from sa_datasets import SceneAdaptError, open_dataset, write_dataset
from sa_tools.experiment import main
from sceneadapt import evaluate, load_run
from sceneadapt.experiments.grids import BUILT_IN, load_grid
from sceneadapt.methods import find_method
from tests.generated import CAR, streets

GRID = """
title = "Mine"
datasets = { real = "nowhere" }
settings = { model = "light-resnet10t", weights = "none", steps = 2, evaluate = "{real}" }

[[tables]]
per_class = true
published.paper = { "=alone | <b>" = 0.5 }
[tables.rows]
"=alone | <b>" = { source = "synthetic" }
tuned = { source = "{real}:share=0.5", init = { source = "synthetic" } }
"""


def sa_experiment(*arguments):
    return CliRunner().invoke(main, ["grid.toml", "--use", "real=real", "--jobs", "1", *arguments])


@pytest.fixture
def grid(data_root):
    streets(data_root / "synthetic")
    streets(data_root / "real", seed=1)
    Path("grid.toml").write_text(GRID)


def test_a_grid_shares_runs_averages_seeds_and_skips_what_is_done(grid):
    assert sa_experiment("--row", "=alone | <b>").exit_code == 0
    assert "| tuned | - | - |" in Path("runs/experiments/grid.md").read_text()
    result = sa_experiment("--seeds", "2")
    assert result.exit_code == 0, result.output
    runs = [load_run(path.parent) for path in Path("runs/experiments").glob("*/run.json")]
    assert len(runs) == 4
    scores = [evaluate(run, "real").scores.miou for run in runs if not run.settings.init]
    assert (
        rf"| =alone \| &lt;b&gt; | {fmean(scores):.3f} ± {stdev(scores):.3f} | 0.5 |"
        in result.stdout
    )
    with Path("runs/experiments/grid.csv").open(encoding="utf-8-sig") as file:
        first = next(csv.DictReader(file))
    assert float(first["mean"]) == pytest.approx(fmean(scores), abs=1e-6)
    assert first["row"].startswith("'=")
    assert "0 runs to train" in sa_experiment("--seeds", "2").output


def test_corrected_test_labels_are_scored_anew(grid, data_root):
    sa_experiment("--row", "=alone | <b>")
    real, tested = open_dataset("real"), set(open_dataset("real", "test").index["key"])
    corrected = [replace(s, label=s.label * 0 + CAR) if s.key in tested else s for s in real]
    write_dataset(data_root / "real", real.info, corrected, overwrite=True)
    assert "1 runs to train or score" in sa_experiment("--row", "=alone | <b>").output


def test_a_failed_run_leaves_the_others_standing(grid):
    Path("grid.toml").write_text(
        GRID + 'bad = { source = "synthetic", target = "real", method = "warp" }'
    )
    result = sa_experiment()
    assert result.exit_code == 1
    assert "not from one fixed camera" in result.output
    assert "| tuned | 0." in result.stdout


@pytest.mark.parametrize("scale", ["small", "full"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_the_built_in_grids_are_sound(name, scale):
    for table in load_grid(name, scale).tables:
        assert {row for column in table.published.values() for row in column} <= {
            c.row for c in table.cells
        }
        for cell in table.cells:
            assert set(cell.training["options"]) <= set(
                find_method(cell.training["method"]).defaults
            )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps", "stepz", "Did you mean 'steps'"),
        ("steps = 2", 'steps = "2"', "type int"),
        ("per_class = true", "per_class = 1", "must be a bool"),
        ("{real}:share", "{rael}:share", "Choose from: {real}"),
        ('{ source = "synthetic" }\n', "3\n", "not settings"),
        ("[[tables]]", "[[tables]", "not valid TOML"),
    ],
)
def test_mistakes_name_the_file_and_the_cause(old, new, message):
    Path("grid.toml").write_text(GRID.replace(old, new))
    with pytest.raises(SceneAdaptError, match=r"grid\.toml") as error:
        load_grid("grid.toml")
    assert message in str(error.value)
