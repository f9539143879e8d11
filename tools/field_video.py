"""Turns a capture into what a user in the field would have: an mp4, without labels or calibration.

    python tools/field_video.py DATASET OUT.mp4

The test frames are left out, so that a run adapted to the video can be scored on them.
"""

import sys

import cv2

from sa_datasets import open_dataset


def main(name: str, out: str) -> None:
    dataset = open_dataset(name)
    shown = dataset.subset(~dataset.index["key"].isin(open_dataset(name, "test").index["key"]))
    video = cv2.VideoWriter(out, cv2.VideoWriter.fourcc(*"mp4v"), 1, shown[0].image.shape[1::-1])
    for sample in shown:
        video.write(cv2.cvtColor(sample.image, cv2.COLOR_RGB2BGR))
    video.release()


if __name__ == "__main__":
    main(*sys.argv[1:])
