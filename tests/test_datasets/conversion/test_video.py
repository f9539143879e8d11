import shutil

import cv2
import numpy as np
import pytest

from sa_datasets import SceneAdaptError, open_dataset
from sa_datasets.conversion import convert, motion
from tests.test_datasets.conversion.downloads import photo, save_video


def counter(frames):
    """Frames that show their own number in ten stripes."""
    bits = np.arange(frames)[:, None] >> np.arange(10) & 1
    return np.broadcast_to(255 * bits.repeat(8, 1)[:, None, :, None], (frames, 16, 80, 3)).astype(
        "u1"
    )


def shown(dataset):
    return [int((s.image[8, 4::8, 0] > 127) @ (1 << np.arange(10))) for s in dataset]


def scene(shift, light=1.0, seed=0):
    """A street seen `shift` pixels further right, with traffic and sensor noise."""
    random = np.random.default_rng(seed)
    frame = photo(0, 120, 640)[:, shift : shift + 160] * light
    for top, left in random.integers(0, 100, (4, 2)):
        frame[top : top + 20, left : left + 40] = random.integers(0, 255, 3)
    return (frame + random.normal(0, 3, frame.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.avi", "XVID"), ("a.mp4", "mp4v"), ("a.mkv", "mp4v"), ("a.ts", "mp4v")]
)
@pytest.mark.parametrize(
    ("options", "step"), [({}, 25), ({"fps": 5}, 5), ({"stride": 7}, 7), ({"stride": 350}, 350)]
)
def test_takes_exactly_the_frames_that_it_names(name, codec, options, step, root):
    save_video(root / name, counter(720), 25, codec)
    report = convert("video", root / name, fixed_camera=False, **options)
    dataset, numbers = open_dataset("a"), list(range(0, 720, step))
    assert shown(dataset) == numbers
    assert dataset.index.key.tolist() == [f"a/{number:06d}" for number in numbers]
    assert dataset.index.time.tolist() == [number / 25 for number in numbers]
    assert report.skipped == []


def test_keeps_time_at_a_fractional_rate(root):
    save_video(root / "a.mp4", counter(900), 29.97, "mp4v")
    convert("video", root / "a.mp4")
    assert shown(open_dataset("a")) == [int(second * 29.97 + 0.5) for second in range(31)]


def test_a_truncated_video_gives_its_whole_frames(root):
    save_video(path := root / "a.avi", counter(200), 10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    report = convert("video", path, stride=1)
    assert "of its 200 frames" in report.failures[0].cause
    assert shown(open_dataset("a")) == list(range(report.frames))


def test_shows_the_expected_size_before_it_writes(root, data_root):
    save_video(root / "a.avi", [scene(0, seed=seed) for seed in range(16)], 1)
    heard = []

    def announce(sentence):
        assert not list(data_root.rglob("*.h5"))
        heard.append(sentence)

    report = convert("video", root / "a.avi", announce=announce)
    [expected] = [float(sentence.split()[2]) for sentence in heard if "Expected size" in sentence]
    assert expected == pytest.approx(report.size / 1000, rel=0.2)


def test_refuses_to_fill_the_disk(root, monkeypatch):
    save_video(root / "a.avi", [photo()] * 3, 1)
    usage = shutil.disk_usage(root)._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(SceneAdaptError, match="will not fit"):
        convert("video", root / "a.avi")


CAMERAS = {  # the shift and the light of each of 48 frames, and whether that is a fixed camera
    "still": ([0] * 48, [1] * 48, True),
    "dusk": ([0] * 48, np.linspace(1.2, 0.15, 48), True),
    "clouds": ([0] * 48, [1, 0.3, 0.7] * 16, True),
    "bumped twice": ([0] * 15 + [9] * 17 + [30] * 16, [1] * 48, True),
    "drive": (range(0, 480, 10), [1] * 48, False),
    "slow pan": ([step // 2 for step in range(48)], [1] * 48, False),
    "drive with a stop": ([*range(0, 160, 10), *[160] * 16, *range(170, 330, 10)], [1] * 48, False),
}


@pytest.mark.parametrize(("shifts", "lights", "fixed"), CAMERAS.values(), ids=CAMERAS)
def test_notices_whether_the_camera_is_fixed(shifts, lights, fixed, root):
    frames = [scene(*given, seed) for seed, given in enumerate(zip(shifts, lights, strict=True))]
    save_video(root / "a.mp4", frames, 1, "mp4v")
    convert("video", root / "a.mp4")
    assert open_dataset("a").info.fixed_camera is fixed


@pytest.mark.parametrize(
    "pattern", ["carla_drive/CameraRGB/*", "camvid_full/val/*", "camvid_full/*/0001TP*.jpg"]
)
def test_real_drives_are_not_fixed(pattern, samples):
    paths = sorted(samples.glob(pattern))[:96:4]
    assert not motion.is_fixed([motion.edges(cv2.imread(str(path))) for path in paths])


def test_a_large_dashboard_does_not_make_a_drive_fixed():
    frames = [np.vstack([scene(10 * step)[:50], scene(0)[50:]]) for step in range(24)]
    assert not motion.is_fixed([motion.edges(frame) for frame in frames])


def test_the_user_overrules_and_calibrates(root):
    save_video(root / "a.avi", [scene(0)] * 4, 1)
    calibration = {"intrinsics": [200, 190, 82, 58], "pose": [0, 0, 6, -20, 0, 0]}
    convert("video", root / "a.avi", fixed_camera=False, size=(80, 30), **calibration)
    dataset = open_dataset("a")
    camera = dataset.camera(0)
    assert not dataset.info.fixed_camera
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == (100, 47.5, 41, 14.5)
    assert (camera.width, camera.pose.pitch) == (80, -20)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fov": 180}, "below 180"),
        ({"intrinsics": [900, 900, 960, 540]}, "do not fit frames of 48x32"),
        ({"pose": [0] * 6}, "Add --fov"),
        ({"fps": 0}, "frames to keep"),
        ({"fps": 1, "stride": 2}, "exclude"),
        ({"tags": 13}, "--tags is no option of video"),
    ],
)
def test_bad_options_are_explained(options, message, root):
    save_video(root / "a.avi", [photo()])
    with pytest.raises(SceneAdaptError, match=message):
        convert("video", root / "a.avi", **options)


def test_only_the_same_footage_is_the_same_recording(root):
    for folder, seed in [("one", 0), ("copy", 0), ("other", 1)]:
        save_video(root / folder / "cam.avi", [photo(seed)] * 2)
        convert("video", root / folder / "cam.avi", out=folder, max_side=10 * len(folder))
    one, copy, other = (open_dataset(name).index.moment[0] for name in ("one", "copy", "other"))
    assert one == copy != other
