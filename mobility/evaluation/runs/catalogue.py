"""The workspace's runs: listing them, and finding or deleting one by its id or name."""

from mobility.core.errors import MobilityError
from mobility.core.wording import counted
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.store import RunFile, run_files


def stored_runs() -> tuple[list[Run], dict[str, str]]:
    """The runs, newest first, and what is wrong with each one that cannot be read."""
    runs, unreadable = [], {}
    for file in run_files():
        try:
            runs.append(Run(file))
        except MobilityError as error:
            unreadable[file.id] = str(error)
    return sorted(runs, key=lambda run: -run.record.created), unreadable


def open_run(reference: str) -> Run:
    """A stored run.

    Args:
        reference: Its id, or the name that `mobility runs` lists.
    """
    return Run(_only(reference, _matches(reference)))


def open_pair(first: Run | str, second: Run | str) -> tuple[Run, Run]:
    """Two runs. Where a name fits several, the one that is on the other's cases is meant."""
    ours, theirs = (
        [run] if isinstance(run, Run) else list(map(Run, _matches(run))) for run in (first, second)
    )
    pairs = [(a, b) for a in ours for b in theirs if a.record.cases == b.record.cases]
    if len(pairs) == 1:
        return pairs[0]
    a, b = (run if isinstance(run, Run) else open_run(run) for run in (first, second))
    return a, b


def delete_run(reference: str) -> None:
    """It works on a damaged run too."""
    _only(reference, _matches(reference)).delete()


def _matches(reference: str) -> list[RunFile]:
    if by_id := [file for file in run_files() if file.id == reference]:
        return by_id
    listed = [run for run in stored_runs()[0] if reference in (run.label, run.name or None)]
    if not listed:
        raise MobilityError(f"There is no run {reference[:80]!r}. `mobility runs` lists them.")
    return [run.file for run in [run for run in listed if run.name] or listed]


def _only(reference: str, files: list[RunFile]) -> RunFile:
    if len(files) > 1:
        choices = "; ".join(
            f"{run.id} ({run.record.dataset}, {run.record.protocol}, {counted(run.record.size, 'case')})"
            for run in map(Run, files)
        )
        raise MobilityError(f"Several runs are named {reference!r}. Use one of their ids: {choices}.")
    return files[0]
