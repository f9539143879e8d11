"""The frames of whatever is given to predict on: a dataset, a video, an image or a folder."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sa_datasets import Dataset, SceneAdaptError, open_dataset
from sa_datasets.conversion.images import decode_image
from sa_datasets.conversion.listing import open_source
from sa_datasets.conversion.source import IMAGE_TYPES, VIDEO_TYPES, SourceFile
from sa_datasets.conversion.videos import OpenVideos, Video
from sa_datasets.manifest import shard_files
from sa_datasets.sample import Pixels


@dataclass(frozen=True)
class Inputs:
    # By key. A reader gives None for a frame that a recorder dropped, and may raise BadFileError.
    readers: dict[str, Callable[[], Pixels | None]]
    video_rate: float = 0  # frames a second, if the input is a video


@contextmanager
def open_inputs(name: str, split: str | None, out: Path) -> Iterator[Inputs]:
    """`split` is for datasets. Files under `out` are never inputs."""
    if is_dataset(name):
        dataset = open_dataset(name, split).without_labels()
        keys = dataset.index["key"]
        yield Inputs({key: partial(_stored_image, dataset, n) for n, key in enumerate(keys)})
        return
    if split:
        raise SceneAdaptError(f"{name} is not a dataset, so it has no split. Leave out --split.")
    with open_source([Path(name)], out) as source, closing(OpenVideos()) as videos:
        if len(source.files) == 1 and source.files[0].suffix in VIDEO_TYPES:
            video = Video.probe(source.files[0])
            read = partial(videos.read, video.file)
            frames = {f"{n:06d}": partial(read, range(n, n + 1)) for n in range(video.length)}
            yield Inputs(dict(frames), video.rate)
            return
        images = [file for file in source.files if file.suffix in IMAGE_TYPES]
        if not images:
            raise SceneAdaptError(
                f"{name} holds no images ({', '.join(IMAGE_TYPES)}). Name an image, a folder of "
                "images, one video or a dataset."
            )
        names = [file.name.partition("/")[2] or file.name for file in images]
        stems = [name.rpartition(".")[0] for name in names]
        distinct = stems if len(set(stems)) == len(stems) else names
        yield Inputs(
            {key: partial(_file_image, file) for key, file in zip(distinct, images, strict=True)}
        )


def is_dataset(name: str) -> bool:
    path = Path(name)
    if path.exists():
        return bool(shard_files(path))
    return path.suffix[1:].lower() not in (*IMAGE_TYPES, *VIDEO_TYPES)


def _stored_image(dataset: Dataset, position: int) -> Pixels:
    return dataset[position].image


def _file_image(file: SourceFile) -> Pixels:
    return decode_image(file).pixels
