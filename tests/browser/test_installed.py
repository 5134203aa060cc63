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


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_serves_the_dashboard_and_evaluates(source, tmp_path, monkeypatch, page):
    if not shutil.which("uv") or not (CHECKOUT / ".git").exists():
        lacking("needs uv and a git checkout")
    requirement = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        output("uv", "build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
        requirement = next(tmp_path.glob("*.whl"))
    site = tmp_path / "site"
    output("uv", "pip", "install", "--no-deps", "--python", sys.executable, "--target", site, requirement)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert str(site) in output(sys.executable, "-c", "import mobility; print(mobility.__file__)")

    command = [shutil.which("mobility", path=site / "bin")]
    printed = json.loads(output(*command, "evaluate", "demo", "--method", "tool4poi", "--json"))
    assert printed["metrics"]["all"]["n"] == 70
    with dashboard(command=command) as address:
        page.goto(address)
        expect(page.locator(".verdict")).to_contain_text("Truth:")
