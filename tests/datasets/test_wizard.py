"""The wizard asks what the command line asks, and previews what is on disk now."""

import json
import threading

import pytest
from streamlit.testing.v1 import AppTest

from mobility.datasets.importing import Import
from mobility.datasets.options import ImportOptions
from mobility.datasets.store import dataset_names, load_dataset
from mobility.ui import methods
from mobility.ui.data.form import GROUPS
from mobility.ui.widgets import jobs
from tests.support.imports import SMALL, lines, write


class Wizard:
    def __init__(self, path):
        self.page = AppTest.from_string(
            "from mobility.ui.data.wizard import show_wizard\nshow_wizard()", default_timeout=60
        )
        self.settled(self.page.run().text_input[0].set_value(str(path)))

    def settled(self, changed):
        changed.run()
        if job := self.page.session_state.draft.job:
            assert job.wait(60)
        assert not self.page.run().exception
        return self

    def click(self, label):
        return self.settled(
            next(it for it in self.page.button if it.label.replace("\\", "") == label).click()
        )

    def store(self):
        self.click("Import")
        assert all(job.wait(60) for job in jobs().of_kind("import"))

    def value(self, label):
        return next(it for it in self.page.selectbox if it.label == label).value

    def choose(self, label, value):
        return self.settled(next(it for it in self.page.selectbox if it.label == label).set_value(value))


@pytest.mark.slow
def test_questions_are_answered_with_buttons_beside_the_first_rows(tmp_path):
    rows = [(user, "13.03.2024", f"0{at}:15", f"Bar {at}", 52.5, 13.4) for user in "abc" for at in (8, 9)]
    wizard = Wizard(write(tmp_path, "diary.csv", lines("Diary\nWer,Date,Came,Titel,lat,lon", rows)))
    assert "time of day" in wizard.page.info[0].value and not wizard.page.error
    assert wizard.page.dataframe[0].value["Not used", "Wer"].tolist()[:3] == ["a", "a", "b"]
    wizard.click("'Date' with 'Came' is the time")
    assert "no user column" in wizard.page.info[0].value
    wizard.click("'Wer' is the user").choose("Place name", "Titel").store()
    stored = load_dataset("diary")
    assert (len(stored.user_ids), stored.place_ids.tolist()) == (3, ["Bar 8", "Bar 9"])
    assert stored.info.clock.iso(int(stored.time[0])) == "2024-03-13T08:15:00+01:00"


@pytest.mark.slow
def test_a_corrected_file_is_never_imported_as_it_was(tmp_path):
    wizard = Wizard(write(tmp_path, "a.csv", SMALL))
    write(tmp_path, "a.csv", SMALL.replace("office", "gym"))
    wizard.store()
    assert dataset_names() == ["demo"]
    wizard.store()
    assert load_dataset("a").place_ids.tolist() == ["home", "gym"]


def test_an_edited_reader_refreshes_the_preview(tmp_path, monkeypatch):
    code = "import pandas as pd\n\n\ndef mine(path):\n    return pd.read_csv(path)"
    file = write(tmp_path, "mine.py", code)
    monkeypatch.setenv(methods.PLUGINS_VARIABLE, json.dumps([str(file)]))
    wizard = Wizard(write(tmp_path, "a.csv", SMALL)).choose("Reader", f"{file}:mine")
    write(tmp_path, "mine.py", f"{code}.assign(user='bo')")
    wizard.settled(wizard.page).store()
    assert load_dataset("a").user_ids.tolist() == ["bo"]


@pytest.mark.slow
def test_the_choices_hold_every_files_columns(tmp_path):
    write(tmp_path, "in/a.csv", SMALL)
    write(tmp_path, "in/b.csv", SMALL.replace("time", "Wann").replace("ann,2", "bo,2"))
    Wizard(tmp_path / "in").choose("Time", "Wann").store()
    assert load_dataset("in").user_ids.tolist() == ["ann", "bo"]


def test_every_option_has_a_control():
    assert {"reader", "columns", *(name for names in GROUPS.values() for name in names)} == set(
        ImportOptions.model_fields
    )


@pytest.mark.slow
def test_the_form_shows_the_columns_in_use_and_a_note_has_a_button(tmp_path):
    text = "user,time,place_id,place,lat,lon\nann,2024-03-05 08:00,7,Sportpark,52.5,13.4"
    wizard = Wizard(write(tmp_path, "a.csv", text))
    assert (wizard.value("Place id"), wizard.value("Place name")) == ("place_id", "place")
    wizard.choose("Place id", "place").click("They are in UTC")
    assert (wizard.value("Place id"), wizard.value("Place name"), wizard.value("Times are")) == (
        "place",
        None,
        "utc",
    )
    shown = wizard.page.dataframe[0].value.iloc[0].tolist()
    assert shown[:5] == ["ann", "Tue 5 Mar 2024 09:00", "Sportpark", "ann", "Sportpark"]


@pytest.mark.slow
def test_another_file_of_the_same_name_starts_with_no_choices(tmp_path):
    text = SMALL.replace("2024-03-05", "03/04/2024")
    wizard = Wizard(write(tmp_path, "one/a.csv", text)).click("The day is first")
    wizard.settled(wizard.page.text_input[0].set_value(str(write(tmp_path, "two/a.csv", text))))
    assert "day or the month" in wizard.page.info[0].value


@pytest.mark.slow
def test_a_slow_save_leaves_the_wizard_empty(tmp_path, monkeypatch):
    done = threading.Event()
    monkeypatch.setattr(Import, "save", lambda *_, **__: done.wait(60))
    wizard = Wizard(write(tmp_path, "a.csv", SMALL)).click("Import")
    done.set()
    assert wizard.page.session_state.draft.files == []


@pytest.mark.slow
def test_the_epoch_and_the_units_are_answered_with_buttons(tmp_path):
    rows = [("a", 667_814_400 + 4 * 3600 * at, at, 20 + 3 * at, 10) for at in range(4)]
    wizard = Wizard(write(tmp_path, "a.csv", lines("user,time,place,x,y", rows)))
    wizard.click("They count from 2001, as Apple's do").click("They are kilometres on a plane")
    wizard.store()
    stored = load_dataset("a")
    assert (stored.info.surface, stored.places["x"].tolist()) == ("plane", [20, 23, 26, 29])
    assert stored.info.clock.iso(int(stored.time[0])).startswith("2022-03-01T08:00")
