"""Finding a case that a method gets right, or misses in a certain way."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from mobility.core.errors import MobilityError
from mobility.core.progress import Progress
from mobility.evaluation.runs.run import Run
from mobility.explain.finder import Finder, Target
from mobility.methods.host import Host
from mobility.methods.predictor import RunContext
from mobility.tracing.verdicts import LABELS, Kind, verdict

CASES_TRIED = 500


def by_running(
    finder: Finder, context: RunContext, kind: Kind, rng: np.random.Generator, progress: Progress
) -> Target:
    """Answer random cases until one has this verdict."""
    targets: Iterable[Target] = islice(finder.draws(rng), CASES_TRIED)
    if context.config.method.source:
        # A worker goes only forwards in time, so begin at a random case, and wrap round once.
        times = [(context.asked(finder.timeline, each.query).time, each) for each in targets]
        targets = [each for time, each in sorted(times, key=lambda pair: (pair[0] < times[0][0], pair[0]))]
    tried = 0
    with Host(context, finder.timeline, progress) as host:
        for tried, target in enumerate(targets, 1):
            progress("Trying cases", tried, CASES_TRIED)
            if target.truth is not None and verdict(host.trace(target.query), target.truth).kind == kind:
                return target
    raise MobilityError(
        f"None of {tried} random cases has the verdict “{LABELS[kind]}” under {context.config.name}."
    )


def in_run(finder: Finder, run: Run, kind: Kind, rng: np.random.Generator) -> Target:
    """A random one of a run's cases with this verdict."""
    rows = run.outcomes["row"][run.outcomes["verdict"] == kind].to_numpy()
    if not len(rows):
        raise MobilityError(f"No case of the run “{run.label}” has the verdict “{LABELS[kind]}”.")
    return finder.at_row(int(rng.choice(rows)))
