"""Cases as one HTML file that works offline. Every view is drawn here, and the script only swaps them."""

import base64
import hashlib

from mobility.explain.studies.model import Collection, Study
from mobility.figures import palette
from mobility.figures.caption import beside_map, disclosure, heading, ranks
from mobility.figures.frame import SceneLayout
from mobility.figures.legend import legend
from mobility.figures.markup import Html, asset, join, stylesheet, tag
from mobility.figures.standalone_map import SvgMap


def standalone_html(collection: Collection) -> str:
    script, style = asset("steps.js") + asset("standalone.js"), asset("standalone.css")
    light, dark = (
        "".join(f"--{k}:{v};" for k, v in palette.GROUND[theme].items()) for theme in ("light", "dark")
    )
    ground = f":root{{{light}}}@media (prefers-color-scheme:dark){{:root{{{dark}}}}}"
    # The browser itself then refuses any request, and any script but this one.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"{tag('title', '', collection.title)}<style>{ground}{stylesheet()}{style}</style>"
    )
    body = join(
        tag(
            "main",
            "",
            tag("noscript", "", "Turn on JavaScript to step through this page. It makes no request."),
        ),
        _controls(several=len(collection.studies) > 1),
        map(_case, collection.studies),
    )
    return (
        f'<!doctype html><html lang="en"><head>{head}</head><body class="ml">{body}<script>{script}</script>'
    )


def _controls(*, several: bool) -> Html:
    def button(name: str, words: str, key: str) -> Html:
        return tag("button", "", words, " ", tag("kbd", "", key), id=name)

    steps = (
        button("back", "Back", "←"),
        button("next", "Next", "→"),
        tag("span", "", id="step", role="status"),
    )
    cases = (
        tag("span", "", id="case"),
        button("previous-case", "Previous case", "↑"),
        button("next-case", "Next case", "↓"),
    )
    reveal = button("reveal", "Show truth", "T")
    return tag("nav", "", steps, reveal, tag("div", "cases", cases, hidden=None if several else ""))


def _case(study: Study) -> Html:
    scene = study.scene
    layout = SceneLayout(scene)
    picture = SvgMap(layout)
    views = (
        _view(layout, picture, study.notes, position, truth)
        for position in range(len(scene.steps))
        for truth in (False, True)
    )
    return tag(
        "template",
        "case",
        heading(study),
        tag("div", "scene", tag("div", "left", picture.picture(), _slot("legend")), _slot("beside")),
        _slot("ranks"),
        tag("footer", "soft", disclosure(scene), " ", scene.dataset.credit, " Made with Mobility Lab."),
        views,
    )


def _slot(name: str, *content: Html) -> Html:
    return tag("div", "", content, data_slot=name)


def _view(layout: SceneLayout, picture: SvgMap, notes: str, position: int, truth: bool) -> Html:
    """What goes into each slot at one step."""
    scene, frame = layout.scene, layout.frame(position, truth)
    return tag(
        "template",
        "with-truth" if truth else "without-truth",
        tag("svg", "", picture.marks(frame)),
        _slot("legend", legend(frame)),
        _slot("beside", beside_map(scene, notes, position, truth)),
        _slot("ranks", ranks(scene, position, truth)),
    )
