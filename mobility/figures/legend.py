"""The key to a case's map."""

from mobility.figures.frame import Frame
from mobility.figures.markup import Html, tag


def legend(frame: Frame) -> Html:
    entries = (
        ("candidate", "Candidate", not frame.candidates),
        ("shaded", f"Candidate, by {frame.shaded_by}", frame.candidates),
        ("top", "Top five", frame.top),
        ("removed", "Removed here", frame.removed),
        ("own", "User's places", True),
        ("last", "Last seen", True),
        ("path", "Recent path", True),
        ("region", "Region", frame.regions),
        ("new", "New place", frame.new_places),
        ("truth", "Truth", frame.truth is not None),
        ("miss", "Error", frame.miss),
    )
    keys = (tag("span", "", tag("i", f"key {kind}"), words) for kind, words, shown in entries if shown)
    return tag("div", "legend", keys, tag("span", "soft", frame.note) if frame.note else None)
