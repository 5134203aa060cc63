"""Each guide's blocks run in order, and its commands print what it shows.

A block that opens with a comment such as `# mine.py` is saved under that name. Any other Python is run. In a
`console` block, three dots stand for anything. A model, where one is named, is a script on loopback.
"""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.command import run
from tests.support.endpoint import endpoint, offered, says, well_behaved

GUIDES = sorted((Path(__file__).parents[1] / "docs" / "guides").glob("*.md"))
BLOCK = re.compile(r"^```(python|toml|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ mobility (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def scripted(body):
    """Asked for plain text, it repeats the last place in the prompt."""
    if offered(body) or "response_format" in body:
        return well_behaved(body)
    return says(" ".join(re.findall(r"P\d+", str(body["messages"]))[-1:]) or "They keep to a routine.")


def missing(shown, printed):
    """The parts of what a guide shows that were not printed, in that order."""
    printed = " ".join(printed.split())
    for part in (" ".join(each.split()) for each in shown.split("...")):
        if part not in printed:
            yield part
        printed = printed.partition(part)[2] if part and part in printed else printed


@pytest.mark.slow
@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_works_from_start_to_finish(guide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, text = {}, guide.read_text("utf-8")
    assert COMMAND.search(text) and re.search(r"!\[.+\]\(.+\.png\)", text)
    with endpoint(scripted) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        for language, block in BLOCK.findall(text):
            if file := re.match(r"# (\w+\.\w+)\n", block):
                Path(file[1]).write_text(block, "utf-8")
            elif language == "python":
                exec(block, names)
            for command, shown in COMMAND.findall(block):
                command, _, output = command.partition(" > ")
                done = run(*shlex.split(command))
                assert bool(done.returncode) == shown.startswith("Error:"), done.stderr
                assert not list(missing(shown, done.stderr + done.stdout)), done.stderr + done.stdout
                if output:
                    Path(output).write_text(done.stdout, "utf-8")


def test_what_was_not_printed_is_found():
    assert list(missing("a b ... d ... c", "a   b\nc d")) == ["c"]
