"""The page of sa-inspect --html, used in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from sa_datasets import DatasetInfo, write_dataset
from sa_datasets.taxonomies import Taxonomy
from tests.test_tools.test_inspect import painted, run

MARKUP = "</script><u>\"a\" & 'b'</u>"

# Works the controls as a user would, and leaves what it saw in the page.
VISIT = """<script>
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("load", () => setTimeout(() => {
  const canvas = document.querySelector("canvas");
  const set = (id, value, event) => {
    document.getElementById(id).value = value;
    document.getElementById(id).dispatchEvent(new Event(event));
  };
  const look = () => ({
    captions: [...document.querySelectorAll("figcaption")]
      .filter((caption) => caption.checkVisibility()).map((caption) => caption.textContent),
    rows: [0, 5, 9].map((y) => [...canvas.getContext("2d").getImageData(3, y, 1, 1).data]),
    opacity: getComputedStyle(canvas).opacity,
  });
  const seen = { start: look(), errors };
  const buttons = [...document.querySelectorAll(".legend button")];
  seen.legend = buttons.map((button) => button.textContent);
  seen.widths = [...document.images].map((image) => image.naturalWidth);
  seen.markup = document.querySelectorAll("u").length;
  set("overlay", 80, "input");
  set("part", "val", "change");
  seen.val = look();
  set("part", "", "change");
  buttons[1].click();
  seen.rare = look();
  document.body.dataset.seen = JSON.stringify(seen);
}, 1000));
</script>"""


@pytest.fixture
def page(data_root, tmp_path):
    classes = Taxonomy.from_names("own", ["road", MARKUP], [(10, 20, 30), (200, 100, 0)])
    samples = [
        painted(0, [0] * 5 + [1] * 4 + [255], key=MARKUP, official_split="train"),
        painted(1, [0] * 10, official_split="val"),
        replace(painted(2, [0] * 10, official_split="test"), label=None),
    ]
    write_dataset(data_root / "own", DatasetInfo(MARKUP, classes, "own"), samples)
    run("own", "--verify", "--html", tmp_path / "page.html")
    return tmp_path / "page.html"


def test_the_page_is_one_file_and_names_stay_text(page):
    text = page.read_text(encoding="utf-8")
    assert "<u>" not in text
    assert set(re.findall(r'(?:src|href)="(\w*)', text)) == {"data"}


def test_the_controls_work_in_chromium(page, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("no chromium on the PATH")
    text = page.read_text(encoding="utf-8")
    page.write_text(text.replace("</head>", VISIT + "</head>"), encoding="utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--virtual-time-budget=5000",
        "--dump-dom",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # it does not start as root otherwise
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    seen = json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', dom)[1]))

    road, rare, clear = [10, 20, 30, 255], [200, 100, 0, 255], [0, 0, 0, 0]
    captions = [f"{MARKUP} · train", "000001 · val", "000002 · test · unlabelled"]
    assert (seen["errors"], seen["markup"], seen["widths"]) == ([], 0, [10, 10, 10])
    assert seen["legend"] == ["road", MARKUP]
    assert seen["start"] == {"captions": captions, "rows": [road, rare, clear], "opacity": "0.5"}
    assert seen["val"]["captions"] == captions[1:2]
    assert seen["rare"] == {
        "captions": captions[:1],
        "rows": [clear, rare, clear],
        "opacity": "0.8",
    }
