"""Putting the panels together, at the size at which they will be printed."""

from mobility.explain.scene import CANDIDATES_DRAWN, Scene
from mobility.figures.caption import disclosure, whereabouts
from mobility.figures.frame import SceneLayout
from mobility.figures.paper.map_panel import MapPanel
from mobility.figures.paper.saving import saved
from mobility.figures.paper.sheet import SMALL, SOFT, Sheet
from mobility.figures.paper.streets import TileServer
from mobility.figures.paper.tables import funnel, ranking
from mobility.figures.verdict_panel import NO_TRUTH

COLUMN, PAGE = 240.0, 504.0  # points: 3.33 and 7 inches
MARGIN, GAP = 1.0, 5.0


def paper_figure(scene: Scene, form: str, *, wide: bool = False, streets: bool = False) -> bytes:
    """The figure as "pdf", "svg" or "png": one column wide, or two."""
    return saved(
        lambda: draw(scene, wide=wide, streets=streets, fonts_embedded=form != "svg"),
        form,
        scene.dataset.credit,
    )


def draw(scene: Scene, *, wide: bool = False, streets: bool = False, fonts_embedded: bool = True) -> Sheet:
    sheet = Sheet(PAGE if wide else COLUMN)
    full, column = sheet.width - 2 * MARGIN, COLUMN - 2 * MARGIN
    y = sheet.paragraph(MARGIN, MARGIN, scene.decider, full, 8, bold=True)
    y = sheet.paragraph(MARGIN, y, whereabouts(scene), full, color=SOFT)
    top = sheet.paragraph(MARGIN, y, scene.verdict.sentence if scene.verdict else NO_TRUTH, full) + 3

    def tables(x: float, y: float) -> float:
        return ranking(sheet, scene, x, funnel(sheet, scene, x, y, column) + GAP, column)

    def chart(width: float, height: float) -> float:
        panel = MapPanel(sheet, SceneLayout(scene), MARGIN, top, width, height)
        panel.draw(TileServer.chosen() if streets else None)
        sheet.box(MARGIN + 0.3, top + 0.3, 14.5, 11, facecolor="white", alpha=0.85, lw=0, zorder=6.8)
        sheet.text(MARGIN + 3, top + 5.8, "(a)", bold=True)
        return panel.legend(top + height + 3)

    if wide:
        y = tables(sheet.width - MARGIN - column, top - 1)
        y = max(y, chart(full - column - 12, max(y - top - 21, 150)))
    else:
        y = tables(MARGIN, chart(column, 165) + GAP)
    note = f"km: from the last place. Visits: the user's own, before this time. {disclosure(scene)}"
    if any(len(step.candidates or ()) > CANDIDATES_DRAWN for step in scene.steps):
        note += f" The map draws the first {CANDIDATES_DRAWN} candidates of a step."
    if sheet.undrawable and fonts_embedded:
        note += " Boxes stand for characters that no installed font has: install one, or export SVG."
    sheet.cut_at(sheet.paragraph(MARGIN, y + 3, note, full, SMALL, color=SOFT) + MARGIN)
    return sheet
