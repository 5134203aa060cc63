"""A job's progress is drawn on a timer, whose ticks must not undo a click."""

import threading

from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS, settle, wait_until
from tests.support.endpoint import endpoint, error
from tests.support.pages import button, parameters, use_model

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
        wait_until(self.page, lambda: any(words.encode() in message for message in self.held), repr(words))

    def release(self):
        while self.held:
            self.browser_end.send(self.held.pop(0))
        self.holding = False


def test_a_view_that_is_chosen_just_as_a_job_ends_stays_open(page, serve):
    may_reply, connection = threading.Event(), SlowConnection(page)

    def refuse_when_told(body):
        may_reply.wait(PATIENCE_MS / 1000)
        return error(401, REFUSAL)

    with endpoint(refuse_when_told) as server:
        page.goto(f"{serve(**server.env)}/compare?new=1")
        use_model(page)
        expect(page.get_by_text("tokens, before any reasoning")).to_be_visible()
        settle(page)
        button(page, "Start").click()
        expect(button(page, "Cancel")).to_be_visible()
        settle(page)

        connection.holding = True
        page.get_by_role("radio", name="What is stored?").click()
        connection.wait_for("view=Runs")
        may_reply.set()
        connection.wait_for(REFUSAL)
        connection.release()

        expect(page.get_by_text(REFUSAL).first).to_be_visible()
        settle(page)
        assert parameters(page)["view"] == "Runs"
        expect(page.get_by_role("tab", name="Space")).to_be_visible()
