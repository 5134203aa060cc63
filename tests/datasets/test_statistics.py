import numpy as np

from mobility.figures import dataset as dataset_map
from mobility.figures.dataset import statistics
from tests.support.cities import city, random_city
from tests.support.imports import read


def test_a_worked_example():
    town = city(
        {"home": {"category": "Home"}},
        ann="Mon 08:00 home, Mon 09:00 home, Mon 10:00 gym, Tue 08:30 home",
        bob="Sun 23:00 home, Sun 23:30 bar",
    )
    figures = statistics(town.dataset)
    assert (figures.categories, figures.mean_visits, figures.mean_places) == (1, 3, 2)
    assert (figures.stay_share, figures.ooh_share) == (1 / 4, 2 / 4)
    assert (figures.week[0, 8], figures.week[1, 8], figures.week[6, 23], figures.week.sum()) == (1, 1, 2, 6)


def test_one_visit_has_no_shares():
    assert statistics(city(ann="Mon 08:00 home").dataset).stay_share is None


def test_new_york_has_the_figures_of_tool4pois_table(real_data):
    figures = statistics(read(real_data / "nyc/checkins.csv.gz").dataset)
    assert (int(figures.mean_visits), figures.commonest_visits) == (136, 68)


def test_the_density_map_pools_places_and_loses_no_visit(monkeypatch):
    monkeypatch.setattr(dataset_map, "MOST_SHAPES", 10)
    dataset = random_city(0).dataset
    found = dataset_map.density(dataset)
    assert len(found.shapes) <= 10
    assert np.sum(found.visits) == len(dataset)


def test_tokyos_names_are_drawn_in_japanese(real_data):
    path, polygons = real_data / "tokyo/tsmc2014_sample.txt.gz", real_data / "tokyo/municipalities.geojson"
    found = dataset_map.density(read(path, polygons=polygons).dataset)
    names = dataset_map.density_map(found, (600, 600), "light", tiles=False).layers[-1]
    assert names.type == "TextLayer" and names.character_set == "auto"
    assert "渋谷区" in {row["t"] for row in names.data}
