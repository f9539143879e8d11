import re
from pathlib import Path

import pytest

from sa_datasets import open_dataset
from sa_datasets.adapters import ADAPTERS
from sa_datasets.conversion import convert
from sa_tools.convert import main
from tests.test_datasets.conversion.downloads import Builder
from tests.test_datasets.conversion.messes import MESSES
from tests.test_datasets.conversion.test_adapters import assert_holds

DOCS = Path(__file__).resolve().parents[3] / "docs"


@pytest.mark.parametrize("mess", MESSES)
def test_the_example_adapter_passes_the_shared_test(mess, root, tmp_path, monkeypatch):
    page = (DOCS / "adapters.md").read_text(encoding="utf-8")
    adapter, download = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert adapter.count("\n") <= 40
    (tmp_path / "tramcam.py").write_text(adapter)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(ADAPTERS, "tramcam", "tramcam")
    exec(download, names := {"Builder": Builder})
    expected = names["tramcam"](root)
    assert convert("tramcam", *mess(root)).skipped == []
    dataset = open_dataset("tramcam")
    assert_holds(dataset, expected.labels)
    assert dataset.index.iloc[-1][list(expected.columns)].to_dict() == expected.columns


def test_the_manual_names_every_format_and_option():
    page = (DOCS / "convert.md").read_text(encoding="utf-8")
    flags = [flag for option in main.params for flag in (*option.opts, *option.secondary_opts)]
    names = [*ADAPTERS, *(flag for flag in flags if flag.startswith("--"))]
    assert [name for name in names if f"`{name}" not in page] == []
