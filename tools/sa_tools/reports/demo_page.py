"""sa-demo's page: both views, before and after adaptation."""

from pathlib import Path

import numpy as np

from sa_datasets.colours import colourise
from sa_tools.reports.pages import write_page
from sceneadapt import evaluate
from sceneadapt.frames import spread


def write_demo_page(
    path: Path, source: Path, target: Path, plain: Path, adapted: Path, commands: list[str]
) -> None:
    own, before, after = evaluate(plain, source), evaluate(plain, target), evaluate(adapted, target)
    taxonomy = own.run.taxonomy
    predictors = {"trained on A1": before.run.predictor(), "adapted to B1": after.run.predictor()}
    views = {}
    for heading, dataset, count, shown in (
        ("The new view, B1", before.dataset, 5, list(predictors)),
        ("The labelled view, A1", own.dataset, 3, ["trained on A1"]),
    ):
        views[heading] = [
            {
                f"frame {sample.key}": sample.image,
                "label": colourise(np.asarray(sample.label), taxonomy),
                **{name: colourise(predictors[name](sample.image), taxonomy) for name in shown},
            }
            for sample in dataset.subset(spread(len(dataset), count))
        ]
    results = {"A1": own.to_json(), "B1 before": before.to_json(), "B1 adapted": after.to_json()}
    write_page(path, "demo.html", run=after.run, results=results, views=views, commands=commands)
