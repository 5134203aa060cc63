"""Case studies, with no browser."""

import pytest

from mobility.datasets.store import rename_dataset, save_dataset
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.store import new_collection
from tests.support.scenes import gym_scene
from tests.support.scripts import Page
from tests.support.traces import station_town


@pytest.fixture
def talk():
    scene = gym_scene("1")
    return new_collection(Collection("Talk", (Study(scene, "Figure 1: Acc@1"), Study(scene, "Second"))))


def downloads(page):
    return {each.proto.label: not each.proto.disabled for each in page.app.get("download_button")}


def test_an_edit_left_open_shows_what_another_tab_saved_before_it_replaces_that(talk):
    case = talk.entries()[0].id
    page = Page("studies").open_menu("edit")
    page.widget("text_area", "Notes").set_value("Mine")
    talk.edit(case, {"title": ("Figure 1: Acc@1", "Theirs"), "notes": ("", "Their notes")})
    page.open_menu("edit").app.session_state["edit"] = True
    page.click("Save changes")
    assert "Another tab changed" in page.errors[0] and "Their notes" in page.text
    assert talk.study(case).notes == "Their notes"
    page.click("Save changes")
    assert (talk.study(case).title, talk.study(case).notes) == ("Theirs", "Mine")


def test_a_talk_and_an_export_wait_until_each_doubtful_id_is_answered(talk):
    page = Page("studies").open_menu("export-all")
    assert downloads(page) == {"HTML": False, "JSON": False}
    page.go(present=1)
    assert "Before the talk" in page.text and page.widget("button", "Start").disabled
    page.set("segmented_control", "Is this 1 an id?", "No").click("Start")
    assert "Figure 1: Acc@1User A" in page.text
    assert "Figure 1: Acc@1User A" in Page("studies", present=1).text  # a reload asks nothing
    assert downloads(Page("studies").open_menu("export-all")) == {"HTML": True, "JSON": True}


def test_a_damaged_case_is_named_and_the_others_are_exported(talk):
    damaged = talk.folder / f"{talk.entries()[0].id}.jsonl"
    damaged.write_bytes(damaged.read_bytes()[:300])
    page = Page("studies").open_menu("export-all")
    assert "left out: 1. Figure 1: Acc@1" in page.text
    assert downloads(page) == {"HTML": True, "JSON": True}


def test_a_case_follows_its_datasets_new_name(gym_case, talk):
    rename_dataset("town", "renamed")
    save_dataset(station_town(other="Mon 01:00 elsewhere").dataset)
    assert "18:00 · renamed" in Page("studies").text
