"""The workspace is a project folder, full of the user's own files."""

import json
import os
import sys
from itertools import count
from pathlib import Path

import pytest

from mobility import list_datasets
from mobility.core.errors import MobilityError
from mobility.datasets import store
from mobility.datasets.importing import import_dataset
from tests.support.cities import city
from tests.support.imports import SMALL, write

OWN = ("raw/visits.csv", "notes.txt", "202403051200/visits.parquet", "tables/places.parquet")


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in found}


def town(place, name="mine"):
    return city(name=name, ann=f"Mon 08:00 {place}").dataset


def places(name):
    return store.load_dataset(name).place_ids.tolist()


def with_short_folder_name(folder):
    """As 0.1.0 stored it."""
    manifest = json.loads((folder / "dataset.json").read_text())
    (folder / manifest["tables"]).rename(folder / "0123456789ab")
    write(folder, "dataset.json", json.dumps(manifest | {"tables": "0123456789ab"}))


@pytest.fixture
def own(home):
    for name in ("mine", "other"):
        for file in OWN:
            write(home / "datasets" / name, file, SMALL)
    return files(home)


def test_import_replace_rename_and_delete_leave_the_users_files_where_they_are(home, own):
    source = home / "datasets/mine/raw/visits.csv"
    for step in (
        lambda: import_dataset(source, "mine"),
        lambda: import_dataset(source, "mine", replace=True),
        lambda: store.rename_dataset("mine", "third"),
        lambda: store.rename_dataset("third", "other"),
    ):
        step()
        assert own.items() <= files(home).items()
        assert places(store.dataset_names()[1]) == ["home", "office"]
    assert store.attachment("other", "import.json")
    store.delete_dataset("other")
    assert files(home) == own
    assert not (home / "datasets/third").exists()


@pytest.mark.parametrize("file", ["theirs/dataset.json", "theirs"])
def test_another_programs_file_is_no_dataset_and_is_never_overwritten(file, home):
    path = write(home / "datasets", file, '{"format": "csv", "tables": "raw"}')
    store.save_dataset(town("home"))
    assert store.dataset_names() == ["demo", "mine"]
    for attempt, message in (
        (lambda: store.save_dataset(town("gym", "theirs"), replace=True), "in the way"),
        (lambda: store.rename_dataset("mine", "theirs"), "in the way"),
        (lambda: store.delete_dataset("theirs"), "no dataset"),
    ):
        with pytest.raises(MobilityError, match=message):
            attempt()
    assert "csv" in path.read_text()


def test_a_file_put_among_the_tables_outlives_them(home):
    store.save_dataset(town("home"))
    path = write(home / "datasets/mine" / store.dataset_stamp("mine"), "fixed.csv", SMALL)
    store.save_dataset(town("gym"), replace=True)
    store.delete_dataset("mine")
    assert list(files(home)) == [path]


@pytest.mark.parametrize("damaged", [None, "dataset.json", "0123456789ab/visits.parquet"])
@pytest.mark.parametrize("replaced", [False, True])
def test_the_first_releases_datasets_leave_nothing_behind(damaged, replaced, home, own):
    store.save_dataset(town("home"))
    with_short_folder_name(home / "datasets/mine")
    assert places("mine") == ["home"]
    if damaged:
        write(home / "datasets/mine", damaged, "{")
    if replaced:
        store.save_dataset(town("gym"), replace=True)
        assert not (home / "datasets/mine/0123456789ab").exists()
    store.delete_dataset("mine")
    assert files(home) == own


def interrupted(action, step):
    """Ctrl-C comes just before or after one of the changes to the disk. False if `action` ended first."""
    steps, changes = count(), (os.mkdir, os.replace, os.rename, os.unlink, os.rmdir)

    def watch(frame, event, function):
        changing = event.startswith("c_") and function in changes
        if (changing or frame.f_code is Path.write_bytes.__code__) and next(steps) == step:
            raise KeyboardInterrupt

    sys.setprofile(watch)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


@pytest.mark.slow
@pytest.mark.parametrize("first_release", [False, True])
def test_ctrl_c_at_any_step_of_a_replacement_leaves_the_old_dataset_or_the_new(first_release, home, own):
    old, new, seen = town("home"), town("gym"), set()
    for step in count():
        store.save_dataset(old, replace=True)
        if first_release:
            with_short_folder_name(home / "datasets/mine")
        if not interrupted(lambda: store.save_dataset(new, replace=True), step):
            break
        seen.update(places("mine"))
    assert seen == {"home", "gym"}
    store.delete_dataset("mine")
    assert files(home) == own


@pytest.mark.slow
def test_ctrl_c_at_any_step_of_a_rename_leaves_the_dataset_whole(home, own):
    dataset, seen = town("home"), set()
    for step in count():
        store.save_dataset(dataset)
        if not interrupted(lambda: store.rename_dataset("mine", "other"), step):
            break
        names = store.dataset_names()[1:]
        assert names
        for name in names:
            assert places(name) == ["home"]
            store.delete_dataset(name)
        seen.update(names)
    assert seen == {"mine", "other"}
    assert own.items() <= files(home).items()


@pytest.mark.parametrize(
    "damage", [lambda text: text[:20], lambda text: text.replace('"start": ', '"start": 9999')]
)
def test_a_damaged_dataset_is_a_warning_in_the_list(damage, home):
    store.save_dataset(town("home", "broken"))
    store.save_dataset(town("home"))
    path = home / "datasets/broken/dataset.json"
    path.write_text(damage(path.read_text()))
    with pytest.warns(UserWarning, match="'broken' is damaged"):
        assert [summary.info.name for summary in list_datasets()] == ["demo", "mine"]
