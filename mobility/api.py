"""What `import mobility` offers. The command line and the dashboard call the same functions."""

import uuid
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pandas as pd

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.core.options import options_for, require_known
from mobility.core.progress import Progress, silent
from mobility.datasets import descriptions
from mobility.datasets.store import DEMO, DatasetSummary, dataset_listing, dataset_stamp, load_dataset
from mobility.evaluation.listed import case_ids
from mobility.evaluation.runs import imported, recorded, runner
from mobility.evaluation.runs.catalogue import compare as compare
from mobility.evaluation.runs.catalogue import open_run as open_run
from mobility.evaluation.runs.comparison import Comparison
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.task import RunOptions, Task
from mobility.evaluation.trials import Revision, Trial
from mobility.explain.dataset import OpenDataset
from mobility.explain.finder import Finder
from mobility.explain.prediction import Prediction
from mobility.history import Timeline
from mobility.llm import CostEstimate
from mobility.methods.config import MethodConfig
from mobility.methods.host import Host
from mobility.methods.options import MethodOptions, configure
from mobility.methods.predictor import RunContext
from mobility.methods.registry import estimating
from mobility.tracing.events import Failed

if TYPE_CHECKING:
    from mobility.datasets.importing import Import
    from mobility.evaluation.audit import Audit
    from mobility.evaluation.experiments.results import ExperimentResults


DatasetLike: TypeAlias = "str | OpenDataset | Import | Timeline"


def list_datasets() -> list[DatasetSummary]:
    """The datasets that can be opened. Each of the others is a warning."""
    listing = dataset_listing().values()
    for entry in listing:
        if isinstance(entry, MobilityError):
            warnings.warn(str(entry), stacklevel=2)
    return [entry for entry in listing if isinstance(entry, DatasetSummary)]


def open_dataset(name: DatasetLike) -> OpenDataset:
    """A dataset, with its visits, places and split as frames.

    Args:
        name: A name from `list_datasets`, or what `import_dataset` returned.
    """
    return OpenDataset(open_finder(name))


