"""The layout of Cityscapes, which its scripts and torchvision read."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sa_datasets.colours import colourise
from sa_datasets.dataset import Dataset
from sa_datasets.export.layout import Layout, Pictures
from sa_datasets.sample import IGNORE, Pixels, Sample
from sa_datasets.spreadsheets import plain
from sa_datasets.taxonomies import Taxonomy, class_table, load_taxonomy, lookup_table

_NAME = re.compile(r"[a-z0-9-]{1,60}_[0-9]{6}_[0-9]{6}")  # city, sequence, frame
_UNLABELED = 0
_INSTANCES_PER_CLASS = 1000


def _names(dataset: Dataset) -> list[str]:
    """Cityscapes' own names are kept. Its scripts parse names, so others must take that form."""
    names = [key.rpartition("/")[2] for key in dataset.index["key"].tolist()]
    if len(set(names)) == len(names) and all(map(_NAME.fullmatch, names)):
        return names
    city = "-".join(re.findall(r"[a-z0-9]+", dataset.path.resolve().name.lower()))[:60] or "city"
    places = dataset.index[["shard", "row"]].to_numpy().tolist()
    return [f"{city}_{shard:06d}_{row:06d}" for shard, row in places]


def _label_ids(stored: Taxonomy) -> Pixels:
    """(256,) Cityscapes ids, which score exactly as `stored` does under cityscapes19."""
    cityscapes, trained = class_table("cityscapes"), load_taxonomy("cityscapes19")
    unscored = {plain(n): i for i, n in enumerate(cityscapes.names) if i not in cityscapes.scored}
    ids = np.full(256, _UNLABELED, np.uint8)
    train_ids, nearest = lookup_table(stored, trained), lookup_table(stored, cityscapes)
    for number, name in enumerate(stored.names):
        if train_ids[number] != IGNORE:
            ids[number] = cityscapes.scored[train_ids[number]]
        elif nearest[number] in unscored.values():
            ids[number] = nearest[number]
        else:
            ids[number] = unscored.get(plain(name), _UNLABELED)
    return ids


def _instance_ids(ids: Pixels, instances: NDArray[np.uint32] | None) -> NDArray[np.uint16]:
    """id * 1000 + a count for people and vehicles; the bare id elsewhere, as for a crowd."""
    result = ids.astype(np.uint16)
    if instances is not None:
        for number in class_table("cityscapes").moving:
            mask = (ids == number) & (instances > 0)
            _, counts = np.unique(instances[mask], return_inverse=True)
            fits = counts < _INSTANCES_PER_CLASS
            result[mask] = np.where(fits, number * _INSTANCES_PER_CLASS + counts, number)
    return result


def _pictures(stored: Taxonomy, wanted: Taxonomy) -> Pictures:
    label_ids, train_ids = _label_ids(stored), lookup_table(stored, wanted)

    def pictures(sample: Sample, part: str, name: str) -> dict[str, NDArray[Any]]:
        label = sample.label
        if label is None:  # as in Cityscapes' test split; torchvision opens one for each image
            label = np.full(sample.image.shape[:2], IGNORE, np.uint8)
        ids = label_ids.take(label)
        stem = f"{part}/{name.partition('_')[0]}/{name}"
        return {
            f"leftImg8bit/{stem}_leftImg8bit.png": sample.image,
            f"gtFine/{stem}_gtFine_labelIds.png": ids,
            f"gtFine/{stem}_gtFine_labelTrainIds.png": train_ids.take(label),
            f"gtFine/{stem}_gtFine_instanceIds.png": _instance_ids(ids, sample.instances),
            f"gtFine/{stem}_gtFine_color.png": colourise(ids, class_table("cityscapes")),
        }

    return pictures


CITYSCAPES = Layout(("leftImg8bit", "gtFine"), "cityscapes19", _names, _pictures, pads_labels=True)
