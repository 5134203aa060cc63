"""Batches of cases, that compute, run here, on processes or on a cluster. All three run the same task."""

import io
import marshal
import threading
import time
import warnings
from collections import ChainMap
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager
from functools import partial
from itertools import islice
from multiprocessing import Pipe
from types import CodeType, ModuleType
from typing import Any, ClassVar, TypeVar

from mobility.core.errors import MobilityError
from mobility.evaluation.runs import worker

T = TypeVar("T")
Batch = Callable[[list[int]], list[T]]  # from some cases' rows to their results
Submit = Callable[[list[int]], "Future[list[Any]]"]

BATCH_SECONDS = 0.2
WORTH_PROCESSES_SECONDS = 4.0  # a process takes about a second to start
PROBE_CASES = 32
CLUSTER_PATIENCE_SECONDS = 5
_PICKLING = threading.Lock()
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def on_cores(
    run: Batch[T],
    rows: list[int],
    workers: int | None = None,
    scheduler: str | None = None,
    modules: Callable[[], list[ModuleType]] = list,
) -> Generator[list[T], None, None]:
    """The first few cases show whether processes pay. `modules` are the user's, whose code goes along."""
    began = time.perf_counter()
    probe, rows = run(rows[:PROBE_CASES]), rows[PROBE_CASES:]
    seconds = max(time.perf_counter() - began, 1e-6) / max(len(probe), 1)
    yield probe
    size = max(1, int(BATCH_SECONDS / seconds))
    asked, workers, task = bool(scheduler or workers), workers or _workers_for(seconds * len(rows)), None
    if scheduler or (workers > 1 and rows):
        task = _pickled(run, modules(), needed=asked)
    if task:
        with _cluster(task, scheduler) if scheduler else _processes(task, workers) as (submit, width):
            yield from _completed(submit, rows, min(size, len(rows) // (4 * width) + 1), 3 * width)
    else:
        yield from map(run, batched(rows, size))


def _pickled(run: Batch[Any], modules: list[ModuleType], needed: bool) -> bytes | None:
    """The user's code is sent as it is now, so a worker needs no file, and never runs an edited one."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        # Left to itself it drops each function's file name, which the user's traceback needs.
        dispatch_table: ClassVar = ChainMap({CodeType: _whole_code}, cloudpickle.Pickler.dispatch_table)

    with _PICKLING:
        added = [each for each in modules if each.__name__ not in cloudpickle.list_registry_pickle_by_value()]
        try:
            for module in added:
                cloudpickle.register_pickle_by_value(module)
            pickler = Pickler(content := io.BytesIO())
            pickler.dump(run)
            return content.getvalue()
        except Exception as error:  # noqa: BLE001 - whatever the user's objects raise
            if not needed:
                return None
            raise MobilityError(f"The method cannot be sent to workers ({error}). Run it with one.") from None
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)


def _whole_code(code: CodeType) -> tuple[Any, ...]:
    return marshal.loads, (marshal.dumps(code),)


def _workers_for(seconds: float) -> int:
    if seconds < WORTH_PROCESSES_SECONDS:
        return 1
    from loky import cpu_count

    return min(cpu_count(), int(2 * seconds / WORTH_PROCESSES_SECONDS))


def batched(rows: list[int], size: int) -> Iterator[list[int]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _completed(submit: Submit, rows: list[int], size: int, in_flight: int) -> Iterator[list[Any]]:
    """Results as they arrive. After a fault nothing new starts, and what was under way is still kept."""
    batches, fault = batched(rows, size), None
    running = set(map(submit, islice(batches, in_flight)))
    give_up = float("inf")
    while running and time.monotonic() < give_up:
        done, running = wait(running, timeout=BATCH_SECONDS, return_when=FIRST_COMPLETED)
        if not fault and (fault := next(filter(None, (future.exception() for future in done)), None)):
            give_up = time.monotonic() + 2
        if not fault:
            running.update(map(submit, islice(batches, len(done))))
        yield [result for future in done if not future.exception() for result in future.result()]
    if fault:
        raise fault


@contextmanager
def _processes(task: bytes, workers: int) -> Iterator[tuple[Submit, int]]:
    # Unlike the standard pool, loky neither forks nor runs the caller's script again.
    from loky import BrokenProcessPool, ProcessPoolExecutor

    lifeline, held = Pipe(duplex=False)
    start = (lifeline, task)
    pool = ProcessPoolExecutor(workers, initializer=worker.begin, initargs=start, env=_ONE_THREAD)
    try:
        yield partial(pool.submit, worker.run_batch), workers
    except BrokenProcessPool as error:
        raise MobilityError(
            "A worker process was ended, perhaps for lack of memory. Try again with one worker."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)
        held.close()
        lifeline.close()


@contextmanager
def _cluster(task: bytes, address: str) -> Iterator[tuple[Submit, int]]:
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
        threads = sum(client.nthreads().values())
        if not threads:
            raise MobilityError(f"The Dask scheduler at {address} has no workers. Start some.")
        if set(client.run(worker.source_hash, on_error="return").values()) != {worker.source_hash()}:
            raise MobilityError("A Dask worker lacks this very version of Mobility Lab. Install it there.")
        # Sent as a task, and not scattered, so that the scheduler can send it again if its holder dies.
        warnings.filterwarnings("ignore", "Sending large graph")
        parcel, executor = client.submit(bytes, task), client.get_executor(pure=False)
        try:
            yield (lambda rows: executor.submit(worker.run_parcel, parcel, rows)), threads
        except (KilledWorker, CancelledError, OSError) as error:
            raise MobilityError(f"The Dask cluster at {address} failed. Check its logs.") from error
