"""Find the header among the first rows of a text file or sheet.

Titles and notes may precede the header, and a survey export has question rows below it.
"""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_values
from lifecourse._core.messages import Argument, IdentifyingText, Message
from lifecourse.io.read_options import ReadOptions

type TextRows = Sequence[Sequence[str]]

SAMPLE_ROW_COUNT = 50
_MAX_NOTE_ROW_COUNT = 5
_MIN_UNNAMED_ID_COUNT = 10  # fewer values may be unique by chance
_NUMBER_OR_DATE = re.compile(r"[-+]?[.,]?\d[-+\d.,:/ TZ]*", re.ASCII)
_WORD = re.compile(r"[^\W\d_]{2}")
_MISSING_TOKEN = re.compile(r"#?n/?a|nan|null|none|missing|\.|", re.IGNORECASE)
_ID_NAME = re.compile(r"(?i:(.*[_ .]|p|case|person)?id)|.*[a-z]I[dD]")
_NUMBERED_NAME = re.compile(r"(\D*)\d+")
_CAPTION = re.compile(r"#|[\w ]+:( |$)")
_QUALTRICS_IMPORT_ID = re.compile(r'\{\s*"ImportId"')
_SURVEYMONKEY_LABELS = {"Response", "Open-Ended Response"}


@dataclass(frozen=True)
class TableHeader:
    """The column names, the index of their row, and the index of the first row of data."""

    names: list[str]
    row_index: int
    body_index: int


def detect_header(rows: TextRows, options: ReadOptions) -> TableHeader:
    """Return the header among the first `rows` of a file, and note which rows are skipped."""
    rows = [[cell.strip() for cell in row] for row in rows]
    if not any(map(any, rows)):
        raise InputError(
            f"{options.path} is empty.", hint="It needs a header and at least one row."
        )
    if options.header_row is None:
        row_index = find_header_index(rows)
    else:
        row_index = options.header_row - 1
        if row_index >= len(rows) or not any(rows[row_index]):
            raise InputError(
                t"{Argument('header_row', options.header_row)} names an empty row of "
                t"{options.path}.",
                hint="Count the rows from 1, including the empty ones.",
            )
    if titles := [_join_cells(row) for row in rows[:row_index] if any(row)]:
        count = format_count(len(titles), "line")
        quotation = IdentifyingText(f": {format_values(titles)}")
        options.notes.append(Message(t"Skipped {count} above the header{quotation}."))
    names = list(rows[row_index])
    body_index = row_index + 1 + _count_survey_rows(names, rows[row_index + 1 :])
    if options.header_row is None and body_index == row_index + 1:
        _validate_first_row(rows, row_index, options)
    if survey_rows := rows[row_index + 1 : body_index]:
        count = format_count(len(survey_rows), "row")
        quotation = IdentifyingText(f": {format_values([_join_cells(row) for row in survey_rows])}")
        options.notes.append(Message(t"Skipped {count} of labels below the header{quotation}."))
        # SurveyMonkey names the items of a question only in the second row.
        names = [
            name or (label if label not in names and survey_rows[0].count(label) == 1 else "")
            for name, label in zip_longest(names, survey_rows[0], fillvalue="")
        ]
    return TableHeader(names, row_index, body_index)


def find_header_index(rows: TextRows) -> int:
    """Return the index of the header, which follows any empty rows, comments, titles and notes."""
    rows = [[cell.strip() for cell in row] for row in rows]
    first_index = _skip_titles(rows)
    if _precedes_surveymonkey_labels(rows[first_index + 1 :]):
        return first_index
    later_indices = [index for index in range(first_index + 1, len(rows)) if any(rows[index])]
    for index in later_indices[:_MAX_NOTE_ROW_COUNT]:
        if _is_note_above_header(rows[first_index], rows[index], rows[index + 1 :]):
            return index
        if any(map(_NUMBER_OR_DATE.fullmatch, rows[index][:1])):
            break  # the data have begun
        if _resembles_data(rows[index], rows[index + 1 :]):
            break
    return first_index


def get_cell_pattern(cell: str) -> str:
    """Return `cell` with "a" for each run of letters and "9" for each run of digits.

    Four digits become "Y", which distinguishes a year in a header from the codes below it.
    """
    pattern = re.sub(r"[^\W\d_]+", "a", cell)
    return re.sub(r"\d+", lambda digits: "Y" if len(digits[0]) == 4 else "9", pattern)


