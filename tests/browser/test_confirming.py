"""What is deleted, replaced or renamed is what the user saw. The test itself plays the other tab."""

from playwright.sync_api import expect

from mobility.datasets import store
from mobility.datasets.importing import import_dataset
from mobility.llm.variants import load_variant, save_variant
from tests.support.browser import choose, settle
from tests.support.imports import SMALL, write
from tests.support.pages import button


def agree(page, verb="Delete"):
    button(page, f"{verb} it").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    settle(page)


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
