"""Timing a page from inside Chromium: from a click, or a server's start, until nothing more is drawn."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page

from tests.support.browser import free_port, new_tab, serving

CLICKS = 9
# Reading a pixel back makes the browser finish the frame, so `drawnAt` is when the map was really painted.
_WATCH = """
window.drawnAt = window.changedAt = 0
let waiting = false
for (const name of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced"]) {
  const draw = WebGL2RenderingContext.prototype[name]
  WebGL2RenderingContext.prototype[name] = function (...args) {
    if (!waiting) queueMicrotask(() => {
      this.readPixels(0, 0, 1, 1, this.RGBA, this.UNSIGNED_BYTE, new Uint8Array(4))
      window.drawnAt = performance.now()
      waiting = false
    })
    waiting = true
    return draw.apply(this, args)
  }
}
new MutationObserver((changes) => {
  const inPage = ({ target }) => (target.parentElement || target).closest?.("[data-testid=stMain]")
  if (changes.some(inPage)) window.changedAt = performance.now()
}).observe(document, { subtree: true, childList: true, characterData: true })
const attach = Element.prototype.attachShadow
Element.prototype.attachShadow = function (options) {
  const root = attach.call(this, options)  // panels are drawn inside these, unseen by the observer above
  const changed = () => (window.changedAt = performance.now())
  new MutationObserver(changed).observe(root, { subtree: true, childList: true })
  return root
}
window.finishedAt = async (since, needsMap) => {
  for (;;) {
    await new Promise((resume) => setTimeout(resume, 100))
    const last = Math.max(window.drawnAt, window.changedAt)
    const idle = document.querySelector("[data-test-script-state=notRunning]")
    if (idle && (needsMap ? window.drawnAt : last) > since && performance.now() - last > 900) return last
    if (performance.now() - since > 45000) throw new Error("The page never finished drawing.")
  }
}
"""
_CLICK = """async (element, needsMap) => {
  const start = performance.now()
  element.click()
  return (await finishedAt(start, needsMap) - start) / 1000
}"""


@contextmanager
def bare_page() -> Iterator[str]:
    port = free_port()
    flags = ("--server.address=127.0.0.1", "--server.headless=true", "--browser.gatherUsageStats=false")
    script = str(Path(__file__).with_name("bare_page.py"))
    with serving([sys.executable, "-m", "streamlit", "run", script, f"--server.port={port}", *flags], port):
        yield f"http://127.0.0.1:{port}"


def watched_tab(browser: Browser) -> Page:
    page = new_tab(browser, painted=True)
    page.add_init_script(_WATCH)
    return page


def load(page: Page, address: str, *, needs_map: bool = True, since: float | None = None) -> float:
    """Seconds until the page has finished drawing, from now or from the earlier `since`."""
    since = since or time.time()
    page.goto(address)
    script = "async (needsMap) => performance.timeOrigin + await finishedAt(0, needsMap)"
    return page.evaluate(script, needs_map) / 1000 - since


def click(button: Locator, *, needs_map: bool = True) -> float:
    return button.evaluate(_CLICK, needs_map)