def predict(
    dataset: DatasetLike,
    user: str,
    at: str | datetime,
    method: Any,
    *,
    place: str | None = None,
    hide_time: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Prediction:
    """Predict where a user is at a time, from what was known before it.

    Args:
        dataset: A name from `list_datasets`, or what `open_dataset` or `import_dataset` returned.
        user: The user's id, as written in the data.
        at: The target time, in ISO 8601. With no offset it is local to the dataset.
        method: A name, `FILE.py:NAME`, `package.module:NAME`, or your own function, class or object.
        place: The true place's id, where the user has several visits at that time. By default, the first.
        hide_time: Withhold the target time: ask, and fit, as of the second after the user's previous visit.
        progress: Called with what is being done, the units done, and the units in all.
        options: The [method options](#options), such as `model`, `without`, `parameters` and `seed`.
    """
    config, finder = _configured(method, options), open_finder(dataset)
    target = finder.target(str(user), at, place)
    context = RunContext(config, finder.training_end, hide_time=hide_time)
    with Host(context, finder.timeline, progress) as host:
        trace = host.trace(target.query)
    if failed := trace.first(Failed):
        raise MobilityError(failed.reason)
    return Prediction(finder, target, config, trace)


def evaluate(dataset: DatasetLike, method: Any, *, progress: Progress = silent, **options: Any) -> Run:
    """Score a method on a set of cases, and store the run. The same call again resumes it, or returns it.

    Args:
        dataset, method, progress: As for `predict`.
        options: The [task, method and run options](#options), such as `protocol`, `limit` and `workers`.
    """
    config = _configured(method, options, Task, RunOptions)
    return runner.run_plan(
        _plan(dataset, options), config, progress=progress, **options_for(options, RunOptions)
    )


def estimate_cost(
    dataset: DatasetLike, method: Any, *, progress: Progress = silent, **options: Any
) -> CostEstimate | None:
    """The calls and tokens that `evaluate` would take, found without calling the model. None with no model.

    Args:
        dataset, method, progress, options: As for `evaluate`.
    """
    with estimating():
        config = _configured(method, options, Task, RunOptions)
    return runner.estimate_cost(_plan(dataset, options), config, progress) if config.model else None


def try_change(
    dataset: DatasetLike,
    method: Any,
    *,
    reword: Mapping[str, str] | None = None,
    announce: Callable[[CostEstimate | None], None] | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Comparison:
    """Run a method with and without a change on validation cases. Gives the changed run minus the plain one.

    The change is `without`, `reword` and `parameters`, which may be named `TOOL.ARGUMENT` or `STEP.skip`.

    Args:
        dataset, method, progress, options: As for `evaluate`. The `limit` is 1,000, or 100 with a model.
        reword: Text to replace in every prompt, such as `{"Be bold.": "Be careful."}`.
        announce: Called with the cost, or None with no model, before any work. It may raise, to stop there.
    """
    without, parameters = options.pop("without", ()), options.pop("parameters", None)
    config = _configured(method, options, Task, RunOptions)
    parts = (without,) if isinstance(without, str) else tuple(without)
    revision = Revision(parts, dict(parameters or {}), dict(reword or {}))
    trial = Trial.of(open_timeline(dataset), config, revision, options_for(options, Task))
    if announce:
        announce(trial.cost(progress))
    return trial.run(progress, **options_for(options, RunOptions))


def recorded_runs() -> list[Run]:
    """Add to the workspace a recorded run of each paper's agent with a model, on the synthetic demo city."""
    return recorded.recorded_runs(open_timeline(DEMO))


def evaluate_predictions(
    dataset: DatasetLike, path: Path | str | pd.DataFrame, *, progress: Progress = silent, **options: Any
) -> Run:
    """Score anyone's predictions, and store them as a run.

    Args:
        dataset, progress: As for `predict`.
        path: A predictions file, or a frame with its fields as columns. Lines that match no case, and unknown
            place ids, go in the run's notes.
        options: The [task options](#options). With a `protocol`, `cases` or `split`, a case that the file
            does not answer is a miss. Otherwise the cases are those that it answers. `hide_time` and
            `history` record how the answers were made, and `frozen` is refused.
    """
    require_known(options, Task)
    return imported.evaluate_predictions(open_timeline(dataset), path, progress, **options)


def experiment(
    file: Path | str | Mapping[str, Any],
    output: Path | str | None = None,
    *,
    with_runs: bool = False,
    announce: Callable[[CostEstimate | None], None] | None = None,
    progress: Progress = silent,
) -> "ExperimentResults":
    """Run datasets by methods by models by repeats. The same call again resumes, and reuses stored runs.

    Args:
        file: A TOML file, or its keys as a dictionary, in which a method can be your own object.
        output: A folder for the tables, figures and report.
        with_runs: Put the runs there too, for `import_runs`. They hold people's movements.
        announce: Called with the cost, or None with no model, once all is checked and before any work.
            It may raise, to stop there.
        progress: As for `predict`.
    """
    from mobility.evaluation.experiments import design, results, running, schema
    from mobility.figures.experiments import folder

    path = None if isinstance(file, Mapping) else Path(file).expanduser()
    keys = schema.checked(file if isinstance(file, Mapping) else schema.read_file(Path(file).expanduser()))
    planned = design.design_of(keys, path.parent if path else Path(), open_timeline)
    title = keys.title or (path.stem if path else "Experiment")
    if output is not None:
        cells = [(cell.dataset, cell.row.label) for cell in planned.cells]
        folder.check_folder(Path(output).expanduser(), title, cells)
    if announce:
        announce(running.cost_of(planned, progress))
    record = running.experiment_record(planned, title, tuple(running.run_cells(planned, progress)))
    record.store()
    found = results.ExperimentResults(record)
    if output is not None:
        progress("Writing the tables and figures", 0, None)
        folder.write_folder(found, Path(output).expanduser(), with_runs=with_runs)
    return found


def list_cases(dataset: DatasetLike, **options: Any) -> pd.DataFrame:
    """The `case`, `user` and `time` of each case, for a model that runs elsewhere. They give no truth away.

    With `split="train"` they are examples to learn from, and each also has its right answer, as `place`.

    Args:
        dataset: As for `predict`.
        options: The [task options](#options).
    """
    timeline = open_timeline(dataset)
    data, chosen = timeline.dataset, Plan.of(timeline, **options).selection
    rows = chosen.rows
    times = pd.to_datetime(data.time[rows], unit="s", utc=True).tz_convert(data.info.timezone)
    cases = pd.DataFrame(
        {"case": case_ids(data, rows), "user": data.user_ids[data.user[rows]], "time": times}
    )
    return cases.assign(place=data.place_ids[data.place[rows]]) if chosen.split == "train" else cases


def audit(
    dataset: "DatasetLike | Plan", method: Any, *, progress: Progress = silent, **options: Any
) -> "Audit":
    """Rerun a sample of cases with the future shuffled, and report any step that changed.

    Args:
        dataset, method, progress, options: As for `evaluate`, less `workers` and `scheduler`.
        limit: How many cases to rerun. The default is 24.
    """
    from mobility.evaluation import audit as auditing

    config, limit = _configured(method, options, Task), options.pop("limit", None)
    size = auditing.AUDITED_CASES if limit is None else limit
    return auditing.audit(_plan(dataset, options), config, size, progress)


def check_method(method: Any, dataset: "DatasetLike | None" = None, **options: Any) -> None:
    """Raise `MobilityError` unless a method names valid places, repeats itself, and sees no future.

    Args:
        method, options: As for `predict`.
        dataset: The default is the start of the simulated city.
    """
    from mobility.evaluation.audit import CHECKED_DEMO_VISITS, check

    config = _configured(method, options)
    if dataset is None:
        dataset = Timeline(load_dataset(DEMO).first(CHECKED_DEMO_VISITS))
    check(open_timeline(dataset), config)


def export(
    prediction: Prediction,
    path: Path | str,
    *,
    title: str = "",
    reason: bool = False,
    beside: Prediction | None = None,
    keep_user_id: bool = False,
    doubtful_ids: Literal["ask", "replace", "keep"] = "ask",
    wide: bool = False,
    streets: bool = False,
) -> Path:
    """Write a prediction as a paper figure, a page that steps through it offline, or JSON.

    Args:
        prediction: From `predict`.
        path: A file ending in .pdf, .svg, .png, .html or .json.
        title: A heading for it.
        reason: Print the model's reason under a figure.
        beside: Another method's prediction of the same case, to show with it.
        keep_user_id: Write the real user id, which is otherwise replaced.
        doubtful_ids: What to do with text that equals the id and may be something else, such as a count in
            your method's own words. "ask" raises an error that shows it.
        wide: Make a figure two columns wide.
        streets: Draw a figure on street tiles. This tells the tile server where the case lies.
    """
    from mobility.explain.studies.model import Study
    from mobility.figures.exports import exported, format_of, under_two_methods

    path, study = Path(path).expanduser(), Study.of(prediction.scene, title)
    content = exported(
        under_two_methods(study, beside.scene) if beside else study,
        format_of(path),
        keep_user_id=keep_user_id,
        doubtful_ids=doubtful_ids,
        titled=bool(title),
        reason=reason,
        wide=wide,
        streets=streets,
    )
    workspace.write_whole(path, content)
    return path


def export_path(
    dataset: DatasetLike,
    user: str,
    at: str | datetime,
    methods: Sequence[Any],
    path: Path | str,
    *,
    span: Literal["day", "week"] = "week",
    title: str = "",
    keep_user_id: bool = False,
    doubtful_ids: Literal["ask", "replace", "keep"] = "ask",
    hide_time: bool = False,
    progress: Progress = silent,
) -> Path:
    """Write a figure of one user's day or week: the path as lived, and as each method predicts it.

    Args:
        dataset, user, hide_time, progress: As for `predict`.
        at: Any time in that day, or in that week from Monday to Sunday.
        methods: Each is a method, or a dictionary of a `method` and its [options](#options).
        path: A file ending in .pdf, .svg or .png.
        span: "day" or "week".
        title, keep_user_id, doubtful_ids: As for `export`.
    """
    from mobility.explain.period import method_in_words, predict_rows, rows_around
    from mobility.explain.studies.privacy import shareable_title
    from mobility.figures.exports import figure_format_of
    from mobility.figures.paper.paths import path_figure

    path, finder = Path(path).expanduser(), open_finder(dataset)
    if not keep_user_id:
        title = shareable_title(title, str(user), doubtful_ids)
    form, configs = figure_format_of(path), []
    for each in methods:
        options = dict(each) if isinstance(each, Mapping) else {"method": each}
        configs.append(_configured(options.pop("method"), options))
    rows = rows_around(finder, str(user), finder.clock.parse(at), whole_week=span == "week")
    if not configs:
        raise MobilityError("Name a method.")
    if not rows:
        raise MobilityError(f"User {user!r} has no visit to predict in that {span}.")
    predicted = []
    for config in configs:
        context = RunContext(config, finder.training_end, hide_time=hide_time)
        predicted.append((method_in_words(context), predict_rows(finder, context, rows, progress)))
    workspace.write_whole(path, path_figure(finder.timeline, predicted, form, title))
    return path


def open_finder(dataset: DatasetLike) -> Finder:
    """A dataset, loaded and indexed once for as long as it and its descriptions stay the same."""
    if isinstance(dataset, OpenDataset):
        return dataset.finder
    if isinstance(dataset, Timeline):
        return Finder(dataset)
    if not isinstance(dataset, str):
        from mobility.datasets.importing import Import

        if not isinstance(dataset, Import):
            kind = type(dataset).__name__
            raise MobilityError(f"A {kind} is not a dataset. Give it to `import_dataset` first.")
        return Finder(Timeline(descriptions.described(dataset.dataset)))
    return _finder(workspace.home(), dataset, (dataset_stamp(dataset), descriptions.stamp()))


def open_timeline(dataset: DatasetLike) -> Timeline:
    return dataset if isinstance(dataset, Timeline) else open_finder(dataset).timeline


@lru_cache(maxsize=4)
def _finder(home: Path, dataset: str, stamp: object) -> Finder:
    return Finder(Timeline(descriptions.described(load_dataset(dataset))))


def _configured(method: Any, options: Mapping[str, Any], *other_kinds: type) -> MethodConfig:
    """The method with its options, checked. `other_kinds` are the other options that the caller takes."""
    require_known(options, MethodOptions, *other_kinds)
    config = method
    if not isinstance(method, MethodConfig):
        config = configure(method, **options_for(options, MethodOptions))
    config.check()
    return replace(config, fresh=uuid.uuid4().hex) if options.get("fresh") and not config.fresh else config


def _plan(dataset: "DatasetLike | Plan", options: Mapping[str, Any]) -> Plan:
    if isinstance(dataset, Plan):  # the cases have been chosen already
        return dataset
    return Plan.of(open_timeline(dataset), **options_for(options, Task))


def _repr_html(shown: object) -> str:
    from mobility.figures.notebook import inline

    return str(inline(shown))


# A notebook asks these for their display. Figures are a layer above them, so they get it here.
for _kind in (Prediction, Run, Comparison):
    setattr(_kind, "_repr_html_", _repr_html)  # noqa: B010
