import csv
import json
from dataclasses import replace
from itertools import compress

import pytest

from mobility.api import evaluate, evaluate_predictions
from mobility.core.errors import MobilityError
from mobility.datasets.importing import prepare_import
from mobility.evaluation.listed import case_ids
from mobility.evaluation.protocols import select
from mobility.evaluation.runs.catalogue import compare
from mobility.evaluation.runs.plan import Plan
from mobility.history import Timeline
from mobility.methods.options import configure
from tests.evaluation.test_commands import as_json, invoke
from tests.support.cities import at, city

TOWN = city(**{"007": "Mon 08:00 home, Mon 09:00 café, Tue 09:00 home, Tue 09:00 gym, Wed 09:00 gym"})


def written(tmp_path, *lines):
    path = tmp_path / "predictions.jsonl"
    path.write_text("\n".join(json.dumps({"user": "007", **line}) for line in lines), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("user,time,place\n007,2024-01-01T09:00Z,café\n007,2024-01-02T09:00Z,gym\n", "utf-8"),
        ("User; Time ;PLACE\r\n\r\n007;2024-01-01 09:00;café\r\n007;2024-01-02T10:00+01:00;gym", "cp1252"),
        ("place\ttime\tuser\n\t2024-01-01T09:00\t007\ngym\t2024-01-02T09:00\t007\n", "utf-16"),
        ("user,time,place\n007,2024-01-02T09:00Z,gym\n007,2024-01-01T09:00Z\n,,\n", "utf-8-sig"),
    ],
)
def test_a_cases_file_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "cases.csv").write_bytes(text.encode(encoding))
    chosen = Plan.of(TOWN, cases=tmp_path / "cases.csv").selection
    assert (chosen.rows.tolist(), chosen.training_end, chosen.notes) == ([1, 3], at("Mon 09:00"), ())


