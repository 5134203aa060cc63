import json

import pytest

from mobility.core.errors import MobilityError
from mobility.datasets import descriptions as store
from mobility.datasets.store import save_dataset
from mobility.evaluation.runs.plan import Plan
from mobility.history import Timeline
from mobility.history.places import describe
from mobility.llm import EndpointError
from mobility.llm import describing as descriptions
from mobility.methods.options import configure
from tests.llm.helpers import TOWN, run
from tests.support.cities import city
from tests.support.command import run_json
from tests.support.endpoint import calls, error, in_order, says

WRITES = calls(("describe", {"sentence": "A quarter of cafés."}))


def areas(cafes=6):
    mix = json.dumps([["Café", cafes], ["Bank", 3], ["Park", 2], ["Vet", 1]])
    places = {"a": {"name": "", "pois": mix}, "b": {"name": "渋谷", "area": "Tokyo"}, "c": {"name": ""}}
    return city(places, kind="polygons", ann="Mon 08:00 a, Mon 09:00 b, Mon 10:00 c, Mon 11:00 a")


def current(town):
    return Timeline(store.described(town.dataset))


def described(town):
    return [describe(current(town).whole().places, place) for place in range(3)]


def write(server, town):
    return descriptions.write(
        server.model(), descriptions.unwritten(current(town).whole().places, range(3)), workers=1
    )


def test_the_template_says_what_is_known_and_no_more():
    assert described(areas()) == [
        "Modest area of 12 POIs, led by Café 50%, Bank 25%, Park 17%.",
        "渋谷, Tokyo.",
        "",
    ]


def test_a_written_sentence_is_signed_paid_for_once_and_given_to_the_agent(server):
    server.script = in_order(WRITES, says("Um."), says("Er."))
    assert write(server, areas()) == 1
    assert described(areas())[:2] == ["A quarter of cafés. (Written by scripted.)", "渋谷, Tokyo."]
    assert write(server, areas()) == 0  # only the place with no usable sentence is asked about again
    assert len(server.requests) == 4
    run("agentmob", server.model(), current(areas()))
    assert "A quarter of cafés." in server.requests[-1]["messages"][-1]["content"]


def test_a_written_sentence_lapses_when_the_place_changes(server):
    write(server, areas())
    assert described(areas(cafes=7))[0].startswith("Modest area of 13")


def test_sentences_written_before_a_fault_are_kept(server):
    server.script = in_order(WRITES, error(402, "No credit"))
    with pytest.raises(EndpointError):
        write(server, areas())
    assert "Written by" in described(areas())[0]


def test_venues_are_not_sent_to_be_described():
    with pytest.raises(MobilityError, match="cells and polygons"):
        descriptions.unwritten(TOWN.whole().places, [0])


@pytest.mark.parametrize(("content", "message"), [("[1", "damaged"), ('{"version": 9}', "newer")])
def test_a_damaged_or_newer_file_is_named(home, content, message):
    home.mkdir()
    (home / "descriptions.json").write_text(content)
    with pytest.raises(MobilityError, match=message):
        described(areas())


def test_the_command_writes_shows_and_forgets(server):
    save_dataset(areas().dataset)
    written = run_json("describe", "town", "--model", "scripted", "--limit", 1)
    assert [(row["place"], row["by"]) for row in written] == [("a", "scripted")]
    assert {row["by"] for row in run_json("describe", "town", "--forget")} == {"template"}


def test_describing_a_dataset_changes_the_model_runs_of_that_dataset_alone(server):
    def ids():
        config = configure("agentmob", model=server.model())
        days = "Mon 08:00 a, Tue 09:00 b, Wed 09:00 a"
        towns = (city({"a": {"name": name}}, kind="cells", ann=days) for name in ("渋谷", "Elsewhere"))
        return [Plan.of(current(town)).current_record(config).id for town in towns]

    before = ids()
    descriptions.write(server.model(), [store.PlaceFacts("渋谷", "", "", "")])
    assert [now == then for now, then in zip(ids(), before, strict=True)] == [False, True]
