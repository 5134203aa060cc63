from types import SimpleNamespace

import numpy as np
import pytest

import mobility
from mobility.core.clock import DAY, HOUR
from mobility.core.errors import CancelledError, MobilityError
from mobility.core.progress import silent
from mobility.datasets.store import save_dataset
from mobility.history.case import Case, Query
from mobility.methods.baselines.finetuned.catalogue import FINE_TUNED, GNPRSID, LLM4POI
from mobility.ui.links import PARAMETER
from tests.methods.finetuned.conftest import write_tiny_model
from tests.methods.trained.towns import PLACES, TINY, rounds, town
from tests.support.cities import MONDAY, at, city
from tests.support.needs import lacking
from tests.support.scripts import Page

pytestmark = pytest.mark.slow  # importing transformers alone takes several seconds
BRIEF = {"window": 2, "examples": 8, "batch": 2, "rate": 0.01}
RING = town(rounds(4, 16))
each_method = pytest.mark.parametrize("name", FINE_TUNED)


def case_of(timeline, row):
    time = int(timeline.visits.time[row])
    return Case(Query(timeline.dataset.user_ids[timeline.visits.user[row]], time), timeline.before(time))


def ranking(method, case):
    return list(method.rank(case))[-1].ranking


def adapter(method):
    return {name: array.tobytes() for name, array in method.fitted.adapter.items()}


def test_the_questions_of_a_small_story(tiny_model):
    story = city({"home": {"category": "Home"}}, ann="Mon 08:00 home, Wed 09:30 bar, Wed 23:00 home")
    case, names = story.case("ann", "Wed 19:00"), ["<a1 b2 c3>"]
    monday, wednesday = (story.clock.iso(at(f"{day} 12:00"))[5:10] for day in ("Mon", "Wed"))
    assert LLM4POI().question(case, ["<0>"]).splitlines() == [
        "Earlier visits of user 0:",
        f"Mon {monday} 08:00 <0> Home",
        "The last 24 hours:",
        f"Wed {wednesday} 09:30 <1>",
        "Which place comes next?",
        f"Wed {wednesday} 19:00",
    ]
    assert GNPRSID().question(case, names).splitlines()[1:3] == [
        f"Mon {monday} 08:00 <a1 b2 c3>",
        f"Wed {wednesday} 09:30 <new>",
    ]
    hidden = Case(case.query, story.before(case.query.time, time_hidden=True))
    assert GNPRSID().question(hidden, names).endswith("Which place comes next?\nNext")


@each_method
def test_it_learns_where_each_person_goes(name, tiny_model):
    """Four people each keep to a place of their own, so no one answer serves more than a quarter."""
    visits = [(f"u{user}", f"p{user}", MONDAY + day * DAY + user) for user in range(4) for day in range(40)]
    timeline = town(visits)
    method = FINE_TUNED[name](base=tiny_model, window=1, epochs=4, batch=2, rate=0.005)
    method.fit(timeline.before(MONDAY + 35 * DAY))
    later = range(len(visits))[-16:]
    assert [ranking(method, case_of(timeline, row))[0] for row in later] == timeline.visits.place[
        -16:
    ].tolist()


def test_an_exported_table_says_whose_versions_these_are_and_that_one_is_a_language_model(
    tiny_model, tmp_path
):
    save_dataset(RING.dataset)
    methods = [
        "markov",
        {"method": "fpmc", "label": "fpmc", "parameters": TINY},
        {"method": "llm4poi", "label": "llm4poi", "parameters": BRIEF | {"base": tiny_model}},
    ]
    datasets = [{"name": "town", "protocol": "chronological", "limit": 3}]
    mobility.experiment({"datasets": datasets, "methods": methods, "audit": False}, tmp_path / "out")
    for name in ("table.tex", "table.csv"):
        written = (tmp_path / "out" / name).read_text()
        assert "fpmc, llm4poi: Mobility Lab's own smaller version" in written
        assert "a fine-tuned LLM" in written


@pytest.mark.parametrize("tab", ["ranking", "side-by-side", "week"])
def test_opening_a_link_starts_no_fit_and_run_does(tab, tiny_model, caplog):
    parameters = {f"{PARAMETER}{name}": value for name, value in (BRIEF | {"base": tiny_model}).items()}
    page = Page("explore", dataset="demo", method="llm4poi", tab=tab, other="gnpr-sid", **parameters)
    assert "Press Run to start." in page.text
    assert not page.errors and "will take" not in caplog.text
    page.click("Run")
    assert not page.errors and caplog.text.count("will take") == 1
    assert "Decided by a fine-tuned LLM" in page.text


@each_method
def test_it_passes_the_check(name, tiny_model):
    mobility.check_method(name, RING, parameters=BRIEF | {"base": tiny_model, "examples": 2})


@each_method
def test_the_search_ranks_real_places_as_their_whole_names_probabilities_do(name, tiny_model):
    method, case = FINE_TUNED[name](base=tiny_model, **BRIEF), case_of(RING, -1)
    method.fit(case.history)
    model, _ = method._loaded
    question = method.question(case, method.fitted.names)
    losses = [model.loss(question, each).item() for each in method.fitted.names.tolist()]
    assert list(ranking(method, case)) == np.argsort(losses).tolist()


@each_method
def test_a_place_first_visited_after_training_is_ranked_only_once_the_user_has_been_there(name, tiny_model):
    end = MONDAY + 30 * DAY
    timeline = town([*rounds(4, 16), ("u0", "opening", end)])
    method = FINE_TUNED[name](base=tiny_model, **BRIEF)
    method.fit(timeline.before(end))
    for user, places in (("u0", PLACES + 1), ("u1", PLACES)):
        case = Case(Query(user, end + HOUR), timeline.before(end + HOUR))
        assert sorted(ranking(method, case)) == list(range(places))


