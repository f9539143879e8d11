"""The table of a dataset's samples, made from its shards without touching pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sa_datasets.shards import Shard
from sa_datasets.shards.layout import LABELS, TEXT_COLUMNS


def build_index(shards: Sequence[Shard]) -> pd.DataFrame:
    def column(name: str) -> NDArray[Any]:
        return np.concatenate([shard.samples[name] for shard in shards])

    text = {name: _decoded(column(name)) for name in TEXT_COLUMNS}
    sizes = [len(shard) for shard in shards]
    return pd.DataFrame(
        {
            "key": text.pop("key"),
            "height": column("height").astype(np.int64),
            "width": column("width").astype(np.int64),
            "labelled": column(LABELS.flag).astype(bool),
            **text,
            "time": column("time"),
            "moment": column("moment"),  # equal for synchronised twins, across datasets too
            "content": column("content"),  # a hash of the image
            "shard": np.repeat(np.arange(len(shards)), sizes),
            "row": np.concatenate([np.arange(size) for size in sizes]),
        }
    )


def _decoded(texts: NDArray[np.bytes_]) -> Any:
    """A run of equal texts, such as a sequence's name, is decoded and kept once."""
    starts_run = np.ones(len(texts), bool)
    starts_run[1:] = texts[1:] != texts[:-1]
    distinct = pd.Series(list(map(bytes.decode, texts[starts_run].tolist())), dtype=str)
    return distinct.array.take(starts_run.cumsum() - 1)
