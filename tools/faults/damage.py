"""Flips bytes in a shard and cuts it short. Wrong data must never come back."""

import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

from sa_datasets import open_dataset, write_dataset
from sa_datasets.errors import DamagedShardError
from sa_datasets.manifest import shard_path
from sa_datasets.shards import Shard
from tests.generated import info, street
from tools.faults.tally import Failure, Tally

type Harm = Callable[[bytes, Random], tuple[bytes, str]]  # the harmed file, and what was done


def flip(content: bytes, random: Random) -> tuple[bytes, str]:
    offset, bits = random.randrange(len(content)), random.randrange(1, 256)
    harmed = bytearray(content)
    harmed[offset] ^= bits
    return bytes(harmed), f"byte {offset} xor {bits}"


def truncate(content: bytes, random: Random) -> tuple[bytes, str]:
    length = random.randrange(len(content))
    return content[:length], f"cut to {length} bytes"


def damage(fault: str, harm: Harm, count: int, random: Random, folder: Path) -> Tally:
    path = shard_path(_with_every_channel(folder), 0)
    content, truth = path.read_bytes(), _everything(folder)
    tally = Tally(fault, "a shard")
    for _ in range(count):
        harmed, circumstance = harm(content, random)
        path.write_bytes(harmed)
        with tally.trial(circumstance):
            tally.passed[_outcome(folder, truth)] += 1
    return tally


def _outcome(folder: Path, truth: list[object]) -> str:
    try:
        if _everything(folder) != truth:
            raise Failure("wrong data came back")
    except DamagedShardError:
        return "refused on reading"
    try:
        Shard(shard_path(folder, 0)).verify()
    except DamagedShardError:
        return "in bytes that reading does not use, found by `--verify`"
    raise Failure("verifying did not find it")


def _everything(folder: Path) -> list[object]:
    dataset = open_dataset(folder)
    values = [dataset.class_counts, *(value for s in dataset for value in vars(s).values())]
    plain = [value.tobytes() if isinstance(value, np.ndarray) else value for value in values]
    return [dataset.info, dataset.index.to_csv(), *plain]


def _with_every_channel(folder: Path) -> Path:
    lossless = street(0, 140, 270, sequence="drive", time=1.5, weather={"rain": 0.5})
    depth = np.linspace(1, 90, lossless.label.size, dtype=np.float32).reshape(lossless.label.shape)
    photograph, file = street(1, 140, 270), io.BytesIO()
    Image.fromarray(photograph.image).save(file, "JPEG", quality=95)
    samples = [
        replace(lossless, depth=depth, instances=lossless.label.astype(np.uint32)),
        replace(photograph, jpeg=file.getvalue()),
        street(2, label=None),
    ]
    return write_dataset(folder, info(), samples, overwrite=True)
