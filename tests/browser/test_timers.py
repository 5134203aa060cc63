"""A job's progress is drawn on a timer, whose ticks must not undo a click."""

import threading
import time

from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS, settle
from tests.support.endpoint import endpoint, error
from tests.support.pages import button, enter, parameters, use_model

REFUSAL = "That key is not one of ours"


class SlowConnection:
    """A page's connection to the dashboard, on which the server's messages can be held back."""

    def __init__(self, page):
        self.page, self.holding, self.held = page, False, []
        page.route_web_socket("**/_stcore/stream", self._connect)

    def _connect(self, browser_end):
        self.browser_end = browser_end
        browser_end.connect_to_server().on_message(self._from_server)

    def _from_server(self, message):
        if self.holding:
            self.held.append(message)
        else:
            self.browser_end.send(message)

    def wait_for(self, words):
        """Wait until the server has sent these words."""
        give_up = time.monotonic() + PATIENCE_MS / 1000
        while not any(words.encode() in message for message in self.held):
            assert time.monotonic() < give_up, f"the server never sent {words!r}"
            self.page.wait_for_timeout(50)

    def release(self):
        while self.held:
            self.browser_end.send(self.held.pop(0))
        self.holding = False


def test_a_view_that_is_chosen_just_as_a_job_ends_stays_open(page, serve):
    may_reply = threading.Semaphore(0)

    def refuse_when_told(body):
        may_reply.acquire(timeout=PATIENCE_MS / 1000)
        return error(401, REFUSAL)

    def click_as_the_job_ends(control, new_address):
        expect(button(page, "Cancel")).to_be_visible()
        settle(page)
        connection.holding = True
        control.click()
        connection.wait_for(new_address)
        may_reply.release()
        connection.wait_for(REFUSAL)
        connection.release()
        expect(page.get_by_text(REFUSAL).first).to_be_visible()
        settle(page)

    connection = SlowConnection(page)
    with endpoint(refuse_when_told) as server:
        home = serve(**server.env)
        page.goto(home)
        use_model(page)
        settle(page)
        button(page, "Run").click()
        click_as_the_job_ends(prompt := page.get_by_role("tab", name="Prompt and reply"), "tab=prompt")
        assert parameters(page)["tab"] == "prompt"
        expect(prompt).to_have_attribute("aria-selected", "true")

        page.goto(f"{home}/compare?new=1")
        use_model(page)
        enter(page, "Limit", "1")
        button(page, "Start").click()
        click_as_the_job_ends(page.get_by_role("radio", name="What is stored?"), "view=Runs")
        assert parameters(page)["view"] == "Runs"
        expect(page.get_by_role("tab", name="Space")).to_be_visible()
