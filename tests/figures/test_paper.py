"""What a paper asks for: a user's path under several methods, and tables laid out its way."""

import re
from itertools import combinations

import pytest

import mobility
from mobility.datasets.store import save_dataset
from mobility.evaluation.experiments.tables import main_table, tables_of
from mobility.figures.experiments.charts import chart_of
from mobility.figures.experiments.tables import laid_out, latex_file
from tests.support.cities import city, random_city
from tests.support.command import refusal, run
from tests.support.endpoint import endpoint


def test_a_users_path_has_a_panel_and_a_score_for_each_method(tmp_path):
    days = ", ".join(
        f"{day} 08:00 home, {day} 09:00 office, {day} 18:00 gym" for day in ("Mon", "Tue", "Wed")
    )
    save_dataset(city(**{"ann.k": days}).dataset)
    case = ("export", "town", "--user", "ann.k", "--at", "2024-01-03T12:00", "--method", "agentmob")
    others = ("--beside", "markov", "--beside", "last-place")
    assert run(*case, *others, "--path", "day", "-o", tmp_path / "day.svg").returncode == 0
    drawn = (tmp_path / "day.svg").read_text("utf-8")
    text = " ".join(re.findall(r">([^<]+)</text>", drawn))
    assert "(a) As lived (b) agentmob, under rules" in text and "ann.k" not in drawn
    assert "(c) markov 3 of 3 visits right. (d) last-place 0 of 3 visits right." in text
    assert "room for one --beside" in refusal(*case, *others, "-o", tmp_path / "case.svg")
    with pytest.raises(mobility.MobilityError, match="no visit to predict in that day"):
        mobility.export_path("town", "ann.k", "2024-01-06", ["markov"], tmp_path / "a.pdf", span="day")


def test_the_title_of_a_path_has_a_letter_for_the_users_id(tmp_path):
    save_dataset(city(**{"17": "Mon 08:00 home, Mon 09:00 office, Tue 08:00 home, Tue 09:00 office"}).dataset)

    def drawn(title, **options):
        file = tmp_path / "day.svg"
        return mobility.export_path(
            "town", "17", "2024-01-02", ["markov"], file, title=title, **options
        ).read_text("utf-8")

    assert "The week of user A" in drawn("The week of user 17")
    assert "The week of user 17" in drawn("The week of user 17", keep_user_id=True)
    assert "Figure 17" in drawn("Figure 17", doubtful_ids="keep")
    with pytest.raises(mobility.MobilityError, match=r"Figure \[17\]"):
        drawn("Figure 17")


def test_a_table_groups_its_rows_underlines_the_second_and_says_in_its_caption_who_decided():
    save_dataset(random_city(0).dataset)
    groups = {
        "markov": "Counting",
        "tool4poi": "Agents",
        "last-place": "Counting",
        "most-frequent": "Counting",
    }
    keys = {"datasets": ["random"], "methods": [{"method": m, "group": g} for m, g in groups.items()]}
    keys |= {"audit": False, "underline_second": True, "provenance_columns": False, "metrics": ["mrr"]}
    found = main_table(mobility.experiment(keys))
    table, latex = laid_out(found), latex_file(found).decode()
    assert [row[0] for row in table.rows] == ["markov", "last-place", "most-frequent", "tool4poi"]
    by_value = sorted((row[-1] for row in table.entries), key=lambda entry: -entry.value)
    assert [entry.place for entry in by_value] == ["best", "second", "", ""]
    assert latex.count(r"\textit{") == 2 and latex.count(r"\underline{") == 1
    assert "Decided by rules: tool4poi." in latex and "Decided" not in latex.partition(r"\toprule")[2]


def test_no_two_labels_of_the_cost_plot_collide_even_where_points_coincide():
    save_dataset(random_city(0).dataset)
    methods = [
        {"method": "llm-direct", "label": f"A long name for the very same method, {n}"} for n in range(12)
    ]
    with endpoint() as server:
        keys = {"datasets": ["random"], "methods": methods, "model": "m", "endpoint": server.url}
        results = mobility.experiment(keys | {"limit": 6, "audit": False})
    sheet = chart_of(next(table for table in tables_of(results) if table.name == "cost"), set())
    assert {method["label"] for method in methods} <= {text.get_text() for text in sheet.axes.texts}
    boxes = [text.get_window_extent().padded(-0.6) for text in sheet.axes.texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
