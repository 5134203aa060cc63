import numpy as np
import pytest

from mobility.core.geography import RegionGrid, distance_km


def region(surface, length, x, y):
    grid = RegionGrid(surface, length)
    column, row = grid.squares(np.array([x]), np.array([y]))
    return grid.name(column[0], row[0]), grid.bounds(column[0], row[0])


@pytest.mark.parametrize(
    ("longitude", "latitude", "length", "code"),
    [(8.0000625, 47.0000625, 10, "8FVC222222"), (-73.9857, 40.7484, 6, "87G8P2"), (180.0, 90.0, 4, "C2X2")],
)
def test_regions_on_the_earth_are_plus_codes(longitude, latitude, length, code):
    assert region("earth", length, longitude, latitude)[0] == code


def test_a_point_on_a_border_belongs_to_the_region_that_starts_there():
    assert region("earth", 6, -73.95, 40.75)[1] == pytest.approx((-73.95, 40.75, -73.9, 40.8))


def test_a_region_of_a_plane_is_ten_cells_wide():
    assert [region("plane", 6, x, 0.25)[0] for x in (0.25, 4.75, 5.25)] == [
        "Block 1-1",
        "Block 1-1",
        "Block 2-1",
    ]


def test_distances():
    assert distance_km("plane", 0, 0, np.array(3), np.array(4)) == 5
    assert distance_km("earth", 179.5, 0, np.array(-179.5), np.array(0)) == pytest.approx(111.195, abs=0.001)
