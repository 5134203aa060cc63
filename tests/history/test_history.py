import numpy as np
import pytest

from mobility.core.clock import DAY
from mobility.datasets.model import Dataset
from mobility.history import Timeline
from tests.support.cities import MONDAY, at, city, random_city


def test_a_visit_at_the_target_time_is_not_history():
    town = city(ann="Mon 08:00 home, Mon 09:00 office")
    history = town.before(at("Mon 09:00"))
    assert town.ids(history.of("ann").place) == ["home"]
    assert list(history.places.ids) == ["home"]
    assert len(history.moves_from(town.number("home"))) == 0


def test_an_unknown_user_has_no_visits():
    history = city(ann="Mon 08:00 home").whole()
    assert history.of("bob").size == history.recent("bob", 5).size == 0


def test_a_visit_is_history_only_once_it_is_known():
    town = city(ann="Mon 08:00 home, Mon 09:00 office").dataset
    visits = town.visit_frame().assign(known=[at("Mon 08:30"), at("Mon 09:30")])
    timeline = Timeline(Dataset.from_frames(town.info, visits, town.places))
    assert [len(timeline.before(at(f"Mon {clock}"))) for clock in ("08:29", "09:15", "09:30")] == [0, 1, 2]


def test_frozen_statistics_stop_while_recent_visits_go_on():
    town = city(ann="Mon 08:00 home, Tue 09:00 office, Wed 09:00 gym")
    history = town.before(at("Wed 09:00"), frozen_at=at("Tue 00:00"))
    assert town.ids(history.of("ann").place) == town.ids(history.all_places) == ["home"]
    assert town.ids(history.latest(5).place) == ["home"]
    assert town.ids(history.recent("ann", 5).place) == ["home", "office"]
    assert history.popularity(np.array([0, 1])).tolist() == [1, 0]


def test_a_past_case_needs_an_earlier_visit_by_its_user():
    town = city(ann="Mon 08:00 home, Mon 08:00 cafe, Tue 09:00 office, Fri 09:00 gym", bob="Wed 08:00 bar")
    history = town.before(at("Thu 00:00"))
    assert town.ids(history.everyone.place[history.past_cases]) == ["office"]


def test_rewinding_never_moves_forward():
    town = city(ann="Mon 08:00 home, Tue 09:00 office")
    assert len(town.before(at("Tue 00:00")).rewound(at("Fri 00:00"))) == 1


def test_a_fingerprint_depends_on_the_past_alone():
    one, other, third = (city(ann=f"Mon 08:00 {a}, Tue 09:00 {b}") for a, b in ("hx", "hy", "gx"))
    prints = [town.before(at("Tue 00:00")).fingerprint() for town in (one, other, third)]
    assert prints[0] == prints[1] != prints[2]


def test_history_cannot_be_written_to():
    with pytest.raises(ValueError, match="read-only"):
        city(ann="Mon 08:00 home").whole().of("ann").place[0] = 1


def test_the_calendar_is_local():
    visits = random_city(0).whole().everyone
    utc_hours = visits.time % DAY / 3600
    assert np.array_equal(visits.hour, utc_hours - 5)  # New York in winter


def test_offsets_agree_with_distances():
    places = random_city(0).whole().places
    others = np.arange(len(places))
    assert np.hypot(*places.offsets_km(3, others)) == pytest.approx(places.distance_km(3, others), rel=0.005)


def crowd_of(history):
    """Asking for a later time than the history's own must show nothing more."""
    later = np.array([history.time + 99 * DAY])
    return history.batch(np.array([0]), later, later)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("frozen", [False, True])
def test_every_look_up_matches_a_plain_scan(seed, frozen):
    town = random_city(seed)
    horizon = MONDAY + (9 + 4 * seed) * DAY + 10 * 3600
    history = town.before(horizon + 5 * DAY, horizon) if frozen else town.before(horizon)
    past = town.visits.take(town.visits.time < horizon)
    places, users, crowd = history.all_places[::3], np.arange(8), crowd_of(history)

    def part(found, column, position):
        return np.split(getattr(found, column), found.sizes.cumsum())[position]

    assert np.array_equal(history.everyone.time, past.time)
    assert np.array_equal(crowd.latest_visits(7).place, past.place[-7:])
    theirs = crowd.visits_by(0 * users, users, 6)
    for user in users:
        own = past.place[past.user == user]
        assert np.array_equal(history.of(history.user_id(user)).place, own)
        assert np.array_equal(part(theirs, "place", user), own[-6:])

    seen, onward = crowd.visits_to(0 * places, places, 5), crowd.moves_from(0 * places, places, 4)
    for position, place in enumerate(places):
        there, moves = past.take(past.place == place), past.place[past.previous == place]
        firsts = [user not in there.user[:row] for row, user in enumerate(there.user)]
        assert history.popularity(places)[position] == seen.totals[position] == there.size
        assert np.array_equal(part(seen, "time", position), there.time[-5:])
        assert part(seen, "first", position).tolist() == firsts[-5:]
        assert np.array_equal(history.moves_from(place), moves)
        assert np.array_equal(part(onward, "place", position), moves[-4:])


def test_discoveries_are_first_visits_nearby_and_in_the_past():
    town = city(
        {"home": {"x": 0.1}, "cafe": {"x": -0.1}, "park": {"x": 3}, "bar": {"x": 0.2}},
        ann="Mon 08:00 home, Mon 09:00 cafe, Mon 10:00 cafe, Mon 11:00 park, Wed 09:00 bar",
        bob="Mon 12:00 cafe",
    )
    crowd, home = crowd_of(town.before(at("Tue 00:00"))), np.array([town.number("home")])

    def near(scale):
        return sorted(town.ids(crowd.discoveries_near(0 * home, home, scale, 10).place))

    assert near(0) == ["cafe", "cafe", "home"]
    assert near(2) == ["cafe", "cafe", "home", "park"]
