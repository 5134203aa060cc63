"""Choosing a model in the dashboard, and looking at what goes to it."""

import json

from playwright.sync_api import expect

from tests.support.browser import choose, settle, tab_in
from tests.support.endpoint import endpoint, in_order, says, well_behaved
from tests.support.pages import enter, map_layers

ENVIRONMENT_KEY, TYPED_KEY = "sk-environment-0123456789", "sk-typed-9876543210"
HOSTILE = "![x](http://127.0.0.1:9/x) </script><img src=x onerror=alert(1)>"


def press(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()
    settle(page)


def test_a_model_is_chosen_previewed_run_and_inspected_and_keys_stay_where_they_belong(page, serve, home):
    script = in_order(well_behaved, well_behaved, says(f"<think>Hmm.</think>{HOSTILE}"))
    with endpoint() as environment, endpoint(script) as typed:
        address = serve(OPENAI_API_KEY=ENVIRONMENT_KEY, **environment.env)
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(f"{address}/?method=llm-mob&model=scripted&endpoint={typed.url}")
        press(page, "Choose a model")
        enter(page, "Model name", "scripted")
        choose(page, "Endpoint", "Another address")
        enter(page, "Address", typed.url)
        press(page, "Test connection")
        expect(page.get_by_text("with native tool calls")).to_be_visible()
        enter(page, "Key", TYPED_KEY)
        press(page, "Test connection")
        assert [each["authorization"] for each in typed.headers] == ["Bearer none", f"Bearer {TYPED_KEY}"]

        press(page, "Edit prompts")
        page.get_by_role("tab", name="llm-mob", exact=True).click()
        page.get_by_role("textbox", name="llm-mob").fill("Guess quickly.")
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(0)
        settle(page)
        press(page, "scripted")
        press(page, "Edit prompts")
        expect(page.get_by_role("textbox", name="llm-mob")).to_have_value("Guess quickly.")
        enter(page, "Variant name", "terse")
        press(page, "Save and use")
        press(page, "Prompt and reply", "tab")
        expect(page.get_by_text("Nothing has been sent")).to_be_visible()
        previewed = page.get_by_test_id("stCode").first.inner_text()
        assert "Guess quickly." in previewed and len(typed.requests) == 2

        page.get_by_role("button", name="Run", exact=True).click()
        expect(page.get_by_text("Asked again.")).to_be_visible()
        expect(page.get_by_test_id("stCode").filter(has_text=HOSTILE).first).to_be_visible()
        expect(page.get_by_text("prompt tokens").first).to_be_visible()
        expect(page.locator(".handles .name").first).to_contain_text("P1 ")
        assert '"t": "P1' in map_layers(page)
        assert all(message["content"] in previewed for message in typed.requests[2]["messages"])

        press(page, "Data", "link")
        press(page, "Explore", "link")
        choose(page, "Method", "llm-direct")
        press(page, "scripted")
        expect(page.get_by_role("textbox", name="Key", exact=True)).to_have_value(TYPED_KEY)
        choose(page, "Endpoint", "From the environment")
        press(page, "Test connection")
        expect(page.get_by_text("with native tool calls")).to_be_visible()
        assert [each["authorization"] for each in environment.headers] == [f"Bearer {ENVIRONMENT_KEY}"]

        other = tab_in(page.context)
        other.goto(page.url)
        expect(other.get_by_role("button", name="Choose a model")).to_be_visible()

    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    seen = json.dumps([page.url, fetched, typed.requests]).encode() + stored
    assert TYPED_KEY.encode() not in seen and ENVIRONMENT_KEY.encode() not in seen
    assert not any(url.endswith("/x") for url in fetched)
