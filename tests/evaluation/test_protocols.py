from dataclasses import astuple

import pytest

from mobility.api import evaluate
from mobility.core.errors import MobilityError
from mobility.datasets.importing import import_dataset, prepare_import
from mobility.datasets.model import Dataset
from mobility.datasets.store import load_dataset
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.protocols import OWN_SPLIT_PROTOCOLS, PROTOCOLS, sampled, select
from mobility.evaluation.scoring.strata import strata_of
from mobility.history import Timeline
from mobility.methods.options import configure
from tests.support.cities import City, at, city, random_city
from tests.support.imports import write

DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def cases(town, selection):
    found = (case_at(town, row) for row in selection.rows)
    return [(query.user, query.time, town.dataset.place_ids[truth]) for query, truth in found]


def hourly(day, hours, place):
    return ", ".join(f"{day} {hour:02}:00 {place}" for hour in hours)


def test_last_visit_takes_each_users_last_visit_to_a_place_seen_in_training():
    town = city(
        ann=hourly("Mon", range(24), "home") + ", Thu 08:00 home, Thu 09:00 kiosk",
        bob=", ".join([hourly("Tue", range(24), "home"), "Wed 08:00 home", hourly("Fri", range(10), "gym")]),
        eve="Sat 08:00 home",
    )
    chosen = select(town, "last-visit")
    assert cases(town, chosen) == [("ann", at("Thu 08:00"), "home"), ("bob", at("Wed 08:00"), "home")][::-1]
    assert chosen.training_end == at("Wed 08:00")
    counts = [(62, 3, 3), (60, 2, 2), (12, 2, 2), (2, 2, 1), (2, 2, 1)]
    assert [astuple(step)[1:] for step in chosen.filters] == counts


def test_chronological_takes_later_visits_that_have_some_history():
    town = city(
        ann="Mon 08:00 home, Thu 23:00 bar, Fri 00:00 home", bob="Fri 08:00 a, Fri 08:00 b, Fri 09:00 c"
    )
    chosen = select(town, "chronological")
    assert cases(town, chosen) == [("ann", at("Fri 00:00"), "home"), ("bob", at("Fri 09:00"), "c")]
    assert chosen.training_end == at("Fri 00:00")


def test_a_stay_that_is_not_yet_known_is_no_history():
    town = city(ann="Mon 08:00 home", bob="Fri 08:00 a, Fri 09:00 b, Fri 11:00 c")
    visits = town.dataset.visit_frame().assign(known=[0, at("Fri 10:00"), at("Fri 09:30"), 0])
    stays = Timeline(Dataset.from_frames(town.dataset.info, visits, town.dataset.places))
    assert cases(stays, select(stays, "chronological")) == [("bob", at("Fri 11:00"), "c")]


def test_session_end_takes_the_last_of_each_test_session():
    training = ", ".join(hourly(day, range(15), "home") for day in DAYS[:3])
    test = "Mon+1 08:00 home, Tue+1 08:00 home, Thu+1 08:00 home, Sat+1 08:00 home, Sat+1 09:00 home"
    town = city(ann=f"{training}, {test}")
    assert [time for _, time, _ in cases(town, select(town, "session-end"))] == [
        at("Tue+1 08:00"),
        at("Sat+1 09:00"),
    ]


def test_first_test_point_takes_the_end_of_the_first_full_test_day():
    full = "{0} 08:00 a, {0} 10:00 b, {0} 12:00 c, {0} 14:00 d, {0} 15:00 d, {0} 22:00 e"
    too_few = "Wed 08:00 a, Wed 09:00 a, Wed 10:00 b, Wed 12:00 c"
    days = [full.format("Mon"), full.format("Tue"), too_few, full.format("Thu"), full.format("Fri")]
    town = city(ann=", ".join(days), bob=", ".join(days[:2]))
    assert cases(town, select(town, "first-test-point")) == [("ann", at("Thu 14:00"), "d")]


def test_a_small_dataset_gets_chronological_cases_and_says_so():
    run = evaluate(city(ann="Mon 08:00 home, Tue 08:00 home, Wed 08:00 bar"), configure("markov"))
    assert (run.record.protocol, run.answered) == ("chronological", 1)
    assert "last-visit would leave 0 cases" in run.record.notes[0]


@pytest.mark.parametrize("protocol", [None, *(it for it in PROTOCOLS if it not in OWN_SPLIT_PROTOCOLS)])
def test_a_protocol_with_no_cases_names_the_filter(protocol):
    with pytest.raises(MobilityError, match="finds no cases in 'town': nothing passes its filter"):
        select(city(ann="Mon 08:00 home"), protocol)


