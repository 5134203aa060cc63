from mobility.methods.agents.agentmob.tools import (
    geo_information,
    historical_behavior,
    mobility_context,
    stay_move,
)
from mobility.tracing.events import say
from tests.support.cities import city

DAYS = ("Mon", "Tue", "Wed", "Thu")
COMMUTE = ", ".join(f"{d} 05:00 home, {d} 06:00 home, {d} 08:00 office, {d} 12:00 cafe" for d in DAYS)
STORY = f"{COMMUTE}, Mon+1 05:00 home, Mon+1 05:30 home, Mon+1 08:00 home, Mon+1 20:00 home"
TOWN = city(kind="polygons", ann=STORY)


def call(tool, moment="Mon+1 08:00", **arguments):
    case = TOWN.case("ann", moment)
    found = tool.run(case, case.history.all_places, **arguments)
    support = dict(zip(TOWN.ids(case.history.all_places), found.support, strict=True))
    return say(found.evidence.text, case.places.label), support


def test_context_gives_the_recent_path_and_this_weekday_and_hour():
    text, support = call(mobility_context)
    assert text == (
        "Lately: office at 08:00 → cafe at 12:00 → home ×2 at 05:30, last seen 2.5 h ago. "
        "On Mondays at 08:00 (1 day): office (1)."
    )
    assert max(support, key=support.get) == "office"


def test_the_current_stay_counts_only_up_to_the_target_time():
    text, _ = call(stay_move)
    assert text.startswith(
        "At home for 3.0 h. Median of 4 past stays here: 3.0 h, most often ending at 08:00."
    )


def test_a_stay_is_likelier_to_go_on_early_than_at_its_usual_end():
    early, late = (call(stay_move, moment)[1] for moment in ("Mon+1 06:00", "Mon+1 08:00"))
    assert early["home"] > 0 == late["office"] > late["home"]


def test_behaviour_tells_this_hours_moves_from_all_moves():
    text, _ = call(historical_behavior, places=[TOWN.number("cafe")])
    assert text.startswith("Next after home: home (5), office (4). Only around 08:00: office (4).")
    assert "cafe: 4 visits (22%) on 4 days" in text


def test_geography_favours_what_is_near():
    text, support = call(geo_information, places=[TOWN.number("cafe")])
    assert text.startswith("cafe: 2.0 km, 4 visits.")
    assert support["home"] > support["office"] > support["cafe"]


def test_a_check_in_is_a_sighting_and_no_stay():
    case = city(ann=STORY).case("ann", "Mon+7 08:00")
    texts = [
        say(each(case, case.history.all_places).evidence.text, case.places.label)
        for each in (stay_move, historical_behavior)
    ]
    assert texts[0].startswith("Last seen at home 42 days ago.") and " for " not in " ".join(texts)
