"""What the formats for users' own recordings share: identity, calibration, camera motion."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

import xxhash

from sa_datasets.camera import Camera, Pose
from sa_datasets.conversion import motion
from sa_datasets.conversion.plan import Entry, Plan, frames_in, readable, spread
from sa_datasets.conversion.source import SourceFile
from sa_datasets.conversion.videos import OpenVideos
from sa_datasets.errors import SceneAdaptError
from sa_datasets.taxonomies import Taxonomy

UNLABELLED = Taxonomy.from_names("unlabelled", [])

_NAMING_FILES = 3


def content_name(kind: str, entries: Sequence[Entry]) -> str:
    """A recording's name, from how its first files begin: renaming or moving them keeps it."""
    files = list({frame.image.path: frame.image for frame in frames_in(entries)}.values())
    heads = b"".join(readable(files[:_NAMING_FILES], SourceFile.head))
    return f"{kind} {xxhash.xxh3_64_hexdigest(heads)}"


def with_camera(
    plan: Plan,
    fixed_camera: bool | None,
    fov: float | None,
    intrinsics: Sequence[float] | None,
    pose: Sequence[float] | None,
) -> Plan:
    """Add the calibration, and whether the camera is fixed unless the user has said so."""
    _check_calibration(fov, intrinsics, pose)
    frames = spread(plan.frames, motion.PROBES if fixed_camera is None else 3)
    sizes, probes = [], []
    with closing(OpenVideos()) as videos:
        unlabelled = (replace(frame, label=None) for frame in frames)
        for sample in filter(None, readable(unlabelled, lambda f: f.load(plan.classes, videos))):
            sizes.append(sample.image.shape[1::-1])
            probes.append(motion.edges(sample.image))
    if not sizes:
        return plan
    findings = list(plan.findings)
    if fixed_camera is None:
        fixed_camera = motion.is_fixed(probes)
        findings.append(
            "The camera is fixed; --moving-camera overrules this."
            if fixed_camera
            else "The camera does not seem to be fixed; --fixed-camera overrules this."
        )
    width, height = max(sizes, key=sizes.count)
    camera = _camera(width, height, fov, intrinsics, Pose(*pose) if pose else None)
    return replace(plan, fixed_camera=fixed_camera, camera=camera, findings=findings)


def _check_calibration(
    fov: float | None, intrinsics: Sequence[float] | None, pose: Sequence[float] | None
) -> None:
    if fov is not None and intrinsics:
        raise SceneAdaptError("--fov and --intrinsics exclude each other. Give one.")
    if fov is not None and not 0 < fov < 180:
        raise SceneAdaptError(f"--fov is {fov}. Give degrees across the picture, below 180.")
    if pose and fov is None and not intrinsics:
        raise SceneAdaptError("--pose is of no use without the lens. Add --fov or --intrinsics.")
    if not all(map(math.isfinite, [*(intrinsics or ()), *(pose or ())])):
        raise SceneAdaptError("--intrinsics and --pose take finite numbers. Check them.")


def _camera(
    width: int,
    height: int,
    fov: float | None,
    intrinsics: Sequence[float] | None,
    pose: Pose | None,
) -> Camera | None:
    if not intrinsics:
        return Camera.from_fov(width, height, fov, pose) if fov else None
    fx, fy, cx, cy = intrinsics
    if not (min(fx, fy) > 1 and 1 < cx < width and 1 < cy < height):
        raise SceneAdaptError(
            f"The intrinsics {fx:g},{fy:g},{cx:g},{cy:g} do not fit frames of {width}x{height}. "
            "Give fx,fy,cx,cy in pixels of the source, before any resizing."
        )
    return Camera(width, height, fx, fy, cx, cy, pose)
