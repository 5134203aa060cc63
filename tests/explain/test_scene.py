import numpy as np
import pytest

from mobility.core.errors import MobilityError
from mobility.explain import why_not
from mobility.explain.finder import Finder
from mobility.explain.period import predict_rows, rows_around
from mobility.explain.scene import CANDIDATES_DRAWN, build_scene
from mobility.figures.frame import SceneLayout
from mobility.figures.period import period_timeline
from mobility.figures.rank_panel import funnel, rank_chart, ranking_table
from mobility.figures.step_panel import step_list, verdict_bar
from tests.support.cities import at, city
from tests.support.traces import context_of, station_town, trace_of


def scene_of(town, user, moment, method="tool4poi", also=None):
    finder, context = Finder(town), context_of(method)
    target = finder.target(user, town.clock.iso(at(moment)))
    return build_scene(finder, target, context.config, trace_of(town, context, user, moment), also)


def anns_evening(truth):
    town = station_town()
    visits = town.dataset.visit_frame()
    visits.loc[len(visits)] = ["ann", truth, at("Fri 18:00"), 0]
    return type(town)(town.dataset.from_frames(town.dataset.info, visits, town.dataset.places))


def test_a_frame_fades_what_its_step_removed():
    town = anns_evening("gym2")
    layout = SceneLayout(scene_of(town, "ann", "Fri 18:00"))
    assert layout.frame(0, True).everywhere
    assert sorted(town.ids(layout.frame(2, True).removed)) == ["gym1", "gym2", "gym3"]
    assert layout.frame(7, True).miss == [layout.at[town.number(place)] for place in ("bar3", "gym2")]


def test_a_hidden_truth_changes_nothing_that_is_drawn():
    def drawn(truth, show_truth):
        scene = scene_of(anns_evening(truth), "ann", "Fri 18:00")
        panels = (step_list, funnel, rank_chart, ranking_table)
        steps = [
            (SceneLayout(scene).frame(at, show_truth), *(p(scene, at, show_truth) for p in panels))
            for at in range(8)
        ]
        return verdict_bar(scene, show_truth), steps

    assert drawn("gym2", False) == drawn("bar3", False)
    assert drawn("gym2", True) != drawn("bar3", True)


def test_a_map_of_some_candidates_says_so_and_has_the_truth():
    crowd = {f"u{n}": f"Mon 08:00 hub, Mon 09:00 p{n}" for n in range(CANDIDATES_DRAWN + 50)}
    town = city(ann="Tue 08:00 hub, Tue 09:00 p0", **crowd)
    layout = SceneLayout(scene_of(town, "ann", "Tue 09:00"))
    frame = layout.frame(1, True)
    assert frame.note == "The map draws 300 of the 350 candidates."
    assert frame.truth not in frame.candidates
    assert frame.truth in layout.at


def test_the_camera_holds_a_far_home_and_not_a_far_trip():
    east = {"work": 0, "a": 1, "b": 2, "c": 3, "home": 20, "trip": 45}
    places = {name: {"x": km, "y": 0} for name, km in east.items()}
    day = "{0} 06:00 home, {0} 09:00 a, {0} 10:00 b, {0} 11:00 c, {0} 12:00 work"
    story = ", ".join(["Mon 05:00 trip", *map(day.format, ("Mon", "Tue", "Wed"))])
    town = city(places, ann=story)
    layout = SceneLayout(scene_of(town, "ann", "Wed 18:00"))
    assert layout.at[town.number("home")][0] < layout.view[2] < layout.at[town.number("trip")][0]


def test_any_places_fate_and_evidence():
    town = station_town()
    far = why_not.search(town.dataset.places, town.whole().places, town.number("station"), "FAR")
    assert town.ids(far) == ["far1", "far2"]
    scene = scene_of(town, "ann", "Fri 18:00", also=far[0])
    assert [fate for _, fate in why_not.fate(scene, far[0])[3:5]] == ["removed here", "out"]
    facts = why_not.evidence(town.case("ann", "Fri 18:00"), scene, far[0])
    assert (facts["Distance from the last place"], facts["Anyone's moves from the last place"]) == (
        "51.0 km",
        "1",
    )


def test_a_moment_without_a_visit_has_no_truth_and_no_verdict():
    scene = scene_of(station_town(), "ann", "Fri 18:00")
    assert (scene.truth, scene.verdict, scene.strata) == (None, None, ("hard",))


def test_a_random_case_is_of_the_kind_asked_for():
    finder = Finder(city(ann="Mon 08:00 home, Mon 09:00 home, Mon 10:00 pub, Mon 11:00 home"))
    assert finder.random(np.random.default_rng(0), "ooh").query.time == at("Mon 10:00")
    with pytest.raises(MobilityError, match="No fast case"):
        finder.random(np.random.default_rng(0), "fast")


def test_a_week_is_predicted_one_visit_ahead():
    town = city(ann="Sun 20:00 home, Mon+1 09:00 office, Tue+1 20:00 home, Mon+2 09:00 office")
    rows = rows_around(Finder(town), "ann", at("Wed+1 12:00"), whole_week=True)
    visits = predict_rows(Finder(town), context_of("last-place"), rows, lambda *_: None)
    assert [town.ids((each.lived, each.predicted)) for each in visits] == [
        ["office", "home"],
        ["home", "office"],
    ]


def test_the_step_that_loses_the_truth_says_where_it_was():
    scene = scene_of(anns_evening("gym2"), "ann", "Fri 18:00")
    rank, region = scene.steps[1].rank_of(scene.truth), scene.places[scene.truth].region
    told = step_list(scene, scene.verdict.step, True)
    assert f"was number {rank} of" in told and f"{rank} → out" in told
    assert region and f"region {region}" in told


def test_agentmob_s_steps_show_what_they_changed_and_shade_by_score():
    scene = scene_of(anns_evening("gym2"), "ann", "Fri 18:00", "agentmob")
    assert "declined" in step_list(scene, 0, True)
    frames = [SceneLayout(scene).frame(at, True) for at in range(1, len(scene.steps))]
    assert [frame.shaded_by for frame in frames[:2]] == ["rank", "score"]
    for frame in frames:
        shades = [frame.shades[place] for place in frame.candidates]
        assert shades == sorted(shades, reverse=True) and shades[0] == 1 > shades[-1]


def test_two_visits_in_one_minute_are_told_apart_in_the_week():
    town = city(ann="Mon 08:00 home, Mon 09:00 gym, Mon 09:00 bar")
    finder = Finder(town)
    rows = rows_around(finder, "ann", at("Mon 09:00"), whole_week=False)
    visits = predict_rows(finder, context_of("last-place"), rows, lambda *_: None)
    points = period_timeline(town, visits, at("Mon 09:00"), 400).data[0].customdata
    assert town.ids([finder.at_row(point[0]).truth for point in points]) == ["gym", "bar"]
