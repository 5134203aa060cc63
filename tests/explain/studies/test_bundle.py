import copy
import json
import random
import re
from contextlib import suppress

import pytest

from mobility.core.errors import MobilityError
from mobility.explain.studies import model
from mobility.explain.studies.model import Collection, Study
from mobility.figures.case_map import case_map
from mobility.figures.exports import exported, imported
from mobility.figures.frame import SceneLayout
from tests.support.scenes import gym_scene


@pytest.fixture(scope="module")
def collection():
    return Collection("Talk", (Study(gym_scene(), "渋谷", "notes"), Study(gym_scene(plan="agentmob"), "Two")))


@pytest.fixture
def written(collection):
    return json.loads(exported(collection, "json"))


def read(value):
    return imported(json.dumps(value).encode(), "talk.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_collection_opens_as_it_left_however_an_editor_saved_it(collection, encoding):
    text = json.dumps(
        json.loads(exported(collection, "json", keep_user_id=True)), indent=2, ensure_ascii=False
    )
    assert imported(text.replace("\n", "\r\n").encode(encoding), "talk.json") == collection


def test_the_summary_can_be_read_without_the_package(written):
    summary = written["cases"][0]["summary"]
    assert (summary["ranking"][0], summary["truth"]) == ("bar3", "gym1")
    assert summary["steps"][2] == {
        "title": "filterByCategories",
        "candidates_before": 30,
        "candidates_after": 27,
    }
    assert "Decided by rules" in summary["about"]


@pytest.mark.parametrize(
    "content", [b"", b"user,time\n1,2", b"[]", b'{"version": 1}', b"\x89PNG\0\xff", b"[" * 10**5]
)
def test_another_kind_of_file_is_refused(content):
    with pytest.raises(MobilityError, match=r"x\.json is damaged.*Choose a JSON file"):
        imported(content, "x.json")


def test_a_newer_or_huge_file_is_refused(monkeypatch):
    with pytest.raises(MobilityError, match="newer Mobility Lab"):
        read({"version": 99, "slides": []})
    monkeypatch.setattr(model, "LARGEST_FILE_MB", 1)
    megabyte = 1024 * 1024
    one_byte_too_long = b" " * (megabyte + 1)
    with pytest.raises(MobilityError, match="over 1 MB"):
        imported(one_byte_too_long, "x.json")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda scene: scene["places"].pop(str(scene["truth"])), "does not describe it"),
        (lambda scene: scene["events"].pop(), "does not end"),
        (lambda scene: scene["dataset"].update(timezone="../Mars"), "time zone"),
        (lambda scene: scene["places"]["0"].update(x=1e12), "off the map"),
        (lambda scene: scene["places"]["0"].update(x=float("nan")), "finite"),
        (lambda scene: scene["places"]["0"].update(visits=-1), "negative"),
        (lambda scene: scene["places"]["0"].update(shape="AAAA"), "cannot be drawn"),
        (lambda scene: scene["backdrop"].append({"geometry": 1}), "cannot be drawn"),
        (lambda scene: scene["events"][2]["evidence"]["charts"][0]["values"].pop(), "cannot be drawn"),
    ],
)
def test_a_case_that_contradicts_itself_is_refused_at_the_door(written, damage, message):
    damage(written["cases"][0]["scene"])
    with pytest.raises(MobilityError, match=message):
        read(written)


@pytest.mark.parametrize("seed", range(2))
def test_whatever_is_let_in_can_be_drawn(written, seed):
    rng, let_in = random.Random(seed), 0
    for _ in range(15):
        case = holder = copy.deepcopy(rng.choice(written["cases"]))
        key = "scene"
        while (
            isinstance(inner := holder[key], dict | list) and inner and (key == "scene" or rng.random() < 0.9)
        ):
            holder, key = inner, rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
        holder[key] = rng.choice([None, -1, 0, 999, "", "x", [], [999]])
        try:
            [study] = read(written | {"cases": [case]}).studies
        except MobilityError:
            continue
        let_in += 1
        layout = SceneLayout(study.scene)
        for at in range(len(study.scene.steps)):
            assert case_map(layout, layout.frame(at, True), (600, 400), "light", tiles=False).layers
        assert exported(study, "json")
    assert 0 < let_in < 15


@pytest.mark.slow
def test_a_bundle_with_any_value_spoiled_is_read_or_refused(written):
    text, rng, let_in = json.dumps(written | {"cases": written["cases"][:1]}), random.Random(0), 0
    values = list(re.finditer(r'(?<=": )("[^"\\]*"|[-\d.]+|null|true|false|\[[^][{}"]*\])', text))
    by_key = {text[: found.start()].rsplit('"', 2)[1]: found for found in values}
    odd = ["null", "-1", "1e308", "NaN", "9" * 30, '""', '"\\u0000"', '"\\ud800"', "[]", "{}", "[[]]", "["]
    for found in rng.choices(list(by_key.values()), k=150):
        with suppress(MobilityError):
            spoiled = text[: found.start()] + rng.choice(odd) + text[found.end() :]
            let_in += len(imported(spoiled.encode(), "x.json").studies)
    assert 0 < let_in < 150
