"""A saved case finds its dataset and its user by content."""

from dataclasses import replace

import pytest

from mobility.core.errors import MobilityError
from mobility.datasets.store import rename_dataset, save_dataset
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.source import named_as_today, source_of
from mobility.explain.studies.store import collection_stores, new_collection
from mobility.figures.exports import exported, imported
from tests.support.cities import city
from tests.support.scenes import gym_scene, scene_of

ANN = "Mon 08:00 home, Mon 09:00 office, Tue 08:00 home"
BOB = "Mon 09:30 office, Tue 08:00 home"


@pytest.mark.parametrize("moment", ["Tue 08:00", "Tue 07:00"])
def test_after_a_rename_a_reused_name_and_an_import(moment):
    town = city(ann=ANN, bob=BOB)
    scene = scene_of(town, "markov", "ann", moment)
    [sent] = imported(exported(Study.of(scene), "json"), "x.json").studies
    save_dataset(city({"home": {"x": 9}}, ann=ANN, bob=BOB).dataset)
    with pytest.raises(MobilityError, match="that name here is other data"):
        source_of(scene)

    save_dataset(city(name="same-places", ann=f"Mon 07:00 home, {ANN}", bob=BOB).dataset)
    with pytest.raises(MobilityError, match="no single user with its visits"):
        source_of(scene)

    save_dataset(city(name="longer", ann=f"{ANN}, Wed 08:00 gym", bob=BOB).dataset)
    rename_dataset("longer", "renamed")
    assert sent.scene.user == "A"
    assert source_of(scene) == source_of(sent.scene) == ("renamed", "ann")
    assert source_of(replace(sent.scene, lettered=False)) == ("renamed", "ann")  # as release 0.1 exported it


def test_two_collections_cannot_be_given_one_name():
    talk, paper = (new_collection(Collection(title, ())) for title in ("Talk", "Paper"))
    with pytest.raises(MobilityError, match="Another collection is named “Talk”"):
        paper.rename(" Talk ")
    talk.rename("Talk")
    assert [store.title for store in collection_stores()] == ["Talk", "Paper"]


def test_saving_the_same_thing_twice_keeps_one():
    store, study = new_collection(Collection("Talk", ())), Study(gym_scene(), "Gym")
    assert store.add(study) == store.add(study)
    store.add(replace(study, notes="More"))
    store.add(replace(study, scene=gym_scene(plan="agentmob")))
    assert len(store.entries()) == 3


def test_a_saved_case_names_its_dataset_as_it_is_called_today():
    town = city(ann=ANN, bob=BOB)
    scene = scene_of(town, "markov", "ann", "Tue 08:00")
    assert named_as_today(scene).dataset.name == "town"
    save_dataset(city({"home": {"x": 9}}, ann=ANN, bob=BOB).dataset)
    assert named_as_today(scene).dataset.name == "town (earlier data)"
    save_dataset(city(name="renamed", ann=ANN, bob=BOB).dataset)
    assert named_as_today(scene).dataset.name == "renamed"
