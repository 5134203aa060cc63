"""Whatever is written, the result is data or a MobilityError."""

import random
from contextlib import suppress

import pytest

from mobility.core.clock import Clock
from mobility.core.errors import MobilityError
from tests.support.imports import SMALL, lines, read, write

TIMES = [
    *("2024-03-05T08:00:00+05:30", "13/03/2024 8:00 pm", "Tue Apr 03 18:00:09 +0000 2012", "5 March 24"),
    *("20240305 0800", "1709643600", "45356.5", "day 12 08:30", "-04:00", "UTC+9", "Europe/Berlin"),
]
PIECES = [*'0123456789:-+/., TZe"\n;(²٣年\0', "", "9" * 30, "0000", "inf", "utc", "time", "hour", "tz"]


def spoiled(rng, text):
    for _ in range(rng.randint(0, 3)):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(PIECES) + text[at + rng.randint(0, 3) :]
    return text


@pytest.mark.parametrize("nominal", [False, True])
def test_a_time_that_the_clock_reads_can_be_shown(nominal):
    rng, clock, labels = random.Random(0), Clock("America/New_York", nominal), []
    for _ in range(5000):
        with suppress(MobilityError):
            labels.append(clock.label(clock.parse(spoiled(rng, rng.choice(TIMES)))))
    assert 0 < len(labels) < 5000


@pytest.mark.slow
def test_columns_of_times_and_offsets(tmp_path):
    rng, counts = random.Random(0), []
    for _ in range(150):
        header = rng.choice(["time,tz", "date,time", "time,created_at"])
        models = rng.choice(TIMES), rng.choice([*TIMES, "8:30", "9.3", "0930"])
        cells = [[spoiled(rng, it).replace('"', "").replace("\n", "") for it in models] for _ in range(8)]
        rows = [("a", "home", *(f'"{it}"' for it in row)) for row in cells]
        path = write(tmp_path, "a.csv", lines(f"user,place,{header}", rows))
        with suppress(MobilityError):
            counts.append(read(path, skip_unreadable=True).report.rows_read)
    assert set(counts) == {8}


@pytest.mark.slow
def test_headers(tmp_path):
    rng, (header, rows), sizes = random.Random(0), SMALL.split("\n", 1), []
    for _ in range(100):
        with suppress(MobilityError):
            sizes.append(len(read(write(tmp_path, "a.csv", f"{spoiled(rng, header)}\n{rows}")).dataset))
    assert 0 < len(sizes) < 100
