"""Explore, with no browser."""

from mobility.explain.studies.store import collection_stores
from tests.support.endpoint import endpoint, error, well_behaved
from tests.support.scripts import Page


def fork_to(page, *categories):
    page.go(tab="fork", step=3, trace=None).set("selectbox", "At step 3", "Call filterByCategories")
    page.set("multiselect", "Categories", list(categories)).click("Fork")
    return page.address["trace"]


def test_two_forks_of_one_step_say_how_they_differ_and_are_saved_as_forks(gym_case):
    page = Page("explore", **gym_case)
    fork_to(page, "Gym")
    fork_to(page, "Gym", "Station")
    assert page.widget("selectbox", "Version").options == [
        "Original",
        "Fork 1: filterByCategories (+Gym, −Bar, −Station) at step 3",
        "Fork 2: filterByCategories (+Gym, −Bar) at step 3",
    ]
    page.open_menu("explore-save").click("Save case")
    [study] = collection_stores()[0].readable()
    assert "forked: filterByCategories (+Gym, −Bar) at step 3" in study.title
    assert "forked" in study.scene.decider


def test_a_link_to_a_missing_fork_shows_no_other_in_its_place(gym_case):
    page = Page("explore", **gym_case)
    fork = fork_to(page, "Gym")
    page.go(trace=None, tab="side-by-side", other=fork)
    assert "They part at step 3" in page.text
    page.go(other="0123456789ab")
    assert "is not in this workspace" in page.errors[0]
    assert "They part" not in page.text and page.address["other"] == "0123456789ab"


def test_the_week_counts_the_fork_that_is_on_screen(gym_case):
    page = Page("explore", **gym_case, tab="week", span="day")
    assert "0 of 2 visits right" in page.text
    fork_to(page, "Gym")
    page.go(tab="week")
    assert "1 of 2 visits right. This visit has the answer of Fork 1." in page.text


def test_a_week_whose_endpoint_fails_says_so_and_can_be_tried_again(gym_case, monkeypatch):
    with endpoint(lambda _: error(500, "Out of order", retry_after_ms=1)) as server:
        model = server.model()
        monkeypatch.setattr("mobility.ui.explore.page.model_picker", lambda *_: model)
        page = Page("explore", **gym_case, tab="week", span="day").click("Ask the model about 2 visits")
        assert "Out of order" in page.errors[0]
        assert "no visit has an answer" in page.text and "visits right" not in page.text
        server.script = well_behaved
        page.click("Try again")
        assert "of 2 visits right" in page.text and not page.errors
