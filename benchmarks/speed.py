"""The Python API and the command line on each dataset: `python -m benchmarks.speed`."""

import sys
from itertools import chain

from benchmarks import operations
from benchmarks.workspace import DATASETS, scratch_workspace


def main() -> None:
    times: dict[str, dict[str, float]] = {}
    with scratch_workspace() as files:
        parts = (operations.time_cases(), operations.time_operations(), operations.time_cores())
        for what, dataset, seconds in chain(operations.time_imports(files), *parts):
            times.setdefault(what, {})[dataset] = seconds
            print(what, dataset, operations.written(seconds), file=sys.stderr)

    print(f"| | {' | '.join(DATASETS.values())} |\n|---{'|---' * len(DATASETS)}|")
    for what, row in sorted(times.items()):
        print(f"| {what} | {' | '.join(operations.written(row.get(dataset)) for dataset in DATASETS)} |")


if __name__ == "__main__":
    main()
