"""Text from data or from a model, made inert for each place that would interpret it."""

import html
import re

_MARKDOWN_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_INSIDE_LINK_OR_SYMBOL = re.compile(
    r"(?<=:)(?=//|\w+[:/])|(?<=www)(?=\.)|(?<=@)|(?<=[-<])(?=-)|(?<=-)(?=>)|(?<=[<>~])(?==)", re.IGNORECASE
)
_EMPTY_SPAN = ":red[]"  # it breaks a pattern and adds no character, so copied text works as pasted
_DECK_SYNTAX = re.compile(r"^(?=@@)|(?<=\$)(?=[$&`'\"<>])")
_JOINER = "\u2060"  # invisible, and it breaks the patterns that a renderer looks for


def markdown(text: str) -> str:
    """Escape text for Streamlit's Markdown: labels, captions, alerts and toasts."""
    pieces = _INSIDE_LINK_OR_SYMBOL.split(" ".join(text.split()))
    return _EMPTY_SPAN.join(_MARKDOWN_PUNCTUATION.sub(r"\\\g<0>", piece) for piece in pieces)


def plotly(text: str) -> str:
    """Escape text for Plotly, which reads some HTML, and `%{...}` in templates."""
    return html.escape(text, quote=False).replace("%{", f"%{_JOINER}{{")


def deck(text: str) -> str:
    """Escape text for deck.gl, which runs a value that starts with `@@`, and reads `$&` as a pattern."""
    return _DECK_SYNTAX.sub(_JOINER, text) if "@" in text or "$" in text else text
