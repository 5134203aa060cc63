"""Cancel, for work that is waiting on a model."""

from typing import Any

from mobility.core.jobs import Job
from mobility.llm import Model


def cancelled_with(job: Job[Any], model: Model | None) -> Model | None:
    """A copy whose requests in flight, and pauses between them, end as soon as the job is cancelled."""
    return model and model.with_session(cancel=job.cancellation)
