"""A seeded walk of clicks, reloads and Backs over every page: an address always shows the same view."""

import os
import random
import re

from mobility.api import open_timeline
from mobility.core.progress import silent
from mobility.datasets.importing import import_dataset
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.suites import with_baselines
from mobility.methods.options import configure
from tests.support.browser import settle
from tests.support.diaries import diary

SEED = int(os.environ.get("MOBILITY_WALK_SEED", "1"))
MOVES_A_PAGE = int(os.environ.get("MOBILITY_WALK_MOVES", "5"))
PAGES = ("Explore", "Compare", "Case studies", "Data")
# Whatever chooses a view. Nothing here starts, stores or deletes anything.
CHOICES = (
    "[role=tab][aria-selected=false]",
    "[data-testid=stSelectbox] input",
    "[role=radio][aria-checked=false]",
    "label:has(input[role=switch]:enabled)",
    "button[data-step], td [data-place], [data-link]",
    "[class*=-visit] button:enabled, [class*=-step] button:enabled, .st-key-case-list button",
)
DRAFTS = re.compile("At step|Continue with|Method to audit")  # inputs of a form that has yet to be sent
_VIEW = """(main) => {
  const all = (selector) => [...main.querySelectorAll(selector)]
  const panels = all("*").flatMap((node) => [...(node.shadowRoot?.querySelectorAll(".ml") ?? [])])
  return [
    ...all("[data-testid=stMarkdownContainer], [data-testid=stCaptionContainer], [data-testid=stText]")
      .filter((node) => !node.closest("button")).map((node) => node.textContent),
    ...all("input").map((box) => `${box.ariaLabel}: ${box.type === "checkbox" ? box.checked : box.value}`),
    ...all("[aria-selected=true], [aria-checked=true]").map((node) => `chosen: ${node.textContent}`),
    ...panels.map((panel) => panel.innerHTML),
  ]
}"""


def view_of(page):
    """What is on the page, once it and its address have stopped changing."""
    before = None
    while True:
        settle(page)
        main = page.get_by_test_id("stMain")
        busy = main.locator(
            "[data-testid=stSkeleton], [data-testid=stProgress], [class*=st-key-cancel]"
        ).count()
        now = (page.url, main.evaluate(_VIEW))
        if now == before and now[1] and not busy:
            return now
        before = now


def click_something(page, rng):
    main = page.get_by_test_id("stMain")
    kinds = [found for kind in CHOICES if (found := main.locator(kind).filter(visible=True)).count()]
    target = (kind := rng.choice(kinds)).nth(rng.randrange(kind.count()))
    name = target.get_attribute("aria-label") or target.inner_text()
    if DRAFTS.search(name):
        return click_something(page, rng)
    is_a_list = target.get_attribute("role") == "combobox"
    target.click()
    if is_a_list:
        others = page.get_by_role("option", selected=False)
        page.get_by_role("option").first.wait_for()
        option = (
            others.nth(rng.randrange(min(others.count(), 4)))
            if others.count()
            else page.get_by_role("option")
        )
        name += f": {option.inner_text()}"
        option.click()
    return name


def test_an_address_always_reopens_the_same_view(page, serve, tmp_path):
    import_dataset(diary(tmp_path), "mine")
    for name in ("demo", "mine"):
        agents = [configure(method) for method in ("tool4poi", "agentmob")]
        with_baselines(Plan.of(open_timeline(name), limit=40), agents, None, silent)
    rng, story = random.Random(SEED), []
    page.goto(serve())
    url, view = view_of(page)
    seen, history = {url: view}, [url]

    def arrive(how):
        url, view = view_of(page)
        story.append(f"{how} -> {url}")
        assert seen.setdefault(url, view) == view, "\n".join(story)
        return url

    for name in (*PAGES[1:], PAGES[0]):
        moves = ["back", "reload", *["click"] * (MOVES_A_PAGE - 2)]
        for move in ("click", *rng.sample(moves, len(moves)), "leave", "back", "leave"):
            if move == "reload":
                page.reload()
            elif move == "back" and len(history) > 1:
                page.go_back()
                history.pop()
            elif move != "back":
                if move == "leave":
                    page.get_by_role("link", name=name, exact=True).click()
                how = name if move == "leave" else click_something(page, rng)
                if (url := arrive(how)) != history[-1]:
                    history.append(url)
                continue
            assert arrive(move) == history[-1], "\n".join(story)
    assert {url.partition("?")[0].rpartition("/")[2] for url in seen} == {"", "compare", "studies", "data"}
