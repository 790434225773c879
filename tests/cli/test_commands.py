import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli.options import DistanceOptions
from lifecourse.report._presets import COST_PRESETS, MEASURE_PRESETS
from tests.cli.helpers import WIDE, run_command
from tests.reference import assert_close


def test_every_shape_and_format_gives_the_same_types():
    def find_types(arguments):
        run_command(f"report {arguments} --weights weight --clusters 2 --no-checks --out out")
        return pd.read_csv("out/clusters.csv")[["id", "cluster"]]

    expected = find_types(f"panel.csv {WIDE}")
    for shape, file, options in (
        ("long", "long.csv", "--time time --state state"),
        ("spells", "spells.dta", "--start start --end end --state state"),
        ("strings", "strings.parquet", "--strings sequence"),
    ):
        run_command(f"convert panel.csv {WIDE} --to {shape} --out {file}")
        assert find_types(f"{file} {options}").equals(expected)
    run_command(f"assign out/typology.json panel.csv {WIDE}")
    assert pd.read_csv("assigned.csv").equals(expected)


def test_convert_applies_spell_options_and_keeps_the_text_of_ids():
    Path("spells.csv").write_text(
        "id;from;to;what\n"
        "1.10;01/11/2020;;work\n"
        "1.10;01/12/2020;01/12/2020;ill\n"
        "2.10;01/11/2020;01/01/2021;-9\n"
    )
    run_command(
        "convert spells.csv --start from --end to --state what --unit month --until 31/01/2021 "
        "--date-format %d/%m/%Y --overlap ill,work --within-period first --missing -9 "
        "--out wide.csv"
    )
    assert Path("wide.csv").read_text().splitlines() == [
        "id,2020-11,2020-12,2021-01",
        "1.10,work,ill,work",
        "2.10,,,",
    ]


def test_distances_match_the_library(panel):
    seqs = lc.from_wide(panel, "Sep.93:Jun.95", id="id")
    costs = lc.costs.linear(seqs)
    lc.write_table(costs.substitution, "costs.csv")
    run_command(f"distances panel.csv {WIDE} --costs costs.csv --indel 3 --out d.npy")
    assert_close(np.load("d.npy"), lc.distances(seqs, lc.measures.OM(costs, indel=3)))
    run_command(f"distances panel.csv {WIDE} --measure DHD --to 7 --out d.csv")
    expected = lc.distances(seqs, lc.measures.DynamicHamming(), to=7)
    assert_close(pd.read_csv("d.csv", index_col="id"), expected)


def test_indicators_match_the_library(panel):
    seqs = lc.from_wide(panel, "Sep.93:Jun.95", id="id")
    order = "FE,school,employment,training,joblessness"
    run_command(f"indicators panel.csv {WIDE} --success employment --order {order}")
    actual = pd.read_csv("indicators.csv", index_col="id")
    expected = lc.describe.indicators(seqs)
    assert_close(actual[expected.columns], expected)
    assert_close(actual["success"], lc.describe.success(seqs, "employment"))
    assert {"precarity", "time_in_school"} < set(actual.columns)


@pytest.mark.parametrize(
    ("option", "name"),
    [
        *(("--measure", name) for name in MEASURE_PRESETS),
        *(("--costs", name) for name in COST_PRESETS),
    ],
)
def test_every_preset_runs_and_is_in_the_help(option, name):
    lc.datasets.biofam()[:30].to_csv("family.csv", index=False)
    run_command(f"distances family.csv --columns a15:a30 {option} {name} --out d.npy")
    assert np.load("d.npy").max() > 0
    assert name in DistanceOptions.__doc__


@pytest.mark.parametrize(
    "line",
    [
        "report titled.csv --columns t1:t2 --no-checks",
        "convert titled.csv --columns t1:t2 --out out.csv",
        "distances titled.csv --columns t1:t2 --out out.csv",
        "indicators titled.csv --columns t1:t2",
        "assign types.json titled.csv --columns t1:t2",
        "patterns titled.csv --columns t1:t2",
        "patterns titled.csv --time age --event t1",
        "link titled.csv titled.csv --on id --out out.csv",
    ],
)
def test_every_command_that_reads_a_table_has_header_row(line, capsys):
    Path("titled.csv").write_text("a,b,c,d\nid,age,t1,t2\n1,20,A,B\n2,21,B,B\n3,22,A,A\n")
    seqs = lc.from_strings(["A-B", "B-B", "A-A"])
    lc.cluster.pam(lc.distances(seqs, lc.measures.LCS()), 2).save("types.json")
    run_command(f"{line} --header-row 2")
    assert "Skipped 1 line above the header" in capsys.readouterr().err


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "lifecourse", "report", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, encoding="utf-8", check=True)
    assert "--columns" in result.stdout
    assert not re.search(r"\| +(pandas|numba|numpy|matplotlib)$", result.stderr, re.MULTILINE)
