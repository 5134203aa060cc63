"""Why a place was not the answer: what each step did to it, and what history says of it."""

import re

import numpy as np
import pandas as pd

from mobility.core.wording import distance, duration
from mobility.explain.scene import Scene
from mobility.history import Places
from mobility.history.case import Case
from mobility.history.habits import hours_apart
from mobility.tracing.events import Scored

MATCHES_LISTED = 50


def fate(scene: Scene, place: int) -> list[tuple[str, str]]:
    """Each step's title, and where the place stood after it."""
    if scene.steps and place >= scene.steps[0].before and not any(step.holds(place) for step in scene.steps):
        return [("Before any step", "nobody had visited it yet, so it was never a candidate")]
    fates, was_in = [], True
    for number, step in enumerate(scene.steps, 1):
        if not step.knows(place):
            stored = f"the first {len(step.candidates or ()):,} of {step.after:,}"
            fates.append((f"{number} {step.title}", f"not among {stored}, and the run stores no more"))
            was_in = False  # so no later step is said to be the one that removed it
            continue
        rank, is_in = step.rank_of(place), step.holds(place)
        if is_in:
            words = f"number {rank} of {step.after:,}" if rank else "a candidate, like every place"
        else:
            words = "removed here" if was_in else "out"
        fates.append((f"{number} {step.title}", words))
        was_in = is_in
    return fates


def evidence(case: Case, scene: Scene, place: int) -> dict[str, str]:
    """What history says of a place, whichever method ran. The keys are the same for every place."""
    own, shown = case.own, scene.places[place]
    there = own.place == place
    region = case.regions.names[case.regions.of_place[place]] if place < len(case.places) else "–"
    near_this_hour = hours_apart(own.hour, case.now.hour) <= 1
    latest = f"{duration(case.query.time - own.time[there][-1])} ago" if there.any() else "never"
    facts = {
        "Category": shown.category or "–",
        "Region": scene.region_name(region),
        "Distance from the last place": distance(shown.km),
        "User's visits": str(shown.visits),
        "… within an hour of this time of day": str(np.sum(there & near_this_hour)),
        "… straight after the last place": str(np.sum(there & (own.previous == case.last_place))),
        "User's latest visit": latest,
        "Anyone's moves from the last place": str(np.sum(case.history.moves_from(case.last_place) == place)),
        "Anyone's visits": f"{case.history.popularity(np.array([place]))[0]:,}",
    }
    if (scored := scene.trace.first(Scored)) and scored.probabilities:
        chance = scored.chances.get(place)
        facts["Probability"] = "not retrieved" if chance is None else f"{chance:.1%}"
    return facts


def search(table: pd.DataFrame, places: Places, origin: int, words: str) -> list[int]:
    """The places whose name, category, area or id holds these words, nearest first."""
    words = re.sub(r"(?i).*\bcell ", "", words.strip())
    number = re.search(r"#(\d{1,9})$", words)  # as in the label of an unnamed venue
    matches = np.arange(len(table)) == (int(number[1]) - 1 if number else -1)
    for column in ("name", "category", "area", "id"):
        matches |= table[column].astype("str").str.contains(words, case=False, regex=False).to_numpy()
    found = np.flatnonzero(matches)
    return found[np.argsort(places.distance_km(origin, found))[:MATCHES_LISTED]].tolist()
