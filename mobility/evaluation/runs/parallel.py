"""Running batches of cases side by side: on threads, in worker processes or on a Dask cluster."""

import pickle
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, wait
from contextlib import ExitStack
from functools import lru_cache
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from mobility.core.errors import MobilityError
from mobility.core.plugins import PACKAGE, pickled_with_code
from mobility.core.workers import Worker, WorkerState, usable_cores
from mobility.methods.inputs import digest

T = TypeVar("T")
BatchFunction = Callable[[list[int]], T]  # from some cases' rows to their results

BATCH_SECONDS = 0.2
WORTH_PROCESSES_SECONDS = 4.0  # a process takes about a second to start
FIRST_CASES = 32  # these are timed, to see whether processes would pay
CLUSTER_PATIENCE_SECONDS = 5
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def batched(rows: list[int], size: int) -> list[list[int]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def side_by_side(streams: Sequence[Iterable[T]]) -> Iterator[T | None]:
    """Read each stream on a thread, and yield the items as they arrive.

    None is yielded during a wait, so that the caller can report progress, or be cancelled.
    """
    arrivals: SimpleQueue[tuple[T | None, BaseException | None]] = SimpleQueue()

    def read(stream: Iterable[T]) -> None:
        try:
            for item in stream:
                arrivals.put((item, None))
            arrivals.put((None, None))
        except BaseException as error:  # noqa: BLE001 - raised again below
            arrivals.put((None, error))

    for stream in streams:
        threading.Thread(target=read, args=(stream,), daemon=True).start()
    running = len(streams)
    while running:
        try:
            item, error = arrivals.get(timeout=BATCH_SECONDS)
        except Empty:
            yield None
            continue
        if error:
            raise error
        if item is None:  # a stream has ended
            running -= 1
        yield item


def on_cores(
    work: BatchFunction[T], rows: list[int], workers: int | None = None, scheduler: str | None = None
) -> Generator[T | None, None, None]:
    """Do work that keeps nothing between cases: here, on a cluster, or in as many processes as will pay."""
    began = time.perf_counter()
    first, rest = rows[:FIRST_CASES], rows[FIRST_CASES:]
    results = work(first)
    seconds = max(time.perf_counter() - began, 1e-6) / max(len(first), 1)
    yield results
    batch_size = max(1, int(BATCH_SECONDS / seconds))
    workers = workers or min(usable_cores(), int(2 * seconds * len(rest) / WORTH_PROCESSES_SECONDS))
    if scheduler:
        yield from on_cluster(work, batched(rest, batch_size), scheduler)
    elif workers <= 1:
        yield from map(work, batched(rest, batch_size))
    else:
        batches = batched(rest, min(batch_size, len(rest) // workers + 1))
        with ExitStack() as started:
            streams = []
            for number in range(min(workers, len(batches))):
                worker = started.enter_context(Worker(_ONE_THREAD))
                share = batches[number::workers]
                streams.append(worker.run(_do_batches, work, share, dumps=pickled_with_code))
            yield from side_by_side(streams)


def on_cluster(work: BatchFunction[T], batches: list[list[int]], address: str) -> Iterator[T | None]:
    """Do each batch as a task of a Dask cluster."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise MobilityError("A scheduler needs Dask. Install mobility-lab[cluster].") from None
    try:
        client = Client(address, timeout=CLUSTER_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise MobilityError(
            f"No Dask scheduler answers at {address}. Start one, and write its address as tcp://HOST:PORT."
        ) from error
    with client, warnings.catch_warnings():
        if not client.nthreads():
            raise MobilityError(f"The Dask scheduler at {address} has no workers. Start some.")
        if set(client.run(_source_hash, on_error="return").values()) != {_source_hash()}:
            raise MobilityError("A Dask worker lacks this very version of Mobility Lab. Install it there.")
        # Sent as a task, and not scattered, so that the scheduler can send it again if its holder dies.
        warnings.filterwarnings("ignore", "Sending large graph")
        pickled, executor = client.submit(bytes, pickled_with_code(work)), client.get_executor(pure=False)
        running = {executor.submit(_do_pickled, pickled, rows) for rows in batches}
        try:
            while running:
                done, running = wait(running, timeout=BATCH_SECONDS, return_when=FIRST_COMPLETED)
                yield from (each.result() for each in sorted(done, key=lambda each: bool(each.exception())))
                yield None
        except (KilledWorker, CancelledError, OSError) as error:
            raise MobilityError(f"The Dask cluster at {address} failed. Check its logs.") from error


def _do_batches(state: WorkerState, work: BatchFunction[T], batches: list[list[int]]) -> Iterator[T]:
    return map(work, batches)


def _do_pickled(work: bytes, rows: list[int]) -> Any:
    return _unpickled(work)(rows)


@lru_cache(maxsize=2)
def _unpickled(work: bytes) -> BatchFunction[Any]:
    """Unpickle the work once for all of a run's tasks on this machine, since that indexes the dataset."""
    return pickle.loads(work)


def _source_hash() -> str:
    """A hash of the whole package, since any of it can differ between a client and a cluster."""
    files = sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
    sources = ((PACKAGE / name).read_bytes() for name in files if not name.startswith("_dashboard"))
    return digest(b"".join(sources).replace(b"\r\n", b"\n"))
