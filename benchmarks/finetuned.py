"""Whether LLM4POI and GNPR-SID learn, at a size that a CPU can run: `python -m benchmarks.finetuned`.

The data is New York's busiest user, or a few drawn at random. Each method is scored untuned, and then tuned.
"""

import argparse
import time

import numpy as np

import mobility
from benchmarks.workspace import scratch_workspace
from mobility.datasets.model import Dataset
from mobility.datasets.store import load_dataset, save_dataset

CASES = {"protocol": "chronological", "limit": 100, "workers": 1}
SMALL = {"examples": 300, "batch": 2, "rate": 0.001, "beams": 5, "device": "cpu"}
UNTUNED = {"examples": 1, "rate": 1e-12}


def keep_a_few_users(name: str, random_users: int) -> None:
    whole = load_dataset(name)
    visits = whole.visit_frame()
    users = visits["user"].value_counts().index[:1]
    if random_users:
        users = np.random.default_rng(0).permutation(whole.user_ids)[:random_users]
    few = Dataset.from_frames(whole.info, visits[visits["user"].isin(users)], whole.places)
    save_dataset(few, replace=True)
    print(f"{len(few):,} visits to {len(few.place_ids):,} places")


def report(label: str, method: str, **parameters: object) -> None:
    began = time.process_time()
    scores = mobility.evaluate("nyc", method, parameters=parameters, **CASES).metrics["all"]
    seconds = time.process_time() - began
    print(
        f"| {label} | {scores['n']} | {scores['acc@1']:.2f} | {scores['acc@5']:.2f} | {seconds:.0f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--window", type=int, default=2)
    parser.add_argument("--random-users", type=int, default=0)
    given = parser.parse_args()
    parameters = SMALL | {"base": given.base, "window": given.window}
    with scratch_workspace() as files:
        mobility.import_dataset(files["nyc"], name="nyc")
        keep_a_few_users("nyc", given.random_users)
        print("| Method | Cases | Acc@1 | Acc@5 | CPU seconds |\n|---|---|---|---|---|")
        for method in ("last-place", "most-frequent", "markov"):
            report(f"`{method}`", method)
        for method in ("llm4poi", "gnpr-sid"):
            report(f"`{method}`, untuned", method, **parameters | UNTUNED)
            report(f"`{method}`", method, **parameters)


if __name__ == "__main__":
    main()
