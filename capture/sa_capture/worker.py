"""The process in which a simulator runs, since CARLA's client aborts its interpreter at will.

It exchanges pickles with the recorder, over standard input and output:

    in   the plan, and the simulator's further arguments
    out  the name of the class table
    in   the frame numbers
    out  for each frame, an encoded sample of each view
    out  the simulator's remarks

A SceneAdaptError may take the place of any message out. When its input ends, however the
recorder ended, it puts the simulator's world back and exits.
"""

import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import Queue
from threading import Event, Thread

from sa_capture.plan import Plan
from sa_capture.simulator import SIMULATORS, Simulator
from sa_datasets.errors import SceneAdaptError
from sa_datasets.shards import EncodedSample, encode_sample

_FRAMES_IN_FLIGHT = 4  # between the simulator and the pipe

type Send = Callable[[object], None]


def main() -> None:
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # An exception could strike in the midst of cleaning up, so signals only raise a flag.
        signal.signal(number, lambda *_: stop.set())
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # libraries print their warnings to standard output

    def send(message: object) -> None:
        try:
            pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
            pipe.flush()
        except OSError:  # the recorder has gone
            stop.set()

    status = 0
    try:
        _serve(send, stop)
    except EOFError:
        pass
    except Exception:
        traceback.print_exc()
        status = 1
    os._exit(status)  # CARLA's threads can abort or hang an orderly exit


def _serve(send: Send, stop: Event) -> None:
    plan, arguments = pickle.load(sys.stdin.buffer)
    simulator = None
    try:
        simulator = SIMULATORS[plan.simulator].load()(plan.scene, plan.seed, *arguments)
        send(simulator.class_table)
        frames = pickle.load(sys.stdin.buffer)
        Thread(target=_stop_at_end_of_input, args=[stop], daemon=True).start()
        _record(plan, simulator, frames, send, stop)
        if not stop.is_set():  # else the recorder would take them for the next frame
            send(simulator.remarks())
    except (SceneAdaptError, OSError) as error:
        send(error)  # before cleaning up, which may abort
    finally:
        if simulator:
            simulator.close()


def _record(
    plan: Plan, simulator: Simulator, frames: Sequence[int], send: Send, stop: Event
) -> None:
    views = plan.scene.views
    # A local simulator already has a process on every core.
    with ThreadPoolExecutor(len(views) if plan.remote else 1) as pool, _in_order(send) as queue:
        for frame in frames:
            if stop.is_set():
                return
            weather = plan.scene.climate.weather(plan.seed, frame)
            shots = zip(views, simulator.shoot(frame, weather), strict=True)
            samples = [plan.sample(frame, weather, view, shot) for view, shot in shots]
            queue.put([pool.submit(encode_sample, sample) for sample in samples])


@contextmanager
def _in_order(send: Send) -> Iterator["Queue[list[Future[EncodedSample]]]"]:
    """A bounded queue of frames being compressed, which another thread sends as they finish."""
    queue: Queue[list[Future[EncodedSample]]] = Queue(_FRAMES_IN_FLIGHT)

    def drain() -> None:
        while futures := queue.get():
            try:
                send([future.result() for future in futures])
            except Exception as error:
                send(error)

    sender = Thread(target=drain)
    sender.start()
    try:
        yield queue
    finally:
        queue.put([])
        sender.join()


def _stop_at_end_of_input(stop: Event) -> None:
    sys.stdin.buffer.read()
    stop.set()


if __name__ == "__main__":
    main()
