import pytest

import lifecourse as lc
from lifecourse.cli import main

HEADER = ["id", "age", "t1", "t2", "t3"]
BODY = [[1, 30, "A", "A", "B"], [2, 41, "A", "B", "B"], [3, 25, "B", "B", "A"]]
SURVEY_HEADER = ["StartDate", "ResponseId", "Q1", "Q2"]
QUESTIONS = ["Start Date", "Response ID", "Your activity,\nin 2019", "Your activity in 2020"]
IMPORT_IDS = [f'{{"ImportId":"{name}","timeZone":"UTC"}}' for name in SURVEY_HEADER]
RESPONSES = [
    ["2021-03-01 10:00:00", "R_1xk", "work", "work"],
    ["2021-03-02 11:30:00", "R_Zq9", "study", "work"],
]


def get_rows(table):
    return [table.columns.tolist(), *table.to_numpy().tolist()]


def test_skipped_title_is_noted_in_the_sequences(read_content):
    table = read_content("Wave 3\n\nid,t1,t2\n1,A,B\n2,B,B\n")
    assert "Skipped 1 line above the header: 'Wave 3'." in lc.from_wide(table, "t1:t2").notes


@pytest.mark.parametrize(
    "notes",
    [
        [["Source: panel", "Release 3", "Provisional"]],
        [["Panel", "Release", "Provisional", "Unweighted"]],
        [["Source:", "Panel", "Release 3"], ["Contact", "Data team", "Room 4"]],
        [["Household panel"], [], ["Exported", "2021-03-01", "by the data team"]],
        [["Source", "Panel", "Draft", "Unweighted", "Confidential"]],
        [["Person", "Age in years", "First wave", "Second wave", "Third wave"]],
    ],
)
def test_header_is_detected_below_notes_of_several_cells(write_rows, notes):
    assert get_rows(lc.read_table(write_rows([*notes, HEADER, *BODY]))) == [HEADER, *BODY]


@pytest.mark.parametrize(
    "rows",
    [
        [["name", "city"], ["Anna Meier", "Bad Ragaz"], ["Ben Roth", "Chur"], ["Eva Senn", "Zug"]],
        [["Full name", "Age"], ["anna", "unknown"], ["ben", "31"], ["eva", "40"]],
        [["id", "t1", "t2"], ["P1", "at home", "in school"], ["P2", "A", "B"], ["P3", "B", "B"]],
        [["id", "t1", "t2"], ["pilot", "X", "Y"], ["1", "A", "B"], ["2", "B", "B"]],
        [["A", "B"], ["B", "B"], ["A", "B"], ["A", "A"]],
    ],
)
def test_unusual_rows_of_data_are_preserved(write_rows, rows):
    table = lc.read_table(write_rows(rows))
    assert get_rows(table) == rows
    assert not table.attrs


def test_person_with_no_observation_is_not_a_footnote(write_rows):
    rows = [["name", "t1", "t2"], ["Anna Meier", "A", "B"], ["Ben Roth", "A", "B"], ["Eva Senn"]]
    assert lc.read_table(write_rows(rows))["name"].tolist()[-1] == "Eva Senn"


@pytest.mark.parametrize("empty_row_count", [0, 2, 70])
def test_header_row_counts_from_one_and_includes_empty_rows(write_rows, empty_row_count):
    table_rows = [["name", "first", "last"], ["x", "A", "B"], ["y", "B", "B"]]
    rows = [*[[]] * empty_row_count, ["Source", "Panel", "Draft"], *table_rows]
    table = lc.read_table(write_rows(rows), header_row=empty_row_count + 2)
    assert get_rows(table) == table_rows


@pytest.mark.parametrize("header_row", [0, -1, 1.5, True, "2", 2, 99])
def test_invalid_header_row_raises(write_rows, header_row):
    with pytest.raises(lc.InputError, match="header_row="):
        lc.read_table(write_rows([["Title"], [], HEADER, *BODY]), header_row=header_row)


def test_command_line_accepts_header_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("Source,Panel,Draft\nname,first,last\nanna,A,B\nben,B,B\n")
    options = ["--header-row", "2", "--out", "out.csv"]
    main(["convert", "in.csv", "--id", "name", "--columns", "first:last", *options])
    assert lc.read_table("out.csv")["name"].tolist() == ["anna", "ben"]
    main(["link", "in.csv", "in.csv", "--on", "name", *options])
    assert len(lc.read_table("out.csv")) == 2


