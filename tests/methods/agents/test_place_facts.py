import numpy as np

from mobility.methods.agents.case_text import day_name, last_visits
from tests.support.cities import city


def test_a_last_visit_is_as_many_days_ago_as_the_list_of_visits_says():
    town = city(ann="Mon 23:00 bar, Thu 22:00 home", bob="Mon 08:00 gym")
    case = town.case("ann", "Fri 01:00")
    places = np.array([town.number(place) for place in ("bar", "home", "gym")])
    assert day_name(case, case.own.day[0], case.own.weekday[0]) == "Mon, 4 days ago"
    assert last_visits(case, places) == ["4 days ago", "3.0 h ago", "never"]
