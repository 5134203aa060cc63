"""What some tests need and a fresh machine lacks. With MOBILITY_TEST_STRICT set, a lack is a failure."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest


def lacking(reason):
    if os.environ.get("MOBILITY_TEST_STRICT"):
        pytest.fail(reason)
    pytest.skip(reason)


def real_data_folder():
    folder = os.environ.get("MOBILITY_TEST_DATA")
    if not folder or not Path(folder, "nyc", "checkins.csv.gz").exists():
        lacking("needs real data: set MOBILITY_TEST_DATA to a folder with nyc/, tokyo/ and yjmob/")
    return Path(folder).resolve()


def require_torch():
    if not find_spec("torch"):
        lacking("needs PyTorch: install the `neural` extra")


def require_finetune():
    if not all(find_spec(name) for name in ("torch", "transformers", "peft")):
        lacking("needs transformers and peft: install the `finetune` extra")


def chromium_path():
    found = (
        os.environ.get("MOBILITY_TEST_CHROMIUM")
        or shutil.which("chromium")
        or shutil.which("chromium-browser")
    )
    if not found:
        lacking("needs Chromium: put it on PATH, or set MOBILITY_TEST_CHROMIUM")
    return found
