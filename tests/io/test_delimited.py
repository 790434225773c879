import gzip

import pandas as pd
import pytest

import lifecourse as lc

CLEAN = "id,weight,t1,t2\n007,1.5,école,travail\n008,2,travail,chômage\n009,0.25,école,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "semicolons in cp1252": SEMICOLONS.encode("cp1252"),
    "tabs in utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr after an empty line": ("\n" + CLEAN).replace("\n", "\r"),
    "cr after a title": ("Wave 3\n\n\n" + CLEAN).replace("\n", "\r"),
    "title": "Wave 3\n\n" + CLEAN,
    "title with a comma": "Wave 3, final\n\n" + CLEAN,
    "title with a comma above semicolons": "Wave 3, final\n" + SEMICOLONS,
    "title of two lines": '"Wave 3\nfinal"\n\n' + CLEAN,
    "padded title": "Wave 3;;;\n;;;\n" + SEMICOLONS,
    "comment": "# exported today\n" + CLEAN,
    "separator declaration": "sep=;\n" + SEMICOLONS,
    "empty rows": "\n" + CLEAN.replace("\n008", "\n\n,,,\n008") + ",,,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "all cells quoted": "".join(
        '"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()
    ),
    "total": CLEAN + "Total,3.75,,\n",
    "short total without a line end": CLEAN + "Total,3.75",
    "footnote": CLEAN + "\nSource: household panel",
    "code fence": f"```csv\n{CLEAN}```\n",
    "repeated header": CLEAN.replace("008", "id,weight,t1,t2\n008"),
    "repeated header after a byte-order mark": CLEAN.replace("008", "\ufeffid,weight,t1,t2\n008"),
    "short last row": CLEAN.removesuffix(",\n") + "\n",
    "no final line end": CLEAN.removesuffix("\n"),
}


def make_panel(row_count, comments=None, separator=","):
    """Return a file whose row `number` is on line `number + 1`."""
    rows = [["id", "t1", "t2", "comment"]]
    rows += [
        [str(number), "school", "job", (comments or {}).get(number, "none")]
        for number in range(1, row_count + 1)
    ]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("name", VARIANTS)
def test_dialect_variants_give_the_same_table(read_content, name):
    expected = {
        "id": ["007", "008", "009"],
        "weight": [1.5, 2, 0.25],
        "t1": ["école", "travail", "école"],
        "t2": ["travail", "chômage", None],
    }
    pd.testing.assert_frame_equal(read_content(VARIANTS[name]), pd.DataFrame(expected))


def test_gzip_space_separator_and_late_non_ascii_text(read_content):
    assert read_content(gzip.compress(CLEAN.encode()), "data.csv.gz").equals(read_content(CLEAN))
    assert read_content("id t1 t2\n1 A B\n2 B B\n").shape == (2, 3)
    assert read_content("state\nfull time\npart time\n").shape == (2, 1)
    content = "id,s\n" + "1,travail\n" * 30_000 + "2,chômage à l'école\n"
    assert read_content(content.encode("cp1252"))["s"].iloc[-1] == "chômage à l'école"


@pytest.mark.parametrize("row_count", [3, 60])
@pytest.mark.parametrize("title", ["", "Panel\n\n"])
@pytest.mark.parametrize(
    ("separator", "inner"), [(";", "|"), (",", "|"), (",", ";"), (";", ","), ("\t", ",")]
)
def test_separator_is_the_one_that_splits_the_header(
    read_content, separator, inner, title, row_count
):
    cell = f"work{inner}study"
    rows = [["id", "t1", "t2"], *([str(number), cell, cell] for number in range(row_count))]
    table = read_content(title + "".join(separator.join(row) + "\n" for row in rows))
    assert table.to_dict("list") == {
        "id": list(range(row_count)),
        "t1": [cell] * row_count,
        "t2": [cell] * row_count,
    }


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize(
    "comments",
    [
        {20: '"moved', 50: '"abroad'},
        {20: '"moved', 21: 'abroad"'},
        {120: '"moved', 180: 'abroad"'},
        {120: '"moved'},
        {200: '"moved'},
    ],
)
def test_unbalanced_quote_raises_with_its_line(read_content, comments, separator):
    with pytest.raises(lc.InputError, match=f"Line {min(comments) + 1} of .* opens a quote"):
        read_content(make_panel(200, comments, separator))


