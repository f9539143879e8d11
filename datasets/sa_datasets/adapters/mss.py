"""MSS: pairs of lossy RGB and semantic videos, or the frames that its authors' scripts extract."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from sa_datasets.adapters.mss_colours import misfit, recover_ids
from sa_datasets.conversion.images import decode_image
from sa_datasets.conversion.labels import checked_ids
from sa_datasets.conversion.pairing import pair
from sa_datasets.conversion.plan import Entry, Frame, Place, Plan, Skipped, VideoFrame, frames_in
from sa_datasets.conversion.source import (
    IMAGE_TYPES,
    VIDEO_TYPES,
    BadFileError,
    Found,
    Source,
    SourceFile,
)
from sa_datasets.conversion.videos import Video
from sa_datasets.sample import Pixels
from sa_datasets.taxonomies import Taxonomy, class_table

LAYOUT = (
    "NAME_RGB.avi with NAME_Semantica.avi, or frames in images/CATEGORY/ with their labels in "
    "labels/CATEGORY/"
)

_RATE = 20  # frames a second
_LENGTH_SLACK = 2  # frames; the simulator's client stops the two videos one after the other
_CATEGORIES = {  # by the words that folders and files use; the first to match counts
    "bus": r"bus",
    "helicopter": r"helic|dron",
    "pedestrian": r"peat[oó]n|pedestr",
    "car": r"coche|cars?(?![a-z])",
    "fixed": r"v[ií]deo|fi[xj]|static|est[aá]tic",
}
_VIDEO = r"(?:(?:([^/]+)/)?([^/]+)/)?([^/]+)_"  # two folders and a name
_FRAME = r"([^/]+)/(?:([^/]*\d+[^/]*)/)?"
# Of the label files of one frame, the first kind that is there is read.
_LABEL_KINDS = (
    (rf"labels/{_FRAME}([^/]*\d)(?:\.jpg)?", ["npy"]),
    (rf"labels/{_FRAME}([^/]*\d)", ["png"]),
    (rf"labels/{_FRAME}([^/]*\d)CS", ["npz"]),
    (rf"labels/{_FRAME}([^/]*\d)", ["jpg", "jpeg"]),
    (r"images/([^/]+)/()semantics/([^/]*\d)", IMAGE_TYPES),
)
# The .npz files hold Cityscapes' training id plus one.
_FROM_TRAIN_ID = {0: 0, 1: 1, 2: 2, 3: 3, 6: 6, 7: 7, 8: 5, 9: 8, 11: 9, 12: 10, 14: 11, 16: 12}


def recognises(source: Source) -> bool:
    videos = source.find(r"[^/]+_Sem[aá]ntica", VIDEO_TYPES)
    return bool(videos or source.find(rf"labels/{_FRAME}[^/]+", ["npy", "npz"]))


def scan(source: Source, stride: int = 1) -> Plan:
    images = source.find(_VIDEO + "RGB", VIDEO_TYPES)
    labels = source.find(_VIDEO + "Sem[aá]ntica", VIDEO_TYPES)
    entries: list[Entry] = []
    for entry in pair(images, labels, _locate_video):
        entries += _video_frames(entry, stride) if isinstance(entry, Frame) else [entry]
    findings = []
    if not frames_in(entries):
        entries += _extracted_frames(source, stride)
    elif source.find(rf"images/{_FRAME}[^/]*\d"):
        findings.append("Reading the videos, and not the frames that were extracted from them.")
    fixed = all(frame.place.category == "fixed" for frame in frames_in(entries))
    return Plan(class_table("mss"), entries, "mss", fixed, findings=findings)


def _category(text: str) -> str:
    return next((name for name, words in _CATEGORIES.items() if re.search(words, text, re.I)), "")


def _locate_video(outer: str, inner: str, name: str) -> Place:
    if sampled := re.fullmatch(r"secuencia(.*)", name, re.IGNORECASE):
        name = f"Secuencia{sampled[1]}"  # the two videos differ in their first letter
    if outer and re.fullmatch(r"\d+[ _-]?(?:cars|coches)?", inner, re.IGNORECASE):
        folders = [outer, inner]  # the category and the number of cars
    elif _category(inner) and not re.search(r"videos|mss", inner, re.IGNORECASE):
        folders = [inner]
    else:
        return Place(name.casefold(), sequence=name, category=_category(name))
    key = "/".join([*folders, name])
    category = _category(folders[0]) or (sampled and _category(name)) or folders[0].lower()
    return Place(key.casefold(), sequence=key, category=category)


def _video_frames(videos: Frame, stride: int) -> Iterator[Entry]:
    try:
        image, label = (Video.probe(file) for file in (videos.image, videos.label) if file)
    except BadFileError as error:
        yield Skipped.because(error)
        return
    shorter, longer = sorted((image, label), key=lambda video: video.length)
    sequence, category = videos.place.sequence, videos.place.category
    for number in range(0, shorter.length, stride):
        key = f"{sequence}_RGB/{number:06d}"
        place = Place(key, sequence=sequence, time=number / image.rate, category=category)
        yield VideoFrame(place, image.file, range(number, number + 1), label.file, recover_ids)
    if truncated := [video for video in (image, label) if video.truncated]:
        yield from (Skipped(video.file.path, video.shortfall) for video in truncated)
    elif surplus := longer.length - shorter.length:
        cause = f"has {surplus:,} frames at its end that {shorter.file.path} lacks"
        yield Skipped(longer.file.path, cause, known=surplus <= _LENGTH_SLACK)


def _extracted_frames(source: Source, stride: int) -> Iterator[Entry]:
    images = source.find(rf"images/{_FRAME}([^/]*\d)")
    labels: dict[tuple[str, ...], Found] = {}
    for pattern, types in reversed(_LABEL_KINDS):
        labels |= {found.parts: found for found in source.find(pattern, types)}
    entries = pair(images, labels.values(), _locate_frame, _read_frame_label)
    yield from (entry for entry in entries if isinstance(entry, Skipped))
    for _, frames in groupby(frames_in(entries), key=lambda frame: frame.place.sequence):
        yield from list(frames)[::stride]


def _locate_frame(folder: str, cars: str, name: str) -> Place:
    key = "/".join(filter(None, [folder, cars, name]))
    # The small set joins a video's number to the frame's, so all of a type are one sequence.
    sequence = key.rstrip("0123456789")
    time = int(key[len(sequence) :]) / _RATE
    return Place(key, "", sequence.rstrip("_"), time, category=_category(folder) or folder.lower())


def _read_frame_label(file: SourceFile, classes: Taxonomy) -> Pixels:
    if file.suffix in IMAGE_TYPES:
        colours = decode_image(file).pixels
        if "/semantics/" in file.name.lower():  # the script saves these again, red and blue swapped
            colours = min(colours, np.ascontiguousarray(colours[..., ::-1]), key=misfit)
        return recover_ids(colours)
    try:
        stored = np.load(io.BytesIO(file.read()), allow_pickle=False)
        ids = stored["arr_0"] if file.suffix == "npz" else stored
    except (ValueError, EOFError, LookupError, OSError, MemoryError, zipfile.BadZipFile) as error:
        raise BadFileError(file, f"is truncated or corrupt ({error})") from error
    if not (isinstance(ids, np.ndarray) and ids.ndim == 2 and ids.size and ids.dtype.kind in "iuf"):
        raise BadFileError(file, "holds no matrix of class ids")
    if file.suffix == "npy":
        return checked_ids(file, ids, classes)
    if strays := np.setdiff1d(ids, list(_FROM_TRAIN_ID)).tolist():
        raise BadFileError(file, f"has the unknown label value {strays[0]}")
    return np.array([_FROM_TRAIN_ID.get(i, 0) for i in range(256)], np.uint8)[ids.astype(np.uint8)]