@each_method
def test_one_visit_is_enough(name, tiny_model):
    timeline = town(rounds(1, 2))
    method, case = FINE_TUNED[name](base=tiny_model, **BRIEF), case_of(timeline, 1)
    method.fit(case.history)
    assert ranking(method, case) == (0,)


@pytest.mark.parametrize("stop", [CancelledError, SystemExit])
def test_a_stopped_fit_resumes_and_ends_the_same(stop, tiny_model, tmp_path, monkeypatch):
    if stop is SystemExit:  # it has no chance to save on its way out
        monkeypatch.setattr("mobility.methods.baselines.finetuned.tuning.SECONDS_BETWEEN_CHECKPOINTS", 0)

    def stopping(label, done, total):
        if label.startswith("Fine-tuning") and done == 2:
            raise stop

    unbroken, stopped, resumed = (LLM4POI(base=tiny_model, **BRIEF) for _ in range(3))
    unbroken.fit(RING.whole())
    with pytest.raises(stop):
        stopped.fit(RING.whole(), stopping, tmp_path)
    reports = []
    resumed.fit(RING.whole(), lambda *report: reports.append(report), tmp_path)
    assert [done for label, done, _ in reports if label.startswith("Fine-tuning")] == [2, 3]
    assert adapter(resumed) == adapter(unbroken)
    assert not list(tmp_path.glob("*.npz"))


def test_a_saved_fit_gives_the_same_answers_until_its_base_changes(tmp_path):
    base, case = write_tiny_model(tmp_path / "base"), case_of(RING, -1)
    saved, loaded = (GNPRSID(base=base, **BRIEF) for _ in range(2))
    saved.fit(case.history)
    saved.save_fit(tmp_path)
    loaded.load_fit(tmp_path)
    assert list(loaded.rank(case)) == list(saved.rank(case))
    write_tiny_model(tmp_path / "base", seed=1)
    with pytest.raises(ValueError, match="has changed"):
        loaded.load_fit(tmp_path)


def test_it_says_what_it_will_download_and_how_long_it_will_take_before_it_starts(monkeypatch, caplog):
    def hub(name, dry_run=False, **options):
        if not dry_run:
            raise OSError("No room.")
        return [SimpleNamespace(filename="model.safetensors", file_size=14e9, will_download=True)]

    monkeypatch.setattr("mobility.methods.baselines.finetuned.base_model.snapshot_download", hub)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)
    plan = r"download lab/large \(14.00 GB\), and take roughly .* on the CPU to learn from 60 visits"
    with pytest.raises(MobilityError, match=f"finds no GPU, so LLM4POI would {plan}. Set device to cpu"):
        LLM4POI(base="lab/large", epochs=1000).fit(RING.whole())
    with pytest.raises(MobilityError, match="Could not download lab/large: No room"):
        LLM4POI(base="lab/large", epochs=1000, device="cpu").fit(RING.whole())
    assert caplog.messages[-1].startswith("LLM4POI will download lab/large (14.00 GB), and take roughly")


def test_a_base_that_cannot_be_used_is_named(tmp_path):
    def fit(base):
        LLM4POI(base=base, **BRIEF).fit(RING.whole())

    with pytest.raises(MobilityError, match="is not a folder"):
        fit(tmp_path / "missing")
    with pytest.raises(MobilityError, match="no weights in the safetensors format"):
        fit(tmp_path)
    (tmp_path / "model.safetensors").write_text("Not a model.")
    with pytest.raises(MobilityError, match="does not hold a causal language model"):
        fit(tmp_path)
    with pytest.raises(MobilityError, match=r"reads at most 64 with its answer\. Set a shorter window"):
        fit(write_tiny_model(tmp_path / "short", longest=64))


def test_like_places_share_their_first_code_and_no_two_share_a_name():
    from mobility.methods.baselines.finetuned.semantic_ids import semantic_ids

    def visits(kind, hour):
        return ", ".join(f"Mon+{day} {hour}:00 {kind}{day}" for day in range(1, 7))

    places = {f"{kind}{day}": {"category": kind} for kind in ("cafe", "bar") for day in range(1, 7)}
    story = city(places, ann=visits("cafe", "08"), bob=visits("bar", "22"))
    names = semantic_ids(story.whole(), codes=2, seed=0, progress=silent)
    first_codes = {
        kind: {names[story.number(f"{kind}{day}")][:3] for day in range(1, 7)} for kind in ("cafe", "bar")
    }
    assert sorted(map(sorted, first_codes.values())) == [["<a0"], ["<a1"]]
    assert len(set(names)) == 12


def test_a_real_model_learns_a_name_in_a_few_steps():
    from mobility.methods.baselines.finetuned.base_model import BaseModel

    base = "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        BaseModel(base)
    except MobilityError:
        lacking(f"needs {base} from Hugging Face's hub")
    # Everyone's second visit is to the bar, which no question mentions.
    story = city(**{f"u{number}": f"Mon 0{number}:00 home{number}, Mon 19:00 bar" for number in range(5)})
    method = LLM4POI(base=base, window=1, epochs=2, batch=1, rate=0.002, beams=3)
    method.fit(story.whole())
    question = Case(Query("u0", at("Mon 19:00")), story.before(at("Mon 19:00")))
    assert ranking(method, question)[0] == story.number("bar")
