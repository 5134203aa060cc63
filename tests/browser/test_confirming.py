"""What is deleted, replaced or renamed is what the user saw. The test itself plays the other tab."""

from playwright.sync_api import expect

from mobility.api import open_timeline
from mobility.core.progress import silent
from mobility.datasets import store
from mobility.datasets.importing import import_dataset
from mobility.evaluation.runs.catalogue import delete_run, stored_runs
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.suites import with_baselines
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.store import collection_stores, new_collection
from mobility.llm.variants import load_variant, save_variant
from mobility.methods.options import configure
from tests.support.browser import choose, settle
from tests.support.imports import SMALL, write
from tests.support.pages import button
from tests.support.scenes import gym_scene


def agree(page, verb="Delete"):
    button(page, f"{verb} it").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    settle(page)


def test_a_run_that_was_just_renamed_is_the_one_deleted(page, serve):
    with_baselines(Plan.of(open_timeline("demo"), limit=5), [configure("tool4poi")], None, silent)
    newest, second, *_, oldest = runs = stored_runs()[0]
    oldest.rename("old")
    second.rename("second")
    page.goto(f"{serve()}/compare?view=Runs")
    dialog = page.get_by_role("dialog")
    choose(page, "Run", "old")
    page.get_by_label("Name", exact=True).fill("*mine*")
    button(page, "Delete").click()
    expect(dialog).to_contain_text("Delete the run “*mine*”?")
    newest.rename("*mine*")
    agree(page)
    assert {run.id for run in stored_runs()[0]} == {run.id for run in runs} - {oldest.id}

    choose(page, "Run", "second")
    delete_run(second.id)
    button(page, "Delete").click()
    expect(dialog).to_contain_text("deleted or replaced elsewhere")
    expect(button(page, "Delete it")).to_have_count(0)
    assert len(stored_runs()[0]) == len(runs) - 2


def test_a_dataset_is_not_mistaken_for_another_that_took_its_name(page, serve, tmp_path):
    file = write(tmp_path, "a.csv", SMALL)
    import_dataset(file, "mine")
    page.goto(f"{serve()}/data?dataset=mine")
    dialog = page.get_by_role("dialog")

    def give_the_name_away(name, new_name):
        store.rename_dataset(name, new_name)
        import_dataset(file, name)

    button(page, "Rename").click()
    page.get_by_label("New name").fill("ours")
    give_the_name_away("mine", "moved")
    agree(page, "Rename")
    assert store.dataset_names() == ["demo", "mine", "ours"]

    button(page, "Delete").click()
    expect(dialog).to_contain_text("Delete the dataset “ours”?")
    expect(dialog).to_contain_text("Its runs, forks, case studies")
    give_the_name_away("ours", "moved")
    button(page, "Delete it").click()
    expect(dialog).to_contain_text("Delete the dataset “moved”?")
    assert store.dataset_names() == ["demo", "mine", "moved", "ours"]
    agree(page)
    assert store.dataset_names() == ["demo", "mine", "ours"]

    page.get_by_role("tab", name="Import").click()
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_label("Name", exact=True).fill("mine")
    button(page, "Import").click()
    expect(dialog).to_contain_text("Replace the dataset “mine”?")
    import_dataset(file, "mine", replace=True)
    theirs = store.dataset_stamp("mine")
    button(page, "Replace it").click()
    expect(dialog).to_contain_text("changed elsewhere")
    assert store.dataset_stamp("mine") == theirs
    agree(page, "Replace")
    expect(page.get_by_text("Imported mine")).to_be_visible()
    assert store.dataset_stamp("mine") != theirs


def test_collections_of_one_title_are_told_apart_and_no_unseen_case_is_deleted(page, serve):
    first, second = (
        new_collection(Collection("Talk", (Study(gym_scene(), f"{name} 1"), Study(gym_scene(), f"{name} 2"))))
        for name in "AB"
    )
    contents = second.folder / "collection.json"  # the first release let two have one title
    contents.write_text(contents.read_text().replace("Talk (2)", "Talk"))
    assert first.title == second.title
    page.goto(f"{serve()}/studies")
    dialog = page.get_by_role("dialog").filter(has_text="for good?")
    expect(page.get_by_role("heading")).to_have_text("B 1")
    choose(page, "Collection", first.id[-6:])
    expect(page.get_by_role("heading")).to_have_text("A 1")
    first.move(first.entries()[0].id, 1)
    button(page, "Remove").click()
    expect(dialog).to_contain_text("Remove the case “A 1”?")
    agree(page, "Remove")
    assert [entry.title for entry in first.entries()] == ["A 2"]

    button(page, "Manage").click()
    button(page, "Delete collection").click()
    expect(dialog).to_contain_text("Its 1 case will go too")
    first.add(Study(gym_scene(), "Saved meanwhile"))
    button(page, "Delete it").click()
    expect(dialog).to_contain_text("Its 2 cases will go too")
    assert collection_stores() == [first, second]
    agree(page)
    assert collection_stores() == [second]


def test_a_variant_that_changed_under_the_editor_is_not_replaced(page, serve):
    save_variant("terse", {"rerank": "Mine."})
    page.goto(serve())
    button(page, "Rules").click()
    page.get_by_text("Model", exact=True).click()
    page.get_by_test_id("stExpander").get_by_text("Options").click()
    choose(page, "Prompts", "terse")
    button(page, "Edit prompts").click()
    page.get_by_role("textbox", name="preferences").fill("Edited here.")
    theirs = save_variant("terse", {"rerank": "Theirs."}, replace=True)
    button(page, "Save and use").click()
    expect(page.get_by_text("“terse” was changed elsewhere")).to_be_visible()
    assert load_variant("terse") == theirs
