import pytest

from mobility.datasets.importing import prepare_import
from mobility.datasets.store import save_dataset
from mobility.history import Timeline
from tests.support.cities import random_city


@pytest.fixture
def town():
    """A stored dataset named "random", whose default protocol gives about 180 cases."""
    timeline = random_city(3)
    save_dataset(timeline.dataset)
    return timeline


@pytest.fixture(scope="session")
def nyc(real_data):
    return Timeline(prepare_import(real_data / "nyc" / "checkins.csv.gz", "nyc", {}).dataset)
