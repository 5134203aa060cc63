"""The datasets that speed is measured on, in a workspace that is deleted afterwards."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.generated import NEW_YORK_VISITS, write_checkins

DATASETS = {"demo": "Demo", "nyc": "New York", "city_a": "City A", "tenfold": "Ten times New York"}


def data_folder() -> Path:
    if "MOBILITY_TEST_DATA" not in os.environ:
        raise SystemExit("Set MOBILITY_TEST_DATA to a folder that holds nyc/ and yjmob/.")
    return Path(os.environ["MOBILITY_TEST_DATA"])


@contextmanager
def scratch_workspace() -> Iterator[dict[str, Path]]:
    """Yields the file behind each dataset but the demo. Nothing is imported yet."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MOBILITY_HOME"] = str(Path(folder, "home"))
        yield {
            "nyc": data_folder() / "nyc" / "checkins.csv.gz",
            "city_a": data_folder() / "yjmob" / "city_a.csv.gz",
            "tenfold": write_checkins(Path(folder, "tenfold.csv"), 10 * NEW_YORK_VISITS, 200_000),
        }
