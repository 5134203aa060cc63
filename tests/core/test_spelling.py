import ast
import re
from pathlib import Path

import pytest
import typer

import mobility
from mobility import cli
from mobility.core.jobs import Job
from mobility.core.spelling import as_flag, option, spelled
from mobility.datasets.options import ImportOptions
from mobility.ui.data.form import as_control
from tests.support.command import refusal
from tests.support.imports import SMALL, refused, write

PACKAGE = Path(mobility.__file__).parent
COMMANDS = typer.main.get_command(cli.build()).commands
FLAGS = {flag for command in COMMANDS.values() for each in command.params for flag in each.opts}
LIBRARY = [path for path in PACKAGE.rglob("*.py") if path.relative_to(PACKAGE).parts[0] not in ("cli", "ui")]


def nodes():
    return [(path, node) for path in LIBRARY for node in ast.walk(ast.parse(path.read_text("utf-8")))]


@pytest.mark.slow
def test_no_library_source_spells_a_flag_and_every_option_that_it_names_is_one():
    spelt, named = [], set()
    for path, node in nodes():
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            spelt += [(path.name, flag) for flag in FLAGS.intersection(re.findall(r"--[a-z-]+", node.value))]
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "option":
            named |= {as_flag(each.value, None) for each in node.args[:1] if isinstance(each, ast.Constant)}
    assert not spelt, "Use mobility.core.spelling.option"
    assert "--polygons" in named <= FLAGS


@pytest.mark.parametrize("command", ["import", "fetch"])
def test_a_command_takes_every_import_option(command):
    flags = {flag for each in COMMANDS[command].params for flag in each.opts}
    assert {as_flag(name, None) for name in ImportOptions.model_fields} <= flags


def test_one_mistake_in_each_callers_words(tmp_path):
    path = write(tmp_path, "a.csv", SMALL.replace("time", "Wann"))
    assert "give columns={'time': 'HEADER'}." in refused(path)
    assert "give --column time=HEADER." in refusal("import", path, "--name", "a")
    with spelled(as_control):
        job = Job("trial", "Preview", lambda job: mobility.import_dataset(path, "a"))
    assert job.wait(30) and "give “Time”." in job.error
    assert option("grid") == "grid="


def test_values():
    assert [option("replace", True), option("tz", "UTC")] == ["replace=True", "tz='UTC'"]
    assert [as_flag("replace", True), as_flag("min_visits", 10)] == ["--replace", "--min-visits 10"]
    assert as_flag("columns", {"lat": "Y pos", "lon": "X"}) == '--column lat="Y pos" --column lon=X'
