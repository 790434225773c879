import html
import re
from pathlib import Path

import pandas as pd
import pytest

import lifecourse as lc
from tests.cli.helpers import run_command
from tests.helpers import from_letters
from tests.report.helpers import override_spec_defaults, run_page_script


def test_demo_writes_a_self_contained_page():
    run_command("demo --out out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    clusters = pd.read_csv("out/clusters.csv")
    assert clusters.columns[:2].tolist() == ["id", "cluster"]
    assert clusters["id"].tolist() == list(range(1, 713))
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(link.startswith(("data:", "#")) for link in links)
    assert "<script" not in page
    assert page.count('class="type"') == 2 + 3 + 4 + 5 + 6
    expected_sections = "data overall number types patterns robustness covariates methods"
    assert " ".join(re.findall(r'<h2 id="(\w+)"', page)) == expected_sections


def test_user_text_is_escaped_and_unobserved_rows_are_reported():
    markup = "<img src=x onerror=alert(1)>"
    rows = []
    for row in range(60):
        group, state = (markup, markup) if row % 2 else ("{{7*7}}", "$x_$")
        rows.append([f"=cmd{row}", group, state, state, "a" + "b" * (row % 3)])
    rows.append(["-5", markup, "", "", ""])
    table = pd.DataFrame(rows, columns=["id", "{print(1)}", "t1", "t2", "t3"])
    table.to_csv("odd.csv", index=False)
    run_command("report odd.csv --columns t1:t3 --by {print(1)} --clusters 2")
    page = Path("lifecourse-report/report.html").read_text(encoding="utf-8")
    assert markup not in page
    assert html.escape(markup) in page
    assert "{{7*7}}" in page
    assert "Left out 1 sequence with no observed state" in page
    lines = Path("lifecourse-report/clusters.csv").read_text().splitlines()
    assert lines[1].startswith("'=cmd0,")
    assert lines[-1].rstrip(",") == "-5"


def test_types_with_the_same_states_are_named_by_their_durations():
    texts = [f"school:{years} work:{12 - years}" for years in (1, 2, 3, 9, 10, 11)] * 10
    study = lc.report.study(lc.from_strings(texts), k=2, checks=False)
    assert "school (2) → work (10)" in study.to_html()


@pytest.mark.parametrize("max_people", [20_000, 40])
def test_page_shows_the_typical_patterns_of_each_type(max_people, monkeypatch):
    override_spec_defaults(monkeypatch, max_pattern_people=max_people)
    texts = ["AAAABBBB", "AAABBBBB"] * 15 + ["BBBB.AAA", "BBBBAAAA"] * 15
    seqs = from_letters(*texts).recode({"A": "<i>a,>"})
    study = lc.report.study(seqs, k=2, checks=False)
    page = study.to_html()
    section = re.search('<h2 id="patterns">.*?<h2', page, re.DOTALL)[0]
    first_type = html.unescape(re.sub(r"(\s|<[^>]*>)+", " ", section.split("<tbody>")[1]))
    assert "<i>a,> → B 100% 0%" in first_type
    assert "<i>a" not in section
    assert ("random sample of 40 people" in section) == (max_people == 40)
    variables = run_page_script(page, seqs=seqs)
    assert variables["type_patterns"].table.equals(study.patterns.compared.table)