def test_no_line_is_dropped_silently(tmp_path):
    path = written(
        tmp_path,
        {"time": "2024-01-03T09:00Z", "ranking": ["nowhere", "gym"]},
        {"time": "2024-01-03T09:00Z", "ranking": ["gym"]},
        {"time": "2024-01-02T09:00Z", "ranking": ["gym"]},
        {"time": "2024-01-05T09:00Z", "ranking": ["gym"]},
        {"time": "noon", "ranking": ["gym"]},
        {"time": "2024-01-01T09:00Z", "ranking": ["gym"], "user": 7},
        {"time": "2024-01-01T09:00Z", "ranking": []},
    )
    run = evaluate_predictions(TOWN, path)
    reasons = {problem.line: problem.reason for problem in run.record.problems}
    words = (
        "dataset lacks",
        "same case",
        "several visits",
        "no visit at that time",
        "ISO 8601",
        "no such user",
    )
    assert [word in reasons[line] for line, word in enumerate(words, 1)] == [True] * 6
    assert len(run.record.notes) == 7 and "no answer for 1 case of 2" in run.record.notes[-1]
    assert run.outcomes["rank"].tolist() == [0, 2]  # the unknown id keeps its place in the ranking
    assert [line["ranking"] for line in run.predictions()] == [[], ["nowhere", "gym"]]
    assert TOWN.ids(run.case(TOWN, "007", at("Wed 09:00")).trace.ranking) == ["gym"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"time": "2024-01-03T09:00Z"}, "has no answers"),
        ({"time": "2024-01-03T09:00Z", "ranking": ["gym"], "probabilities": [0.5, 0.1]}, "2 probabilities"),
        ({"time": "2030-01-03T09:00Z", "ranking": ["gym"]}, "lists no case of 'town'"),
    ],
)
def test_a_bad_predictions_file_names_its_fault(tmp_path, line, message):
    with pytest.raises(MobilityError, match=message):
        evaluate_predictions(TOWN, written(tmp_path, line))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "user,time,prediction\n007,2024-01-01T09:00Z,\n007,2024-01-03T09:00Z,home gym"),
        ("a.csv", "User ID;Time;top2;top1\n007;2024-01-01 09:00;;\n007;2024-01-03 09:00;gym;home"),
        ("a.csv", "user,time,ranking\n007,1704099600000,[]\n007,1704272400000,\"['home', 'gym']\""),
        ("a.csv", "user,date,time,answer\n007,1 Jan 2024,9:00,\n007,3 Jan 2024,9:00,home|gym"),
        (
            "a.json",
            '[\n{"user": "007", "time": 1704099600, "ranking": null},\n'
            '{"user": "007", "time": 1704272400, "ranking": ["home", "home", "home", "gym"]}]',
        ),
    ],
)
def test_answers_as_other_people_save_them(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert evaluate_predictions(TOWN, tmp_path / name).outcomes["rank"].tolist() == [0, 2]


def test_a_test_file_that_was_imported_is_a_cases_file(tmp_path):
    (path := tmp_path / "test.csv").write_text(
        "user_id,POI_id,local_time,UTC_time\n007,gym,2024-01-02 09:00:00+00:00,2024-01-02 09:00:00+00:00"
    )
    assert Plan.of(TOWN, cases=path).selection.rows.tolist() == [3]


def test_genups_published_answers_on_getnexts_split(real_data):
    folder = real_data / "nyc" / "getnext"
    timeline = Timeline(prepare_import(folder, "getnext-nyc", {"member": "NYC_"}).dataset)
    assert [len(select(timeline, it).rows) for it in ("llm4poi", "sthgcn")] == [1447, 1348]
    ranks = evaluate_predictions(timeline, folder / "genup_predictions.jsonl").outcomes["rank"]
    assert ((ranks == 1).sum(), len(ranks)) == (369, 1429)


def test_a_file_may_be_named_from_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    written(tmp_path, {"time": "2024-01-03T09:00Z", "ranking": ["gym"]})
    assert evaluate_predictions(TOWN, "~/predictions.jsonl").metrics["all"]["acc@1"] == 1


def test_a_repeated_place_keeps_its_first_probability(tmp_path):
    line = {"time": "2024-01-03T09:00Z", "ranking": ["home", "home", "gym"], "probabilities": [0.5, 0.3, 0.2]}
    [kept] = evaluate_predictions(TOWN, written(tmp_path, line)).predictions()
    assert (kept["ranking"], kept["probabilities"]) == (["home", "gym"], [0.5, 0.2])


def test_an_edited_file_is_scored_again(tmp_path):
    for answer, accuracy in (("gym", 1), ("home", 0)):
        run = evaluate_predictions(
            TOWN, written(tmp_path, {"time": "2024-01-03T09:00Z", "ranking": [answer]})
        )
        assert run.metrics["all"]["acc@1"] == accuracy


def test_exported_predictions_score_the_same(town, tmp_path):
    run = evaluate(town, configure("scorer"))
    assert run.outcomes.duplicated(["user", "time"]).any()
    run.write_predictions(tmp_path / "out.jsonl", town)
    again = evaluate_predictions(town, tmp_path / "out.jsonl")
    same = ["row", "rank", "km", "confidence", "new_rank"]
    assert again.outcomes[same].equals(run.outcomes[same])


def test_llm_mobs_published_answers(nyc, real_data):
    theirs = evaluate_predictions(nyc, real_data / "nyc" / "llm_mob_predictions.jsonl")
    assert (theirs.metrics["all"]["n"], round(theirs.metrics["all"]["acc@1"], 4)) == (9075, 0.2851)
    ours = evaluate(nyc, configure("markov"), cases=real_data / "nyc" / "llm_mob_cases.csv", limit=300)
    assert compare(theirs, ours).cases == 300
    assert len(Plan.of(nyc, cases=real_data / "nyc" / "session_end_cases.csv").selection.rows) == 1566


def test_listed_cases_can_all_be_answered_by_id_and_the_ids_hold_no_truth(town, tmp_path):
    invoke("cases", "random", "-o", tmp_path / "cases.csv")
    listed = list(csv.DictReader((tmp_path / "cases.csv").open(encoding="utf-8")))
    ours = evaluate(town, "markov")
    assert list(listed[0]) == ["case", "user", "time"]
    assert (
        len({(row["user"], row["time"]) for row in listed})
        < len({row["case"] for row in listed})
        == ours.done
    )

    lines = (
        {"case": row["case"], "ranking": line["ranking"]}
        for row, line in zip(listed, ours.predictions(), strict=True)
    )
    (tmp_path / "theirs.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert evaluate_predictions(town, tmp_path / "theirs.jsonl").metrics == ours.metrics
    assert evaluate(town, "markov", cases=tmp_path / "cases.csv").metrics == ours.metrics

    moved = replace(town.dataset, place=town.dataset.place[::-1])
    assert case_ids(moved, ours.selection.rows) == [row["case"] for row in listed]


def test_a_case_keeps_its_id_in_every_release():
    assert case_ids(TOWN.dataset, [2, 3]) == ["c44ad0b73cae461", "c6e051372d1351e"]


def test_on_a_protocols_cases_a_missing_answer_is_a_miss(town, tmp_path):
    ours = evaluate(town, "markov")
    alone = ~ours.outcomes.duplicated(["user", "time"], keep=False)
    picked = list(compress(ours.predictions(), alone & (ours.outcomes["rank"] == 1)))
    stray = {"user": "u0", "time": town.clock.iso(int(town.whole().of("u0").time[5])), "ranking": ["p1"]}
    (path := tmp_path / "picked.jsonl").write_text("\n".join(map(json.dumps, picked)))
    own_choice = evaluate_predictions(town, path)
    assert own_choice.metrics["all"]["acc@1"] == 1
    assert "chose its own cases" in " ".join(own_choice.cautions)

    path.write_text("\n".join(map(json.dumps, [*picked, stray])))
    fair = as_json("evaluate", "random", "--from", path, "--protocol", "chronological")
    assert (fair["metrics"]["all"]["n"], fair["metrics"]["all"]["acc@1"]) == (
        ours.done,
        len(picked) / ours.done,
    )
    assert [problem["reason"] for problem in fair["problems"]] == ["set aside: it is not one of the cases"]
    assert fair["case_set"] == ours.record.case_set
    assert evaluate(town, "last-place", cases=own_choice).done == len(picked)


def test_among_given_cases_one_line_answers_a_question_that_is_asked_twice(tmp_path):
    (tmp_path / "cases.csv").write_text("user,time\n007,2024-01-02T09:00Z\n007,2024-01-02T09:00Z")
    path = written(tmp_path, {"time": "2024-01-02T09:00Z", "ranking": ["gym", "home"]})
    assert evaluate_predictions(TOWN, path, cases=tmp_path / "cases.csv").outcomes["rank"].tolist() == [2, 1]
