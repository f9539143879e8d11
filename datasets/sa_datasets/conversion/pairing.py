"""Matches images with their labels, and accounts for every file that is left over."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from sa_datasets.conversion.labels import LabelReader, read_ids
from sa_datasets.conversion.plan import Entry, Frame, Place, Skipped
from sa_datasets.conversion.source import IMAGE_TYPES, Found, SourceFile, natural_order

_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def pair(
    images: Iterable[Found],
    labels: Iterable[Found],
    locate: Callable[..., Place],
    read_label: LabelReader = read_ids,
) -> list[Entry]:
    """Pair the files to which `locate(*parts)` gives the same key, in the order of the keys."""
    places: dict[str, Place] = {}
    claims: dict[str, tuple[list[SourceFile], list[SourceFile]]] = defaultdict(lambda: ([], []))
    for side, found in enumerate((images, labels)):
        for file, parts in found:
            place = locate(*parts)
            places.setdefault(place.key, place)
            claims[place.key][side].append(file)
    return [
        entry
        for key in sorted(places, key=lambda key: (natural_order(key), key))
        for entry in _entries(places[key], *claims[key], read_label)
    ]


def official_split(folders: str) -> str:
    """The split that a folder in this path names, if any."""
    named = (_SPLITS.get(folder.lower()) for folder in folders.split("/"))
    return next(filter(None, named), "")


def below_common_folder(
    images: list[Found], labels: list[Found]
) -> tuple[list[Found], list[Found]]:
    """For layouts with no fixed top: take what all paths share off each file's first part.

    That part is a folder. Keys then stay the same however deep a download was unpacked, and
    whether or not images and labels were unpacked side by side.
    """
    together = _stripped([*images, *labels])
    options = [
        (together[: len(images)], together[len(images) :]),
        (_stripped(images), _stripped(labels)),
    ]
    return max(options, key=lambda o: len({f.parts for f in o[0]} & {f.parts for f in o[1]}))


def _stripped(found: Sequence[Found]) -> list[Found]:
    # An archive that is unpacked into a folder of its own name doubles that name.
    paths = [[name for name, _ in groupby(filter(None, f.parts[0].split("/")))] for f in found]
    shared = 0
    for names in zip(*paths, strict=False):
        if len(set(names)) > 1:
            break
        shared += 1
    return [
        Found(file, ("/".join(path[shared:]), *parts[1:]))
        for (file, parts), path in zip(found, paths, strict=True)
    ]


def _entries(
    place: Place, images: list[SourceFile], labels: list[SourceFile], read_label: LabelReader
) -> Iterator[Entry]:
    images, labels = _rivals(images), _rivals(labels) if place.labelled else []
    if place.known_fault and (images or labels):
        yield Skipped([*images, *labels][0].path, place.known_fault, known=True)
    elif len(images) > 1 or len(labels) > 1:
        first, second, *_ = images if len(images) > 1 else labels
        cause = f"differs from {first.path}, yet names the same frame; rename or remove one"
        yield Skipped(second.path, cause)
    elif not images:
        yield from (Skipped(label.path, "is a label without its image") for label in labels)
    elif place.labelled and not labels:
        yield Skipped(images[0].path, "is an image without its label")
    else:
        yield Frame(place, images[0], labels[0] if labels else None, read_label)


def _rivals(files: list[SourceFile]) -> list[SourceFile]:
    """What is left of the files for one frame without copies: in a worse type, or just alike."""
    if len(files) < 2:
        return files
    best = min(
        (file.suffix for file in files), key=[*IMAGE_TYPES, *(f.suffix for f in files)].index
    )
    first, *others = (file for file in files if file.suffix == best)
    return [first, *(file for file in others if not file.copies(first))]
