"""Writes a run's predictions as files."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2
from PIL import Image

from sa_datasets import SceneAdaptError
from sa_datasets.colours import overlay, palette
from sa_datasets.conversion.source import BadFileError
from sa_datasets.export.png import file_names
from sa_datasets.progress import Progress, no_progress
from sa_datasets.sample import Pixels
from sa_datasets.taxonomies import Taxonomy, write_class_table
from sceneadapt.frames import spread
from sceneadapt.inputs import is_dataset, open_inputs
from sceneadapt.prediction import Predictor


def write_predictions(
    predict: Predictor,
    source: str,
    out: Path,
    *,
    split: str | None = None,
    every: int = 1,
    prelabel: int = 0,
    overwrite: bool = False,
    watch: Callable[[str, Pixels, Pixels], None] | None = None,
    progress: Progress = no_progress,
) -> tuple[int, list[BadFileError]]:
    """Returns how many frames were written, and the files that could not be read.

    With `prelabel`, that many frames are written as `sa-convert folder` reads them, for the user
    to correct. A dataset gives them from its test split, which no run has trained on.
    `watch` sees each key, image and label.
    """
    if any(out.glob("*")) and not overwrite:
        raise SceneAdaptError(f"{out} is not empty. Choose another --out, or add --overwrite.")
    if prelabel and split is None and is_dataset(source):
        split = "test"
    written, skipped = 0, []
    with open_inputs(source, split, out) as inputs, ThreadPoolExecutor(1) as background:
        keys = list(inputs.readers)[::every]
        if prelabel:
            keys = [keys[position] for position in spread(len(keys), prelabel)]
        files = _Files(out, predict.taxonomy, inputs.video_rate / every, bool(prelabel))
        saving: deque[Future[None]] = deque()
        try:
            for done, (key, name) in enumerate(zip(keys, file_names(keys), strict=True), start=1):
                progress("Predicting", done, len(keys))
                try:
                    image = inputs.readers[key]()
                except BadFileError as error:
                    skipped.append(error)
                    continue
                if image is not None:
                    label = predict(image)
                    saving.append(background.submit(files.write, name, image, label))
                    written += 1
                    if watch:
                        watch(key, image, label)
                if len(saving) > 2:
                    saving.popleft().result()
        finally:
            saving.append(background.submit(files.close))
        for future in saving:
            future.result()
    return written, skipped


class _Files:
    def __init__(self, out: Path, taxonomy: Taxonomy, rate: float, prelabel: bool) -> None:
        self._out, self._taxonomy, self._prelabel = out, taxonomy, prelabel
        self._rate = rate  # of the overlay video; 0 for pictures
        self._video = cv2.VideoWriter()
        write_class_table(out / "classes.csv", taxonomy)

    def write(self, name: str, image: Pixels, label: Pixels) -> None:
        mask = Image.fromarray(label)
        mask.putpalette(palette(self._taxonomy).tobytes())  # ids to a program, colours to the eye
        self._save(mask, "labels" if self._prelabel else "masks", f"{name}.png")
        if self._prelabel:
            self._save(Image.fromarray(image), "images", f"{name}.png")
        elif self._rate:
            self._add_to_video(overlay(image, label, self._taxonomy))
        else:
            self._save(
                Image.fromarray(overlay(image, label, self._taxonomy)), "overlays", f"{name}.jpg"
            )

    def close(self) -> None:
        self._video.release()

    def _save(self, picture: Image.Image, folder: str, name: str) -> None:
        (self._out / folder).mkdir(exist_ok=True)
        picture.save(self._out / folder / name, quality=90, compress_level=1)

    def _add_to_video(self, frame: Pixels) -> None:
        path, codec = self._out / "overlay.mp4", cv2.VideoWriter.fourcc(*"mp4v")
        if not (
            self._video.isOpened()
            or self._video.open(str(path), codec, self._rate, frame.shape[1::-1])
        ):
            raise SceneAdaptError(f"{path} cannot be written. Choose another --out.")
        self._video.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
