import html
import io
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

import mobility
from mobility.core.errors import MobilityError
from mobility.core.geography import distance_km
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.privacy import shareable
from mobility.figures.caption import disclosure
from mobility.figures.exports import MEDIA_TYPES, exported, file_stem, under_two_methods
from mobility.figures.ground import Projection
from mobility.figures.paper.case import CaseFigure
from mobility.figures.paper.sheet import families_for
from mobility.tracing.events import Failed
from mobility.tracing.trace import Trace
from tests.support.cities import city
from tests.support.command import refusal, run
from tests.support.endpoint import endpoint, says
from tests.support.needs import lacking
from tests.support.scenes import HOSTILE, HOSTILE_REASON, gym_scene, hostile_model, hostile_town, scene_of
from tests.support.traces import context_of, station_town

DEMO_CASE = ("demo", "--user", "u32", "--at", "2025-05-12T17:19", "--method", "tool4poi")


def svg_texts(scene, **options):
    drawing = ElementTree.fromstring(exported(Study.of(scene), "svg", **options))
    return [element.text or "" for element in drawing.iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.slow
@pytest.mark.parametrize("form", ["html", "json", "svg"])
def test_the_user_id_is_replaced_everywhere_unless_it_is_kept(form):
    scene = gym_scene("zoe.k")
    home = replace(scene.places[scene.path[-1]], id="zoe.k_home", label="Home of zoe.k")
    dataset = replace(scene.dataset, name="zoe.k", notes=("Read secret.csv",))
    scene = replace(scene, dataset=dataset, places=scene.places | {scene.path[-1]: home})
    study = Study(scene, "Why zoe.k?", "Ask zoe.k.")
    assert not re.search(rb"zoe\.k|secret", exported(study, form))
    assert b"zoe.k" in exported(study, form, keep_user_id=True)
    assert "zoe" not in file_stem(study) + Study.of(scene).title


def test_a_short_id_is_replaced_only_where_it_means_the_user():
    studies = [Study(gym_scene(user), "User 27 has 27 bars, like user #3") for user in ("27", "3", "27")]
    hidden = shareable(Collection("About user 3", tuple(studies)), doubtful_ids="keep")
    assert [study.scene.user for study in hidden.studies] == ["A", "B", "A"]
    assert hidden.studies[1].scene.trace.events[0].user == "B"
    assert (hidden.title, hidden.studies[0].title) == ("About user B", "User A has 27 bars, like user #B")
    assert hidden.studies[0].scene.trace.events[1:] == studies[0].scene.trace.events[1:]


@pytest.mark.parametrize("user", ["rules", "A", "Bar", "bar3", "station"])
def test_an_id_that_is_also_a_word_leaves_a_sound_case(user):
    [study] = shareable(Collection("x", (Study.of(gym_scene(user)),)), doubtful_ids="replace").studies
    assert study.scene.user != user
    assert study.scene.verdict.kind == "filtered"
    assert study.scene.steps[0].by == "rules"


@pytest.mark.parametrize("form", ["html", "json", "svg"])
def test_nothing_is_exported_of_other_people_or_of_later_visits(form):
    town = city(
        ann="Mon 08:00 home, Mon 09:00 office, Tue 08:00 home, Wed 09:00 clinic", bob="Mon 10:00 home"
    )
    content = exported(Study.of(scene_of(town, "agentmob", "ann", "Tue 08:00")), form, keep_user_id=True)
    assert b"office" in content
    assert not re.search(rb"clinic|bob", content)


@pytest.mark.parametrize("form", ["html", "json", "svg"])
def test_every_export_admits_to_rules_and_to_synthetic_data(form):
    real = gym_scene()
    synthetic = replace(real, dataset=replace(real.dataset, synthetic=True))
    for scene in (real, synthetic):
        text = " ".join(svg_texts(scene)) if form == "svg" else exported(Study.of(scene), form).decode()
        assert "Decided by rules, with no language model." in text
        assert ("Synthetic data" in text) == scene.dataset.synthetic


def test_a_model_gets_credit_only_for_what_it_decided():
    with endpoint() as server:
        scene = gym_scene(plan=context_of("tool4poi", model=server.model()))
        assert disclosure(scene) == "Decided by scripted."
    with endpoint(lambda body: says("No.")) as server:
        scene = gym_scene(plan=context_of("tool4poi", model=server.model()))
        assert disclosure(scene) == "Decided by rules; scripted made no decision in this case."


@pytest.mark.slow
def test_hostile_names_and_reasons_stay_text_in_every_format():
    with endpoint(hostile_model) as server:
        scene = scene_of(hostile_town(), context_of("agentmob", model=server.model()), "ann", "Tue 13:00")
    page, data = (exported(Study.of(scene), form).decode() for form in ("html", "json"))
    assert "<img" not in page
    assert page.count("</script>") == 1
    unmarked = re.sub(r'<span class="claim[^>]*>(.*?)</span>', r"\1", page)
    assert all(text in html.unescape(unmarked) for text in (*HOSTILE, HOSTILE_REASON))
    written = json.loads(data)["cases"][0]["scene"]
    assert {place["label"] for place in written["places"].values()} == set(HOSTILE)
    assert HOSTILE_REASON in [event.get("reason") for event in written["events"]]
    for text in HOSTILE:
        named = replace(scene, places={n: replace(place, label=text) for n, place in scene.places.items()})
        assert text in " ".join(svg_texts(named))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph")
def test_odd_names_neither_break_the_svg_nor_leave_the_page():
    scene = gym_scene()
    names = ["W" * 500, "a\x00b\x1b\nc", r"$\frac$", "渋" * 80, "🙂"]
    places = {n: replace(place, label=names[n % 5], category="K" * 300) for n, place in scene.places.items()}
    scene = replace(scene, places=places)
    assert {"a b c", r"$\frac$"} <= set(svg_texts(scene))
    sheet = CaseFigure(scene).draw()
    sheet.figure.set_dpi(720)
    renderer = FigureCanvasAgg(sheet.figure).get_renderer()  # or each text would make a huge one of its own
    assert max(text.get_window_extent(renderer).x1 for text in sheet.axes.texts) <= 10 * sheet.width


def test_japanese_is_drawn_with_a_font_that_has_it():
    families, missing = families_for("Bar 渋谷")
    if missing:
        lacking("needs a CJK font, such as Noto Sans CJK")
    scene = scene_of(hostile_town(), "most-frequent", "ann", "Tue 12:00")
    sheet = CaseFigure(scene).draw()
    assert families[-1] in sheet.families
    assert not sheet.undrawable
    assert exported(Study.of(scene), "pdf").startswith(b"%PDF")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_figure_says_when_no_font_has_a_character():
    scene = gym_scene()
    scene = replace(
        scene, places={n: replace(place, label="\U0010fffd") for n, place in scene.places.items()}
    )
    assert "no installed font" in " ".join(text.get_text() for text in CaseFigure(scene).draw().axes.texts)


@pytest.mark.slow
@pytest.mark.parametrize(("wide", "points"), [(False, 240), (True, 504)])
def test_a_figure_has_its_printed_size_and_all_its_parts(wide, points):
    scene = gym_scene()
    texts = svg_texts(scene, wide=wide)
    parts = ("(a)", "(b) Candidates left", "(c) Ranking", "Top five", "Truth", "Removed", "lost", "gym1")
    assert set(parts) <= set(texts)
    assert any(re.fullmatch(r"\d+ k?m", text) for text in texts)
    assert min(text.get_fontsize() for text in CaseFigure(scene, wide=wide).draw().axes.texts) >= 6
    assert Image.open(io.BytesIO(exported(Study.of(scene), "png", wide=wide))).width == points * 400 // 72
    pdf = exported(Study.of(scene), "pdf", wide=wide)
    assert f"/MediaBox [ 0 0 {points} ".encode() in pdf
    assert b"/Type3" not in pdf


def test_the_scale_bar_is_true_far_from_the_equator():
    flat = Projection((10.0, 59.9, 10.4, 60.1), 300, 200)
    length, label = flat.scale_bar(70)
    for end in ((10.3, 60.0), (10.2, 60.05)):
        (x, y), km = flat(end)[0] - flat((10.2, 60.0))[0], distance_km("earth", 10.2, 60.0, *end)
        assert abs(complex(x, y)) / length * 5 == pytest.approx(km, rel=0.002)
    assert label == "5 km"


def odd_scenes():
    scene = gym_scene()
    town = city(ann="Mon 08:00 home, Mon 09:00 moon")
    return {
        "no truth": scene_of(town, "tool4poi", "ann", "Mon 08:30"),
        "a truth that nobody had visited": scene_of(town, "last-place", "ann", "Mon 09:00"),
        "a failure": replace(scene, trace=Trace((scene.trace.events[0], Failed("No reply.")))),
    }


@pytest.mark.parametrize("name", odd_scenes())
def test_a_case_with_parts_missing_is_exported_all_the_same(name):
    scene = odd_scenes()[name]
    outcome = scene.verdict.sentence if scene.verdict else "there is no truth"
    assert outcome in " ".join(svg_texts(scene))
    assert outcome in html.unescape(exported(Study.of(scene), "html").decode())


@pytest.mark.slow
def test_the_suffix_chooses_the_format(tmp_path):
    starts = {"pdf": b"%PDF", "svg": b"<?xml", "png": b"\x89PNG", "html": b"<!doctype", "json": b"{"}
    prediction = mobility.predict(station_town(), "ann", "2024-01-05T17:00", "markov")
    for form in MEDIA_TYPES:
        assert (
            mobility.export(prediction, tmp_path / f"a.{form.upper()}").read_bytes().startswith(starts[form])
        )
    with pytest.raises(MobilityError, match=r"End it in one of \.pdf"):
        mobility.export(prediction, tmp_path / "a.gif")


def test_the_command_exports_and_checks_its_output_before_asking_a_model(tmp_path):
    done = run("export", *DEMO_CASE, "-o", tmp_path / "case.json")
    assert done.returncode == 0, done.stderr
    content = (tmp_path / "case.json").read_text(encoding="utf-8")
    assert "u32" not in content
    assert "Synthetic data" in content
    assert "End it in" in refusal("export", *DEMO_CASE, "--model", "m", "-o", tmp_path / "case.gif")
    assert "no folder" in refusal("export", *DEMO_CASE, "--model", "m", "-o", tmp_path / "none" / "case.pdf")


def test_a_figure_takes_a_title_the_models_reason_and_a_second_method():
    with endpoint() as server:
        scene = gym_scene("u77", context_of("agentmob", model=server.model()))
    both = under_two_methods(Study(scene, "Where u77 goes"), gym_scene("u77", "markov"))
    drawing = ElementTree.fromstring(exported(both, "svg", titled=True, reason=True))
    text = " ".join(each.text or "" for each in drawing.iter("{http://www.w3.org/2000/svg}text"))
    for part in (
        "Where A goes",
        "with scripted",
        "It fits the person's habits",
        "(d) Second method",
        "markov.",
    ):
        assert part in text
    assert "u77" not in text
    with pytest.raises(MobilityError, match="No model gave a reason"):
        exported(Study.of(gym_scene()), "svg", reason=True)
    with pytest.raises(MobilityError, match="different cases"):
        under_two_methods(Study.of(scene), gym_scene("other"))
