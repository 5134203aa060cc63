"""What an audience is given: one letter a person, no id in prose, and nothing of a truth that is hidden."""

import re
from dataclasses import replace
from itertools import combinations

import pytest

from mobility.core.errors import CaseError, MobilityError
from mobility.datasets.store import save_dataset
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.privacy import Letters, shareable, store_answers
from mobility.figures.caption import beside_map, disclosure, heading, ranks
from mobility.figures.case_map import case_map
from mobility.figures.exports import exported, imported
from mobility.figures.frame import SceneLayout, badge_shifts, legend
from mobility.methods.agents.agentmob.loop import AgentMob
from mobility.methods.options import configure
from mobility.methods.predictor import RunContext
from tests.support.cities import city
from tests.support.endpoint import endpoint
from tests.support.scenes import gym_scene, scene_of
from tests.support.traces import context_of, station_town


@pytest.mark.slow
@pytest.mark.parametrize("method", ["tool4poi", "agentmob"])
def test_before_the_reveal_a_case_looks_the_same_whatever_its_truth(method):
    def seen(ending):
        town = station_town(zoe=f"Tue 18:00 bar3, Wed 18:00 bar3, Thu 07:00 bar5, Fri 17:00 station{ending}")
        study = Study(scene := scene_of(town, method, "zoe", "Fri 18:00"), "Title", f"Went to{ending}")
        layout, views = SceneLayout(scene), []
        for at in range(len(scene.steps)):
            frame = layout.frame(at, False)
            views += [case_map(layout, frame, (600, 400), "light", tiles=False).to_json(), legend(frame)]
            views += [beside_map(scene, study.notes, at, False, ranking=each) for each in (False, True)]
            views += [heading(study), ranks(scene, at, False)]
        page = re.sub('<template class="with-truth">.*?</template>', "", exported(study, "html").decode())
        return [*views, page]

    no_truth = seen("")
    for place in (
        "bar3",
        "gym1",
        "far2",
        "moon",
    ):  # right, filtered out, far off, and never visited by anyone
        assert seen(f", Fri 18:00 {place}") == no_truth


def test_a_truth_far_away_is_brought_into_view_when_it_is_revealed():
    town = station_town(zoe="Tue 18:00 bar3, Fri 17:00 station, Fri 18:00 far2")
    layout = SceneLayout(scene := scene_of(town, "tool4poi", "zoe", "Fri 18:00"))
    assert layout.frame(0, False).view[2] < layout.at[scene.truth][0] < layout.frame(0, True).view[2]


@pytest.mark.slow
def test_an_answer_far_away_is_brought_into_view_with_the_truth():
    town = station_town(zoe="Tue 18:00 bar3, Fri 17:00 station, Fri 18:00 bar1")
    far = town.number("far2")
    layout = SceneLayout(scene_of(town, RunContext(configure(lambda case: [far]), 0), "zoe", "Fri 18:00"))
    assert layout.frame(0, False).view[2] < layout.at[far][0] < layout.frame(0, True).view[2]


def test_no_number_covers_another_or_the_truth():
    frame = SceneLayout(scene := gym_scene()).frame(len(scene.steps) - 1, True)
    shifts = list(badge_shifts(frame, dict.fromkeys((*frame.top, frame.truth), 0j)).values())
    assert len(shifts) == 5 and min(map(abs, shifts)) > frame.star_size / 2
    assert min(abs(one - other) for one, other in combinations(shifts, 2)) >= 20


def test_no_handle_prints_over_another():
    with endpoint() as server:
        layout = SceneLayout(scene := gym_scene(plan=context_of("tool4poi", model=server.model())))
    frame = layout.frame(len(scene.steps) - 1, False)

    def labels(size):
        drawn = case_map(layout, frame, size, "light", tiles=False, handles=True)
        return [row["o"] for layer in drawn.layers if layer.id == "names" for row in layer.data]

    assert len(labels((60000, 40000))) == len(frame.handles) > len(labels((600, 400))) > 1
    for (x, y), (other_x, other_y) in combinations(labels((0.01, 0.01)), 2):  # all the places are at one spot
        assert abs(x - other_x) >= 24 or abs(y - other_y) >= 11


def test_long_notes_make_way_for_the_ranking():
    scene, last = gym_scene(), len(gym_scene().steps) - 1
    assert "Long notes" in beside_map(scene, "Long notes", last, True)
    assert "Long notes" not in beside_map(scene, "Long notes", last, True, ranking=True)


def letters_of(*scenes):
    return [study.scene.user for study in shareable(Collection("x", tuple(map(Study.of, scenes)))).studies]


def town_of(x=0, name="town"):
    stories = {
        "1": "Mon 08:00 home, Mon 09:00 office, Tue 08:00 home",
        "2": "Mon 08:30 office, Tue 08:00 home",
    }
    return city({"home": {"x": x}}, name=name, **stories)


