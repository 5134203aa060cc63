"""The package as users get it: built, installed away from the checkout, and run from another folder."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import dashboard
from tests.support.needs import lacking

CHECKOUT = Path(__file__).parents[2]


def output(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True, **options
    ).stdout


def installed(source, folder, monkeypatch):
    """The command of a copy in `folder`, which becomes the working directory."""
    if not shutil.which("uv") or not (CHECKOUT / ".git").exists():
        lacking("needs uv and a git checkout")
    requirement = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        output("uv", "build", "--wheel", "--out-dir", folder, CHECKOUT)
        requirement = next(folder.glob("*.whl"))
    site = folder / "site-packages"
    output("uv", "pip", "install", "--no-deps", "--python", sys.executable, "--target", site, requirement)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert str(site) in output(sys.executable, "-c", "import mobility; print(mobility.__file__)")
    return [shutil.which("mobility", path=site / "bin")]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_serves_the_dashboard_and_evaluates(source, tmp_path, monkeypatch, page):
    command = installed(source, tmp_path, monkeypatch)
    printed = json.loads(output(*command, "evaluate", "demo", "--method", "tool4poi", "--json"))
    assert printed["metrics"]["all"]["n"] == 70
    with dashboard(command=command) as address:
        page.goto(address)
        expect(page.locator(".verdict")).to_contain_text("Truth:")


@pytest.mark.slow
def test_the_examples_run_from_a_wheel_with_two_workers(tmp_path, monkeypatch):
    command = installed("wheel", tmp_path, monkeypatch)
    shutil.copytree(CHECKOUT / "examples", "examples")
    methods = ("recent_habit.py:recent_habit", "sklearn_ranker.py:Ranker", "agentmob_crowd.py:agent")
    for method in methods:
        options = ("--protocol", "chronological", "--limit", 200, "--workers", 2)
        printed = json.loads(
            output(*command, "evaluate", "demo", "--method", f"examples/{method}", *options, "--json")
        )
        assert (printed["answered"], printed["method"]) == (200, method)
        assert printed["metrics"]["all"]["acc@1"] > 0.3

    cells = json.loads(Path("examples/tutorial.ipynb").read_bytes())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    assert "workers=2" in "".join(code)
    # Fed to the interpreter, the cells have no file, just as in a notebook.
    output(sys.executable, "-", input="\n".join(code), encoding="utf-8")
