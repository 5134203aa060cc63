"""One table, in each format."""

import re

from mobility.core.table import Column, Entry, Table
from mobility.figures.tables import as_html, as_latex

TABLE = Table(
    ["Run", Column("Acc@1", group="nyc"), Column("km", ".1f", "nyc"), Column("Failed", shown="unless empty")],
    [
        ["a_b", Entry(0.5, "best", sd=0.01), -1.25, 0],
        [Entry("<i>", indented=True), Entry(0.25, "second", "†"), None, 0],
    ],
    caption="50% of cases",
    row_groups=["Ours", "Theirs"],
)


def test_latex_and_the_page_have_the_same_columns_and_csv_has_all():
    page, latex = as_html(TABLE), as_latex(TABLE, "main").decode()
    assert "Failed" not in page + latex
    assert TABLE.csv().decode("utf-8-sig").splitlines()[:2] == [
        "Run,nyc Acc@1,nyc km,Failed,About",
        "a_b,0.5,-1.25,0,50% of cases",
    ]
    assert "<b>0.500</b>" in page and "<u>0.250</u><sup>†</sup>" in page and "&lt;i&gt;" in page
    assert r"a\_b & \textbf{0.500}{\tiny\,$\pm$.010} & $-$1.2 \\" in latex
    assert r"\quad \textless{}i\textgreater{} & \underline{0.250}\textsuperscript{$\dagger$} & --" in latex
    assert r"\midrule" + "\n" + r"\multicolumn{3}{l}{\textit{Theirs}}" in latex


def test_a_wide_table_is_set_in_even_parts_that_each_name_the_rows():
    table = Table(["Run", *(f"m{n}" for n in range(16))], [["a long label " * 9, *[0.5] * 16]])
    parts = table.parts(78)
    assert [len(part.columns) for part in parts] == [7, 7, 5]
    assert [header for part in parts for header in part.headers[1:]] == table.headers[1:]
    assert len(re.findall(r"\\parbox", as_latex(table, "wide").decode())) == 3


def test_a_hostile_name_stays_text_in_csv_and_latex():
    table = Table(("Run", "Acc@1"), [("=1+1", -0.25), (r"[x] $a_b$ & 50% \input{y} <渋谷>", None)])
    assert table.csv().decode("utf-8-sig").splitlines()[1] == "'=1+1,-0.25"
    assert (
        r"{[}x{]} \$a\_b\$ \& 50\% \textbackslash{}input\{y\} \textless{}渋谷\textgreater{} & -- \\"
    ) in as_latex(table, "hostile").decode()
