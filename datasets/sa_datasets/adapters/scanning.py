"""Runs a format's adapter, and explains a source in which it finds nothing."""

import inspect
from collections.abc import Collection, Mapping, Sequence
from importlib import import_module
from typing import Any, Protocol, cast

from sa_datasets.adapters import ADAPTERS, OWN_DATA
from sa_datasets.conversion.plan import Plan, Skipped
from sa_datasets.conversion.source import Source
from sa_datasets.errors import SceneAdaptError, unknown_name

_CAUSES_SHOWN = 3
_UNPACKERS = {"rar": "unrar x", "7z": "7z x"}


class Adapter(Protocol):
    """What an adapter's module holds."""

    LAYOUT: str  # the files that it expects, for messages

    def recognises(self, source: Source) -> bool:
        """Whether the source has files that are typical of the format. It reads none."""

    def scan(self, source: Source, **options: Any) -> Plan:
        """Its keyword parameters are the options that the format takes."""


def load_adapter(name: str) -> Adapter:
    if name not in ADAPTERS:
        raise unknown_name("format", name, ADAPTERS)
    return cast(Adapter, import_module(ADAPTERS[name]))


def check_options(name: str, options: Mapping[str, Any]) -> None:
    _, *taken = inspect.signature(load_adapter(name).scan).parameters
    for option in options:
        if option not in taken:
            own = ", ".join(map(_flag, taken)) or "none"
            raise SceneAdaptError(f"{_flag(option)} is no option of {name}. Its own are: {own}.")


def scan(name: str, source: Source, options: Mapping[str, Any]) -> Plan:
    adapter = load_adapter(name)
    plan = adapter.scan(source, **options)
    if any(frame.label for frame in plan.frames):
        return plan
    # Images without labels prove little, and may even be another format's labels.
    own = name in OWN_DATA
    others = lookalikes(source) if own or not adapter.recognises(source) else []
    if plan.frames and not others and (own or not plan.skipped):
        return plan
    if not (others or own or adapter.recognises(source)) or (own and not plan.entries):
        others = [n for n in OWN_DATA if n != name and load_adapter(n).recognises(source)]
    problem = nothing_usable(f"frame in {source.name}", plan.skipped)
    expected = f"The {name} format expects {adapter.LAYOUT}."
    raise SceneAdaptError("\n".join([str(problem), expected, *advice(others), *_unpacking(source)]))


def lookalikes(source: Source) -> list[str]:
    """The public datasets whose layout the source has."""
    return [n for n in ADAPTERS if n not in OWN_DATA and load_adapter(n).recognises(source)]


def advice(formats: Sequence[str]) -> list[str]:
    return [f"This looks like {name}: try `sa-convert {name}`." for name in formats]


def nothing_usable(what: str, skipped: Sequence[Skipped]) -> SceneAdaptError:
    lines = [f"No {what} can be converted."]
    lines += [f"  {entry.path} {entry.cause}" for entry in skipped[:_CAUSES_SHOWN]]
    if len(skipped) > _CAUSES_SHOWN:
        lines.append(f"  and {len(skipped) - _CAUSES_SHOWN:,} more files were skipped")
    return SceneAdaptError("\n".join(lines))


def choose_edition(wanted: str | None, editions: Collection[str], present: Sequence[str]) -> str:
    """The edition that the user named, else the only one present."""
    if wanted and wanted not in editions:
        raise unknown_name("edition", wanted, editions)
    if not wanted and len(present) > 1:
        raise SceneAdaptError(
            f"The source holds {' and '.join(present)}, whose classes differ. Choose one with "
            "--edition, and give each its own --out."
        )
    return wanted or next(iter(present or editions))


def _unpacking(source: Source) -> list[str]:
    return [
        f"{file.suffix.upper()} archives cannot be read in place. Unpack with "
        f'`{_UNPACKERS[file.suffix]} "{file.path}"` or 7-Zip, and convert the folder.'
        for file in source.files
        if file.suffix in _UNPACKERS
    ][:1]


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")