def test_a_sample_is_part_of_every_larger_one_and_keeps_the_split():
    town = random_city(0)
    whole = select(town)
    small, large = sampled(town, whole, 20), sampled(town, whole, 50)
    assert set(small.rows) < set(large.rows) < set(whole.rows)
    assert (len(small.rows), small.training_end) == (20, whole.training_end)
    assert small.rows.tolist() != whole.rows[:20].tolist()


def test_strata():
    mondays = "Mon 09:00 office, Mon+1 09:10 office, Mon+2 09:20 office"
    town = city(ann=f"{mondays}, Mon+3 08:00 home, Mon+3 09:00 office, Mon+3 11:00 office, Mon+3 11:00 bar")
    found = [strata_of(town, *case_at(town, row)).names for row in (0, 2, 4, 5, 6)]
    assert found == [
        ("ooh", "hard", "move"),
        ("ih", "hard", "stay"),
        ("ih", "fast", "move"),
        ("ih", "hard", "stay"),
        ("ooh", "hard", "move"),
    ]


def test_freezing_changes_answers_and_never_strata(town):
    live, frozen = (evaluate(town, configure("markov"), frozen=each).outcomes for each in (False, True))
    assert live[["ih", "fast", "stay"]].equals(frozen[["ih", "fast", "stay"]])
    assert not live["rank"].equals(frozen["rank"])


def test_tool4poi_on_new_york(nyc):
    metrics = evaluate(nyc, configure("tool4poi")).metrics
    assert (metrics["all"]["n"], metrics["ooh"]["n"]) == (876, 262)
    assert metrics["all"]["acc@1"] >= 0.23


def test_the_cases_of_cities_a_and_b(real_data):
    a, b = (Timeline(prepare_import(real_data / "yjmob" / f"city_{x}.csv.gz", x, {}).dataset) for x in "ab")
    assert (len(select(a).rows), len(select(b).rows)) == (27_311, 14_530)


def test_first_test_point_keeps_a_bins_commonest_place_and_never_ends_on_a_repeat():
    day = "{0} 08:00 a, {0} 10:00 b, {0} 12:00 c, {0} 14:00 x, "
    day += "{0} 14:30 d, {0} 15:00 d, {0} 16:00 d, {0} 18:00 d"
    town = city(ann=", ".join(map(day.format, ("Mon", "Tue", "Wed", "Thu"))))
    chosen = select(town, "first-test-point")
    assert cases(town, chosen) == [("ann", at("Wed 14:30"), "d")]
    assert [step.rows for step in chosen.filters[2:5]] == [4 * 8, 4 * 6, 4 * 4]


@pytest.mark.parametrize("protocol", ["last-visit", "chronological", "session-end"])
def test_validation_is_the_same_protocol_on_the_training_split_alone(protocol):
    town = random_city(0, visits=2000)
    test = select(town, protocol)
    run = evaluate(town, "markov", protocol=protocol, split="validation")
    assert (
        run.record.training_end
        <= run.outcomes["time"].min()
        <= run.outcomes["time"].max()
        < test.training_end
    )
    assert run.label == "markov · validation"

    visits = town.dataset.visit_frame().query("time < @test.training_end")
    alone = City(Dataset.from_frames(town.dataset.info, visits, town.dataset.places))
    assert run.metrics == evaluate(alone, "markov", protocol=protocol).metrics


def test_shanghais_cases_come_from_the_2000_users_with_most_rows_in_weibo(tmp_path):
    def trace(user, hours):
        return f"{user}\t" + "".join(f"|{hour},121.{40 + hour % 24}_31.2" for hour in hours) + "\n"

    def run(**options):
        import_dataset(tmp_path / "data", "shanghai", replace=True, **options)
        record = evaluate("shanghai", "markov", protocol="first-test-point").record
        town = Timeline(load_dataset("shanghai"))
        return record, [user for user, _, _ in cases(town, select(town, "first-test-point"))]

    days = [24 * day + hour for day in range(4) for hour in (8, 10, 12, 14)]
    write(tmp_path, "data/isp", "".join(trace(user, days) for user in ("absent", "quiet", "busy", "5")))
    record, users = run()
    assert len(users) == 4 and "weibo could not be made" in record.notes[0]

    rows = {"quiet": 1, **dict.fromkeys(range(1999), 2), "busy": 3}
    write(tmp_path, "data/weibo", "".join(trace(user, range(count)) for user, count in rows.items()))
    for options in ({}, {"member": "isp"}):
        record, users = run(**options)
        assert (users, record.notes) == (["busy", "5"], ())
        everyone, cut = record.filters[:2]
        assert (everyone.users, cut.name, cut.users) == (4, "The 2,000 users with most rows in weibo", 2)
