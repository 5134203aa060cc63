import pytest

from tests.support.cities import city
from tests.support.traces import trace_of

TOWN = city(
    ann="Mon 07:00 home, Mon 09:00 office, Mon 20:00 home, Tue 07:00 home, Tue 18:00 gym, Tue 19:00 pub, "
    "Wed 07:00 home, Wed 18:00 gym"
)


@pytest.mark.parametrize(
    ("method", "ranking"),
    [
        ("last-place", ["gym", "home", "pub", "office"]),
        ("most-frequent", ["home", "gym", "pub", "office"]),
        ("weekday-hour", ["office", "home", "gym", "pub"]),
        ("markov", ["pub", "home", "gym", "office"]),
    ],
)
def test_each_baseline_follows_its_own_count(method, ranking):
    assert TOWN.ids(trace_of(TOWN, method, "ann", "Mon+1 09:30").ranking) == ranking
