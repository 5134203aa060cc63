"""Explore, with no browser."""

from dataclasses import replace

import pytest

import mobility
from mobility.api import open_finder
from mobility.explain.studies.store import collection_stores
from mobility.methods.registry import METHODS
from mobility.ui.widgets import jobs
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


@pytest.mark.slow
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


def test_the_week_of_a_costly_method_with_a_model_starts_at_one_click(gym_case, monkeypatch):
    monkeypatch.setitem(METHODS, "tool4poi", replace(METHODS["tool4poi"], costly=True))
    with endpoint() as server:
        monkeypatch.setattr("mobility.ui.explore.page.model_picker", lambda *_: server.model())
        page = Page("explore", **gym_case, tab="week", span="day").click("Ask the model about 2 visits")
        assert "of 2 visits right" in page.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tab", "sign"),
    [
        ("funnel", "Rank after each step"),
        ("ranking", "Km from last"),
        ("why-not", "Evidence before the target time"),
        ("side-by-side", "They part at step 1"),
        ("prompt", "No model was called"),
        ("json", "The history allowed"),
    ],
)
def test_every_tab_draws(gym_case, tab, sign):
    assert sign in Page("explore", **gym_case, tab=tab).text


def test_playback_hides_the_verdict_and_later_steps_until_it_ends(gym_case, monkeypatch):
    monkeypatch.setattr("mobility.ui.explore.player.SECONDS_A_STEP", 3600)
    page = Page("explore", **gym_case).click("Run")
    assert "Step 1 of" in page.text and "Missed" not in page.text
    assert "findPotential" not in page.panels[1]
    assert "Missed" in page.click("Last step").text and "findPotential" in page.panels[1]


def test_any_moment_has_no_truth_and_a_bad_link_says_why(gym_case):
    page = (
        Page("explore", **gym_case).open_menu("options").set("text_input", "Any moment", "2024-01-05 17:33")
    )
    assert "there is no truth" in page.text
    assert "has no user 'nobody'" in page.go(user="nobody").errors[0]
    assert not page.click("Open another case").errors


def test_a_stored_run_is_shown_and_forked_with_no_call_to_its_model(town):
    with endpoint() as server:
        run = mobility.evaluate(town, "tool4poi", model=server.model(), limit=1)
        case, asked = run.cases.iloc[0], len(server.requests)
        page = Page("explore", dataset=town, run=run.id, user=case.user, time=case.time.isoformat())
        assert "The decision stored in the run" in page.text and "Decided by scripted" in page.text
        page.go(tab="fork").click("Fork")
        assert "from the decision in the run" in page.text and "The decision stored" not in page.text
        assert len(server.requests) == asked


def test_the_week_of_a_runs_case_is_predicted_under_that_runs_conditions(town):
    run = mobility.evaluate(town, "markov", frozen=True, limit=1)
    case = run.cases.iloc[0]
    Page("explore", dataset=town, run=run.id, user=case.user, time=case.time.isoformat(), tab="week")
    context = jobs().of_kind("period")[-1].about[1]
    assert context.frozen and context.training_end == run.selection.training_end


def test_time_lists_only_the_visits_round_a_busy_users_case(town, monkeypatch):
    monkeypatch.setattr("mobility.ui.explore.header.VISITS_A_BLOCK", 5)
    finder = open_finder(town)
    user = finder.users[0]
    targets = [finder.at_row(row) for row in finder.case_rows(user)]
    app = Page("explore", dataset=town, user=user, time=finder.clock.iso(targets[12].query.time)).app
    expected = [
        f"{finder.clock.label(each.query.time)} · {'IH' if 'ih' in finder.strata(each) else 'OOH'}"
        for each in targets[5:20]
    ]
    assert [label.partition(" (")[0] for label in app.selectbox(key="time").options] == expected
    assert app.selectbox(key="time").index == 7


def test_the_week_is_offered_as_a_figure_beside_other_methods(gym_case):
    page = Page("explore", **gym_case, tab="week", beside="markov").open_menu("period-figure")
    assert [each.proto.disabled for each in page.app.get("download_button")] == [False] * 3
    assert {job.title for job in jobs().of_kind("period")} == {"tool4poi, under rules", "markov"}


def test_a_fork_is_tried_everywhere_and_shows_its_gain():
    page = Page("explore", dataset="demo", method="tool4poi", tab="fork", step=2)
    page.set("selectbox", "At step 2", "Skip this step").click("Fork")
    assert "Try this everywhere: without findPotential" in page.text
    page.click("Try it everywhere")
    jobs().of_kind("trial")[-1].wait(60)
    expected = mobility.try_change("demo", "tool4poi", without="findPotential").wins["all"]
    assert "the change won {} and lost {}".format(*expected) in page.run().app.info[0].value


def test_a_fork_of_a_runs_case_is_tried_under_that_runs_protocol():
    run = mobility.evaluate("demo", "tool4poi", protocol="chronological", limit=3)
    user, time = run.cases.iloc[0][["user", "time"]]
    case = {"dataset": "demo", "method": "tool4poi", "user": user, "time": time.isoformat(), "run": run.id}
    page = Page("explore", **case, tab="fork", step=2)
    page.set("selectbox", "At step 2", "Skip this step").click("Fork")
    page.set("number_input", "Validation cases", 5).click("Try it everywhere")
    assert jobs().of_kind("trial")[-1].result.first.record.protocol == "chronological"


def test_a_trial_is_found_again_after_a_reload(monkeypatch):
    page = Page("explore", dataset="demo", method="tool4poi", tab="fork", step=2)
    page.set("selectbox", "At step 2", "Skip this step").click("Fork")
    page.set("selectbox", "Protocol", "chronological").set("number_input", "Validation cases", 5)
    page.click("Try it everywhere")
    monkeypatch.setattr("streamlit.cache_resource.clear", lambda: None)  # the same server, with its jobs
    assert "On 5 validation cases" in Page("explore", **page.address).text


def test_a_recorded_model_can_be_watched_with_no_key():
    page = Page("explore", dataset="demo", method="agentmob").click("Watch a recorded model")
    assert "a recorded model, on synthetic data" in page.text and page.address["tab"] == "prompt"


def test_a_fork_s_inputs_are_refused_only_once_fork_is_pressed(gym_case):
    page = Page("explore", **gym_case, tab="fork", step=3).set("selectbox", "At step 3", "Set a parameter")
    page.set("selectbox", "Parameter", "fast_days").set("text_input", "Value", "many")
    assert not page.errors
    assert "fast_days is a number" in page.click("Fork").errors[0]
    assert "Fork 1: fast_days=4" in page.set("text_input", "Value", "4").click("Fork").text
