"""The scores of Long et al. (2015), from one confusion matrix over a whole set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sa_datasets.histograms import count_values
from sa_datasets.sample import Pixels
from sa_datasets.taxonomies import Taxonomy


def confusion_matrix(truth: Pixels, prediction: Pixels, classes: int) -> NDArray[np.int64]:
    """(classes, classes) pixels, true class by predicted class. Ignored pixels drop out."""
    return count_values(truth, prediction)[:classes, :classes]


@dataclass(frozen=True)
class Scores:
    """A class that is neither present nor predicted has no IoU, and is left out of the means."""

    taxonomy: Taxonomy
    confusion: NDArray[np.int64]

    @property
    def iou(self) -> NDArray[np.float64]:
        right = self.confusion.diagonal()
        return _ratio(right, self.confusion.sum(0) + self.confusion.sum(1) - right)

    @property
    def accuracy(self) -> NDArray[np.float64]:
        return _ratio(self.confusion.diagonal(), self.confusion.sum(1))

    @property
    def miou(self) -> float:
        return _mean(self.iou, self.taxonomy.scored)

    @property
    def moving_miou(self) -> float:
        """Of vehicles and people alone, which a constant map of a fixed view cannot score on."""
        return _mean(self.iou, self.taxonomy.moving)

    @property
    def mean_accuracy(self) -> float:
        return _mean(self.accuracy, self.taxonomy.scored)

    @property
    def pixel_accuracy(self) -> float:
        return float(_ratio(self.confusion.trace(), self.confusion.sum()))

    @property
    def frequency_weighted_iou(self) -> float:
        return float(np.nansum(self.iou * _ratio(self.confusion.sum(1), self.confusion.sum())))

    def to_json(self) -> dict[str, Any]:
        means = ("miou", "moving_miou", "mean_accuracy", "pixel_accuracy", "frequency_weighted_iou")
        names, iou, accuracy = self.taxonomy.names, self.iou, self.accuracy
        return {
            **{name: _number(getattr(self, name)) for name in means},
            "classes_averaged": [names[i] for i in self.taxonomy.scored if not np.isnan(iou[i])],
            "per_class": {
                name: {
                    "iou": _number(iou[i]),
                    "accuracy": _number(accuracy[i]),
                    "pixels": int(self.confusion[i].sum()),
                }
                for i, name in enumerate(names)
            },
        }


def _ratio(part: Any, whole: Any) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.divide(part, whole), np.float64)


def _mean(values: NDArray[np.float64], ids: tuple[int, ...]) -> float:
    defined = [values[i] for i in ids if not np.isnan(values[i])]
    return float(np.mean(defined)) if defined else np.nan


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
