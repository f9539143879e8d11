"""sa-eval and sa-predict on 2-megapixel frames, beside plain loops with the same network.

The commands' times include loading the run and writing sa-eval's report, but not importing torch.
"""

import io
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from itertools import cycle
from pathlib import Path

import click
import numpy as np
import samples as real
import torch
from PIL import Image
from timing import ms, print_table, race
from torch.nn import functional as F
from torchmetrics.classification import MulticlassConfusionMatrix

from sa_datasets import IGNORE, open_dataset
from sa_tools import evaluate, predict
from sceneadapt import Predictor, train

PLAIN_FRAMES = 3


def quietly(command: click.Command, *arguments: object) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        command.main(list(map(str, arguments)), standalone_mode=False)


def plain_prediction(predictor: Predictor, image: np.ndarray) -> torch.Tensor:
    scores = F.interpolate(predictor.scores(image)[None], image.shape[:2], mode="bilinear")
    return scores[0].argmax(0).cpu()


def plain_scoring(predictor: Predictor, pairs: list[real.Pair], lookup: np.ndarray) -> None:
    matrix = MulticlassConfusionMatrix(len(predictor.taxonomy), ignore_index=IGNORE)
    for image, label in map(real.with_pillow, pairs):
        matrix.update(plain_prediction(predictor, image), torch.from_numpy(lookup[label]))


def plain_writing(predictor: Predictor, pairs: list[real.Pair], out: Path) -> None:
    for pair in pairs:
        with Image.open(pair.image) as image:
            mask = Image.fromarray(plain_prediction(predictor, np.asarray(image)).byte().numpy())
            mask.putpalette(predictor.taxonomy.colours.tobytes())
            mask.save(out / "mask.png")
            Image.blend(image, mask.convert("RGB"), 0.5).save(out / "overlay.jpg")


def main() -> None:
    parser = real.parser_with_samples(__doc__)
    parser.add_argument("--frames", type=int, default=30)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, count = Path(scratch), options.frames
        pairs = real.GTA5.pairs(options.samples, PLAIN_FRAMES)
        folder = real.GTA5.write(root / "gta5", list(map(real.load, pairs)), count)
        (root / "images").mkdir()
        for number, pair in zip(range(count), cycle(pairs)):
            (root / "images" / f"{number}.png").symlink_to(pair.image.resolve())
        run = train(folder, root / "run", steps=10, weights="none", validations=0)
        predictor, lookup = run.predictor(), open_dataset(folder, taxonomy=run.taxonomy).lookup
        predictor(real.load(pairs[0]).image)  # the first pass prepares the kernels

        scoring = (run.folder, folder, "--split", "all", "--allow-seen")
        writing = (run.folder, root / "images", "--out", root / "out", "--overwrite")
        contenders = {
            "sa-eval": partial(quietly, evaluate.main, *scoring),
            "plain sa-eval": partial(plain_scoring, predictor, pairs, lookup),
            "sa-predict": partial(quietly, predict.main, *writing),
            "plain sa-predict": partial(plain_writing, predictor, pairs, root),
        }
        times = race(contenders, options.rounds)
    rows = []
    for name in ("sa-eval", "sa-predict"):
        ours, plain = times[name] / count, times[f"plain {name}"] / len(pairs)
        rows.append((f"`{name}`", ms(ours), ms(plain), f"{plain / ours:.1f}x"))
    print_table(
        f"{count} GTA5 frames through the {run.settings.model} network.",
        ["Command", "A frame", "Plain loop over PNG files", "Gain"],
        rows,
    )


if __name__ == "__main__":
    main()
