"""A researcher's own file in Explore."""

import re

from playwright.sync_api import expect

import mobility
from tests.support.browser import choose, settle
from tests.support.endpoint import endpoint
from tests.support.pages import button, enter, in_window, parameters, use_model

USER, TIME = "u16", "2025-05-10T11:44"
CASE = f"dataset=demo&user={USER}&time={TIME}"
MINE = '''
from mobility.methods.agents.agentmob.loop import AgentMob
from mobility.methods.agents.tool import Finding, tool
from mobility.tracing.events import Ranked


def fixed(case, place: int = 3, api_key: str = ""):
    return [place + 0]


class Counted:
    def fit(self, training):
        self.place = int(training.everyone.place[0])

    def rank(self, case):
        yield Ranked("first", (case.last_place,), title="Stay")
        yield Ranked("second", (self.place,), title="Think again")


@tool
def nearby(case, candidates, km: float, words: str = "", hours: list[int] = ()):
    """Look around."""
    return Finding(f"Looked {km} km around for {words!r} at {list(hours)}.")


agent = AgentMob(tools=[*AgentMob.tools, nearby], prompts={"agentmob": "Mine."}, ranker=Counted)
'''


def test_an_edit_shows_on_the_next_run_and_every_kind_of_plug_in_works(serve, page, tmp_path):
    plugin, other, mark = tmp_path / "mine.py", tmp_path / "other.py", tmp_path / "loaded"
    plugin.write_text(MINE)
    other.write_text(f"open({str(mark)!r}, 'w').close()\n\n\ndef stay(case):\n    return [case.last_place]\n")
    stored = mobility.evaluate("demo", f"{other}:stay", limit=1)
    stored.write_predictions(tmp_path / "theirs.jsonl")
    imported = mobility.evaluate_predictions("demo", tmp_path / "theirs.jsonl")
    mark.unlink()
    places = mobility.api.open_timeline("demo").whole().places
    verdict = page.locator(".verdict").first

    def edit(old, new):
        plugin.write_text(MINE.replace(old, new))
        button(page, "Run").click()

    with endpoint() as server:
        address = serve("--plugin", str(plugin), **server.env)
        page.goto(f"{address}/?{CASE}&method=mine.py:fixed")
        expect(verdict).to_contain_text(f"Answer: {places.label(3)}")
        edit("place + 0", "place + 1")
        expect(verdict).to_contain_text(f"Answer: {places.label(4)}")
        for broken, shown in (("place / 0", "ZeroDivisionError"), ("place +", "SyntaxError")):
            edit("place + 0", broken)
            expect(page.get_by_role("alert")).to_contain_text(shown)
            expect(page.get_by_test_id("stCode")).to_contain_text(f"return [{broken}]")
            expect(verdict).not_to_contain_text("Answer")
            in_window(page, page.get_by_role("alert"))
        edit("", "")
        expect(verdict).to_contain_text(f"Answer: {places.label(3)}")

        button(page, "Options").click()
        enter(page, "place", "7")
        enter(page, re.compile("^api.*key$"), "sk-not-in-the-address")
        page.reload()
        expect(verdict).to_contain_text(f"Answer: {places.label(7)}")
        assert parameters(page)["set.place"] == "7" and "sk-" not in page.url

        page.get_by_role("tab", name="Side by side").click()
        choose(page, "Compare with", "mine.py:Counted")
        expect(page.get_by_text("They part at step 1")).to_be_visible()
        page.get_by_role("tab", name="This user's week").click()
        expect(page.get_by_text("visits right")).to_be_visible()

        page.goto(f"{address}/?{CASE}&method=mine.py:agent&without=fast-path&step=2&tab=fork")
        choose(page, "At step 2, mobility_context", "Call nearby")
        button(page, "Fork").click()
        expect(page.get_by_role("alert")).to_contain_text("nearby needs a value for km")
        for label, text in (("km", "2.5"), ("words", "tea"), ("hours", "8, 9")):
            enter(page, label, text)
        button(page, "Fork").click()
        page.locator(".steps .head").filter(has_text="nearby").click()
        expect(page.locator(".current")).to_contain_text("Looked 2.5 km around for 'tea' at [8, 9].")

        use_model(page)
        button(page, "scripted").click()
        button(page, "Edit prompts").click()
        expect(page.get_by_role("textbox", name="agentmob")).to_have_value("Mine.")

    case = stored.cases.iloc[0]
    for run, label in ((stored, "other.py:stay · not loaded"), (imported, "theirs.jsonl · imported")):
        page.goto(f"{address}/?dataset=demo&run={run.id}&user={case.user}&time={case.time:%Y-%m-%dT%H:%M:%S}")
        expect(verdict).to_contain_text("Answer:")
        expect(page.get_by_role("combobox", name="Method")).to_have_value(label)
        expect(page.get_by_text("by rules")).to_have_count(0)
    page.goto(f"{address}/?{CASE}&method={other}:stay")
    expect(page.get_by_role("alert")).to_contain_text("There is no method named")
    button(page, "Run").click()
    settle(page)
    assert not mark.exists()
