"""Each test has its own server and tab. They share one Chromium, which keeps Streamlit's scripts compiled."""

import time
from contextlib import ExitStack
from functools import wraps

import pytest
from playwright.sync_api import Error, Locator, LocatorAssertions, expect

from tests.support.browser import PATIENCE_MS, chromium, dashboard, tab_in, usual_port

THRIFTY_FLAGS = (
    "--process-per-site",
    "--disable-gpu-compositing",
    # No page lives long enough to repay the optimising compilers.
    "--js-flags=--max-optimized-bytecode-size=0 --no-maglev --no-flush-bytecode --single-threaded-gc",
)


def outlasting_stale_copies(method, seconds=30):
    """While it redraws, Streamlit can show an element's old copy beside the new one.

    Playwright waits for an element that is missing, but fails at once on two. Two that stay still fail.
    """

    @wraps(method)
    def patient(*arguments, **options):
        give_up = time.monotonic() + seconds
        while True:
            try:
                return method(*arguments, **options)
            except (Error, AssertionError) as error:
                if "strict mode violation" not in str(error) or time.monotonic() > give_up:
                    raise
            time.sleep(0.1)

    return patient


@pytest.fixture(scope="session")
def patient_locators():
    with pytest.MonkeyPatch.context() as patch:
        for kind in (Locator, LocatorAssertions):
            for name, method in list(vars(kind).items()):
                if callable(method) and not name.startswith("_"):
                    patch.setattr(kind, name, outlasting_stale_copies(method))
        yield


@pytest.fixture(scope="session")
def shared_context(patient_locators):
    """An empty tab keeps alive the process that holds the compiled scripts."""
    expect.set_options(timeout=PATIENCE_MS)
    with chromium(*THRIFTY_FLAGS) as launched:
        context = launched.new_context(viewport={"width": 1280, "height": 720}, color_scheme="light")
        keeper = context.new_page()
        keeper.route("**/*", lambda route: route.fulfill(content_type="text/html", body=""))
        keeper.goto(f"http://127.0.0.1:{usual_port()}")
        yield context


@pytest.fixture
def browser(shared_context):
    """Whatever a test opened or stored in it is gone before the next."""
    [keeper] = shared_context.pages
    yield shared_context.browser
    for context in shared_context.browser.contexts:
        for opened in context.pages[1:] if context is shared_context else [context]:
            opened.close()
    shared_context.clear_cookies()
    shared_context.clear_permissions()
    keeper.evaluate("localStorage.clear()")


@pytest.fixture
def page(browser, shared_context):
    return tab_in(shared_context)


@pytest.fixture
def painted_page(browser, shared_context):
    return tab_in(shared_context, painted=True)


@pytest.fixture
def serve():
    """`serve(NAME="value")` starts a dashboard on the test's workspace, and returns its address.

    Anything before the variables is an option of `mobility app`.
    """
    with ExitStack() as stack:
        yield lambda *options, **env: stack.enter_context(dashboard(env, options=options))
