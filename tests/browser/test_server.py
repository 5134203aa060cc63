"""The dashboard under another host's name, as a hub's proxy serves it."""

from playwright.sync_api import expect

from tests.support.browser import CHROMIUM_FLAGS, dashboard
from tests.support.needs import chromium_path

HUB = "--host-resolver-rules=MAP hub.test 127.0.0.1, MAP other.test 127.0.0.1, MAP * ~NOTFOUND"


def test_only_the_hosts_that_were_allowed_get_the_dashboard(browser):
    flags = [flag for flag in CHROMIUM_FLAGS if "host-resolver" not in flag]
    with (
        dashboard(options=["--allow-host", "hub.test"]) as address,
        browser.browser_type.launch(executable_path=chromium_path(), args=[*flags, HUB]) as resolving,
    ):
        page = resolving.new_page()
        page.goto(address.replace("127.0.0.1", "hub.test"))
        expect(page.locator(".verdict")).to_contain_text("Truth")
        with page.expect_console_message(
            lambda message: "WebSocket" in message.text and "403" in message.text
        ):
            page.goto(address.replace("127.0.0.1", "other.test"))
        expect(page.locator(".verdict")).to_have_count(0)
