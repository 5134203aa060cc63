import errno
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from mobility.core.errors import MobilityError
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.store import (
    CollectionStore,
    collection_stores,
    collection_titled,
    new_collection,
)
from mobility.tracing.trace import Trace
from tests.support.imports import write
from tests.support.scenes import gym_scene


@pytest.fixture(scope="module")
def scene():
    return gym_scene()


@pytest.fixture
def collection_store(scene):
    return new_collection(Collection("Talk", tuple(Study(scene, title) for title in "abc")))


def titles(collection_store):
    return "".join(entry.title for entry in collection_store.entries())


def file_of(collection_store, position):
    return collection_store.folder / f"{collection_store.entries()[position].id}.jsonl"


def test_a_saved_case_comes_back_whole_without_its_dataset(scene):
    case = collection_titled("Talk").add(Study.of(scene, " Lost \n gym ", "Two\nlines 渋谷"))
    [collection_store] = collection_stores()
    assert collection_store.study(case) == Study(scene, "Lost gym", "Two\nlines 渋谷")
    assert collection_store.study(case).scene.verdict.tool == "filterByCategories"


def test_cases_are_moved_edited_and_removed(collection_store, scene):
    a, b, c = (entry.id for entry in collection_store.entries())
    collection_store.move(c, -1)
    collection_store.move(a, -1)
    assert titles(collection_store) == "acb"
    collection_store.move(a, 1)
    collection_store.edit(b, {"title": ("b", "B"), "notes": ("", "why")})
    collection_store.remove(c)
    collection_store.add(Study(scene, "d"))
    assert titles(collection_store) == "aBd"
    assert collection_store.study(b) == Study(scene, "B", "why")


def test_an_edit_keeps_what_another_tab_saved_meanwhile(collection_store):
    case = collection_store.entries()[0].id
    collection_store.edit(case, {"notes": ("", "theirs")})
    collection_store.edit(case, {"title": ("a", "mine")})
    with pytest.raises(MobilityError, match="Another tab") as conflict:
        collection_store.edit(case, {"title": ("mine", "lost"), "notes": ("", "mine")})
    assert conflict.value.theirs == {"notes": "theirs"}
    assert (collection_store.study(case).title, collection_store.study(case).notes) == ("mine", "theirs")


def test_a_taken_title_gets_a_number_and_deleting_spares_the_others(collection_store):
    copy = new_collection(collection_store.collection())
    assert [each.title for each in collection_stores()] == ["Talk", "Talk (2)"]
    collection_store.delete()
    copy.rename("../Poster")
    assert [(each.title, titles(each)) for each in collection_stores()] == [("../Poster", "abc")]


def test_tabs_that_save_at_once_lose_nothing(collection_store, scene):
    with ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda n: collection_store.add(Study(scene, str(n))), range(8)))
    assert {entry.id for entry in collection_store.entries()[3:]} == set(added)


def test_one_case_saved_from_several_tabs_at_once_is_kept_once(collection_store, scene):
    with ThreadPoolExecutor(8) as pool:
        added = set(pool.map(collection_store.add, [Study(scene, "d")] * 8))
    assert (len(added), titles(collection_store)) == (1, "abcd")


@pytest.mark.parametrize(
    ("title", "notes", "message"),
    [(" ", "", "1 to 200"), ("x" * 201, "", "1 to 200"), ("x", "n" * 20_001, "Shorten")],
)
def test_a_bad_edit_changes_nothing(collection_store, title, notes, message):
    with pytest.raises(MobilityError, match=message):
        collection_store.edit(collection_store.entries()[0].id, {"title": ("a", title), "notes": ("", notes)})
    assert titles(collection_store) == "abc"


def test_an_unfinished_case_is_not_saved(collection_store, scene):
    with pytest.raises(MobilityError, match="still running"):
        collection_store.add(Study(replace(scene, trace=Trace(scene.trace.events[:3])), "early"))
    assert titles(collection_store) == "abc"


def test_a_damaged_case_says_so_and_spares_the_rest(collection_store, scene):
    file_of(collection_store, 0).write_bytes(b"\xff\0")
    file_of(collection_store, 1).write_bytes(file_of(collection_store, 1).read_bytes()[:500])
    garbled, cut_short, sound = collection_store.entries()
    assert "damaged" in garbled.problem
    with pytest.raises(MobilityError, match=r"“b” is damaged.*save it again"):
        collection_store.study(cut_short.id)
    assert [study.scene for study in collection_store.collection().studies] == [
        collection_store.study(sound.id).scene
    ]
    assert collection_store.study(sound.id).scene == scene
    assert collection_store.unreadable() == ["1. Unreadable case", "2. b"]


def test_a_damaged_order_loses_no_case(collection_store):
    (collection_store.folder / "collection.json").write_text("{", encoding="utf-8")
    assert "Its cases are safe" in collection_store.problem
    assert titles(collection_store) == "abc"
    (collection_store.folder / "collection.json").unlink()
    assert (collection_store.title, collection_store.problem, titles(collection_store)) == (
        "Recovered cases",
        "",
        "abc",
    )


def test_what_a_newer_release_wrote_is_left_alone(collection_store, scene):
    case, contents = file_of(collection_store, 0), collection_store.folder / "collection.json"
    for path in (case, contents):
        path.write_text(newer := json.dumps({"version": 99}), encoding="utf-8")
    for change in (
        lambda: collection_store.edit(case.stem, {"title": ("a", "x")}),
        lambda: collection_store.add(Study(scene, "d")),
    ):
        with pytest.raises(MobilityError, match="newer Mobility Lab"):
            change()
    assert {path.read_text(encoding="utf-8") for path in (case, contents)} == {newer}


def test_a_full_disk_leaves_no_half_collection(collection_store, monkeypatch):
    collection, write, room = collection_store.collection(), Path.write_bytes, [1]

    def filling(path, content):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", filling)
    with pytest.raises(MobilityError, match="No space left"):
        new_collection(collection)
    assert [each.collection() for each in collection_stores()] == [collection]


def test_the_users_own_files_are_neither_listed_nor_deleted(collection_store, home):
    own = [
        write(home / "studies/pilot", "answers.jsonl", '{"id": 1}\n'),
        write(home / "studies/survey", "collection.json", '{"title": "Survey"}'),
        write(collection_store.folder, "answers.jsonl", '{"id": 1}\n'),
        write(collection_store.folder, "slides/talk.tex", "Hello"),
    ]
    assert (collection_stores(), titles(collection_store)) == ([collection_store], "abc")
    collection_store.remove("answers")
    for folder in (collection_store.folder, own[0].parent, own[1].parent):
        CollectionStore(folder).delete()
    assert collection_stores() == []
    assert {path for path in home.rglob("*") if path.is_file() and path.name != ".lock"} == set(own)


def test_a_collection_that_was_renamed_by_hand_still_opens(collection_store):
    file_of(collection_store, 2).rename(collection_store.folder / "best.jsonl")
    collection_store.folder.rename(collection_store.folder.with_name("talk"))
    assert [titles(collection_store) for collection_store in collection_stores()] == ["abc"]


def test_ctrl_c_leaves_no_part_of_a_collection(scene):
    def studies():
        yield Study(scene, "a")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        new_collection(Collection("Talk", studies()))
    assert collection_stores() == []
