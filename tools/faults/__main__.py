"""Kills capture, conversion and training at random moments, fills the disk and damages shards.

Every resume must equal the unbroken run, and damaged data must never come back. The seed fixes the
share of a run after which each kill comes; what the command is doing then depends on the machine.

The full disk is a small tmpfs where one can be mounted, as under `unshare -rm`, and otherwise a
limit on the size of a file. It needs a POSIX system.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from random import Random

from tools.benchmarks.timing import print_table
from tools.faults.damage import damage, flip, truncate
from tools.faults.interruptions import Interruptions
from tools.faults.jobs import prepared_jobs
from tools.faults.tally import Tally


def tallies(options: argparse.Namespace, root: Path) -> Iterator[Tally]:
    random = Random(options.seed)
    with prepared_jobs(root, options.method) as every_job:
        jobs = [job for job in every_job if options.only in job.name]
        for job in jobs:
            interruptions = Interruptions(job, root)
            kills = round(options.kills * job.share / sum(each.share for each in jobs))
            yield interruptions.kills(kills, random)
            yield interruptions.full_disks(options.full_disks, random, options.mount)
    if options.only not in "shards":
        return
    yield damage("Flipped byte", flip, options.flips, random, root / "damaged")
    yield damage("Truncation", truncate, options.truncations, random, root / "damaged")


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kills", type=int, default=100, help="in all")
    parser.add_argument("--full-disks", type=int, default=4, help="for each command")
    parser.add_argument("--flips", type=int, default=1500)
    parser.add_argument("--truncations", type=int, default=200)
    parser.add_argument("--method", default="self-training", help="to train with")
    parser.add_argument(
        "--only", default="", metavar="WORD", help="such as training, capture or shards"
    )
    parser.add_argument("--no-mount", dest="mount", action="store_false", help="never try a tmpfs")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # more only spin, at these sizes
    failures = []

    def rows(root: Path) -> Iterator[tuple[object, ...]]:
        for tally in tallies(options, root):
            failures.extend(tally.failures)
            yield tally.row()

    with tempfile.TemporaryDirectory() as root:
        header = ["Fault", "In", "Trials", "Failures", "Outcomes"]
        print_table(f"Faults, with seed {options.seed}.", header, rows(Path(root)))
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
