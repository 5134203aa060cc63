import errno
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from mobility.errors import MobilityError
from mobility.studies.model import Collection, Study
from mobility.studies.store import Shelf, new_shelf, shelf_titled, shelves
from mobility.trace import Trace
from tests.support.imports import write
from tests.support.scenes import gym_scene


@pytest.fixture(scope="module")
def scene():
    return gym_scene()


@pytest.fixture
def shelf(scene):
    return new_shelf(Collection("Talk", tuple(Study(scene, title) for title in "abc")))


def titles(shelf):
    return "".join(entry.title for entry in shelf.entries())


def file_of(shelf, position):
    return shelf.folder / f"{shelf.entries()[position].id}.jsonl"


def test_a_saved_case_comes_back_whole_without_its_dataset(scene):
    case = shelf_titled("Talk").add(Study.of(scene, " Lost \n gym ", "Two\nlines 渋谷"))
    [shelf] = shelves()
    assert shelf.study(case) == Study(scene, "Lost gym", "Two\nlines 渋谷")
    assert shelf.study(case).scene.verdict.tool == "filterByCategories"


def test_cases_are_moved_edited_and_removed(shelf, scene):
    a, b, c = (entry.id for entry in shelf.entries())
    shelf.move(c, -1)
    shelf.move(a, -1)
    assert titles(shelf) == "acb"
    shelf.move(a, 1)
    shelf.edit(b, "B", "why")
    shelf.remove(c)
    shelf.add(Study(scene, "d"))
    assert titles(shelf) == "aBd"
    assert shelf.study(b) == Study(scene, "B", "why")


def test_a_taken_title_gets_a_number_and_deleting_spares_the_others(shelf):
    copy = new_shelf(shelf.collection())
    assert [each.title for each in shelves()] == ["Talk", "Talk (2)"]
    shelf.delete()
    copy.rename("../Poster")
    assert [(each.title, titles(each)) for each in shelves()] == [("../Poster", "abc")]


def test_tabs_that_save_at_once_lose_nothing(shelf, scene):
    with ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda n: shelf.add(Study(scene, str(n))), range(8)))
    assert {entry.id for entry in shelf.entries()[3:]} == set(added)


@pytest.mark.parametrize(
    ("title", "notes", "message"),
    [(" ", "", "1 to 200"), ("x" * 201, "", "1 to 200"), ("x", "n" * 20_001, "Shorten")],
)
def test_a_bad_edit_changes_nothing(shelf, title, notes, message):
    with pytest.raises(MobilityError, match=message):
        shelf.edit(shelf.entries()[0].id, title, notes)
    assert titles(shelf) == "abc"


def test_an_unfinished_case_is_not_saved(shelf, scene):
    with pytest.raises(MobilityError, match="still running"):
        shelf.add(Study(replace(scene, trace=Trace(scene.trace.events[:3])), "early"))
    assert titles(shelf) == "abc"


def test_a_damaged_case_says_so_and_spares_the_rest(shelf, scene):
    file_of(shelf, 0).write_bytes(b"\xff\0")
    file_of(shelf, 1).write_bytes(file_of(shelf, 1).read_bytes()[:500])
    garbled, cut_short, sound = shelf.entries()
    assert "damaged" in garbled.problem
    with pytest.raises(MobilityError, match=r"damaged.*save it again"):
        shelf.study(cut_short.id)
    assert shelf.study(sound.id).scene == scene


def test_a_damaged_order_loses_no_case(shelf):
    (shelf.folder / "collection.json").write_text("{", encoding="utf-8")
    assert "Its cases are safe" in shelf.problem
    assert titles(shelf) == "abc"
    (shelf.folder / "collection.json").unlink()
    assert (shelf.title, shelf.problem, titles(shelf)) == ("Recovered cases", "", "abc")


def test_what_a_newer_release_wrote_is_left_alone(shelf, scene):
    case, contents = file_of(shelf, 0), shelf.folder / "collection.json"
    for path in (case, contents):
        path.write_text(newer := json.dumps({"version": 2}), encoding="utf-8")
    for change in (lambda: shelf.edit(case.stem, "x", ""), lambda: shelf.add(Study(scene, "d"))):
        with pytest.raises(MobilityError, match="newer Mobility Lab"):
            change()
    assert {path.read_text(encoding="utf-8") for path in (case, contents)} == {newer}


def test_a_full_disk_leaves_no_half_collection(shelf, monkeypatch):
    collection, write, room = shelf.collection(), Path.write_bytes, [1]

    def filling(path, content):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", filling)
    with pytest.raises(MobilityError, match="No space left"):
        new_shelf(collection)
    assert [each.collection() for each in shelves()] == [collection]


def test_the_users_own_files_are_neither_listed_nor_deleted(shelf, home):
    own = [
        write(home / "studies/pilot", "answers.jsonl", '{"id": 1}\n'),
        write(home / "studies/survey", "collection.json", '{"title": "Survey"}'),
        write(shelf.folder, "answers.jsonl", '{"id": 1}\n'),
        write(shelf.folder, "slides/talk.tex", "Hello"),
    ]
    assert (shelves(), titles(shelf)) == ([shelf], "abc")
    shelf.remove("answers")
    for folder in (shelf.folder, own[0].parent, own[1].parent):
        Shelf(folder).delete()
    assert shelves() == []
    assert {path for path in home.rglob("*") if path.is_file() and path.name != ".lock"} == set(own)


def test_a_collection_that_was_renamed_by_hand_still_opens(shelf):
    file_of(shelf, 2).rename(shelf.folder / "best.jsonl")
    shelf.folder.rename(shelf.folder.with_name("talk"))
    assert [titles(shelf) for shelf in shelves()] == ["abc"]


def test_ctrl_c_leaves_no_part_of_a_collection(scene):
    def studies():
        yield Study(scene, "a")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        new_shelf(Collection("Talk", studies()))
    assert shelves() == []
