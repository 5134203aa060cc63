"""`mobility audit`."""

from typing import Annotated

import typer

from mobility.cli.common import (
    AsJson,
    DatasetName,
    MethodName,
    ModelName,
    Without,
    print_json,
    print_table,
    progress_bar,
)
from mobility.cli.evaluate import Frozen, Protocol
from mobility.cli.model_options import ContextSize, Effort, Mode, PromptVariant, Timeout, chosen_model


def command(
    dataset: DatasetName,
    method: MethodName,
    model: ModelName = None,
    protocol: Protocol = None,
    limit: Annotated[int | None, typer.Option(help="How many cases to rerun. The default is 24.")] = None,
    without: Without = None,
    frozen: Frozen = False,
    prompts: PromptVariant = None,
    mode: Mode = None,
    context: ContextSize = None,
    effort: Effort = None,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Rerun cases with the future shuffled, and report any step that changed. Exits 1 unless it passes."""
    from mobility.evaluation.analysis.tables import control_table
    from mobility.evaluation.audit import AUDITED_CASES, audit
    from mobility.methods.registry import MethodConfig

    chosen = chosen_model(model, prompts=prompts, mode=mode, context=context, effort=effort, timeout=timeout)
    config = MethodConfig(method, frozenset(without or ()), model=chosen)
    size = AUDITED_CASES if limit is None else limit
    with progress_bar() as progress:
        report = audit(dataset, config, protocol=protocol, limit=size, frozen=frozen, progress=progress)
    if as_json:
        print_json(report.summary())
    else:
        print(report.sentence, end="\n\n")
        if report.changes:
            print_table(
                ("User", "Time", "First step to change"), ((c.user, c.time, c.step) for c in report.changes)
            )
            print()
        table = control_table(report)
        print_table(table.headers, table.texts())
    raise typer.Exit(0 if report.passed else 1)
