"""The guide's commands print what it shows. Three dots stand for anything."""

import re
import shlex
from pathlib import Path

from tests.support.command import run

GUIDE = (Path(__file__).parents[2] / "docs" / "guides" / "own-data.md").read_text("utf-8")


def test_bring_your_own_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1], {})
    steps = re.findall(r"^\$ mobility (.*)\n((?:[^$`].*\n)+)", GUIDE, re.MULTILINE)
    assert len(steps) == 4
    for command, shown in steps:
        done = run(*shlex.split(command))
        printed = " ".join((done.stderr + done.stdout).split())
        for part in shown.split("..."):
            assert " ".join(part.split()) in printed
