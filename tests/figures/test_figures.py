"""What a paper figure draws: areas, streets, scores, names and keys."""

import math
from dataclasses import replace

import pytest
import shapely
from matplotlib.collections import PolyCollection

from mobility.core.errors import MobilityError
from mobility.explain.studies.model import Study
from mobility.figures.exports import exported
from mobility.figures.paper.case import CaseFigure
from mobility.figures.paper.streets import TileServer
from mobility.methods.options import configure
from mobility.methods.predictor import RunContext
from tests.support.cities import city, random_city
from tests.support.command import refusal
from tests.support.scenes import gym_scene, scene_of
from tests.support.tiles import colour_of, tile_server


def texts(scene, **options):
    return [text.get_text() for text in CaseFigure(scene, **options).draw().axes.texts]


@pytest.fixture
def tiles(monkeypatch):
    with tile_server() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


def test_the_datasets_areas_are_drawn_but_none_that_nobody_had_visited_yet():
    names = ("home", "office", "theirs", "future")
    spots = dict(zip(names, (0, 3, 1, 2), strict=True))
    shapes = {name: shapely.box(x - 0.5, -0.5, x + 0.5, 0.5).wkb for name, x in spots.items()}
    places = {name: {"x": x, "shape": shapes[name]} for name, x in spots.items()}
    stories = {
        "ann": "Mon 08:00 home, Mon 09:00 office, Tue 08:00 home",
        "bob": "Mon 10:00 theirs, Wed 10:00 future",
    }
    scene = scene_of(city(places, kind="cells", **stories), "last-place", "ann", "Tue 08:00")
    assert set(scene.areas) == {shapes[name] for name in names[:3]}
    drawn = [
        each for each in CaseFigure(scene).draw().axes.get_children() if isinstance(each, PolyCollection)
    ]
    assert len(drawn[0].get_paths()) == 3
    assert "Other areas" in texts(scene)
    assert "Other areas" not in texts(gym_scene())


def test_streets_are_fetched_only_on_request_and_credited(tiles):
    study = Study.of(scene_of(random_city(0), "markov", "u1", "Mon+3 12:30"))
    assert b"Loopback maps" not in exported(study, "svg")
    assert tiles.asked == []
    drawing = exported(study, "svg", streets=True)
    assert b"<image" in drawing
    assert "© Loopback maps" in drawing.decode()
    assert 0 < len(tiles.asked) <= 9
    for what, form, why in ((study, "html", "Only a figure"), (Study.of(gym_scene()), "pdf", "no real map")):
        with pytest.raises(MobilityError, match=why):
            exported(what, form, streets=True)
    case = ("demo", "--user", "u32", "--at", "2025-05-12T17:19", "--method", "markov")
    assert "no real map" in refusal("export", *case, "--streets", "-o", "case.pdf")


def test_each_tile_lies_where_it_belongs_far_from_the_equator(tiles):
    west, south, east, north = 10.0, 55.0, 30.0, 70.0
    picture = TileServer.chosen().picture((west, south, east, north), 300)
    side = 2 ** tiles.asked[0][0]
    for longitude, latitude in ((10.5, 55.3), (12, 56.2), (22, 61.3), (23, 62), (29, 66.2), (29, 66.9)):
        x = int((longitude + 180) / 360 * side)
        y = int((1 - math.log(math.tan(math.radians(45 + latitude / 2))) / math.pi) / 2 * side)
        row, column = (north - latitude) / (north - south), (longitude - west) / (east - west)
        assert tuple(picture[int(row * len(picture)), int(column * picture.shape[1])]) == colour_of(x, y)


def test_a_tile_server_that_refuses_is_named_without_its_key(tiles):
    tiles.status = 403
    with pytest.raises(MobilityError, match=r"No street tile came from 127\.0\.0\.1 \(Forbidden\)") as raised:
        TileServer.chosen().picture((10.0, 55.0, 10.1, 55.1), 240)
    assert "secret" not in str(raised.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scores", "written"),
    [
        ((0.0031, 0.0012), ["0.31%", "0.12%"]),  # scores that could be probabilities are read as such
        ((0.0031, -0.0012), ["0.003", "-0.001"]),
        ((4e-7, -1e-7), ["4e-07", "-1e-07"]),
        ((0.5012, 0.5004), ["0.501", "0.500"]),
        ((120.0, 3.0), ["120", "3"]),
    ],
)
def test_scores_have_the_digits_that_tell_them_apart(scores, written):
    def mine(case):
        return dict(zip((3, 5), scores, strict=True))

    scene = gym_scene(plan=RunContext(configure(mine), 0))
    assert [text for text in texts(scene) if text in written][-2:] == written


def test_long_names_wrap_between_words_and_hollow_bars_have_a_key():
    scene, name = gym_scene(), "Hudson Yards-Chelsea-Flatiron-Union Square"
    first = scene.trace.ranking[0]
    drawn = texts(replace(scene, places=scene.places | {first: replace(scene.places[first], label=name)}))
    parts = [text for text in drawn if len(text) > 4 and text in name]
    assert len(parts) > 1
    assert "".join(part if part.endswith("-") else f"{part} " for part in parts).strip() == name
    assert {"Count changed", "Unchanged"} <= set(drawn)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_title_with_no_spaces_wraps_and_loses_nothing():
    title = "渋谷で降りた人はどこへ行くのか" * 5
    lines = [text for text in texts(gym_scene(), title=title) if len(text) > 1 and text in title]
    assert len(lines) > 1 and "".join(lines) == title
