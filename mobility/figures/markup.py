"""HTML in which anything that is not explicitly markup is escaped."""

from collections.abc import Iterable
from functools import cache
from html import escape
from importlib.resources import files

from mobility.figures import palette

MOST_CLAIMS = 60


class Html(str):
    """Markup that is safe to insert. Only this module should make one."""


Content = str | int | None | Iterable["Content"]


def join(*children: Content) -> Html:
    return Html("".join(_render(child) for child in children))


def tag(name: str, classes: str = "", *children: Content, **attributes: object) -> Html:
    """An element, as in `tag("b", "warn", text, data_step=2)`. Attributes that are None are left out."""
    given = {"class": classes or None, **attributes}
    written = "".join(
        f' {key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in given.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{join(*children)}</{name}>")


def linked(name: str, classes: str, link: str | None, *content: Content, **attributes: object) -> Html:
    """A tag that a click or Enter follows on the dashboard. `link` is the query string of where it leads."""
    return tag(name, classes, *content, data_link=link, tabindex=link and 0, **attributes)


def stylesheet() -> str:
    """The look of every panel, in light and dark."""
    names = ("CANDIDATE", "ANSWER", "TRUTH", "PATH", "OWN", "REMOVED", "REGION", "NEW_PLACE")
    colours = css_variables({name.lower().replace("_", "-"): getattr(palette, name) for name in names})
    # A reason's nth claim opens its nth source, which CSS can only say for each n.
    opened = ",".join(
        f".ml .reason:has(> :nth-child({n}):focus) + .sources > :nth-child({n})"
        for n in range(1, MOST_CLAIMS + 1)
    )
    rules = f".ml{{{colours}}}{opened}{{display:block}}"
    return rules + asset("panels.css")


def css_variables(values: dict[str, str]) -> str:
    return "".join(f"--{name}:{value};" for name, value in values.items())


@cache
def asset(path: str) -> Html:
    """One of this package's own style sheets or scripts."""
    return Html(files(__package__).joinpath(path).read_text(encoding="utf-8"))


def _render(child: Content) -> str:
    if isinstance(child, Html):
        return child
    if isinstance(child, str | int):
        return escape(str(child))
    return "" if child is None else join(*child)
