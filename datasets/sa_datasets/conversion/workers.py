"""Runs shard jobs on this machine's cores, or on an executor."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed

import cv2

from sa_datasets.conversion.jobs import ShardJob
from sa_datasets.processes import usable_cores

type Advance = Callable[[int], None]  # by so many frames


def run_in_threads(jobs: Sequence[ShardJob], workers: int | None, advance: Advance) -> None:
    """Decoders and compressors release the GIL; threads start at once and die with the process."""
    stopping, reporting = threading.Event(), threading.Lock()

    def after_frame() -> None:
        if stopping.is_set():
            raise CancelledError
        with reporting:
            advance(1)

    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # the workers fill the cores already
    pool = ThreadPoolExecutor(workers or usable_cores())
    try:
        for future in as_completed([pool.submit(job.run, after_frame) for job in jobs]):
            future.result()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)


def run_on(executor: Executor, jobs: Sequence[ShardJob], advance: Advance) -> None:
    futures = {executor.submit(ShardJob.run, job): job for job in jobs}
    try:
        for future in as_completed(futures):
            future.result()
            advance(len(futures[future].frames))
    finally:
        for future in futures:
            future.cancel()
