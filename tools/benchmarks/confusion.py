"""The confusion matrix of a 2-megapixel frame on one core, beside torchmetrics and NumPy.

Ours counts runs of equal pixels, so its time depends on how smooth a prediction is. Predictions
are GTA5's labels with ragged borders and stray patches; pure noise shows the worst case.
"""

from collections.abc import Callable

import cv2
import numpy as np
import samples as real
import torch
from timing import ms, print_table, race, require, use_one_core
from torchmetrics.functional.classification import multiclass_confusion_matrix

from sa_datasets import IGNORE
from sa_datasets.sample import Pixels
from sa_datasets.taxonomies import class_table, load_taxonomy, lookup_table
from sceneadapt.metrics import confusion_matrix

TAXONOMY = load_taxonomy("cityscapes19")
CLASSES = len(TAXONOMY)


def ragged(truth: Pixels, random: np.random.Generator) -> Pixels:
    """As a weak network predicts: borders that wander, and a tenth in patches of other classes."""
    height, width = truth.shape

    def waves(length: int) -> np.ndarray:
        coarse = random.standard_normal((height // length, width // length), np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    rows, columns = np.indices(truth.shape, np.float32) + 6 * np.stack([waves(8), waves(8)])
    moved = cv2.remap(truth, columns, rows, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    return np.where(waves(16) > 1.1, moved + 1, moved) % CLASSES


def noise(truth: Pixels, random: np.random.Generator) -> Pixels:
    return random.integers(CLASSES, size=truth.shape, dtype=np.uint8)


def with_bincount(truth: Pixels, prediction: Pixels) -> np.ndarray:
    pairs = truth.astype(np.uint16) * CLASSES + prediction
    return np.bincount(pairs.ravel(), minlength=CLASSES**2)[: CLASSES**2].reshape(CLASSES, -1)


def with_torchmetrics(truth: torch.Tensor, prediction: torch.Tensor, checks: bool) -> torch.Tensor:
    return multiclass_confusion_matrix(
        prediction, truth, CLASSES, ignore_index=IGNORE, validate_args=checks
    )


def row(name: str, labels: list[Pixels], predict: Callable, rounds: int) -> list[str]:
    random = np.random.default_rng(0)
    frames = [(label, predict(label, random)) for label in labels]
    tensors = [[torch.from_numpy(array).long() for array in frame] for frame in frames]
    contenders = {
        "ours": lambda: sum(confusion_matrix(*frame, CLASSES) for frame in frames),
        "checked": lambda: sum(with_torchmetrics(*frame, True) for frame in tensors),
        "unchecked": lambda: sum(with_torchmetrics(*frame, False) for frame in tensors),
        "bincount": lambda: sum(with_bincount(*frame) for frame in frames),
    }
    ours, *others = (work() for work in contenders.values())
    require(all(np.array_equal(ours, other) for other in others), "The matrices differ.")
    times = race(contenders, rounds)
    cells = [
        ms(time / len(frames)) + ("" if who == "ours" else f" ({time / times['ours']:.1f}x)")
        for who, time in times.items()
    ]
    return [f"{name}, {ours.trace() / ours.sum():.0%} right", *cells]


def main() -> None:
    parser = real.parser_with_samples(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    use_one_core()
    torch.set_num_threads(1)
    lookup = lookup_table(class_table("gta5"), TAXONOMY)
    labels = [lookup[real.load(pair).label] for pair in real.GTA5.pairs(options.samples, 3)]
    predictions = {"Ragged": ragged, "Noise": noise}
    print_table(
        "The confusion matrix of a GTA5 frame, on one core.",
        ["Prediction", "Ours", "torchmetrics", "Without its checks", "`np.bincount`"],
        (row(name, labels, predict, options.rounds) for name, predict in predictions.items()),
    )


if __name__ == "__main__":
    main()