def case_of(town, user):
    return scene_of(town, "markov", user, "Tue 08:00")


def test_a_person_has_one_letter_after_a_rename_and_a_reused_name_does_not_merge_two():
    first, renamed, other = town_of(), town_of(name="renamed"), town_of(x=-5)
    scenes = (case_of(first, "1"), case_of(first, "2"), case_of(renamed, "1"), case_of(other, "1"))
    assert letters_of(*scenes) == ["A", "B", "A", "C"]
    alone = exported(Study(scenes[1], "Unlike user 1"), "html", letters=Letters(scenes[:3])).decode()
    assert "User B" in alone
    assert "Unlike user A" in alone


def test_imported_people_keep_their_letters_and_share_them_with_nobody_else():
    town = town_of()
    sent = Collection(
        "x", (Study(case_of(town, "2"), "Like user 1"), Study(case_of(town, "1"), "Like user 2"))
    )
    two, one = (study.scene for study in imported(exported(sent, "json"), "x.json").studies)
    stranger = case_of(town_of(x=-5), "2")
    assert letters_of(stranger, one, two, one) == ["C", "B", "A", "B"]
    save_dataset(town.dataset)
    assert letters_of(case_of(town, "1"), two, one) == ["B", "A", "B"]


@pytest.mark.parametrize(
    ("typed", "certain", "asked"),
    [
        ("u113, ID113, user_113 and person #8", "A, A, user_A and person #B", []),
        ("Ask zoe.k or u32.", "Ask D or E.", []),
        ("113's gym, unlike 8.", None, ["113", "8"]),
        ("Ann and ANN, but not Anna", None, ["Ann", "ANN"]),
        ("Figure 8: Acc@8", None, ["8"]),
        ("At 8:08 on 2013-08-08, 8.8% or 8% of 1113 and 113,000", None, []),
        ("tool4poi, Fri 5 Jan 2024 18:00", None, []),
    ],
)
def test_an_id_is_replaced_only_where_it_can_be_nothing_else_and_the_rest_is_asked(typed, certain, asked):
    scene = gym_scene()
    scenes = [replace(scene, user=user) for user in ("113", "8", "ann", "zoe.k", "u32", "5")]
    letters = Letters(scenes)
    assert letters.in_prose(typed, scenes[0], lambda _: False) == (certain or typed)
    mentions = letters.mentions(Collection("x", (Study(scenes[0], typed),)))
    assert [mention.written for mention in mentions] == asked


def test_an_export_waits_for_the_answers_and_then_follows_them():
    talk = Collection("x", (Study(gym_scene("1"), "Figure 1: Acc@1", "Here 1 goes to a gym."),))
    with pytest.raises(MobilityError, match=r"“Figure \[1\]: Acc@1”"):
        exported(talk, "json")
    store_answers(dict(zip(Letters([talk.studies[0].scene]).mentions(talk), (False, True), strict=True)))
    [study] = shareable(talk).studies
    assert (study.title, study.notes) == ("Figure 1: Acc@1", "Here A goes to a gym.")


def test_an_id_in_a_plug_ins_own_words_is_never_exported_unasked():
    def shy(case):
        raise CaseError(f"too few visits for {case.query.user}")

    study = Study.of(gym_scene("233", RunContext(configure(shy), 0)))
    with pytest.raises(MobilityError, match=r"too few visits for \[233\]"):
        exported(study, "json")
    assert b"too few visits for A" in exported(study, "json", doubtful_ids="replace")
    assert b"too few visits for 233" in exported(study, "json", doubtful_ids="keep")


class Mine(AgentMob):
    pass


def guess(case):
    return [case.last_place]


@pytest.mark.slow
@pytest.mark.parametrize("method", [guess, Mine()])
def test_a_plug_in_is_captioned_as_its_authors_and_never_as_rules(method):
    scene = gym_scene(plan=RunContext(configure(method), 0))
    [study] = imported(exported(Study.of(scene), "json"), "x.json").studies
    assert disclosure(study.scene) == f"Decided by the researcher's own method, {scene.method}."
    for form in ("html", "svg"):
        words = re.sub(
            "<(style|script)>.*?</\\1>|<[^>]*>", " ", exported(study, form).decode(), flags=re.DOTALL
        )
        assert "a plug-in" in words
        assert not re.search(r"(under|by|  ) ?rules", words)  # in the heading, the footnote or a step's chip


@pytest.mark.slow
def test_a_plug_in_that_calls_a_model_says_which():
    with endpoint() as server:
        scene = gym_scene(plan=RunContext(configure(Mine(), model=server.model()), 0))
    assert disclosure(scene) == "Decided by the researcher's own method, Mine, which called scripted."
