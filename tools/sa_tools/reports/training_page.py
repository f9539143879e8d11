"""A run's own page: its curves, data and settings."""

from base64 import b64encode
from dataclasses import asdict
from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure

from sa_tools.reports.pages import write_page
from sceneadapt.runs import REPORT, Run


def write_training_page(run: Run) -> Path:
    log = run.log()
    names = dict.fromkeys(
        name for entry in log for name in entry if name not in ("step", "seconds")
    )
    curves = {
        "validation mIoU, on the labelled data" if name == "miou" else f"{name} loss": _curve(
            {entry["step"]: entry[name] for entry in log if name in entry}
        )
        for name in names
    }
    path = run.folder / REPORT
    settings = asdict(run.settings)
    settings |= settings.pop("options")
    write_page(path, "training.html", run=run, last=log[-1], curves=curves, settings=settings)
    return path


def _curve(values: dict[float, float]) -> str:
    """A line over the steps, as the `src` of an <img>."""
    figure = Figure(figsize=(4.4, 2.6))
    figure.subplots_adjust(0.14, 0.18, 0.97, 0.96)
    axes = figure.subplots()
    axes.plot(
        list(values), list(values.values()), color="#2f5fd0", marker="o" if len(values) < 12 else ""
    )
    axes.set(xlabel="step", xlim=(0, None), ylim=(min(0, *values.values()), None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    drawing = BytesIO()
    figure.savefig(drawing, format="svg")
    return f"data:image/svg+xml;base64,{b64encode(drawing.getvalue()).decode()}"
