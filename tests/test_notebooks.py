"""What a notebook is given: frames, displays, and a model's chats."""

import json

import pandas as pd
import pytest

import mobility
from mobility import MobilityError
from mobility.datasets.store import delete_dataset, rename_dataset
from tests.support.command import refusal, run
from tests.support.endpoint import endpoint
from tests.support.pages import open_offline

HOSTILE = '"><img src=x onerror=alert(1)></iframe><script>alert(2)</script>'
PLACES = {"home": ("Home", 40.71, -74.0), "work": (HOSTILE, 40.75, -73.98)}


@pytest.fixture
def town():
    """For five days Ann is at home at 8, and at work at 9 and 10. The fifth day's visits are the cases."""
    rows = [
        ("ann", f"2024-03-0{day} {hour}:00", place, *PLACES[place], "Spot")
        for day in range(4, 9)
        for hour, place in ((8, "home"), (9, "work"), (10, "work"))
    ]
    frame = pd.DataFrame(rows, columns=["user", "time", "place", "name", "lat", "lon", "category"])
    return mobility.open_dataset(mobility.import_dataset(frame, "town"))


def homely(case):
    return [0, 1]


def test_a_dataset_gives_its_visits_places_and_split(town):
    at_eight = pd.Timestamp("2024-03-04 08:00", tz="America/New_York")
    assert town.visits.iloc[0].tolist() == ["ann", at_eight, "home", "Home", "Spot", 40.71, -74.0]
    assert town.places[["place", "visits"]].to_numpy().tolist() == [["home", 5], ["work", 10]]
    split = town.split("chronological")
    assert split["split"].tolist() == ["train"] * 12 + ["test"] * 3
    assert split["time"][split["is_case"]].tolist() == mobility.evaluate(town, homely).cases["time"].tolist()
    assert town.split("chronological", "validation")["split"].tolist() == ["train"] * 9 + ["validation"] * 3
    again = mobility.import_dataset(town.visits, "again")
    assert again.dataset.fingerprint == town.finder.dataset.fingerprint


def test_a_dataset_works_wherever_its_name_does(town):
    assert mobility.evaluate(town, "markov").id == mobility.evaluate("town", "markov").id
    assert mobility.list_cases(town).equals(mobility.list_cases("town"))
    with pytest.raises(MobilityError, match="Give it to `import_dataset`"):
        mobility.check_method(homely, town.visits)


def test_cases_and_predictions_as_frames(town):
    cases = mobility.list_cases(town)
    local = cases.assign(time=cases["time"].dt.tz_localize(None)).drop(columns="case")
    for frame in (cases, cases.set_index("case")[[]], cases.drop(columns="case"), local):
        assert mobility.evaluate(town, homely, cases=frame[1:]).cases["row"].tolist() == [13, 14]
        answers = frame.assign(ranking=[["home"], ["home"], ["work"]])
        assert mobility.evaluate_predictions(town, answers, cases=cases).cases["rank"].count() == 2
    with pytest.raises(MobilityError, match="the DataFrame has no answers"):
        mobility.evaluate_predictions(town, cases)


@pytest.mark.slow
def test_rankings_have_names_and_coordinates(town):
    places = mobility.predict(town, "ann", "2024-03-08T09:00", homely).places
    assert places.loc[1].tolist() == ["home", "Home", "Spot", 40.71, -74.0, False]
    assert places["is_truth"].tolist() == [False, True]

    mine = mobility.evaluate(town, homely)
    rename_dataset("town", "city")
    ranked = mine.rankings()
    assert ranked[["row", "rank", "name", "lat"]][:2].to_numpy().tolist() == [
        [12, 1, "Home", 40.71],
        [12, 2, HOSTILE, 40.75],
    ]
    assert ranked["rank"][ranked["is_truth"]].tolist() == [1, 2, 2]
    delete_dataset("city")
    assert mine.rankings()["place"].equals(ranked["place"]) and mine.rankings()["name"].isna().all()


def test_a_comparison_lists_the_cases_won_and_lost(town):
    paired = mobility.compare(mobility.evaluate(town, homely), mobility.evaluate(town, "last-place"))
    columns = ["row", "truth", "first", "second", "first_name"]
    assert paired.won[columns].to_numpy().tolist() == [[12, "home", "home", "work", "Home"]]
    assert paired.lost[columns].to_numpy().tolist() == [[14, "work", "home", "work", "Home"]]
    assert paired.wins["all"] == (1, 1)


@pytest.mark.slow
def test_displays_are_offline_and_inert(town, browser, tmp_path):
    mine = mobility.evaluate(town, homely)
    mine.rename(HOSTILE)
    prediction = mobility.predict(town, "ann", "2024-03-08T09:00", "tool4poi")
    shown = (prediction, mine, mobility.compare(mine, mobility.evaluate(town, "last-place")))
    (file := tmp_path / "a.html").write_text(
        '<meta charset="utf-8">' + "".join(each._repr_html_() for each in shown), "utf-8"
    )
    page = open_offline(browser, file)
    steps = page.frame_locator("iframe")
    steps.get_by_role("button", name="Next →").click()
    assert steps.locator("#step").inner_text().startswith("Step 2")
    assert steps.locator(".map svg").is_visible()
    assert f"{HOSTILE} on town" in page.inner_text("body")
    assert "0.333" in page.locator("tbody tr").first.inner_text()
    assert page.locator("img, script").count() == steps.locator("img").count() == 0
    assert not page.incidents


def test_a_model_run_gives_its_chats(town, tmp_path):
    with endpoint() as server:
        asked = mobility.evaluate(town, "tool4poi", model=server.model(), limit=1, workers=1)
    file = tmp_path / "chats.jsonl"
    assert not run("runs", asked.id, "--chats", file).returncode
    chats = list(map(json.loads, file.read_text().splitlines()))
    assert [chat["messages"][:-1] for chat in chats] == [body["messages"] for body in server.requests]
    assert [chat["tools"] for chat in chats] == [body["tools"] for body in server.requests]
    for chat in chats:
        reply = chat["messages"][-1]
        assert reply["role"] == "assistant" and reply["tool_calls"]
        for call in reply["tool_calls"]:
            assert call["function"]["name"] in [tool["function"]["name"] for tool in chat["tools"]]
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
    assert chats[0]["metadata"]["user"] == "ann" and chats[0]["metadata"]["purpose"] == "preferences"
    assert "used no model" in refusal("runs", mobility.evaluate(town, homely).id, "--chats", file)
    assert file.read_text()
