"""The dashboard's pages, run in this process with no browser."""

import html
import json
import re
from urllib.parse import parse_qsl

import streamlit as st
from streamlit.testing.v1 import AppTest

from mobility.ui.widgets import jobs

_SCRIPT = """
from mobility.ui import confirming
from mobility.ui.{name}.page import {name}_page
from mobility.ui.widgets import errors_shown

with errors_shown():
    {name}_page()
confirming.draw()
"""


class Page:
    """`Page("explore", dataset="demo")` draws that page at that address. It fails on any exception."""

    def __init__(self, name, **parameters):
        st.cache_resource.clear()  # a server's jobs and caches, which another test may have filled
        self.app = AppTest.from_string(_SCRIPT.format(name=name), default_timeout=120)
        self.go(**parameters)

    @property
    def address(self):
        return {
            name: value[-1] if isinstance(value, list) else value
            for name, value in self.app.query_params.items()
        }

    def go(self, **parameters):
        """Change the address. None removes a parameter."""
        wanted = self.address | parameters
        self.app.query_params.clear()
        self.app.query_params.update(
            {name: str(value) for name, value in wanted.items() if value is not None}
        )
        return self.run()

    def run(self):
        """Draw the page, and again once any work that it started has ended."""
        self.app.run()
        while any(job.running for job in jobs().all()) or any(
            each.label == "Cancel" for each in self.app.button
        ):
            assert all(job.wait(120) for job in jobs().all())
            self.app.run()
        assert not self.app.exception, self.app.exception[0].stack_trace
        return self

    def widget(self, kind, label):
        [found] = [each for each in getattr(self.app, kind) if plain(each.label).startswith(label)]
        return found

    def click(self, label):
        next(each for each in self.app.button if plain(each.label) == label).click()
        return self.run()

    def set(self, kind, label, value):
        self.widget(kind, label).set_value(value)
        return self.run()

    def link(self, words, number=0):
        """Where a link leads: the first that holds these words or comes after them, or a later one."""
        page = html.unescape("".join(self.panels))
        opening = page.rfind("<", 0, page.index(words))
        written = re.findall(r'data-link="([^"]*)"', page[opening:])[number]
        return {name: value or None for name, value in parse_qsl(written, keep_blank_values=True)}

    def follow(self, words, number=0):
        return self.go(**self.link(words, number))

    def upload(self, name, content, label=""):
        self.widget("file_uploader", label).set_value((name, content, "application/octet-stream"))
        return self.run()

    def choose(self, label, words):
        """Pick the option of a select box that holds these words."""
        box = self.widget("selectbox", label)
        box.select_index(next(at for at, option in enumerate(box.options) if words in option))
        return self.run()

    def open_menu(self, key):
        self.app.session_state[key] = True
        return self.run()

    @property
    def errors(self):
        return [plain(each.value) for each in self.app.error]

    @property
    def panels(self):
        """The HTML of each panel."""
        given = (json.loads(each.proto.json or "null") for each in self.app.get("bidi_component"))
        return [data["html"] for data in given if data and "html" in data]

    @property
    def text(self):
        """All that the page says, less its widgets' labels."""
        kinds = (
            "markdown",
            "caption",
            "text",
            "info",
            "warning",
            "error",
            "success",
            "toast",
            "code",
            "subheader",
        )
        said = [plain(each.value) for kind in kinds for each in getattr(self.app, kind)]
        panels = [
            html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", each, flags=re.DOTALL))
            for each in self.panels
        ]
        return "\n".join(said + panels)


def plain(markdown):
    return re.sub(r"\\(.)|:red\[\]", r"\1", markdown)
