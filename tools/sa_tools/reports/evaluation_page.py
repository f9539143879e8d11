"""sa-eval's page: scores by class, the confusion matrix, and the best and worst frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sa_datasets.colours import colourise, shrink
from sa_tools.reports.pages import PICTURE_SIDE, write_page
from sceneadapt.evaluation import Evaluation
from sceneadapt.prediction import Predictor

_FRAMES = 3  # at either end


def write_evaluation_page(
    path: Path, evaluations: Sequence[Evaluation], predict: Predictor
) -> None:
    sections = [_section(evaluation, predict) for evaluation in evaluations]
    write_page(path, "evaluation.html", run=evaluations[0].run, sections=sections)


def _section(evaluation: Evaluation, predict: Predictor) -> dict[str, Any]:
    accuracy, taxonomy = np.array(evaluation.frame_accuracy), predict.taxonomy
    ranked = [
        int(position) for position in np.argsort(accuracy) if not np.isnan(accuracy[position])
    ]
    worst = ranked[: min(_FRAMES, len(ranked) // 2)]
    best = ranked[len(worst) :][::-1][:_FRAMES]

    def shown(position: int) -> dict[str, Any]:
        sample = evaluation.dataset[position]
        labels = np.asarray(sample.label), predict(sample.image)
        truth, prediction = (colourise(shrink(label, PICTURE_SIDE), taxonomy) for label in labels)
        return {
            "caption": f"{sample.key}: {accuracy[position]:.1%} of pixels right",
            "image": shrink(sample.image, PICTURE_SIDE),
            "truth": truth,
            "prediction": prediction,
        }

    confusion = evaluation.scores.confusion
    return {
        "result": evaluation.to_json(),
        "origin": evaluation.dataset.info.origin,
        "present": np.flatnonzero(confusion.sum(axis=0) + confusion.sum(axis=1)).tolist(),
        "confusion": confusion / np.maximum(1, confusion.sum(axis=1, keepdims=True)),
        "frames": {"Best frames": list(map(shown, best)), "Worst frames": list(map(shown, worst))},
    }
