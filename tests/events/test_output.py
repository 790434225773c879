"""The pattern plots, the `patterns` command and the report's section on patterns."""

import html
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli import main
from lifecourse.events import discriminant, frequent, from_states
from tests.helpers import from_letters
from tests.reference import assert_close

PANEL_COMMAND = ["patterns", "panel.csv", "--columns", "Sep.93:Jun.99"]
EVENT_CSV = """Person;When;What;Sex
007;15.01.2020;left;f
007;20.03.2020;Wed ;f
8;13.02.2020;left;m
8;14.02.2020;Wed;m
9;;;m
"""
EVENT_COMMAND = ["patterns", "events.csv", "--id", "person", "--time", "when", "--event", "what"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lc.datasets.mvad().to_csv("panel.csv", index=False)
    Path("events.csv").write_text(EVENT_CSV)


def get_bar_widths(axes):
    return [bar.get_width() for bars in axes.containers for bar in bars]


def test_bar_widths_equal_table_values(mvad):
    patterns = frequent(from_states(mvad))
    (axes,) = lc.plot.patterns(patterns, top=5).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [
        *patterns.table["pattern"][:5]
    ]
    assert_close(get_bar_widths(axes), patterns.table["support"][:5])
    result = discriminant(patterns, "gcse5eq")
    assert_close([*map(get_bar_widths, lc.plot.patterns(result).axes)], result.frequencies[:15].T)
    assert_close(
        [*map(get_bar_widths, lc.plot.pattern_residuals(result).axes)], result.residuals[:15].T
    )
    table = lc.events.order(from_states(mvad, "state"), ["EM", "JL"], by="male")
    assert_close([*map(get_bar_widths, lc.plot.event_order(table).axes)], table.iloc[:, :3])


def test_long_labels_are_complete_and_do_not_overlap(mvad):
    names = {
        "EM": "In paid employment at $5 or $6^ an hour",
        "JL": "Unemployed and looking for work",
    }
    patterns = frequent(from_states(mvad.recode(names)), min_support=0.02, keep="maximal")
    figure = lc.plot.patterns(patterns)
    figure.draw_without_rendering()
    labels = figure.axes[0].get_yticklabels()
    label_texts = [label.get_text().replace("\n", "").replace("\\$", "$") for label in labels]
    assert label_texts == patterns.table["pattern"][:15].tolist()
    boxes = [label.get_window_extent() for label in labels]
    assert all(upper.y0 >= lower.y1 and lower.x0 >= 0 for upper, lower in pairwise(boxes))


@pytest.mark.usefixtures("files")
def test_command_mines_state_sequences(capsys):
    main([*PANEL_COMMAND, "--min-support", "0.01", "--by", "GCSE5eq", "--rules", "rules.csv"])
    table = pd.read_csv("patterns.csv")
    assert (len(table), table["pattern"][0]) == (193, "(school>HE)")
    assert_close(table.loc[0, ["chi_square", "residual_yes"]], [81.880881, 6.920999], 1e-6)
    assert "178 more rows in patterns.csv" in capsys.readouterr().out
    assert pd.read_csv("rules.csv")["confidence"].between(0, 1).all()
    search_options = ["--kind", "state", "--find", "(joblessness)-(employment)", "--window", "6"]
    main([*PANEL_COMMAND, *search_options, "--people", "people.csv"])
    assert pd.read_csv("people.csv", index_col="id").sum().tolist() == [85]


@pytest.mark.usefixtures("files")
def test_command_mines_event_table():
    main([*EVENT_COMMAND, "--unit", "month", "--people", "people.csv", "--value", "age"])
    counts = pd.read_csv("patterns.csv", index_col="pattern")["count"].to_dict()
    assert counts == {"(left)": 2, "(Wed)": 2, "(left)-(Wed)": 1, "(left,Wed)": 1}
    people = pd.read_csv("people.csv", dtype={"id": str}, index_col="id")
    np.testing.assert_equal(people["(Wed)"].to_dict(), {"007": 2, "8": 1, "9": np.nan})


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*EVENT_COMMAND, "--find", "(left)-(Wed"], "    (left)-(Wed\n               ^"),
        ([*EVENT_COMMAND, "--min-support", "5"], "--min-support 5 must be a proportion"),
        (
            [*EVENT_COMMAND, "--max-patterns", "2"],
            "Raise --min-support, set --max-length 1 or lower,",
        ),
        ([*EVENT_COMMAND, "--columns", "a:b"], "--columns does not go with --event."),
        ([*EVENT_COMMAND, "--out", "events.csv"], "would replace the input"),
        ([*EVENT_COMMAND, "--people", "patterns.csv"], "name the same file"),
        ([*EVENT_COMMAND, "--by", "sx"], "Did you mean 'Sex'"),
        ([*EVENT_COMMAND, "--find", "(left)", "--top", "3"], "--top is for mining"),
        ([*EVENT_COMMAND, "--value", "age"], "--value needs --people,"),
        ([*PANEL_COMMAND, "--end-event", "end"], "--end-event needs --event,"),
    ],
)
def test_command_rejects_invalid_options(arguments, message, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(arguments)
    assert message in capsys.readouterr().err
    assert not Path("patterns.csv").exists()


@pytest.mark.usefixtures("files")
def test_command_error_names_cause_and_valid_hint(capsys):
    Path("odd.csv").write_text("id,time,event,sex\n1,-9,a,f\n1,20,b,m\n2,21,a,m\n")
    command = ["patterns", "odd.csv", "--event", "event"]
    options_by_error = {
        "pass --missing ''.": [],
        "varies within a person": ["--missing", "", "--by=sex"],
    }
    for message, options in options_by_error.items():
        with pytest.raises(SystemExit, match="1"):
            main([*command, *options])
        assert message in capsys.readouterr().err
    main([*command, "--missing", ""])
    assert pd.read_csv("patterns.csv")["pattern"].tolist() == ["(a)", "(b)", "(a)-(b)"]


def extract_pattern_section(study):
    return re.search('<h2 id="patterns">.*?<h2', study.to_html(), re.DOTALL)[0]


@pytest.mark.parametrize("max_people", [20_000, 40])
def test_report_shows_discriminant_patterns_of_types(max_people, monkeypatch):
    from tests.report.helpers import override_spec_defaults

    override_spec_defaults(monkeypatch, max_pattern_people=max_people)
    texts = ["AAAABBBB", "AAABBBBB"] * 15 + ["BBBB.AAA", "BBBBAAAA"] * 15
    seqs = from_letters(*texts).recode({"A": "<i>a,>"})
    study = lc.report.study(seqs, k=2, checks=False)
    page = extract_pattern_section(study)
    first_row = html.unescape(re.sub(r"(\s|<[^>]*>)+", " ", page.split("<tbody>")[1]))
    assert "<i>a,> → B 100% 0%" in first_row
    assert "<i>a" not in page
    assert ("random sample of 40 people" in page) == (max_people == 40)
    namespace = {"seqs": seqs}
    exec("\n".join(study.script.lines), namespace)
    assert namespace["type_patterns"].table.equals(study.patterns.compared.table)


def test_event_order_plot_requires_each_pair_once():
    table = lc.events.order(from_states(from_letters("ABC")))
    for invalid_table in (table.reset_index(), pd.concat([table, table])):
        with pytest.raises(lc.InputError, match="each pair once"):
            lc.plot.event_order(invalid_table)