def is_id_column(name: str, cells: Sequence[str]) -> bool:
    """Return whether `cells` are ids with digits, among which a phrase or a blank is no person."""
    if not cells or not all(re.search(r"\d", cell) and " " not in cell for cell in cells):
        return False
    are_row_numbers = all(cell == str(number) for number, cell in enumerate(cells, 1))
    are_unique = len(set(cells)) == len(cells) >= _MIN_UNNAMED_ID_COUNT
    return is_id_name(name) or are_unique or (are_row_numbers and len(cells) > 2)


def is_id_name(name: str) -> bool:
    """Return whether `name` is a conventional name of an id column, such as pid or ResponseId."""
    return bool(_ID_NAME.fullmatch(name))


def _get_first_cells(rows: TextRows) -> list[str]:
    return [row[0] for row in rows if any(row)]


def _join_cells(row: Sequence[str]) -> str:
    return " ".join(filter(None, row))


def _skip_titles(rows: TextRows) -> int:
    """Return the index of the first row that is not much narrower than the table."""
    cell_counts = [sum(map(bool, row)) for row in rows]
    if not any(cell_counts):
        return 0
    median_count = statistics.median_high(filter(None, cell_counts))
    max_count = max(cell_counts)
    for index, (row, count) in enumerate(zip(rows, cell_counts, strict=True)):
        if not count:
            continue
        # A header may have no name for its first column, which holds row names.
        unnamed_count = 0 if row[0] else 1
        precedes_empty_row = 0 in cell_counts[index + 1 : index + 4]
        is_title = count < max_count and (
            (_join_cells(row).startswith("#") and count < median_count)
            or (count == 1 and (max_count > 2 or bool(row[0])) and median_count > 1)
            or (precedes_empty_row and count < max(median_count, max_count - 1) - unnamed_count)
            or 3 * count <= max_count
        )
        if not is_title or _precedes_surveymonkey_labels(rows[index + 1 :]):
            break
    return index


def _precedes_surveymonkey_labels(later_rows: TextRows) -> bool:
    """Return whether the next row has SurveyMonkey's labels, and none for the respondent's id."""
    row = later_rows[0] if later_rows else ()
    return not _SURVEYMONKEY_LABELS.isdisjoint(row) and not row[0]


def _is_note_above_header(note: Sequence[str], header: Sequence[str], body: TextRows) -> bool:
    """Return whether `header` is more plausible than the earlier row `note` as names of `body`."""
    names = [cell for cell in header if cell]
    note_cells = [cell for cell in note if cell]
    body = [row for row in body if any(row)]
    is_plausible_header = (
        len(body) >= 2
        and len(set(names)) == len(names) > 1
        and len(names) >= max(sum(map(bool, row)) for row in body) - 1
        and names != note_cells
        and not _NUMBER_OR_DATE.fullmatch(names[0])
        and not _QUALTRICS_IMPORT_ID.match(names[0])
        and not _resembles_data(header, body)
    )
    if not is_plausible_header:
        return False
    has_id_name = any(map(is_id_name, names))
    has_series = _has_numbered_series(names)
    has_caption = any(map(_CAPTION.match, note_cells))
    if len(note_cells) < len(names) - (0 if note[0] else 1):
        is_prose = len(note_cells) < len(names) - 1 and any(" " in cell for cell in note_cells)
        names_numeric_column = _count_labelled_numeric_columns(header, body) > 0
        return names_numeric_column or has_id_name or has_series or has_caption or is_prose
    # `note` could name every column, so `header` may be a person with states such as F32 and F41.
    if any(map(is_id_name, note_cells)) or _has_numbered_series(note_cells):
        return False
    if any(cell.endswith("?") for cell in names):
        return False
    names_numeric_ids = _count_labelled_numeric_columns(header[:1], body) > 0
    if len(note_cells) > len(names) and len(note_cells) > max(map(len, body)):
        return has_id_name or names_numeric_ids
    has_spaces = any(" " in name for name in names)
    return not has_spaces and (has_id_name or sum((has_series, has_caption, names_numeric_ids)) > 1)


def _has_numbered_series(names: Sequence[str]) -> bool:
    """Return whether `names` include a series such as t1 and t2."""
    stems = Counter(match[1] for match in map(_NUMBERED_NAME.fullmatch, names) if match)
    return any(count > 1 for count in stems.values())


