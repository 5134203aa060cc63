"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import mobility
from mobility.methods.registry import methods_in
from tests.support.endpoint import endpoint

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


def test_links_between_pages_resolve():
    pages = [CHECKOUT / "README.md", *(CHECKOUT / "docs").glob("*.md")]
    links = [
        page.parent / link
        for page in pages
        for link in re.findall(r"\]\(([\w/.-]+)[#)]", page.read_text("utf-8"))
    ]
    assert links
    assert not [link for link in links if not link.exists()]


def test_the_examples_of_ones_own_method_pass_the_check(tmp_path):
    (file := tmp_path / "mine.py").write_text("\n".join(examples("plugins.md")), "utf-8")
    methods = methods_in(file).values()
    assert len(methods) == 6
    with endpoint() as server:
        for method in methods:
            mobility.check_method(method, model=server.model() if method.model == "required" else None)
