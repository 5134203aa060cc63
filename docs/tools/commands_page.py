"""The command reference, from what `--help` prints."""

import inspect
import re
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from typer.main import get_command

from docs.tools.markdown import table
from mobility.cli import build

INTRODUCTION = """\
# Command reference

`mobility COMMAND --help` prints the same. [Scripts and notebooks](api.md) says what holds for every
command, and the [glossary](glossary.md) has the terms."""

# Each of these options heads a group: all that exactly the same commands take. A group is listed once.
GROUPS = {
    "--reader": "Import options",
    "--protocol": "Case options",
    "--without": "Method options",
    "--model": "Model options",
}
PLACEHOLDERS = {"int": "N", "float": "NUMBER", "Path": "PATH"}

Row = tuple[str, str]  # how it is written, and what it means


def page() -> Iterator[str]:
    """The page's paragraphs."""
    app = build()
    commands = get_command(app).commands
    signatures = {each.name: inspect.signature(each.callback).parameters for each in app.registered_commands}
    rows = {
        name: [_row(each, signatures[name][each.name].annotation) for each in command.params]
        for name, command in commands.items()
    }
    takers = {row: [name for name in rows if row in rows[name]] for listed in rows.values() for row in listed}
    groups = {
        title: next(names for row, names in takers.items() if row[0].startswith(f"`{option} "))
        for option, title in GROUPS.items()
    }

    yield INTRODUCTION
    yield ", ".join(f"[`{name}`](#{name})" for name in commands)
    for name, command in commands.items():
        yield f"## {name}"
        needed = [_written(each, signatures[name][each.name].annotation) for each in _in_usage(command)]
        usage = re.sub(r"-\w / ", "", " ".join(["mobility", name, *needed]))
        yield f"```sh\n{usage}\n```"
        yield " ".join(command.help.split())
        own = [row for row in dict.fromkeys(rows[name]) if takers[row] not in groups.values()]
        yield table(("Argument", "Meaning"), own)
        if shared := [title for title, names in groups.items() if name in names]:
            links = (f"[{title.lower()}](#{title.lower().replace(' ', '-')})" for title in shared)
            yield f"Also: {', '.join(links)}."
    for title, names in groups.items():
        yield f"## {title}"
        yield f"For {', '.join(f'`{name}`' for name in names)}."
        yield table(("Option", "Meaning"), [row for row in takers if takers[row] == names])


def _in_usage(command: Any) -> list[Any]:
    return [each for each in command.params if each.required or each.param_type_name == "argument"]


def _row(parameter: Any, annotation: Any) -> Row:
    default = (
        f" Default: {parameter.default}." if isinstance(parameter.default, str) and parameter.default else ""
    )
    return f"`{_written(parameter, annotation)}`", f"{parameter.help}{default}"


def _written(parameter: Any, annotation: Any) -> str:
    if parameter.param_type_name == "argument":
        name = (parameter.metavar or parameter.name.upper()).strip("[]")
        return name if parameter.required else f"[{name}]"
    names = " / ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {parameter.metavar or _placeholder(annotation)}"


def _placeholder(annotation: Any) -> str:
    """From the annotation, since the parser's own names for types change between its versions."""
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    if inner := get_args(annotation):
        return _placeholder(inner[0])
    return PLACEHOLDERS.get(annotation.__name__, "TEXT")
