"""Case studies, with no browser."""

import pytest

import mobility
from mobility.api import open_finder
from mobility.datasets import tile_consent
from mobility.datasets.importing import import_dataset
from mobility.datasets.store import rename_dataset, save_dataset
from mobility.explain.saved_traces import TraceStore, protocol_conditions
from mobility.explain.scene import build_scene
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.store import collection_stores, new_collection
from mobility.figures.exports import exported, imported
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext
from tests.evaluation.test_own_split import town as town_with_sessions
from tests.support.cities import at, city
from tests.support.diaries import cases_of, diary
from tests.support.imports import write
from tests.support.scenes import gym_scene
from tests.support.scripts import Page
from tests.support.traces import station_town


@pytest.fixture
def talk():
    scene = gym_scene("1")
    return new_collection(Collection("Talk", (Study(scene, "Figure 1: Acc@1"), Study(scene, "Second"))))


def test_a_saved_case_says_what_its_method_saw_and_opens_in_explore_under_those_conditions(monkeypatch):
    save_dataset(town_with_sessions().dataset, replace=True)
    finder = open_finder("town")
    target, end = finder.latest("ann"), at("Tue 12:00")
    context = RunContext(configure("markov"), end, history="session", hide_time=True)
    trace = Predictor(context, finder.timeline).trace(target.query)
    new_collection(Collection("Talk", (Study.of(build_scene(finder, target, context.config, trace)),)))
    page, opened = Page("studies"), {}
    assert "markov, time hidden, session history" in page.text
    monkeypatch.setattr("mobility.ui.address.open_page", lambda page, **link: opened.update(link))
    page.click("Open in Explore")
    assert opened["hide_time"]
    [record] = TraceStore.of(finder.dataset.fingerprint, target.query).listed().values()
    assert record.conditions == protocol_conditions(context)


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


@pytest.mark.slow
def test_a_collection_is_imported_arranged_and_deleted():
    sent = exported(
        Collection("Afar", tuple(Study(gym_scene(), title) for title in ("One", "Two", "Three"))), "json"
    )
    page = Page("studies", collection="none").upload("cut.json", sent[:900])
    assert "cut.json is damaged" in page.errors[0]
    page.upload("sent.json", sent)
    [store] = collection_stores()
    store.move(store.entries()[0].id, 1)  # in another tab
    assert "Remove the case “One”?" in page.click("Remove").text
    page.click("Remove it").click("Down")
    assert [entry.title for entry in store.entries()] == ["Three", "Two"]

    assert "Its 2 cases will go too" in page.click("Delete collection").text
    store.add(Study(gym_scene(), "Saved meanwhile"))
    assert "Its 3 cases will go too" in page.click("Delete it").text
    assert collection_stores() == [store]
    page.click("Delete it")
    assert collection_stores() == []


def test_collections_of_one_title_are_told_apart():
    first, second = (
        new_collection(Collection("Talk", (Study(gym_scene(), name),))) for name in ("Ours", "Theirs")
    )
    contents = second.folder / "collection.json"  # the first release let two have one title
    contents.write_text(contents.read_text().replace("Talk (2)", "Talk"))
    page = Page("studies")
    assert "TheirsUser" in page.text
    assert "OursUser" in page.choose("Collection", first.id[-6:]).text


@pytest.mark.slow
def test_the_demo_is_presented_with_each_truth_held_back():
    signs = ("★", "Truth:", "Missed:", "How common")
    page = Page("studies").click("Present")
    for _ in range(3):
        page.click("Reveal truth").click("Next case")
    assert "What do the filters keep?" in page.click("Next").click("Next").text
    assert "Case 4 of 8" in page.text and page.address["step"] == "3"
    concealed = page.text + page.click("Ranking").text
    assert not any(sign in concealed for sign in signs)
    page.click("Steps").click("Reveal truth")
    assert all(sign in page.text for sign in signs)


def test_a_suggestion_is_saved_with_how_common_it_is(town, talk):
    run = mobility.evaluate(town, "tool4poi")
    page = Page("studies", view="suggestions", dataset=town, run=run.id)
    page.open_menu(
        next(menu.key for menu in page.app.get("popover") if menu.key.startswith("suggested"))
    ).click("Save case")
    assert f"of {run.done} cases" in talk.entries()[-1].notes


@pytest.mark.slow
def test_a_plug_ins_case_is_shown_without_its_code_being_loaded(gym_case, tmp_path):
    (plugin := tmp_path / "mine.py").write_text("def homebody(case):\n    return [case.last_place]\n")
    sent = mobility.export(
        mobility.predict("town", "1", gym_case["time"], f"{plugin}:homebody"), tmp_path / "a.json"
    )
    plugin.write_text(f"open({str(tmp_path / 'loaded')!r}, 'w')")
    new_collection(imported(sent.read_bytes(), sent.name))
    save_dataset(city(ann="Mon 08:00 home").dataset, replace=True)
    page = Page("studies")
    assert "mine.py:homebody, a plug-in" in page.text
    assert "No dataset here holds this case" in page.click("Open in Explore").text
    assert "rules" not in page.click("Present").text
    assert not (tmp_path / "loaded").exists()


def test_imported_cases_ask_about_streets_once_for_each_source_whatever_they_call_it(tmp_path):
    import_dataset(diary(tmp_path, north=0.1), "mine")
    theirs = cases_of("mine")
    import_dataset(diary(tmp_path, north=0.2), "mine", replace=True)
    new_collection(
        imported(exported(Collection("Afar", (cases_of("mine")[0], *theirs)), "json"), "sent.json")
    )
    tile_consent.answer([import_dataset(diary(tmp_path), "mine", replace=True).dataset.fingerprint], True)

    page = Page("studies").click("2. Case 1").click("Show streets")
    assert page.click("3. Case 2").widget("button", "Hide streets")
    assert page.click("1. Case 1").widget("button", "Show streets")


@pytest.mark.parametrize("content", ["{", '{"version": 2, "answers": {"abc": true}}'])
def test_answers_about_streets_that_cannot_be_read_allow_nothing_and_are_left_alone(home, content):
    file = write(home, "street-maps.json", content)
    assert not tile_consent.allows("abc")
    with pytest.raises(mobility.MobilityError, match=r"street-maps\.json"):
        tile_consent.answer(["abc"], True)
    assert file.read_text() == content
