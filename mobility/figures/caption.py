"""The words and panels round a saved case's map: its heading, who decided, its steps and its ranks."""

from mobility.explain.scene import Scene
from mobility.explain.studies.model import Study
from mobility.figures.frame import TOP
from mobility.figures.markup import Html, tag
from mobility.figures.rank_panel import funnel, rank_chart, ranking_table
from mobility.figures.step_panel import step_list, verdict_bar
from mobility.methods.registry import IMPORTED, stored_method
from mobility.tracing.events import Failed, ModelCalled, Scored, Started


def dataset_label(name: str, synthetic: bool) -> str:
    return f"{name} (synthetic)" if synthetic else name


def whereabouts(scene: Scene) -> str:
    """A case's user, time and dataset, such as "User A · Fri 8 Feb 2013 19:12 · nyc"."""
    dataset, name = scene.dataset, dataset_label(scene.dataset.name, scene.dataset.synthetic)
    return f"User {scene.user} · {dataset.clock.label(scene.time)} · {name}"


def disclosure(scene: Scene) -> str:
    """Sentences that say who decided, and on what data. Every export has them."""
    changed = scene.fork or any(step.by == "user" for step in scene.steps)
    forked = " A person changed a step." if changed else ""
    synthetic = " Synthetic data: no real person or place." if scene.dataset.synthetic else ""
    hidden = " The target time was hidden from the method." if scene.trace.time_hidden else ""
    session = ""
    if any(started.session_only for started in scene.trace.all(Started)):
        session = " It saw only the training rows and this session, and not all that the map shows."
    return _who_decided(scene) + hidden + session + forked + synthetic


def _who_decided(scene: Scene) -> str:
    deciders = {step.by for step in scene.steps}
    rules = "a trained baseline" if hasattr(stored_method(scene.method).code, "fit") else "rules"
    rules = "rules and a scorer" if scene.trace.first(Scored) else rules
    if scene.method == IMPORTED:
        return "Imported predictions."
    if scene.is_plug_in:
        return f"{_plug_in(scene)} {scene.unchecked}".strip()
    if scene.trace.first(Failed):
        return f"No answer came from {scene.model or rules}."
    if decider := stored_method(scene.method).decider:
        return f"Decided by {decider}."
    if "model" in deciders:
        helped = f", with some steps by {rules}" if "rules" in deciders else ""
        return f"Decided by {scene.model or 'a model'}{helped}."
    if scene.model:
        return f"Decided by {rules}; {scene.model} made no decision in this case."
    return f"Decided by {rules}, with no language model."


def _plug_in(scene: Scene) -> str:
    """Who decided in a user's method. Its code may call anything, so only the trace is cited."""
    called = f", which called {scene.model or 'a model'}" if scene.trace.first(ModelCalled) else ""
    verb = "No answer came from" if scene.trace.first(Failed) else "Decided by"
    return f"{verb} the researcher's own method, {scene.method}{called}."


def heading(study: Study) -> Html:
    title = tag("h1", "", study.title, style="margin:0;font-size:1.5em;line-height:1.25")
    return tag("header", "", title, tag("p", "soft", f"{whereabouts(study.scene)} · {study.scene.decider}"))


def beside_map(scene: Scene, notes: str, position: int, revealed: bool, *, ranking: bool = False) -> Html:
    """What a slide shows beside its map: the verdict, and then the notes and steps, or else the ranking."""
    outcome = verdict_bar(scene, revealed, finished=revealed or position == len(scene.steps) - 1)
    if ranking:
        table = ranking_table(scene, position, revealed, rows=TOP)
        body = tag("div", "scrolls", table, funnel(scene, position, revealed))
    else:
        body = step_list(scene, position, revealed)
    said = tag("p", "notes", notes) if revealed and notes and not ranking else None
    return tag("div", "beside" if revealed else "beside concealed", outcome, said, body)


def ranks(scene: Scene, position: int, show_truth: bool) -> Html:
    """What goes under the map: the funnel and the lines of rank, beside the ranking."""
    charts = tag("div", "", funnel(scene, position, show_truth), rank_chart(scene, position, show_truth))
    return tag("div", "pair", charts, tag("div", "", ranking_table(scene, position, show_truth)))
