"""The words that go with a case wherever it is shown apart from its dataset."""

from mobility.cases.scene import Scene


def whereabouts(scene: Scene) -> str:
    """Such as "User A · Fri 8 Feb 2013 19:12 · nyc"."""
    dataset = scene.dataset
    name = f"{dataset.name} (synthetic)" if dataset.synthetic else dataset.name
    return f"User {scene.user} · {dataset.clock.label(scene.time)} · {name}"


def provenance(scene: Scene) -> str:
    """Who decided, and on what data. No export goes without it."""
    deciders = {step.by for step in scene.steps}
    if scene.method == "imported":
        decided = "Imported predictions."
    elif not scene.model:
        decided = "Decided by rules, with no language model."
    elif "rules" in deciders:
        decided = f"Decided by {scene.model}, with some steps by rules."
    else:
        decided = f"Decided by {scene.model}."
    forked = " A person changed a step." if "user" in deciders else ""
    synthetic = " Synthetic data: no real person or place." if scene.dataset.synthetic else ""
    return decided + forked + synthetic
