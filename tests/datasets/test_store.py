import errno
import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from mobility.core.errors import CancelledError, MobilityError
from mobility.datasets import store
from mobility.datasets.importing import import_dataset
from tests.support.cities import city
from tests.support.command import refusal, run, run_json
from tests.support.imports import SMALL, write


def town(name="town", story="Mon 08:00 home, Mon 09:00 007"):
    return city(name=name, ann=story).dataset


def contents(home):
    return {path: path.is_file() and path.read_bytes() for path in home.rglob("*") if path.name != ".lock"}


def test_a_dataset_comes_back_as_it_was_saved():
    demo = store.load_dataset("demo")
    saved = replace(demo, info=replace(demo.info, name="渋谷", notes=("A note.",)))
    store.save_dataset(saved)
    loaded = store.load_dataset("渋谷")
    assert (loaded.info, loaded.fingerprint) == (saved.info, saved.fingerprint)
    assert json.dumps(loaded.backdrop) == json.dumps(saved.backdrop)
    pd.testing.assert_frame_equal(loaded.places, saved.places, check_dtype=False)


def test_replacing_must_be_asked_for_and_leaves_nothing_behind(home):
    store.save_dataset(town())
    stamp, files = store.dataset_stamp("town"), len(contents(home))
    with pytest.raises(MobilityError, match="replace=True"):
        store.save_dataset(town())
    store.save_dataset(town(story="Tue 08:00 gym"), replace=True)
    assert store.load_dataset("town").place_ids.tolist() == ["gym"]
    assert store.dataset_stamp("town") != stamp
    assert len(contents(home)) == files


@pytest.mark.parametrize(
    "name", ["", "..", "../x", "a/b", "a\\b", "a b", ".x", "x.", "NUL", "x" * 65, "Demo", "TOWN"]
)
def test_a_name_that_is_unsafe_or_taken_is_refused(name):
    store.save_dataset(town())
    with pytest.raises(MobilityError, match="name"):
        store.save_dataset(town(name), replace=True)
    assert store.dataset_names() == ["demo", "town"]


def test_rename_and_delete():
    store.save_dataset(town())
    store.save_dataset(town("other"))
    with pytest.raises(MobilityError, match="already exists"):
        store.rename_dataset("town", "other")
    store.rename_dataset("town", "Town")
    store.delete_dataset("other")
    assert store.dataset_names() == ["demo", "Town"]
    assert store.load_dataset("Town").info.name == "Town"
    for name in ("demo", ".."):
        with pytest.raises(MobilityError):
            store.delete_dataset(name)


@pytest.mark.parametrize("name", ["town", "new"])
@pytest.mark.parametrize("fails_in", [(store.pq, "write_table"), (Path, "write_bytes")])
def test_a_full_disk_loses_nothing(name, fails_in, home, monkeypatch):
    store.save_dataset(town())
    before = contents(home)

    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(*fails_in, full)
    with pytest.raises(MobilityError, match="No space left"):
        store.save_dataset(town(name, "Tue 08:00 gym"), replace=True)
    assert contents(home) == before


def test_a_failed_or_cancelled_import_leaves_the_workspace_as_it_was(home, tmp_path):
    store.save_dataset(town())
    before = contents(home)

    def cancel(label, done, total):
        if label == "Saving":
            raise CancelledError("Cancelled.")

    with pytest.raises(MobilityError, match="no time column"):
        import_dataset(write(tmp_path, "a.csv", SMALL.replace("time", "Wann")), "town", replace=True)
    with pytest.raises(CancelledError):
        import_dataset(write(tmp_path, "a.csv", SMALL), "town", replace=True, progress=cancel)
    assert contents(home) == before


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("dataset.json", lambda content: content[:20]),
        ("dataset.json", lambda content: b"[]"),
        ("visits.parquet", lambda content: content[:-9]),
        ("places.parquet", lambda content: content.replace(b"home", b"hxme")),
    ],
)
def test_a_damaged_dataset_says_so_and_can_be_replaced(file, damage, home):
    store.save_dataset(town())
    path = next(home.rglob(file))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(MobilityError, match="'town' is damaged"):
        store.load_dataset("town")
    store.save_dataset(town(), replace=True)
    assert len(store.load_dataset("town")) == 2


def test_a_dataset_from_a_later_release_is_neither_read_nor_overwritten(home):
    store.save_dataset(town())
    (home / "datasets/town/dataset.json").write_text('{"format": 99}')
    for attempt in (lambda: store.load_dataset("town"), lambda: store.save_dataset(town(), replace=True)):
        with pytest.raises(MobilityError, match="newer Mobility Lab"):
            attempt()


def test_the_commands_import_and_list_and_a_damaged_dataset_hides_no_other(home, tmp_path):
    store.save_dataset(town("broken"))
    next(home.rglob("visits.parquet")).write_bytes(b"")
    path = write(tmp_path, "a.csv", SMALL.replace("time", "Wann") + "ann,never,home,40.71,-74.0\n")
    done = run("import", path, "--name", "mine", "--column", "time=Wann")
    assert "2 visits, 1 user and 2 places" in done.stdout
    assert "1: the time cannot be read (a.csv, line 4)" in done.stdout
    demo, mine = run_json("datasets")
    assert demo["name"] == "demo"
    assert (
        mine.items()
        >= {"visits": 2, "timezone": "America/New_York", "end": "2024-03-05T09:00:00-05:00"}.items()
    )
    assert "'broken' is damaged" in run("datasets").stderr
    assert "There is no file" in refusal("import", tmp_path / "absent.csv", "--name", "other")
