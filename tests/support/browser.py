"""A real dashboard server and a real Chromium that can reach nothing but loopback."""

import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from functools import cache

from playwright.sync_api import expect, sync_playwright

from tests.support.command import COMMAND
from tests.support.needs import chromium_path

# Only a failing test waits this long. Some pages wait for a whole evaluation, on cores that others share.
PATIENCE_MS = int(os.environ.get("MOBILITY_TEST_PATIENCE_MS", "240000"))
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    # Even when headless, each window would load the browser's own toolbar as a web page. This flag replaces
    # Playwright's of the same name, so the last line repeats what matters of that.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,"
    "InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI,"
    "HttpsUpgrades,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch",
]
# A pattern is matched by Playwright's driver. With a function, every request would wait for Python.
_BEYOND_LOOPBACK = re.compile(r"^https?://(?!127\.0\.0\.1(:\d+)?/)")
# Compiling a map's shaders costs as much as the rest of a page's load, so they are emptied too.
_NO_PAINT = r"""{
  const gl = WebGL2RenderingContext.prototype, { shaderSource } = gl
  for (const name of ["clear", "drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced"])
    gl[name] = () => {}
  gl.shaderSource = function (shader) {
    const placesPoints = this.getShaderParameter(shader, this.SHADER_TYPE) === this.VERTEX_SHADER
    const body = placesPoints ? "gl_Position = vec4(0);" : ""
    shaderSource.call(this, shader, `#version 300 es\nvoid main() { ${body} }`)
  }
}"""
# A spinner redraws the window 60 times a second, for as long as a test waits.
_NO_MOTION = """{
  const sheet = new CSSStyleSheet()
  sheet.replaceSync("*, ::before, ::after { animation-duration: 0s !important; transition: none !important }")
  document.adoptedStyleSheets.push(sheet)
}"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@cache
def usual_port():
    """A browser's cache knows a script by its address, so one process's servers take turns at one port."""
    return free_port()


def is_served(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until_served(port, is_alive):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not is_served(port):
        assert is_alive() and time.monotonic() < deadline, "the server did not start"
        time.sleep(0.02)


@contextmanager
def serving(command, port, env=None, cwd=None):
    """Run a server until the block ends. Yields its process once it accepts connections."""
    process = subprocess.Popen(command, env={**os.environ, **(env or {})}, cwd=cwd, stdout=subprocess.DEVNULL)
    try:
        wait_until_served(port, lambda: process.poll() is None)
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def dashboard(env=None, command=COMMAND, cwd=None, options=()):
    """Yields the address of a new dashboard."""
    port = free_port() if is_served(usual_port()) else usual_port()
    with serving([*command, "app", "--port", str(port), "--no-browser", *map(str, options)], port, env, cwd):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def chromium(*flags):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path(), args=[*CHROMIUM_FLAGS, *flags])


def tab_in(context, painted=False):
    """A page that lists in `page.outside_requests` each request beyond loopback, which Chromium then fails.

    Unless `painted`, nothing is animated, and maps get their data and draw nothing: both are slow with no
    graphics card.
    """
    page = context.new_page()
    page.set_default_timeout(PATIENCE_MS)
    page.outside_requests = []
    page.on(
        "request", lambda sent: _BEYOND_LOOPBACK.match(sent.url) and page.outside_requests.append(sent.url)
    )
    if not painted:
        page.add_init_script(_NO_PAINT + _NO_MOTION)
    return page


def new_tab(browser, width=1280, height=720, scheme="light", painted=False):
    """Such a page as a newcomer has it: it shares nothing with another, and caches nothing."""
    page = tab_in(
        browser.new_context(viewport={"width": width, "height": height}, color_scheme=scheme), painted
    )
    page.route(_BEYOND_LOOPBACK, lambda route: route.abort())  # any route turns the cache off
    return page


def settle(page):
    """Wait until Streamlit has finished drawing, and check that it drew no exception."""
    app = page.get_by_test_id("stApp")
    for _ in range(2):
        page.wait_for_timeout(200)
        expect(app).to_have_attribute("data-test-script-state", "notRunning", timeout=PATIENCE_MS)
    expect(page.get_by_test_id("stException")).to_have_count(0)


def wait_until(page, has_happened, what):
    """Wait for something that the page does not show. Playwright handles the page's events meanwhile."""
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not has_happened():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        page.wait_for_timeout(50)


def choose(page, label, option):
    """Pick from a select box by typing."""
    box = page.get_by_test_id("stSelectbox").filter(has=page.get_by_text(label, exact=True)).locator("input")
    box.first.click()
    box.first.fill(option)
    page.get_by_role("option").filter(has_text=option).first.click()
    settle(page)