def _resembles_data(row: Sequence[str], later_rows: TextRows) -> bool:
    """Return whether a cell of `row` recurs in its column, or has digits in the same pattern."""
    for cell, column in zip(row, zip_longest(*later_rows, fillvalue=""), strict=False):
        if cell and cell in column:
            return True
        has_digit = any(map(str.isdigit, cell))
        if has_digit and get_cell_pattern(cell) in map(get_cell_pattern, column):
            return True
    return False


def _count_labelled_numeric_columns(row: Sequence[str], later_rows: TextRows) -> int:
    """Count the columns that have a word in `row`, and only numbers or dates in `later_rows`."""
    return sum(
        bool(_WORD.search(cell)) and not _MISSING_TOKEN.fullmatch(cell) and _is_numeric(column)
        for cell, column in zip(row, zip_longest(*later_rows, fillvalue=""), strict=False)
    )


def _is_numeric(column: Sequence[str]) -> bool:
    values = [value for value in column if not _MISSING_TOKEN.fullmatch(value)]
    return bool(values) and all(map(_NUMBER_OR_DATE.fullmatch, values))


def _count_survey_rows(names: Sequence[str], later_rows: TextRows) -> int:
    """Count the rows of question texts and import ids that directly follow the header."""
    for index, row in enumerate(later_rows[:2]):
        if any(map(_QUALTRICS_IMPORT_ID.match, row)):
            return index + 1
    if later_rows and _is_label_row(names, later_rows[0], later_rows[1:]):
        return 1
    return 0


def _is_label_row(names: Sequence[str], row: Sequence[str], body: TextRows) -> bool:
    """Return whether `row` describes the columns, as questions, variable labels or units do."""
    if not _differs_from_data(names, row, body):
        return False
    labels = [cell for cell in row if cell]
    if not row[0] and is_id_column(names[0], _get_first_cells(body)) and _is_unit_row(row, body):
        return True
    if len(labels) < 2:
        return False
    # Qualtrics writes "Response ID" below ResponseId.
    restates_id = any(
        is_id_name(name) and _normalize_name(name) == _normalize_name(label)
        for name, label in zip(names, row, strict=False)
    )
    if restates_id or _precedes_surveymonkey_labels([row]):
        return True
    if is_id_column("id", row[:1]):
        return False
    question_count = sum(" " in label and label.endswith("?") for label in labels)
    if 2 * question_count >= max(len(labels), 3):
        return True
    phrase_count = sum(" " in label for label in labels)
    return 2 * phrase_count > len(labels) and _has_word_for_id(names, row, body)


def _validate_first_row(rows: TextRows, header_index: int, options: ReadOptions) -> None:
    """Note a first row of data that may be labels, or raise `InputError` if it also has no id."""
    if len(rows) < header_index + 2:
        return
    names, row, *body = rows[header_index:]
    if not _differs_from_data(names, row, body) or _count_labelled_numeric_columns(row, body) < 2:
        return
    message = (
        f"Row {header_index + 2} of {options.path} ({format_values(row)}) has words where the "
        "other rows have numbers, so it may contain labels rather than data."
    )
    if _has_word_for_id(names, row, body):
        header_row = Argument("header_row", header_index + 1)
        raise InputError(message, hint=t"Delete the row, or set {header_row} to read it as data.")
    options.notes.append(f"{message} It was read as data.")


def _differs_from_data(names: Sequence[str], row: Sequence[str], body: TextRows) -> bool:
    """Return whether `row` has only text that neither `names` nor the columns of `body` have."""
    if not any(row) or list(row) == list(names) or not any(map(any, body)):
        return False
    return not any(map(_NUMBER_OR_DATE.fullmatch, row)) and not _resembles_data(row, body)


def _has_word_for_id(names: Sequence[str], row: Sequence[str], body: TextRows) -> bool:
    """Return whether `row` has a word in place of an id, and no cell that occurs elsewhere."""
    return (
        is_id_column(names[0], _get_first_cells(body))
        and bool(_WORD.search(row[0]))
        and not is_id_column(names[0], row[:1])
        and {cell for body_row in body for cell in body_row}.isdisjoint(filter(None, row))
    )


def _is_unit_row(row: Sequence[str], body: TextRows) -> bool:
    """Return whether `row` has text, such as "EUR", only above numbers."""
    columns = zip_longest(*body, fillvalue="")
    return all(
        not _MISSING_TOKEN.fullmatch(cell) and _is_numeric(column)
        for cell, column in zip_longest(row, columns, fillvalue="")
        if cell
    )


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
