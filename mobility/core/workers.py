"""Worker processes. Code in one cannot change this process, print into its output, or outlast a cancel.

The two sides exchange pickles over the worker's standard input and output. A worker is a new interpreter, so
it neither forks this process nor runs the caller's script again.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any, Self

from mobility.core.errors import MobilityError, PluginError

POLL_SECONDS = 0.2
SECONDS_TO_END = 2


class WorkerState:
    """The worker's side: what it keeps from one call to the next, and its way of asking its parent."""

    def __init__(self, incoming: "SimpleQueue[bytes | None]", outgoing: IO[bytes]) -> None:
        self.kept: Any = None
        self._incoming, self._outgoing = incoming, outgoing
        self._turn = threading.RLock()  # the user's code may report progress from several threads

    def ask(self, service: str, *arguments: Any) -> Any:
        """Call one of the services that the parent offers, and return what it returns."""
        with self._turn:
            self._send("ask", (service, arguments))
            return pickle.loads(self._incoming.get() or b"")

    def emit(self, item: Any) -> None:
        """Send an item now, as if the running function had yielded it."""
        self._send("item", item)

    def serve(self) -> None:
        """Run each function that the parent sends, until it closes the pipe."""
        while request := self._incoming.get():
            try:
                function, arguments = pickle.loads(request)
                for item in function(self, *arguments) or ():
                    self._send("item", item)
                self._send("done", None)
            except MobilityError as error:  # rebuilt, since its own class may be unknown to the parent
                kind = PluginError if isinstance(error, PluginError) else MobilityError
                self._send("error", kind(str(error)))
            except Exception:  # noqa: BLE001 - raised again by the parent
                self._send("error", RuntimeError(f"In a worker process:\n{traceback.format_exc()}"))

    def _send(self, kind: str, content: Any) -> None:
        with self._turn:
            _write(self._outgoing, pickle.dumps((kind, content)))


class Worker:
    """The parent's side of one worker process.

    Args:
        environment: Variables to set there, beside this process's own.
        services: Functions here that the worker may call, by name, through `WorkerState.ask`.
        waiting: Called several times a second while the worker is silent. It may raise, to give up.
    """

    def __init__(
        self,
        environment: Mapping[str, str] | None = None,
        services: Iterable[Callable[..., Any]] = (),
        waiting: Callable[[], None] | None = None,
    ) -> None:
        self._services = {service.__name__: service for service in services}
        self._waiting = waiting
        # With one hash seed, a set of text has the same order in every worker.
        usual = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "PYTHONHASHSEED": "0"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **usual, **(environment or {})},
            process_group=0,  # Ctrl+C is for the parent, which then ends its workers
        )
        self._messages: SimpleQueue[bytes | None] = SimpleQueue()
        self._busy = False
        threading.Thread(target=_read, args=(self._process.stdout, self._messages), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(
        self,
        function: Callable[..., Iterable[Any] | None],
        *arguments: Any,
        dumps: Callable[[Any], bytes] = pickle.dumps,
    ) -> Iterator[Any]:
        """Call `function(state, *arguments)` in the worker, and yield any items as they come."""
        self._busy = True
        self._send(dumps((function, arguments)))
        while True:
            kind, content = self._receive()
            if kind == "item":
                yield content
            elif kind == "ask":
                service, asked = content
                self._send(pickle.dumps(self._services[service](*asked)))
            else:
                self._busy = False
                if kind == "error":
                    raise content
                return

    def insert(self, item: Any) -> None:
        """Put an item among those that `run` is yielding. Any thread may."""
        self._messages.put(pickle.dumps(("item", item)))

    def close(self) -> None:
        """End the worker, and whatever it started. An idle one first gets time to close its files."""
        assert self._process.stdin
        if not self._busy:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._process.stdin.close()
                self._process.wait(SECONDS_TO_END)
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()

    def _send(self, content: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # it has ended, which `_receive` reports
            _write(self._process.stdin, content)

    def _receive(self) -> tuple[str, Any]:
        while True:
            try:
                message = self._messages.get(timeout=POLL_SECONDS)
            except Empty:
                if self._waiting:
                    self._waiting()
                if self._process.poll() is None:
                    continue
                message = None
            if message is None:
                raise MobilityError(
                    f"A worker process ended unexpectedly (exit status {self._process.wait()}). It may have "
                    "run out of memory, or a library in it may have crashed. Try again with one worker."
                )
            return pickle.loads(message)


def usable_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def main() -> None:
    """Be a worker. Whatever its code prints goes to standard error."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    incoming: SimpleQueue[bytes | None] = SimpleQueue()

    def end_with_parent() -> None:
        _read(requests, incoming)
        time.sleep(SECONDS_TO_END)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    with suppress(BrokenPipeError):
        WorkerState(incoming, replies).serve()
    gc.freeze()  # or the collector would go over every module as Python ends


def _write(stream: IO[bytes], content: bytes) -> None:
    stream.write(len(content).to_bytes(8))
    stream.write(content)
    stream.flush()


def _read(stream: IO[bytes], messages: "SimpleQueue[bytes | None]") -> None:
    """Queue each message, and then None when the other side has gone."""
    with stream:
        while (size := int.from_bytes(stream.read(8))) and len(content := stream.read(size)) == size:
            messages.put(content)
    messages.put(None)
