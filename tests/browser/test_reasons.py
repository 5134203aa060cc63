"""From what a model adds, in Compare, to the claims of one of its reasons, in Explore."""

from playwright.sync_api import expect

from mobility import evaluate, model_contribution
from tests.support.browser import settle
from tests.support.endpoint import calls, endpoint, in_order
from tests.support.pages import button

HOSTILE = "<img src=x onerror=alert()>"


def test_an_unsupported_claim_is_counted_found_and_explained(page, serve):
    reasons = [f"P1 leads {HOSTILE}, and stay_move shows 9473 visits.", "P1 leads.", "P1 leads."]
    script = in_order(*(calls(("answer", {"ranking": ["P1"], "reason": each})) for each in reasons))
    with endpoint(script) as server:
        run = evaluate("demo", "agentmob", model=server.model(), without="fast-path", limit=3, workers=1)
    page.goto(f"{serve()}/compare?runs={run.id}&view=What+the+model+adds")
    expect(page.get_by_text("asked in 3 of 3 cases, and overruled the rules in 0")).to_be_visible()
    expect(page.get_by_text("in 1 (33.3%) claimed what it had not been sent")).to_be_visible()

    button(page, "Prices").click()
    for label in ("Input", "Output"):
        page.get_by_role("spinbutton", name=label, exact=True).fill("10000")
    button(page, "Save").click()
    cost = f"{model_contribution(run).tokens / 100:,.2f}"
    expect(page.get_by_role("cell", name=cost, exact=True)).to_be_visible()
    page.keyboard.press("Escape")
    settle(page)

    page.locator(".results section").filter(has_text="Are its reasons").locator(".cell").last.click()
    expect(page.locator(".listing tbody tr")).to_have_count(1)
    settle(page)
    page.locator(".listing tbody tr").click()
    page.locator(".head").filter(has_text="unsupported claim").click()
    expect(page.locator(".claim.unsupported")).to_have_text(["stay_move", "9473"])
    expect(page.get_by_text("Unsupported: stay_move. This tool had not been called.")).to_be_visible()
    settle(page)
    evidence = page.locator(".source mark")
    expect(evidence).to_be_hidden()
    page.locator(".claim").first.click()
    expect(evidence).to_be_visible()
    expect(page.locator(".reason")).to_contain_text(HOSTILE)
    expect(page.locator(".reason img")).to_have_count(0)
