from pathlib import Path

import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.cli import main

LEFT = """county,year,votes
"Weimar, Land",1920,10
k Angermuende,1920,20
Jena,1920,30
Calle,1921,40
,1921,50
"""
RIGHT = pd.DataFrame(
    {
        "county": ["Halle", "Celle", "Jena", "Angermünde", "Weimar"],
        "year": ["1921", "1921", "1920", "1920", "1920.0"],
        "size": [1, 2, 3, 4, 5],
        "note": "=1+1",
    }
)
ON = ["--on", "county:6", "--on", "year"]


@pytest.fixture(autouse=True)
def write_input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("left.csv").write_text(LEFT, encoding="utf-8")
    RIGHT.to_csv("right.csv", index=False)


@pytest.mark.parametrize(
    ("input_suffix", "output_suffix"),
    [("csv", "csv"), ("dta", "dta"), ("xlsx", "tsv.gz"), ("parquet", "parquet")],
)
def test_link_writes_result_and_review_file_in_each_format(input_suffix, output_suffix, capsys):
    if input_suffix == "xlsx":
        RIGHT.to_excel("right.xlsx", index=False)
    else:
        lc.write_table(RIGHT, f"right.{input_suffix}")
    main(["link", "left.csv", f"right.{input_suffix}", *ON, "--out", f"linked.{output_suffix}"])
    table, review = (
        lc.read_table(f"{name}.{output_suffix}") for name in ("linked", "linked-review")
    )
    assert table["size"].fillna(0).tolist() == [5, 4, 3, 0, 0, 1, 2]
    assert table["left_row"].fillna(0).tolist() == [1, 2, 3, 4, 5, 0, 0]
    assert table["year"].tolist() == [1920] * 3 + [1921] * 4
    assert review["county"].tolist() == ["Calle", "Celle", "Halle", "Weimar, Land", "k Angermuende"]
    assert review["candidates"][0] == "Celle | 1921; Halle | 1921"
    output_lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["close", "6", "1", "0", "0"] in output_lines
    assert ["ambiguous", "2", "0", "1", "2"] in output_lines


def test_link_escapes_formulas_and_overwrites_stale_review_file():
    main(["link", "left.csv", "right.csv", *ON, "--out", "out.csv"])
    assert ",'=1+1" in Path("out.csv").read_text(encoding="utf-8")
    main(["link", "left.csv", "right.csv", "--on", "county", "--out", "out.csv"])
    assert len(Path("out-review.csv").read_text(encoding="utf-8").splitlines()) == 1
    main(["link", "left.csv", "right.csv", "--on", "county", "--out", "out.dta"])
    assert Path("out-review.dta").exists()


def test_options_are_passed_to_merge():
    Path("left.csv").write_text("a:1|x\nST. GALLEN|1\nZurich|2\nZürick|3\nunknown|4\n", "utf-8")
    Path("right.csv").write_bytes("ort;y\nSt Gallen;1,5\nZürich;2\nunknown;3\n".encode("cp1252"))
    options = (
        "--on a:1=ort:0,25 --kind m:1 --ignore-case --ignore-accents --ignore-punctuation "
        "--substitution 1.5 --normalize max-distance --missing unknown --encoding auto "
        "--encoding cp1252 --out out.csv --review check.csv"
    )
    main(["link", "left.csv", "right.csv", *options.split()])
    table = lc.read_table("out.csv")
    assert table["distance"][:3].tolist() == pytest.approx([0, 0, 1 / 6])
    assert table["match"][3:].tolist() == ["missing key"] * 2
    assert len(lc.read_table("check.csv")) == 3


def test_soundex_applies_only_to_the_keys_that_it_names():
    Path("left.csv").write_text("town,state\nSpringfeld,MA\n")
    Path("right.csv").write_text("town,state\nSpringfield,MO\nSpringfield,MA\n")
    options = "--on town --on state --soundex town --out out.csv"
    main(["link", "left.csv", "right.csv", *options.split()])
    assert lc.read_table("out.csv")["right_row"].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--on year --out out.csv", "left table repeats 2 keys ('year'): '1920', '1921'"),
        ("--on year --kind 1:m --out out.csv", "Remove the duplicates"),
        ("--on county --on year:1 --out out.csv", "option --digits."),
        ("--on county --indel 20000 --out out.csv", "--indel 20000.0 must be from"),
        ("--on contry:2 --out out.csv", "Did you mean 'county'?"),
        ("--on county:-2 --out out.csv", "limit '-2' must be a number"),
        ("--on county:six --out out.csv", "limit 'six' must be a number"),
        ("--on county:2 --on county --out out.csv", "twice"),
        ("--on county --on year:1 --out out.csv", "'year' holds numbers"),
        ("--on county --out right.csv", "would replace the input"),
        ("--on county --out out.csv --review left.csv", "would replace the input"),
        ("--on county --out out.csv --review ./out.csv", "its own name"),
        ("--on county --soundex year --out out.csv", "not a key in --on"),
        ("--on county --out left.csv/out.csv --review check.csv", "Cannot write"),
        ("--on county --out out.pdf", "Cannot tell the format"),
        ("--on county --out out.csv --sheet 1 --sheet 2 --sheet 3", "3 times"),
    ],
)
def test_error_exits_with_a_message_and_writes_no_file(options, message, capsys):
    with pytest.raises(SystemExit) as exit_info:
        main(["link", "left.csv", "right.csv", *options.split()])
    assert exit_info.value.code == 1
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["left.csv", "right.csv"]
    assert Path("left.csv").read_text(encoding="utf-8") == LEFT
