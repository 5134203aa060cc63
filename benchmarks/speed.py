"""Everything users touch, against its target: `python -m benchmarks.speed`. It takes about 15 minutes."""

import sys
from collections.abc import Iterator
from itertools import chain

from benchmarks import operations
from benchmarks.pages import time_pages
from benchmarks.workspace import DATASETS, scratch_workspace

AUTHORS_TOOLS_SECONDS = 0.145  # a Tool4POI case with its authors' tools, on two cores of this kind
Timings = dict[str, dict[str, float]]


def targets(times: Timings) -> Iterator[tuple[str, float, str, float]]:
    """What, the measured ratio, and the bound on it."""

    def worst(what: str) -> float:
        return max(times[what].values())

    for method in operations.METHODS:
        case = times[f"Case: {method}"]
        yield (
            f"`{method}` on New York: times as fast as Tool4POI's own tools",
            AUTHORS_TOOLS_SECONDS / case["nyc"],
            "≥",
            50,
        )
        yield (
            f"`{method}` at ten times the visits: cost over New York's",
            case["tenfold"] / case["nyc"],
            "≤",
            1.5,
        )
    imports = times["API: import"]
    yield "Import at ten times the visits: time over New York's", imports["tenfold"] / imports["nyc"], "≤", 10
    bare = worst("Bare page: step")
    yield "Stepping, worst dataset: over the bare page", worst("Explore: step") / bare, "≤", 1.5
    yield "Changing case, worst dataset: over the bare page", worst("Explore: change case") / bare, "≤", 1.5
    yield (
        "Cold start: over the bare page",
        worst("Explore: cold start") / worst("Bare page: cold start"),
        "≤",
        2,
    )
    yield "Compare, 27,311 cases: over the bare page", worst("Compare: Overview tab") / bare, "≤", 2
    yield "Case browser, 27,311 cases: over the bare page", worst("Compare: Cases tab") / bare, "≤", 2
    one, two = (worst(f"Evaluate 27,311 scorer cases on {cores}") for cores in ("one core", "two cores"))
    yield (
        "`scorer` in a stored evaluation of city A: times as fast",
        AUTHORS_TOOLS_SECONDS * 27_311 / one,
        "≥",
        50,
    )
    yield "A large evaluation: two cores over one", one / two, "≥", 1.7


def written(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.1f} s"


def main() -> None:
    times: Timings = {}
    with scratch_workspace() as files:
        parts = (operations.time_cases(), operations.time_operations(), operations.time_cores(), time_pages())
        for what, dataset, seconds in chain(operations.time_imports(files), *parts):
            times.setdefault(what, {})[dataset or "demo"] = seconds
            print(what, dataset, written(seconds), file=sys.stderr)

    print("| Measure | Measured | Target | |\n|---|---|---|---|")
    for what, ratio, sign, bound in targets(times):
        met = ratio >= bound if sign == "≥" else ratio <= bound
        print(f"| {what} | {ratio:.3g} | {sign} {bound} | {'met' if met else 'missed'} |")
    print(f"\n| | {' | '.join(DATASETS.values())} |\n|---{'|---' * len(DATASETS)}|")
    for what in sorted(times):
        print(f"| {what} | {' | '.join(written(times[what].get(dataset)) for dataset in DATASETS)} |")


if __name__ == "__main__":
    main()