@pytest.mark.parametrize("header_row", [None, 1])
@pytest.mark.parametrize("label_rows", [[QUESTIONS], [IMPORT_IDS], [QUESTIONS, IMPORT_IDS]])
def test_qualtrics_rows_are_skipped_with_a_note(write_rows, label_rows, header_row):
    path = write_rows([SURVEY_HEADER, *label_rows, *RESPONSES])
    table = lc.read_table(path, header_row=header_row)
    assert get_rows(table) == [SURVEY_HEADER, *RESPONSES]
    assert "labels below the header" in table.attrs["lifecourse_notes"][0]


@pytest.mark.parametrize(
    "labels",
    [
        ["Respondent", "Age", "What in 2019?", "What in 2020?", "What in 2021?"],
        ["Person number", "Age in years", "Status 2019", "Status 2020", "Status 2021"],
        ["Person ID", "Age (years)", "Main status", "Main status", "Main status"],
        ["", "years"],
        ["", "-"],
    ],
)
def test_label_row_is_skipped_and_numbers_are_restored(write_rows, labels):
    assert get_rows(lc.read_table(write_rows([HEADER, labels, *BODY]))) == [HEADER, *BODY]


def test_surveymonkey_second_row_names_the_items(write_rows):
    header = ["Respondent ID", "Sex", "Your activity", "", ""]
    labels = ["", "Response", "In 2019", "In 2020", "In 2021"]
    table = lc.read_table(write_rows([header, labels, *BODY]))
    assert get_rows(table) == [[*header[:3], *labels[3:]], *BODY]


@pytest.mark.parametrize(
    "rows",
    [
        [["name", "age", "pay"], ["Anna", "unknown", "refused"], ["Ben", 31, 9], ["Eva", 40, 8]],
        [["name", "age"], ["Anna Meier", "not stated"], ["Ben Roth", 31], ["Eva Senn", 40]],
        [["id", "t1", "t2"], ["R_1x", "refused", "unknown"], ["R_z9", 1, 2], ["R_a2b", 2, 2]],
        [["id", "t1", "t2"], ["x1", "Why not?", "Who knows?"], [2, "A", "B"], [3, "A", "B"]],
        [["t1", "t2", "t3"], ["", "refused", ""], [1, 2, 2], [2, 2, 1]],
        [["patient", "main", "other"], ["anna", "F32", "F41"], ["b", "no", "no"], ["e", "no", "-"]],
        [["Q1: name", "Q2: age"], ["anna", "unknown"], ["ben", 31], ["eva", 40]],
        [["t1", "t2"], ["work", "work"], ["school", "work"], ["in training", ""]],
        [["t1", "t2"], [1, 2], [1, 1], ["not known", ""]],
        [["country", "t1"], ["France", "A"], ["Spain", "B"], ["United Kingdom", ""]],
        [["id", "t1"], ["A1", "A"], ["A2", "B"], ["A 3", ""]],
    ],
)
def test_first_and_last_person_are_preserved(write_rows, rows):
    table = lc.read_table(write_rows(rows))
    assert table.columns.tolist() == rows[0]
    assert len(table) == len(rows) - 1


@pytest.mark.parametrize(
    ("name", "ids", "footnote"),
    [
        ("id", [7, 7, 9], "Figures are provisional"),
        ("id", [7, 8, 9], "Notes:"),
        ("person", [1, 2, 3], "(3 rows)"),
        ("name", ["anna", "ben", "eva"], "Source: household panel"),
        ("name", ["Anna Meier", "Ben Roth", "Eva Senn"], "* provisional figures"),
    ],
)
def test_footnote_is_skipped(write_rows, name, ids, footnote):
    rows = [[name, "t1", "t2"], *([id, "A", "B"] for id in ids)]
    assert get_rows(lc.read_table(write_rows([*rows, [footnote]]))) == rows


def test_row_that_may_be_labels_or_a_person_raises_unless_header_row_is_set(write_rows):
    path = write_rows([HEADER, ["pilot", "unknown", "X", "Y", "Z"], *BODY])
    with pytest.raises(lc.InputError, match="Row 2 of .* may contain labels.*header_row=1"):
        lc.read_table(path)
    assert lc.read_table(path, header_row=1)["id"].tolist() == ["pilot", "1", "2", "3"]


def test_possible_label_row_above_names_is_noted(write_rows):
    rows = [["name", "age", "pay"], ["Full name", "Years", "Euro"], ["Ben", 31, 9], ["Eva", 40, 8]]
    assert "may contain labels" in lc.read_table(write_rows(rows)).attrs["lifecourse_notes"][0]
