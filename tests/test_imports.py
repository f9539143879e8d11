"""Imports run one way, and heavy libraries load only where they are needed."""

import ast
import subprocess
import sys
from configparser import ConfigParser
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SETUP = ConfigParser()
SETUP.read(ROOT / "setup.cfg", encoding="utf-8")


def assignments(section, option):
    return dict(line.split(" = ") for line in SETUP[section][option].strip().splitlines())


PACKAGES = assignments("options", "package_dir")
COMMANDS = assignments("options.entry_points", "console_scripts")

# For each restricted name, the packages that may import it.
IMPORTERS = {
    "sa_tools": ["sa_tools"],
    "sa_capture": ["sa_tools", "sa_capture"],
    "sceneadapt": ["sa_tools", "sceneadapt"],
    "carla": ["sa_capture.carla"],
    **{name: ["sceneadapt"] for name in ("torch", "torchvision", "timm")},
    **{name: [] for name in ("tests", "tools", "datasets", "webdataset", "torchmetrics")},
}
HEAVY = {"torch", "pandas", "cv2", "carla", "h5py", "matplotlib"}


def modules(package):
    """Each module's file, and the package that it lies in."""
    folder = ROOT / PACKAGES[package]
    for path in sorted(folder.rglob("*.py")):
        yield path, ".".join([package, *path.parent.relative_to(folder).parts])


def forbidden_imports(source, package):
    """Those inside functions count too."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append(resolve_name("." * node.level + (node.module or ""), package))
    return [
        name
        for name in names
        if (allowed := IMPORTERS.get(name.partition(".")[0])) is not None
        and not any(f"{package}.".startswith(f"{importer}.") for importer in allowed)
    ]


def loaded_by(code, *arguments):
    """The output of some code in a fresh interpreter, and the libraries that it loaded."""
    line = [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)", *arguments]
    process = subprocess.run(line, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout, set(process.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_run_one_way(package):
    found = {path: forbidden_imports(path.read_bytes(), home) for path, home in modules(package)}
    assert found
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("package", "source", "forbidden"),
    [
        ("sa_datasets", "def late():\n    from sceneadapt.runs import Run", ["sceneadapt.runs"]),
        ("sceneadapt", "import sa_capture, sa_datasets, torch", ["sa_capture"]),
        ("sa_tools", "import torch.nn as nn", ["torch.nn"]),
        ("sa_capture.minitown", "import carla", ["carla"]),
        ("sa_capture.carla", "import carla", []),
        ("sa_capture", "from .carla import Carla", []),
    ],
)
def test_the_rules_catch_what_they_should(package, source, forbidden):
    assert forbidden_imports(source, package) == forbidden


@pytest.mark.parametrize("command", COMMANDS)
def test_help_loads_nothing_heavy(command):
    module, function = COMMANDS[command].split(":")
    code = f"from {module} import {function}; {function}(standalone_mode=False)"
    output, loaded = loaded_by(code, "--help")
    assert output.startswith("Usage:")
    assert module in loaded
    assert not loaded & HEAVY


def test_data_and_minitown_need_neither_torch_nor_carla():
    _, loaded = loaded_by(
        "from sa_datasets import *; from sa_datasets.conversion import *\n"
        "from sa_capture import *; import sa_capture.minitown"
    )
    assert "sa_capture.recorder" in loaded
    assert not loaded & {"torch", "carla"}
