import pytest
from click.testing import CliRunner

from sa_datasets import open_dataset
from sa_tools.convert import main
from tests.test_datasets.conversion import downloads


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_the_source_and_the_output_have_defaults(data_root):
    downloads.cityscapes(data_root / "raw" / "cityscapes")
    result = run("cityscapes")
    assert result.exit_code == 0
    for phrase in (
        "4, 3 with labels",
        "Wrote 4 frames",
        "train 2, val 1, test 1",
        "Skipped nothing",
    ):
        assert phrase in result.output
    assert len(open_dataset("cityscapes")) == 4


@pytest.mark.parametrize(("name", "status"), [("00009", 3), ("15188", 0)])
def test_the_exit_status_tells_of_bad_files_but_not_of_known_ones(name, status, tmp_path):
    downloads.gta5(tmp_path / "gta")
    downloads.save(tmp_path / f"gta/images/{name}.png", downloads.photo())
    for _ in range(2):  # the second time it is already converted
        result = run("gta5", "gta")
        assert result.exit_code == status
        assert f"{name}.png is " in result.output


def test_options_reach_the_adapter(tmp_path):
    downloads.save_video(tmp_path / "gate.avi", [downloads.photo()] * 6, rate=2)
    options = "--fps 2 --max-side 24 --moving-camera --fov 90 --pose 0,0,5,-10,0,0 --workers 1"
    assert run("video", "gate.avi", *options.split()).exit_code == 0
    dataset = open_dataset("gate")
    assert (len(dataset), dataset.info.fixed_camera) == (6, False)
    assert (dataset.camera(0).fx, dataset.camera(0).pose.z) == (pytest.approx(12), 5)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("kiti", "Did you mean 'kitti'?"),
        ("kitti", "raw"),
        ("kitti . --stride 2", "--stride is no option of kitti"),
        ("kitti . --size 8x8 --max-side 8", "exclude each other"),
        ("mapillary . --edition 3", "v1.2, v2.0"),
        ("video . --intrinsics 1,2", "fx,fy,cx,cy"),
        ("folder . --classes cityscape19", "Did you mean 'cityscapes19'?"),
    ],
)
def test_mistakes_are_explained(command, message):
    result = run(*command.split())
    assert result.exit_code in (1, 2)
    assert message in result.output
