"""Reading what a page shows, downloading from it, and opening an export with no network."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from tests.support.browser import new_tab, settle


def button(within, name):
    """By its words, less a popover's icon. Streamlit draws a second, hidden one where there is help."""
    named = re.compile(rf"^{re.escape(name)}( expand_\w+)?$")
    return within.get_by_role("button", name=named).filter(visible=True).first


def download(page, name, folder):
    with page.expect_download() as started:
        button(page, name).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def watch(page):
    """Lists in `page.incidents` each dialog, uncaught error, and request for the hostile names' image."""
    page.incidents = []
    page.on("dialog", lambda dialog: (page.incidents.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: page.incidents.append(str(error)))
    page.on("request", lambda request: request.url.endswith("/x") and page.incidents.append(request.url))
    return page


def open_offline(browser, file):
    """Any request but for the file is aborted, and is an incident. So is anything that its policy refused."""
    page = watch(new_tab(browser))

    def abort(route):
        page.incidents.append(route.request.url)
        route.abort()

    page.route(lambda url: url != file.as_uri(), abort)
    page.on("console", lambda message: page.incidents.append(message.text))
    page.goto(file.as_uri())
    return page


def map_layers(page):
    """The data that the first deck.gl map was given, as text."""
    rows = page.get_by_test_id("stDeckGlJsonChart").first.evaluate(
        """(node) => {
            // A node's own fiber may be the one before last, so look down from React's current root.
            let root = node[Object.keys(node).find((key) => key.startsWith("__reactFiber"))]
            while (root.return) root = root.return
            const find = (fiber, json) => {
                for (; fiber; fiber = fiber.sibling) {
                    const held = fiber.memoizedProps?.element?.json ?? json
                    const found = fiber.stateNode === node ? held : find(fiber.child, held)
                    if (found) return found
                }
            }
            return find(root.stateNode.current)
        }"""
    )
    return json.dumps(json.loads(rows)["layers"], ensure_ascii=False)


def parameters(page):
    return dict(parse_qsl(urlsplit(page.url).query, keep_blank_values=True))


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    settle(page)


def use_model(page, key=None):
    """Choose the scripted model under Controller."""
    page.get_by_role("button", name="Rules", exact=True).click()
    page.get_by_role("radio", name="Model").click()
    enter(page, "Model name", "scripted")
    if key:
        enter(page, "Key", key)
    page.keyboard.press("Escape")


def in_window(page, *parts):
    """Each part can be seen whole without scrolling."""
    for part in parts:
        expect(page.locator(part) if isinstance(part, str) else part).to_be_in_viewport(ratio=0.99)
