"""The manual's examples run, its links lead somewhere, and its references are those of the code."""

import re
import runpy
from pathlib import Path

import pytest

import mobility
from docs.tools import reference
from mobility.methods.registry import methods_in
from tests.support.endpoint import endpoint, says

CHECKOUT = Path(__file__).parents[1]
PAGES = sorted([*CHECKOUT.glob("*.md"), *reference.DOCS.rglob("*.md")])


def examples(page):
    return re.findall(r"```python\n(.*?)```", (CHECKOUT / page).read_text("utf-8"), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def broken_links(page):
    for path, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([^)]+))?\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield path, anchor


def run(source, folder, **names):
    (folder / "example.py").write_text(source, "utf-8")
    return runpy.run_path(str(folder / "example.py"), names)


def test_the_notebook_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(*examples("docs/api.md"), tmp_path)
    assert "findPotential 550 51" in capsys.readouterr().out
    assert (tmp_path / "case.html").exists()


@pytest.mark.slow
def test_the_readmes_agent_is_counted_and_scored(tmp_path):
    (file := tmp_path / "agent.py").write_text(*examples("README.md"), "utf-8")
    with endpoint(lambda body: says(re.findall(r"P\d+", str(body["messages"]))[-1])) as server:
        run = mobility.evaluate("demo", f"{file}:next_place", model=server.model(), limit=10)
    assert run.cases["model_calls"].tolist() == [1] * 10
    assert run.cases["top"].equals(run.cases["last_place"])


def test_the_readmes_figures_are_those_of_the_pages_that_give_their_method():
    figures = set(re.findall(r"\b0\.\d{3}\b", prose(CHECKOUT / "README.md")))
    measured = prose(reference.DOCS / "methods.md") + prose(reference.DOCS / "trained.md")
    assert figures
    assert not [figure for figure in figures if figure not in measured]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    assert not list(broken_links(page))


def test_a_broken_link_is_found(tmp_path):
    (page := tmp_path / "page.md").write_text("# It's here\n[a](#its-here) [b](#there) [c](other.md)")
    assert list(broken_links(page)) == [("", "there"), ("other.md", "")]


def test_the_readme_leads_to_every_page():
    readme = prose(CHECKOUT / "README.md")
    assert not [
        page for page in reference.DOCS.rglob("*.md") if f"({page.relative_to(CHECKOUT)})" not in readme
    ]


@pytest.mark.parametrize("name", reference.PAGES)
def test_a_reference_is_in_step_with_the_code(name):
    assert (reference.DOCS / name).read_text("utf-8") == reference.text_of(name), f"Run: {reference.COMMAND}"


@pytest.mark.slow
def test_the_examples_of_ones_own_method_pass_the_check(tmp_path):
    (file := tmp_path / "mine.py").write_text("\n".join(examples("docs/plugins.md")), "utf-8")
    methods = methods_in(file).values()
    assert len(methods) == 6
    with endpoint() as server:
        for method in methods:
            mobility.check_method(method, model=server.model() if method.model == "required" else None)
