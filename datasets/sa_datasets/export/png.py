"""images/PART/NAME.png beside labels/PART/NAME.png, as mmsegmentation reads them."""

import re
import unicodedata
from collections import Counter

from xxhash import xxh3_64_hexdigest

from sa_datasets.dataset import Dataset
from sa_datasets.export.layout import Layout, Pictures
from sa_datasets.sample import Pixels, Sample
from sa_datasets.taxonomies import Taxonomy, lookup_table

_MAX_BYTES = 120  # of a name, which leaves room for folders within Windows' 260 characters
_HIDDEN_OR_DEVICE = re.compile(r"\.|$|(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def file_names(keys: list[str]) -> list[str]:
    """Names close to the keys, that are safe and distinct on any file system."""
    names = []
    for key in keys:
        name = re.sub(r"[^\w.-]", "_", unicodedata.normalize("NFKC", key))
        name = name.encode()[-_MAX_BYTES:].decode(errors="ignore")
        names.append(f"_{name}" if _HIDDEN_OR_DEVICE.match(name) else name)
    uses = Counter(name.casefold() for name in names)
    return [
        name if uses[name.casefold()] == 1 else f"{name}~{xxh3_64_hexdigest(key.encode())}"
        for key, name in zip(keys, names, strict=True)
    ]


def _names(dataset: Dataset) -> list[str]:
    return file_names(dataset.index["key"].tolist())


def _pictures(stored: Taxonomy, wanted: Taxonomy) -> Pictures:
    lookup = lookup_table(stored, wanted)

    def pictures(sample: Sample, part: str, name: str) -> dict[str, Pixels]:
        files = {f"images/{part}/{name}.png": sample.image}
        if sample.label is not None:
            files[f"labels/{part}/{name}.png"] = lookup.take(sample.label)
        return files

    return pictures


PNG = Layout(("images", "labels"), "native", _names, _pictures, pads_labels=False)