def test_unbalanced_quote_in_a_large_file_raises_with_its_line(read_content):
    with pytest.raises(lc.InputError, match="Line 4 of .* opens a quote"):
        read_content(make_panel(20_000, {3: '"moved', 19_000: '"abroad'}))


@pytest.mark.parametrize(
    "comment",
    [
        "moved\nabroad",
        "moved\rabroad",
        "Bern,\nBasel, Genf, Chur, Zug\nand back",
        "history:\n2019,moved,York\n2020,married,Leeds",
        "moved\n2019, to York, then Leeds, then Hull",
    ],
)
def test_quoted_line_ends_stay_in_their_cell(read_content, comment):
    table = read_content(make_panel(100, {2: f'"{comment}"', 70: f'"{comment}"', 80: '5" disk'}))
    assert table["id"].tolist() == list(range(1, 101))
    assert table["comment"][[1, 69, 79]].tolist() == [comment, comment, '5" disk']


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,t1,t2\n1,A,A\n2,A,B\n3,B,B,C\n", "Line 4 .* has 4 cells"),
        ("id,t1,t2\n3,B,B,C\n4,B,B,C\n", "Line 2 .* has 4 cells"),
        ("id,t1,t2\n1,B,B,C\n2,A,B,C\n", "Line 2 .* has 4 cells"),
        ("id\tt1\tt2\n1\tB\tB\tC\n2\tA\tB\tC\n", "Line 2 .* has 4 cells"),
        ("id,t1,t2\n" + "1,A,A\n" * 99 + "3,B,B,C\n", "Line 101 .* has 4 cells"),
        ("id,t1,t2\n1,A,A,\n" + "1,A,A\n" * 98 + "3,B,B,C\n", "Line 101 .* has 4 cells"),
        ('id,t1,t2\n1,"A\nB",A\n\n2,A,A\n3,B,B,C\n', "Line 6 .* has 4 cells"),
        ("id,t1,t1\n1,A,A\n", "'t1' more than once"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("id,t1,t2\n", "is empty"),
        ("id,t1,t2", "is empty"),
        ('id,t1\n1,"A\n2,B\n', "Line 2 .* opens a quote"),
        (make_panel(100, {90: "no\0ne"}), "Line 91 .* null byte"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_malformed_file_raises_with_the_cause(read_content, content, message):
    with pytest.raises(lc.InputError, match=message):
        read_content(content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("row_count", [20, 300])
@pytest.mark.parametrize("removed", ["ne\n", ",none\n", "b,none\n", ",school,job,none\n"])
def test_truncated_last_row_raises(read_content, removed, row_count, encoding):
    with pytest.raises(lc.InputError, match="appears to be truncated"):
        read_content(make_panel(row_count).removesuffix(removed).encode(encoding))


def test_complete_file_needs_no_final_line_end(read_content):
    assert read_content("id,t1,t2\n1,A\n2,A,B\n3,B").shape == (3, 3)
    assert read_content("id,t1\n1,10\n2,10\n3,1")["t1"].tolist() == [10, 10, 1]
    assert read_content("id,t1\n1,work abroad\n2,work abroad\n3,work").shape == (3, 2)
    assert read_content("id,t1,t2\n1,job,jobless\n2,job,jobless\n3,job,job").shape == (3, 3)


def test_only_empty_last_cell_without_line_end_is_noted(read_content):
    table = read_content("id,start,end\n1,2001,2004\n2,2002,2003\n3,2001,")
    assert "not truncated" in table.attrs["lifecourse_notes"][0]


@pytest.mark.parametrize(
    ("content", "row_names"),
    [
        ('"id" "t1"\n"1" 11 "full time"\n"2" 12 "B"\n', None),
        ('"id" "t1"\n"7" 11 "full time"\n"3" 12 "B"\n', [7, 3]),
        ('"id"\t"t1"\n"x"\t11\t"full time"\n"y"\t12\t"B"\n', ["x", "y"]),
        ("id\tt1\n1\t11\tfull time\n2\t12\tB\n", None),
    ],
)
def test_r_row_names_do_not_shift_the_columns(read_content, content, row_names):
    expected = {"row.names": row_names} if row_names else {}
    assert read_content(content).to_dict("list") == expected | {
        "id": [11, 12],
        "t1": ["full time", "B"],
    }


def test_r_backslash_escapes_a_quote(read_content):
    table = read_content('"id" "text"\n"1" 11 "say \\"no\\" twice"\n"2" 12 "B"\n')
    assert table["text"].tolist() == ['say "no" twice', "B"]


def test_space_in_the_name_of_a_single_column_is_not_a_separator(read_content):
    assert read_content("Life course\nA-B\nB-B\n").to_dict("list") == {
        "Life course": ["A-B", "B-B"]
    }


def test_r_matrix_keeps_its_numeric_row_names(read_content):
    table = read_content('"1" "2"\n"1" 0 2\n"2" 2 0\n')
    assert table.columns.tolist() == ["row.names", "1", "2"]


def test_parser_obeys_the_thread_limit(read_content, monkeypatch):
    thread_counts = []
    read_csv = pd.read_csv

    def record_thread_count(*arguments, **options):
        thread_counts.append(pd.get_option("mode.max_threads"))
        return read_csv(*arguments, **options)

    monkeypatch.setattr(pd, "read_csv", record_thread_count)
    for thread_count in (1, 3):
        monkeypatch.setenv("LIFECOURSE_THREADS", str(thread_count))
        read_content(CLEAN)
    assert thread_counts == [1, 3]
    assert pd.get_option("mode.max_threads") is None


@pytest.mark.parametrize("row_count", [3, 80])
@pytest.mark.parametrize("separator", "|;")
@pytest.mark.parametrize(
    "cells",
    [["work|study"], ["work", "work|study"], ["A|B", "B|C", "C|A"], ["1|2|3", "3|2", "2|1|1"]],
)
def test_single_column_is_not_split(read_content, cells, separator, row_count):
    expected = [cells[index % len(cells)].replace("|", separator) for index in range(row_count)]
    table = read_content("\n".join(["states", *expected, ""]))
    assert table.to_dict("list") == {"states": expected}


@pytest.mark.parametrize("header", ["id;1;2", "name;1;2", ";1;2", "name;first;last"])
def test_title_above_semicolons_is_not_a_single_column(read_content, header):
    assert read_content(f"Panel\n{header}\nanna;1;2\nben;2;2\neva;2;1\n").shape == (3, 3)


@pytest.mark.parametrize(
    "cells", [["jobless", "jobless", "job"], [*["Nigeria"] * 30, "Togo", "Niger"]]
)
def test_plausible_last_cell_without_line_end_is_read_with_a_note(read_content, cells):
    table = read_content("id,t1" + "".join(f"\n{id},{cell}" for id, cell in enumerate(cells)))
    assert table["t1"].tolist() == cells
    assert "not truncated" in table.attrs["lifecourse_notes"][0]


def test_unnamed_first_column_is_preserved(read_content):
    table = read_content('"","t1"\n"1","A"\n"2","B"\n')
    assert table.to_dict("list") == {"(column 1)": [1, 2], "t1": ["A", "B"]}


@pytest.mark.parametrize("separator", ", \t")
@pytest.mark.parametrize("text", ['say "no"', '5"'])
def test_r_escapes_only_quotes(read_content, separator, text):
    escaped = text.replace('"', '\\"')
    content = f'"id"_"text"\n"x"_11_"{escaped}"\n"y"_12_"C:\\data"\n'.replace("_", separator)
    assert read_content(content)["text"].tolist() == [text, "C:\\data"]
