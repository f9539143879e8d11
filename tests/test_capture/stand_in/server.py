"""The stand-in's sockets: msgpack calls on one port, sensor streams on another."""

import socket
import struct
import time
from collections import defaultdict
from contextlib import suppress
from queue import Queue
from threading import Event, RLock, Thread, Timer
from typing import NamedTuple

import msgpack

from tests.test_capture.stand_in import pictures
from tests.test_capture.stand_in.world import STATE_STREAM, World, respond

HOST = "127.0.0.1"
EPISODE_STATE = 17
_SENSOR_TYPES = {"rgb": 13, "depth": 1, "semantic_segmentation": 14, "instance_segmentation": 15}


class Tick(NamedTuple):
    seconds: float
    weather: list
    poses: dict  # by actor id


class StandIn:
    """Runs in threads of the test's process. Tests provoke faults through its attributes."""

    def __init__(self):
        self.on_tick = lambda world: None
        self.delay = lambda camera, frame: 0  # seconds for which an image is held; None drops it
        self.paint = pictures.paint
        self.state_type = EPISODE_STATE  # any other aborts the client
        self.driven = False  # as if another client ticked it
        self.answering = Event()
        self.answering.set()
        self.history = {}  # by frame
        self.world = World(self._token, self._publish)
        self._lock = RLock()
        self._subscribers = defaultdict(list)  # by stream: queues of messages
        self._connections = []
        self._listeners = [_bound(0), _bound(0)]
        self.port, self._stream_port = (each.getsockname()[1] for each in self._listeners)
        self.address = f"{HOST}:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.die()
        for listener in self._listeners:
            listener.close()

    def start(self):
        self._dead = Event()
        for listener, serve in zip(self._listeners, (self._answer, self._stream), strict=True):
            listener.listen()
            _spawn(self._accept, listener, serve)
        _spawn(self._run_clock, self._dead)

    def die(self):
        """Refuse connections, but keep the ports, so that nothing else comes to answer on them."""
        self._dead.set()
        for each in [*self._listeners, *self._connections]:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
        self._listeners = [_bound(self.port), _bound(self._stream_port)]
        self.answering.set()

    def restart(self):
        """As a new server would, except that frames count on, so tests can tell them apart."""
        self.world = World(self._token, self._publish, self.world.frame + 100)
        self.start()

    def _token(self, stream):
        return struct.pack("<IHBB16s", stream, self._stream_port, 1, 0, b"")

    def _accept(self, listener, serve):
        with suppress(OSError):
            while True:
                connection, _ = listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._connections.append(connection)
                _spawn(serve, connection, self._dead)

    def _run_clock(self, dead):
        while not dead.wait(0.05):
            with self._lock:
                if self.driven or not self.world.synchronous:
                    self.world.tick_cue()

    def _answer(self, connection, dead):
        unpacker = msgpack.Unpacker()
        with connection, suppress(OSError):
            while received := connection.recv(1 << 16):
                unpacker.feed(received)
                for _, number, name, ((awaits_no_reply,), *arguments) in unpacker:
                    self.answering.wait()
                    with self._lock:
                        if dead.is_set():
                            return
                        call = getattr(self.world, name)
                        bare = name == "apply_batch"
                        result = call(*arguments) if bare else respond(call, *arguments)
                    if not awaits_no_reply:
                        connection.sendall(msgpack.packb([1, number, None, result]))

    def _stream(self, connection, dead):
        with connection, suppress(OSError, struct.error):
            (stream,) = struct.unpack("<I", connection.recv(4, socket.MSG_WAITALL))
            messages = Queue(8)  # a synchronous server waits for a slow reader
            self._subscribers[stream].append(messages)
            _spawn(self._watch, connection, stream, messages)
            while (parts := messages.get()) is not None:
                with suppress(OSError):
                    for part in parts:
                        connection.sendall(part)

    def _watch(self, connection, stream, messages):
        with suppress(OSError):
            connection.recv(1)  # returns when the client unsubscribes
        with self._lock:
            self._subscribers[stream].remove(messages)
        messages.put(None)

    def _publish(self):
        world = self.world
        self.on_tick(world)
        poses = {actor.id: actor.pose for actor in world.actors.values()}
        self.history[world.frame] = Tick(world.seconds, world.weather, poses)
        self._send(STATE_STREAM, _message(self.state_type, world, [0] * 6, b"", world.state()))
        for camera in world.of_kind("sensor"):
            delay = self.delay(camera, world.frame)
            if self._subscribers[camera.id] and delay is not None:
                pixels = self.paint(camera, world)
                size = struct.pack("<IIf", *pixels.shape[1::-1], float(camera.attributes["fov"]))
                kind = _SENSOR_TYPES[camera.kind.rpartition(".")[2]]
                message = _message(kind, world, poses[camera.id], size, pixels.data.cast("B"))
                if delay:
                    Timer(delay, self._send, [camera.id, message]).start()
                else:
                    self._send(camera.id, message)

    def _send(self, stream, message):
        with self._lock:
            for messages in self._subscribers[stream]:
                messages.put(message)

    def wait_until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(f"still waiting at frame {self.world.frame}")
            time.sleep(0.01)


def _message(sensor_type, world, pose, prefix, body):
    header = struct.pack("<QQd6f", sensor_type, world.frame, world.seconds, *pose) + prefix
    return struct.pack("<I", len(header) + len(body)) + header, body


def _bound(port):
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind((HOST, port))
    return listener


def _spawn(function, *arguments):
    Thread(target=function, args=arguments, daemon=True).start()
