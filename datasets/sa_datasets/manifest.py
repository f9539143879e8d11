"""A dataset's folder: its shards, and the manifest that says which of them make the whole."""

from pathlib import Path

from sa_datasets.errors import DamagedShardError, SceneAdaptError
from sa_datasets.files import check_version, data_root, read_json, write_json
from sa_datasets.shards import Shard

MANIFEST = "manifest.json"
MANIFEST_VERSION = 1
UNFINISHED = "unfinished.json"  # present while a dataset is being written
SPLITS = "splits"
NOTES = "notes"
SKIPPED = Path(NOTES, "skipped.json")  # the files that the converter left out

_REBUILD = "Rebuild it from the shards with `sa-inspect --rebuild-manifest {}`."


def shard_path(folder: Path, number: int) -> Path:
    return folder / f"shard-{number:05d}.h5"


def shard_number(path: Path) -> int:
    return int(path.stem.removeprefix("shard-"))


def shard_files(folder: Path) -> list[Path]:
    paths = [path for path in folder.glob("shard-*.h5") if path.stem[6:].isdigit()]
    return sorted(paths, key=shard_number)


def find_datasets(root: Path) -> list[Path]:
    """The finished datasets at or under `root`, down to two levels, as in data/minitown/A1.

    One that has lost its manifest or its first shard counts, so that the damage is reported.
    """
    marks = ["*/" * n + name for n in range(3) for name in (MANIFEST, shard_path(root, 0).name)]
    folders = {path.parent for mark in marks for path in root.glob(mark)}
    return sorted(f for f in folders if shard_files(f) and not (f / UNFINISHED).exists())


def locate_all(name: str | Path) -> list[Path]:
    """The datasets that a path, a name under the data root, or a view's name stands for."""
    root = data_root()
    for folder in (Path(name), root / name):
        if (folder / UNFINISHED).exists() or shard_files(folder):
            return [folder]
    known = find_datasets(root)
    found = (
        find_datasets(Path(name))
        or find_datasets(root / name)
        or [folder for folder in known if folder.name == str(name)]
    )
    if found:
        return found
    where = f"under {root}" if Path(name) == root else f"{str(name)!r}, as a path or under {root}"
    fix = f"Choose from: {_listed(known)}." if known else "Make one with sa-convert or sa-capture."
    raise SceneAdaptError(f"There is no dataset {where} (SA_DATA sets that folder). {fix}")


def locate(name: str | Path) -> Path:
    folder, *others = locate_all(name)
    if others:
        raise SceneAdaptError(
            f"{name} is several datasets. Name one: {_listed([folder, *others])}."
        )
    return folder


def open_shards(folder: Path) -> list[Shard]:
    """The shards of a finished dataset, each checked against the manifest."""
    _refuse_unfinished(folder)
    path = folder / MANIFEST
    if not path.exists():
        raise SceneAdaptError(f"{path} is missing. {_REBUILD.format(folder)}")
    manifest = read_json(path, _REBUILD.format(folder))
    try:
        check_version(path, manifest["version"], MANIFEST_VERSION)
        listed = [(folder / entry["file"], entry["hash"]) for entry in manifest["shards"]]
    except (KeyError, TypeError) as error:
        raise SceneAdaptError(f"{path} is not a manifest. {_REBUILD.format(folder)}") from error
    shards = []
    for file, expected in listed:
        if not file.exists():
            raise DamagedShardError(
                f"{file} is missing. Restore it from a copy, or make the dataset again."
            )
        shards.append(Shard(file))
        if _identity(shards[-1]) != expected:
            raise DamagedShardError(
                f"{file} is not the shard that {path} lists. Restore the right one from a copy."
            )
    return shards


def write_manifest(folder: Path) -> int:
    """List the shards that are in `folder`, and return the number of samples."""
    shards = [Shard(path) for path in shard_files(folder)]
    homes: dict[bytes, Shard] = {}
    for number, shard in enumerate(shards):
        if shard.path != shard_path(folder, number):
            raise DamagedShardError(f"{shard_path(folder, number)} is missing. Restore it first.")
        if shard.info_hash != shards[0].info_hash and shard.info != shards[0].info:
            raise SceneAdaptError(f"{shard.path} is of another dataset. Move it out of {folder}.")
        for key in shard.samples["key"].tolist():
            if key in homes:
                raise SceneAdaptError(
                    f"The key {key.decode()!r} is in both {homes[key].path} and {shard.path}. "
                    "Give every sample a key of its own."
                )
            homes[key] = shard
    if not homes:
        raise SceneAdaptError(f"{folder} would hold no samples. Check the source.")
    info = shards[0].info
    entries = [
        {"file": shard.path.name, "samples": len(shard), "hash": _identity(shard)}
        for shard in shards
    ]
    summary = {"origin": info.origin, "classes": info.classes.name, "options": dict(info.options)}
    write_json(
        folder / MANIFEST,
        {"version": MANIFEST_VERSION, **summary, "samples": len(homes), "shards": entries},
    )
    return len(homes)


def rebuild_manifest(folder: Path) -> int:
    """Replace a lost or broken manifest, and return the number of samples."""
    _refuse_unfinished(folder)
    return write_manifest(folder)


def _refuse_unfinished(folder: Path) -> None:
    if (folder / UNFINISHED).exists():
        raise SceneAdaptError(
            f"{folder} is unfinished. Repeat the command that was writing it; it will carry on."
        )


def _identity(shard: Shard) -> str:
    return f"{shard.header.index_hash:016x}"


def _listed(folders: list[Path]) -> str:
    return ", ".join(map(str, folders))
