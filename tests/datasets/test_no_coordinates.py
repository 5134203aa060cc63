"""Places with no coordinates: every method runs, and nothing shown invents a distance or a position."""

import re
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import mobility
from mobility import api
from mobility.datasets import store
from mobility.explain.studies.model import SceneSchema
from mobility.explain.studies.source import source_of
from mobility.figures.case_map import case_map
from mobility.figures.dataset import density, density_map
from mobility.figures.frame import SceneLayout
from mobility.figures.result_map import ErrorMap
from mobility.methods.baselines.finetuned.catalogue import FINE_TUNED
from mobility.methods.baselines.trained.catalogue import TRAINED
from mobility.methods.registry import METHODS
from tests.support.cities import random_city
from tests.support.endpoint import endpoint, well_behaved
from tests.support.imports import answers, asked, notes, read, write

NAN = re.compile(r"\bnan\b", re.IGNORECASE)
PROMPTED = ("llm-direct", "llm-mob", "agentmove", "trajllm", "urban-residents")


def rows(every):
    """Each `every`-th place has no coordinates, the first among them."""
    data = random_city(0, users=4, places=20, visits=300).dataset
    places = data.places.iloc[data.place].reset_index()
    located = places[["x", "y"]].where(places["index"] % every > 0)
    frame = pd.DataFrame(
        {"user": data.user, "time": data.time, "place": places["id"], "category": places["category"]}
    )
    return frame if every == 1 else frame.join(located)


@pytest.fixture(params=[1, 2], ids=["none", "half"])
def town(request):
    return mobility.import_dataset(rows(request.param), "town", tz="UTC", times="utc").dataset


def test_such_places_are_kept_and_stored(town):
    assert len(town) == 300 and "distances are unknown" in " ".join(town.info.notes)
    assert store.load_dataset("town").fingerprint == town.fingerprint
    assert "NaN" not in density_map(density(town), (400, 400), "light", tiles=False).to_json()


def test_coordinates_under_unknown_headers_are_not_taken_for_none(tmp_path):
    path = write(tmp_path, "a.csv", "user,time,place,B,L\nann,2024-03-05 08:00,home,40.71,-74.0")
    assert "UTC stands in" in notes(read(path, **answers(asked(path))[-1]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "winter", "summer"),
    [
        ("time", "2024-01-05T09:00:00-05:00", "2024-07-05T09:00:00-04:00"),
        ("time", "2024-01-05 09:00 +0530", "2024-07-05 09:00 +0530"),
        ("time,utc_offset", "2024-01-05 09:00,+01:00", "2024-07-05 09:00,+02:00"),
        ("time,timezone", "2024-01-05 09:00,Asia/Tokyo", "2024-07-05 09:00,Asia/Tokyo"),
        ("utc_time,tz_offset_min", "2024-01-05T14:00:00Z,-300", "2024-07-05T13:00:00Z,-240"),
        ("Time (GMT+9)", "2024-01-05 09:00", "2024-07-05 09:00"),
        ("time", "2024-01-05T09:00:00Z", "2024-07-05T09:00:00Z"),
    ],
)
def test_the_offsets_in_a_file_give_the_local_hour(tmp_path, header, winter, summer):
    path = write(tmp_path, "a.csv", f"user,place,{header}\nann,home,{winter}\nann,work,{summer}")
    mobility.import_dataset(path, "town")
    assert mobility.open_dataset("town").visits["time"].dt.hour.tolist() == [9, 9]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_method_runs_and_no_model_is_sent_a_nan(town):
    asked_for = []

    def model(body):
        asked_for.append(str(body["messages"]))
        return well_behaved(body)

    methods = [name for name in METHODS if name not in TRAINED or find_spec("torch")]
    methods = [name for name in methods if name not in FINE_TUNED]  # they would download a model
    with endpoint(model) as server:
        llm = mobility.Model("m", server.url)
        for method, chosen in [(it, llm if it in PROMPTED else None) for it in methods] + [
            ("tool4poi", llm),
            ("agentmob", llm),
        ]:
            settings = {"parameters": {"epochs": 1, "final_epochs": 0}} if method in TRAINED else {}
            run = mobility.evaluate("town", method, model=chosen, limit=8, **settings)
            assert not run.cases["failed"].any(), method
            assert run.metrics["all"]["distance_km"] is None or town.places["x"].notna().any(), method
    assert asked_for and not any(map(NAN.search, asked_for))
    cases = run.outcomes
    assert (
        "NaN"
        not in ErrorMap(api.open_timeline("town"), cases).figure(cases, (400, 400), "light", False).to_json()
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("method", "row"), [("tool4poi", -1), ("agentmob-plus", -2)])
def test_a_case_is_drawn_saved_and_exported(method, row, town, tmp_path):
    case = "town", town.user_ids[town.user[row]], town.info.clock.iso(int(town.time[row])), method
    prediction = mobility.predict(*case)
    scene = prediction.scene
    layout = SceneLayout(scene)
    for step in range(len(scene.steps)):
        frame = layout.frame(step, True)
        assert "NaN" not in case_map(layout, frame, (400, 400), "light", tiles=False).to_json()
        assert not NAN.search(scene.say(scene.steps[step].text))
    assert "no coordinates" in frame.note
    reopened = SceneSchema.model_validate_json(SceneSchema.of(scene).model_dump_json()).scene()
    assert source_of(reopened).user == case[1]
    for ending in ("html", "svg", "json"):
        mobility.export(prediction, tmp_path / f"case.{ending}")
        assert not NAN.search((tmp_path / f"case.{ending}").read_text("utf-8"))


def test_places_across_the_date_line_are_drawn_side_by_side():
    frame = rows(1).assign(lat=-16.8, lon=lambda it: np.where(it["place"] < "p2", 179.99, -179.99))
    town = mobility.import_dataset(frame, "fiji", times="utc").dataset
    scene = mobility.predict("fiji", "0", town.info.clock.iso(int(town.time[-1])), "markov").scene
    for west, _, east, _ in (SceneLayout(scene).view, density(town).view):
        assert east - west < 0.1
