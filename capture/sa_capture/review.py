"""What a user should know about a capture: found from its stored counts, without its pixels."""

import numpy as np
from numpy.typing import NDArray

from sa_datasets.dataset import Dataset

# The paper's 13 classes. Of CARLA's 29 tags, most towns show no train, bridge or water.
TAXONOMY = "carla13"
_JAM_SECONDS = 120  # longer than any red light
_FEWEST_FRAMES = 10  # on which to judge a capture that is shorter than a jam
_JITTER = 0.01  # the share by which a standing object's pixels change as others pass before it


def class_shares(dataset: Dataset) -> dict[str, float]:
    """Each class's share of the pixels, largest first."""
    dataset = dataset.under(TAXONOMY)
    counts = dataset.class_counts.sum(axis=0)
    return {
        dataset.classes[i]: float(counts[i] / max(1, counts.sum())) for i in np.argsort(-counts)
    }


def findings(dataset: Dataset) -> list[str]:
    """Phrases for the classes that never appeared, and for traffic that stood still."""
    found = []
    if absent := [name for name, share in class_shares(dataset).items() if not share]:
        found.append(f"never appeared: {', '.join(sorted(absent))}")

    dataset = dataset.under(TAXONOMY)
    rate, keys = dataset.info.options["rate"], dataset.index["key"]
    too_long = max(_FEWEST_FRAMES, min(len(dataset), _JAM_SECONDS * rate))
    for name in ("vehicle", "pedestrian"):
        stretch = _longest_standstill(dataset.class_counts[:, dataset.classes.index(name)])
        if len(stretch) >= too_long:
            found.append(
                f"{name}s stood still for {len(stretch) / rate:g} s, "
                f"frames {keys[stretch[0]]} to {keys[stretch[-1]]}"
            )
    return found


def _longest_standstill(pixels: NDArray[np.int64]) -> range:
    """The longest run of frames in which a class is in view and keeps the area it began with."""
    longest, start = range(0), 0
    for frame, area in enumerate(pixels.tolist()):
        if abs(area - pixels[start]) > _JITTER * pixels[start]:
            start = frame
        elif area and frame - start >= len(longest):
            longest = range(start, frame + 1)
    return longest
