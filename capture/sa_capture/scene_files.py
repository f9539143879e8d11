"""Reads scenes from TOML files. docs/scenes.md is the reference."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sa_capture.rigs import CATEGORIES, EYE_HEIGHTS, FIXED, View
from sa_capture.scenes import CHANNELS, MINITOWNS, Scene, Traffic
from sa_capture.weather import CONDITIONS, DAYLIGHT, Climate
from sa_datasets.camera import Pose
from sa_datasets.errors import SceneAdaptError, unknown_name

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("built_in").glob("*.toml"))}
SIDE_RANGE = (16, 4096)  # pixels

_SCENE_KEYS = (
    *("town", "minitown", "centre", "size", "fov", "rate", "channels"),
    *("traffic", "weather", "views", "default_views"),
)
_VIEW_KEYS = ("from", "category", *Pose._fields, "size", "fov")
_REACH = 100_000  # metres; also bounds angles, which may wrap
_STEEPEST_CARRIED_PITCH = 60  # beyond it a camera would have to hang far from its carrier


def load_scene(
    name: str | int | Path,
    views: Sequence[str] | None = None,
    size: tuple[int, int] | None = None,
) -> Scene:
    """A built-in scene (1, 2 or 3) or a TOML file, with the chosen views.

    `views` defaults to the file's `default_views`, or else all. `size` (width, height) replaces
    that of every view.
    """
    path = BUILT_IN.get(str(name), Path(str(name)))
    if not path.is_file():
        raise SceneAdaptError(
            f"There is no scene {str(name)!r}. Give one of {', '.join(BUILT_IN)}, or a TOML file's "
            "path. Repeat the option for several scenes, as in --scene 1 --scene 2."
        )
    try:
        table = _Table(path, "", tomllib.loads(path.read_text("utf-8-sig")), _SCENE_KEYS)
    except ValueError as error:
        raise SceneAdaptError(f"{path} is not valid TOML in UTF-8: {error}.") from error

    rig = _read_views(table)
    defaults = table.choices("default_views", rig) or list(rig)
    chosen = [_match(view, rig, f"{path}: ", "view") for view in views or defaults]
    if size and not all(SIDE_RANGE[0] <= side <= SIDE_RANGE[1] for side in size):
        raise SceneAdaptError(
            f"The size {size[0]}x{size[1]} is out of range. "
            f"Each side takes {SIDE_RANGE[0]} to {SIDE_RANGE[1]} pixels."
        )
    resize: dict[str, Any] = {"width": size[0], "height": size[1]} if size else {}
    traffic = table.table("traffic", ("vehicles", "pedestrians"))
    channels = table.choices("channels", CHANNELS)
    return Scene(
        name=path.stem,
        centre=table.point("centre"),
        views=tuple(replace(view, **resize) for view in rig.values() if view.name in chosen),
        town=table.text("town", Scene.town),
        minitown=table.choice("minitown", MINITOWNS, Scene.minitown),
        rate=table.number("rate", Scene.rate, 0.01, 60),
        channels=tuple(channel for channel in CHANNELS if channel in channels),
        # CARLA's crowd holds 500 agents, vehicles included.
        traffic=Traffic(
            traffic.whole("vehicles", Traffic.vehicles, 0, 190),
            traffic.whole("pedestrians", Traffic.pedestrians, 0, 300),
        ),
        climate=_read_climate(table.table("weather", ("spell", "daylight", "conditions"))),
    )


def _read_climate(table: "_Table") -> Climate:
    usual = Climate()
    return Climate(
        table.whole("spell", usual.spell, 1, 1_000_000),
        table.shares("daylight", DAYLIGHT, usual.daylight),
        table.shares("conditions", CONDITIONS, usual.conditions),
    )


def _read_views(scene: "_Table") -> dict[str, View]:
    width, height = scene.size("size", (View.width, View.height))
    plain = View("", Pose(), FIXED, width, height, scene.number("fov", View.fov, 5, 170))
    tables = scene.table("views", None)
    if not 1 <= len(tables.values) <= 64:
        raise scene.error("views", "1 to 64 tables such as [views.A], each with x, y and z")
    folded = [name.casefold() for name in tables]
    for name in tables:
        # Names become folders, which on Windows and macOS differ by more than letter case.
        if not re.fullmatch(r"\w[\w-]*", name) or folded.count(name.casefold()) > 1:
            raise SceneAdaptError(
                f"{tables.where(name)}: a view's name must be made of letters, digits, _ and -, "
                "and differ from the others by more than letter case."
            )

    def read(name: str, offsets: tuple[str, ...] = ()) -> View:
        table = tables.table(name, _VIEW_KEYS)
        if "from" not in table.values:
            return _read_view(table, replace(plain, name=name), absolute=True)
        parent = table.choice("from", tables.values, "")
        if parent in (*offsets, name):
            raise table.error("from", f"a view that is not itself an offset from {name}")
        return _read_view(table, replace(read(parent, (*offsets, name)), name=name), absolute=False)

    return {name: read(name) for name in tables}


def _read_view(table: "_Table", base: View, absolute: bool) -> View:
    category = table.choice("category", CATEGORIES if absolute else [base.category], base.category)
    required = ("x", "y", "z") if absolute and category == FIXED else ()
    pose = Pose(
        *(
            start + table.number(key, None if key in required else 0.0, -_REACH, _REACH)
            for key, start in base.pose._asdict().items()
        )
    )
    steepest = _STEEPEST_CARRIED_PITCH if category in EYE_HEIGHTS else 90
    if abs(pose.pitch) > steepest:
        raise table.error("pitch", f"-{steepest} to {steepest} in all; it comes to {pose.pitch:g}")
    width, height = table.size("size", (base.width, base.height))
    return View(base.name, pose, category, width, height, table.number("fov", base.fov, 5, 170))


def _match(name: str, known: Collection[str], place: str, kind: str) -> str:
    """The known name that equals `name` but for letter case and surrounding spaces."""
    for candidate in known:
        if candidate.casefold() == name.strip().casefold():
            return candidate
    raise SceneAdaptError(f"{place}{unknown_name(kind, name, known)}")


class _Table:
    """One TOML table, whose errors name the file, the key and the valid values."""

    def __init__(
        self, path: Path, prefix: str, values: dict[str, Any], keys: Collection[str] | None
    ) -> None:
        self.path, self.prefix, self.values = path, prefix, values
        for key in values:
            if keys is not None and key not in keys:
                raise SceneAdaptError(f"{self.where(key)}: {unknown_name('key', key, keys)}")

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def where(self, key: str) -> str:
        return f"{self.path}, {self.prefix}{key}"

    def error(self, key: str, valid: str) -> SceneAdaptError:
        found = f"is {self.values[key]!r:.80}" if key in self.values else "is missing"
        return SceneAdaptError(f"{self.where(key)} {found}. It takes {valid}.")

    def table(self, key: str, keys: Collection[str] | None) -> "_Table":
        values = self.values.get(key, {})
        if not isinstance(values, dict):
            raise self.error(key, "a table" + (f" of {', '.join(keys)}" if keys else ""))
        return _Table(self.path, f"{self.prefix}{key}.", values, keys)

    def number(self, key: str, default: float | None, low: float, high: float) -> float:
        value: Any = self.values.get(key, default)
        if not _within(value, low, high):
            raise self.error(key, f"a number from {low} to {high}")
        return float(value)

    def whole(self, key: str, default: int, low: int, high: int) -> int:
        value = self.values.get(key, default)
        if not _within(value, low, high) or value % 1:
            raise self.error(key, f"a whole number from {low} to {high}")
        return int(value)

    def text(self, key: str, default: str) -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str) or not value.strip():
            raise self.error(key, f'a name in quotes, such as "{default}"')
        return value.strip()

    def choice(self, key: str, known: Collection[str], default: str) -> str:
        value = self.values.get(key, default)
        if not isinstance(value, str):
            raise self.error(key, f"one of {', '.join(known)}, in quotes")
        return _match(value, known, f"{self.where(key)}: ", "value")

    def choices(self, key: str, known: Collection[str]) -> list[str]:
        values = self.values.get(key, [])
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            raise self.error(key, f"a list of names out of {', '.join(known)}")
        return [_match(value, known, f"{self.where(key)}: ", "value") for value in values]

    def point(self, key: str) -> tuple[float, float]:
        match self.values.get(key):
            case [x, y] if _within(x, -_REACH, _REACH) and _within(y, -_REACH, _REACH):
                return float(x), float(y)
        raise self.error(key, "[x, y] in metres, such as [334.4, 197.4]")

    def size(self, key: str, default: tuple[int, int]) -> tuple[int, int]:
        match self.values.get(key, default):
            case [int(width), int(height)] if all(_within(n, *SIDE_RANGE) for n in (width, height)):
                return width, height
        raise self.error(key, "[width, height], each from {} to {} pixels".format(*SIDE_RANGE))

    def shares(self, key: str, known: Collection[str], usual: Mapping[str, int]) -> dict[str, int]:
        if key not in self.values:
            return dict(usual)
        table = self.table(key, known)
        shares = {name: table.whole(name, 0, 0, 100) for name in known}
        if not any(shares.values()):
            raise self.error(key, f"a share above 0 for at least one of {', '.join(known)}")
        return {name: share for name, share in shares.items() if share}


def _within(value: Any, low: float, high: float) -> bool:
    return type(value) in (int, float) and low <= value <= high  # neither true nor nan passes
