"""Background work that reports progress, can be cancelled, and outlives the page that started it."""

import logging
import threading
import uuid
from collections.abc import Callable, Hashable
from contextvars import copy_context
from typing import Any, Generic, TypeVar

from mobility.core.errors import CancelledError, MobilityError

T = TypeVar("T")
KEPT_FINISHED_JOBS = 64


class Job(Generic[T]):
    """One piece of work on its own thread. The work is handed the job, and calls `report` as it goes."""

    def __init__(self, kind: str, title: str, work: "Callable[[Job[T]], T]", about: Hashable = None) -> None:
        self.id, self.kind, self.title = uuid.uuid4().hex[:12], kind, title
        self.about = about  # what it works on, so that a reloaded page can find it again
        self.progress: tuple[str, int, int | None] = ("Starting", 0, None)
        self.partial: list[Any] = []  # the items of its result so far, for a page to draw as they come
        self.result: T | None = None
        self.error: str | None = None
        self._cancel, self._done = threading.Event(), threading.Event()
        # In the starter's context, so that messages name options as its page does.
        threading.Thread(target=copy_context().run, args=(self._run, work), daemon=True).start()

    @property
    def running(self) -> bool:
        return not self._done.is_set()

    @property
    def cancelled(self) -> bool:
        return self._cancel.is_set()

    @property
    def cancellation(self) -> threading.Event:
        """The event that Cancel sets, for work that is waiting and so cannot report."""
        return self._cancel

    def report(self, label: str, done: int, total: int | None) -> None:
        """A `Progress`. This is where cancelled work stops."""
        if self.cancelled:
            raise CancelledError("Cancelled.")
        self.progress = (label, done, total)

    def cancel(self) -> None:
        self._cancel.set()

    def wait(self, seconds: float | None = None) -> bool:
        return self._done.wait(seconds)

    def _run(self, work: "Callable[[Job[T]], T]") -> None:
        try:
            self.result = work(self)
        except MobilityError as error:
            self.error = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed", self.kind)
            self.error = (
                f"Unexpected {type(error).__name__}. The terminal that runs Mobility Lab has details."
            )
        finally:
            self._done.set()


class JobBoard:
    """A process's jobs, by id. Old finished ones are forgotten, so that memory levels off."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job[Any]] = {}
        self._lock = threading.Lock()

    def start(self, kind: str, title: str, work: Callable[[Job[T]], T], about: Hashable = None) -> Job[T]:
        job = Job(kind, title, work, about)
        with self._lock:
            finished = [old.id for old in self._jobs.values() if old.kind == kind and not old.running]
            for old_id in finished[:-KEPT_FINISHED_JOBS]:
                del self._jobs[old_id]
            self._jobs[job.id] = job
        return job

    def get(self, job_id: str | None) -> Job[Any] | None:
        return self._jobs.get(job_id or "")

    def all(self) -> list[Job[Any]]:
        with self._lock:
            return list(self._jobs.values())

    def of_kind(self, kind: str) -> list[Job[Any]]:
        return [job for job in self.all() if job.kind == kind]

    def latest(self, kind: str, about: Hashable) -> Job[Any] | None:
        """The newest job of this kind that works, or worked, on this."""
        return next((job for job in reversed(self.of_kind(kind)) if job.about == about), None)

    def forget(self, job_id: str) -> None:
        with self._lock:
            self._jobs.pop(job_id, None)
