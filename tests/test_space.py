"""What the workspace holds, and freeing it."""

import mobility
from mobility.api import open_timeline
from mobility.datasets.store import save_dataset
from mobility.evaluation.runs.difficulty import grade_difficulty
from mobility.evaluation.runs.plan import Plan
from tests.support.cities import random_city
from tests.support.command import refusal, run_json
from tests.support.endpoint import endpoint
from tests.support.scripts import Page


def test_freeing_deletes_only_our_files_and_leaves_the_runs(home):
    save_dataset(random_city(0).dataset)
    with endpoint() as server:
        run = mobility.evaluate("random", "agentmob-plus", model=server.model(), limit=3)
    (mine := home / "fits" / "my-fit.npz").write_text("Mine")
    before = run_json("space")["bytes"]
    assert all(before[part] for part in ("datasets", "runs", "fits", "replies"))

    assert "Delete one with" in refusal("space", "--free", "fits", "--free", "runs")
    after = run_json("space", "--free", "fits", "--free", "replies")
    assert after["freed"] == before["fits"] + before["replies"]
    assert (after["bytes"]["fits"], after["bytes"]["replies"]) == (0, 0)
    assert mine.exists() and mobility.open_run(run.id).answered == 3


def test_the_cache_is_counted_and_is_made_again_once_freed(home):
    save_dataset(random_city(0).dataset)
    run = mobility.evaluate("random", "markov", limit=3)
    grade_difficulty(Plan.like(run, open_timeline("random")))
    cached = [path for path in (home / "cache").rglob("*") if path.is_file()]
    assert {path.parent.name for path in cached} == {"difficulty", "fingerprints"}
    assert run_json("space")["bytes"]["cache"] == sum(path.stat().st_size for path in cached)

    run_json("space", "--free", "cache")
    assert not any(path.exists() for path in cached)
    assert mobility.open_run(run.id).record.dataset == "random"


def test_the_dashboard_asks_before_it_frees(home):
    save_dataset(random_city(0).dataset)
    mobility.evaluate("random", "scorer", limit=3)
    page = Page("compare", dataset="random", view="Space").click("Free fits")
    assert "fitted again" in page.text and any((home / "fits").iterdir())
    page.click("Delete it")
    assert not any((home / "fits").iterdir())
