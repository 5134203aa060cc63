"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import codecs
import gc
import io
import sys
from collections.abc import Callable
from copy import copy
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from mobility.cli import app, data, evaluate, predict, runs
from mobility.cli.options import expanded
from mobility.core.errors import MobilityError
from mobility.core.spelling import as_flag, spelled

COMMANDS: dict[str, Callable[..., None]] = {
    "app": app.app_command,
    "import": data.import_command,
    "fetch": data.fetch_command,
    "datasets": data.datasets_command,
    "predict": predict.predict_command,
    "evaluate": evaluate.evaluate_command,
    "cases": evaluate.cases_command,
    "experiment": evaluate.experiment_command,
    "compare": runs.compare_command,
    "try": evaluate.try_command,
    "failures": runs.failures_command,
    "runs": runs.runs_command,
    "export-runs": runs.export_runs_command,
    "import-runs": runs.import_runs_command,
    "audit": evaluate.audit_command,
    "describe": data.describe_command,
    "export": predict.export_command,
    "space": app.space_command,
}


class Command(TyperCommand):
    """Refuses an option that was given two values, where the parser would keep the last without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # A twin whose options may all repeat reads the line first, so that every spelling is understood.
        twin = copy(self)
        twin.params = [copy(each) for each in self.params]
        single = [each for each in twin.params if isinstance(each, TyperOption) and not each.multiple]
        for option in single:
            option.multiple = True
        given = twin.make_parser(ctx).parse_args(list(args))[0]
        for option in single:
            if len(values := list(dict.fromkeys(given.get(option.name or "", ())))) > 1:
                raise MobilityError(_conflict(option, values))
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with spelled(as_flag):
            return super().invoke(ctx)


def _conflict(option: TyperOption, values: list[object]) -> str:
    name = option.opts[0]
    if option.secondary_opts:
        return f"{name} and {option.secondary_opts[0]} were both given. Keep one."
    remedy = "Run one command for each." if name in ("--method", "--model") else "Keep one."
    return f"{name} was given as {' and as '.join(map(repr, values))}, and takes one value. {remedy}"


def _spelled_out(error: UnicodeError) -> tuple[str, int]:
    """What the output's encoding lacks is written as an escape, and our own arrow as "->"."""
    escaped, end = codecs.backslashreplace_errors(error)
    return str(escaped).replace(r"\u2192", "->"), end


def build(chosen: str | None = None) -> typer.Typer:
    """The parser. If a command is `chosen`, the others are only listed, which saves their imports."""
    parser = typer.Typer(
        help="Agents that predict where a person goes next. With no command, opens the dashboard.",
        add_completion=False,
        pretty_exceptions_enable=False,  # they print local variables, which can hold a key
        rich_markup_mode=None,
    )
    for name, command in COMMANDS.items():
        if chosen in (None, name):
            parser.command(name, cls=Command)(expanded(command))
        else:
            parser.command(name, help=command.__doc__)(lambda: None)
    return parser


def run(arguments: list[str]) -> None:
    """Run a command. It ends by raising `SystemExit`."""
    try:
        build(arguments[0])(arguments, prog_name="mobility")
    except MobilityError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)


def main() -> None:
    """The program `mobility`."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it has the locale's encoding
        codecs.register_error("mobility", _spelled_out)
        sys.stdout.reconfigure(errors="mobility")
    # By default the collector takes a tenth of a command's time, going over the modules that it has loaded.
    gc.set_threshold(50_000)
    try:
        run(sys.argv[1:] or ["app"])
    finally:
        gc.freeze()  # or it would go over them all again as Python ends
