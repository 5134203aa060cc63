"""What an audience is given: one letter a person, no id in prose, and nothing of a truth that is hidden."""

import re
from dataclasses import replace

import pytest

from mobility.datasets.store import save_dataset
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.privacy import Letters, shareable
from mobility.figures.caption import beside_map, disclosure, heading, ranks
from mobility.figures.case_map import case_map
from mobility.figures.exports import exported, imported
from mobility.figures.frame import SceneLayout
from mobility.figures.legend import legend
from mobility.methods.agents.agentmob.loop import AgentMob
from mobility.methods.options import configure
from mobility.methods.predictor import RunContext
from tests.support.cities import city
from tests.support.endpoint import endpoint
from tests.support.scenes import gym_scene, scene_of
from tests.support.traces import station_town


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
    alone = exported(Study(scenes[1], "Unlike 1"), "html", letters=Letters(scenes[:3])).decode()
    assert "User B" in alone
    assert "Unlike A" in alone


def test_imported_people_keep_their_letters_and_share_them_with_nobody_else():
    town = town_of()
    sent = Collection("x", (Study(case_of(town, "2"), "Like 1"), Study(case_of(town, "1"), "Like 2")))
    two, one = (study.scene for study in imported(exported(sent, "json"), "x.json").studies)
    stranger = case_of(town_of(x=-5), "2")
    assert letters_of(stranger, one, two, one) == ["C", "B", "A", "B"]
    save_dataset(town.dataset)
    assert letters_of(case_of(town, "1"), two, one) == ["B", "A", "B"]


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("113 goes home, unlike 8.", "A goes home, unlike B."),
        ("113's gym (#113, u113, ID113, user_113, 8/113)", "A's gym (#A, A, A, user_A, B/A)"),
        ("Ann and ANN, but not Anna", "C and C, but not Anna"),
        ("user 8 of 113 in Manhattan", "user B of A in Manhattan"),
        ("tool4poi, Fri 8 Feb 2013 8:08", None),
        ("Ranked 8 at step 8: 8 of 113 cases (8.8%), 8 km, 1113", None),
    ],
)
def test_ids_typed_in_prose_are_replaced_and_quantities_are_not(typed, written):
    scenes = [gym_scene(user) for user in ("113", "8")] + [replace(gym_scene(), user="ann")]
    assert Letters(scenes).in_prose(typed, scenes[0]) == (written or typed)


class Mine(AgentMob):
    pass


def guess(case):
    return [case.last_place]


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


def test_a_plug_in_that_calls_a_model_says_which():
    with endpoint() as server:
        scene = gym_scene(plan=RunContext(configure(Mine(), model=server.model()), 0))
    assert disclosure(scene) == "Decided by the researcher's own method, Mine, which called scripted."
