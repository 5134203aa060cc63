"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import mobility
from mobility.methods.agents.all_tools import EVIDENCE_TOOLS
from mobility.methods.registry import METHODS, Method

CHECKOUT = Path(__file__).parents[1]
CASE = ("demo", "u16", "2025-05-10T11:44")


def examples(page):
    return re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs" / page).read_text("utf-8"), re.DOTALL)


def run(source, folder, **names):
    (folder / "example.py").write_text(source, "utf-8")
    return runpy.run_path(str(folder / "example.py"), names)


def test_the_notebook_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(*examples("api.md"), tmp_path)
    assert "findPotential 550 51" in capsys.readouterr().out
    assert (tmp_path / "case.html").exists()


def test_a_new_tool_joins_the_loop_and_the_score(tmp_path, monkeypatch):
    before = mobility.predict(*CASE, "agentmob").scene.steps[-2].event.scores
    added = run(examples("architecture.md")[0], tmp_path)["popularity"]
    monkeypatch.setattr("mobility.methods.agents.agentmob.loop.EVIDENCE_TOOLS", (*EVIDENCE_TOOLS, added))
    prediction = mobility.predict(*CASE, "agentmob")
    assert prediction.summary()["steps"][-1]["result"].startswith("The busiest is ")
    assert prediction.scene.steps[-2].event.scores[0] > before[0]


def test_a_new_method_can_be_evaluated_and_audited(tmp_path, monkeypatch):
    _, source, entry = examples("architecture.md")
    monkeypatch.setitem(METHODS, "crowd", run(f"{source}\nentry = {entry}", tmp_path, Method=Method)["entry"])
    assert mobility.evaluate("demo", "crowd").metrics["all"]["acc@10"] > 0
    assert mobility.audit("demo", "crowd").passed


def test_links_between_pages_resolve():
    pages = [CHECKOUT / "README.md", *(CHECKOUT / "docs").glob("*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\(([\w/.-]+)[#)]", page.read_text("utf-8"))
    ]
    assert links
    assert not [link for link in links if not link.exists()]
