"""What Explore's tabs are given."""

from dataclasses import dataclass

from mobility.explain.scene import Scene
from mobility.figures.frame import SceneLayout
from mobility.history.case import Case
from mobility.llm import Model
from mobility.ui import address
from mobility.ui.explore import traces
from mobility.ui.explore.selection import ChosenCase
from mobility.ui.explore.traces import LiveTrace

TAB = "tab"


@dataclass(frozen=True)
class CaseView:
    selection: ChosenCase
    shown: LiveTrace  # the original, or the fork or model's run on display
    layout: SceneLayout
    position: int
    picked: int | None
    show_truth: bool
    model: Model | None  # the header's choice

    @property
    def scene(self) -> Scene:
        return self.layout.scene

    @property
    def case(self) -> Case:
        context, query = self.shown.context, self.selection.target.query
        return Case(query, context.history_of(self.selection.finder.timeline, query), context.config.settings)

    @property
    def title(self) -> str:
        return version_titles(self.selection, self.shown.id).get(self.shown.id, "")

    def pick(self, place: int) -> None:
        """Mark a place on the map and in the tables, and open a tab that shows it."""
        tab = address.get(TAB) if address.get(TAB) in ("why-not", "prompt") else "ranking"
        address.go(pick=self.selection.finder.dataset.place_ids[place], tab=tab)


def version_titles(selection: ChosenCase, shown: str) -> dict[str, str]:
    """The original and the chosen method's other versions of the case, by id."""
    listed = traces.versions(selection, shown)
    own = {
        held: each for held, each in listed.items() if each.method == selection.config.name or held == shown
    }
    return {traces.ORIGINAL: "Stored decision" if selection.stored else "Original", **traces.titles(own)}
