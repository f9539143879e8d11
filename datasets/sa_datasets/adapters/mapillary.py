"""Mapillary Vistas v1.2 and v2.0, read by palette index, since colours are not unique."""

from sa_datasets.adapters.scanning import choose_edition
from sa_datasets.conversion.pairing import official_split, pair
from sa_datasets.conversion.plan import Place, Plan
from sa_datasets.conversion.source import LOSSLESS_TYPES, BadFileError, Found, Source
from sa_datasets.taxonomies import class_table

LAYOUT = (
    "training/images/KEY.jpg with training/labels/KEY.png, or with training/v2.0/labels/KEY.png"
)

_EDITIONS = ("v1.2", "v2.0")
_IMAGES = r"(training|validation|testing)/images/([^/]+)"
_LABELS = r"(training|validation)/{}labels/([^/]+)(?<!_labelTrainIds)"


def recognises(source: Source) -> bool:
    return bool(source.find(r"(?:training|validation)/(?:v[12]\.\d/)?labels/[\w-]{22}"))


def scan(source: Source, edition: str | None = None) -> Plan:
    labels = {name: _labels(source, f"{name}/") for name in _EDITIONS}
    if unmarked := _labels(source, ""):
        labels[_configured_edition(source) or choose_edition(edition, _EDITIONS, [])] += unmarked
    present = [name for name in _EDITIONS if labels[name]]
    # v1.2 goes first: only it has an accepted mapping to Cityscapes.
    chosen = choose_edition(edition, _EDITIONS, present[:1])
    findings = []
    if len(present) > 1 and not edition:
        findings.append("Both editions are here. This is v1.2; --edition v2.0 reads the other.")
    entries = pair(source.find(_IMAGES), labels[chosen], _locate)
    return Plan(class_table(f"mapillary_{chosen}"), entries, "mapillary", findings=findings)


def _labels(source: Source, folder: str) -> list[Found]:
    return source.find(_LABELS.format(folder), LOSSLESS_TYPES)


def _configured_edition(source: Source) -> str | None:
    """The config's `version` field is unreliable, but the number of its classes tells."""
    editions = {len(class_table(f"mapillary_{name}")): name for name in _EDITIONS}
    found = set()
    for file, _ in source.find(r"config(?:_v[\d.]+)?", ["json"]):
        config = file.read_json()
        if isinstance(config, dict) and isinstance(classes := config.get("labels"), list):
            if len(classes) not in editions:
                raise BadFileError(
                    file,
                    f"lists {len(classes)} classes, where v1.2 has 66 and v2.0 has 124. For "
                    "other editions, use `sa-convert folder` with a class table",
                )
            found.add(editions[len(classes)])
    return found.pop() if len(found) == 1 else None


def _locate(folder: str, name: str) -> Place:
    split = official_split(folder)
    return Place(name, split, labelled=split != "test")
