import pytest

from mobility.datasets.store import save_dataset
from tests.support.cities import random_city
from tests.support.traces import station_town


@pytest.fixture
def town():
    """The name of a stored dataset of four people."""
    dataset = random_city(0, users=4, places=20, visits=300).dataset
    save_dataset(dataset)
    return dataset.info.name


@pytest.fixture
def gym_case():
    """The address of a case whose truth, a gym, Tool4POI loses to its filter of categories at step 3."""
    story = "Tue 18:00 bar3, Wed 18:00 bar3, Thu 07:00 bar5, Fri 17:00 station, Fri 18:00 gym3"
    save_dataset(station_town(**{"1": story}).dataset)
    return {"dataset": "town", "method": "tool4poi", "user": "1", "time": "2024-01-05T18:00"}
