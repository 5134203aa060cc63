"""One palette, safe for colour-blind readers, with the same meaning on every page, in light and dark."""

CANDIDATE = "#2a78c8"
ANSWER = "#123f73"
TRUTH = "#d55e00"
PATH = "#009e73"
OWN = "#8a8f98"
REMOVED = "#b3a79b"
REGION = "#e69f00"
NEW_PLACE = "#cc79a7"
RIGHT = PATH
WRONG = TRUTH
BASELINE = OWN
INK = {"light": "#000000", "dark": "#ffffff"}
REGION_NAME = {"light": "#8a5f00", "dark": REGION}

# For runs, kinds of evidence, and anything else that is merely one of several.
SERIES = (CANDIDATE, REGION, PATH, NEW_PLACE, "#56b4e9", TRUTH, "#7b61b8", "#a89c1e")

# The ground of a map that has no tiles, by kind of backdrop feature.
GROUND = {
    "light": {
        "land": "#f5f4f0",
        "water": "#d6e6f2",
        "park": "#dcebd5",
        "road": "#e3e0d8",
        "major": "#e4d5b7",
        "district": "#c6c4cf",
        "label": "#80858f",
    },
    "dark": {
        "land": "#1d222b",
        "water": "#0f1925",
        "park": "#1d2e27",
        "road": "#2a303a",
        "major": "#463f33",
        "district": "#414859",
        "label": "#8b93a1",
    },
}


def candidate_opacity(shade: float) -> float:
    """A candidate's opacity. The square root keeps the runners-up apart where one has most of the score."""
    return round(0.2 + 0.75 * shade**0.5, 2)


def rgba(colour: str, opacity: float = 1.0) -> list[int]:
    return [*bytes.fromhex(colour[1:]), round(255 * opacity)]
