"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import sys
from importlib import import_module

import typer

from mobility.errors import MobilityError

# Each command is the function `command` in the module of this package named beside it.
COMMANDS = {
    "app": "app",
    "import": "import_data",
    "fetch": "fetch",
    "datasets": "datasets",
    "predict": "predict",
    "evaluate": "evaluate",
    "compare": "compare",
    "runs": "runs",
    "audit": "audit",
    "describe": "describe",
    "export": "export",
}


def build() -> typer.Typer:
    app = typer.Typer(
        help="Agents that predict where a person goes next. With no command, opens the dashboard.",
        add_completion=False,
        pretty_exceptions_enable=False,  # they print local variables, which can hold a key
        rich_markup_mode=None,
    )
    for name, module in COMMANDS.items():
        app.command(name)(import_module(f"{__name__}.{module}").command)
    return app


def main() -> None:
    try:
        build()(sys.argv[1:] or ["app"], prog_name="mobility")
    except MobilityError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
