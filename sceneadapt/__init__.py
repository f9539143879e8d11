"""Networks, adaptation methods, the training loop and evaluation."""

from typing import TYPE_CHECKING

from sa_datasets.lazy import lazy_exports

if TYPE_CHECKING:
    from sceneadapt.evaluation import evaluate
    from sceneadapt.methods import Method
    from sceneadapt.prediction import Predictor
    from sceneadapt.runs import Run, load_run
    from sceneadapt.task import Task
    from sceneadapt.training import train

__all__ = ["Method", "Predictor", "Run", "Task", "evaluate", "load_run", "train"]

__getattr__ = lazy_exports(
    __name__,
    evaluation=["evaluate"],
    methods=["Method"],
    task=["Task"],
    prediction=["Predictor"],
    runs=["Run", "load_run"],
    training=["train"],
)
