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

    text = {name: list(map(bytes.decode, column(name).tolist())) for name in TEXT_COLUMNS}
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
