"""Detect the encoding, the separator and R's row names in a delimited text file."""

import csv
import re
from collections.abc import Sequence
from functools import partial
from itertools import dropwhile

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument, Message
from lifecourse.io.header_detection import TableHeader, TextRows, find_header_index, is_id_name
from lifecourse.io.read_options import ReadOptions

_SAMPLE_BYTES = 65_536
_SEPARATORS = ",;\t|"
_EXCEL_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\r?\n?')


def detect_encoding(options: ReadOptions) -> str:
    """Return the encoding of the file, and note it unless it is Unicode."""
    import chardet

    # ASCII fits every encoding, so the sample is the first lines that are not ASCII.
    with options.content_path.open("rb") as stream:
        sample = stream.read(_SAMPLE_BYTES) + stream.readline(_SAMPLE_BYTES)
        if sample.isascii() and b"\0" not in sample:
            chunks = iter(partial(stream.read, _SAMPLE_BYTES), b"")
            chunk = next((chunk for chunk in chunks if not chunk.isascii()), b"")
            lines = (chunk + stream.readline(_SAMPLE_BYTES)).splitlines(keepends=True)
            sample = b"".join(line for line in lines if not line.isascii())
    # With only a few accented letters, rare encodings win ties against Western European.
    encoding = chardet.detect(
        sample,
        prefer_superset=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["cp1257"],
    )["encoding"]
    if encoding is None:
        raise InputError(
            f"{options.path} is not a text file.",
            hint="If it is a workbook, a Stata, SPSS or R file, or compressed, give its name the "
            "usual suffix.",
        )
    if not encoding.lower().startswith("utf"):
        options.notes.append(
            Message(
                t"Read the file as {encoding}. If letters look wrong, set {Argument('encoding')}."
            )
        )
    return encoding


def detect_separator(lines: Sequence[str], header_row: int | None) -> str:
    """Return the separator of the first `lines` of a file."""
    import clevercsv

    if lines and (declaration := _EXCEL_SEPARATOR_LINE.fullmatch(lines[0])):
        return declaration[1]
    all_lines = lines[(header_row or 1) - 1 :]
    lines = [line for line in all_lines if line.strip()]
    # The last lines are the least likely to be titles; few are needed, and detection is slow.
    line_count = max(3, min(20, 8_000 // max(map(len, lines), default=1)))
    dialect = clevercsv.Detector().detect(
        "".join(lines[-line_count:]), delimiters=_SEPARATORS + " "
    )
    separator = (dialect.delimiter if dialect else None) or ","
    header_candidates = lines if header_row is None else lines[:1]
    is_separator_missing = not any(separator in line for line in header_candidates)
    if is_separator_missing or (separator == " " and not _is_space_separated(lines)):
        separator = ","
    for candidate in _SEPARATORS:
        if candidate != separator and _splits_header_better(lines, candidate, separator):
            separator = candidate
    return "," if separator in ";|" and _is_single_column(all_lines, separator) else separator


def _is_single_column(lines: Sequence[str], separator: str) -> bool:
    """Return whether the first line names one column, whose cells contain `separator`.

    Otherwise it is a title, and a later line is a header, whose names do not recur as values.
    """
    rows = list(csv.reader(dropwhile(str.isspace, lines), delimiter=separator))
    if not rows or len(rows[0]) > 1:
        return False
    header_index = find_header_index(rows)
    header = rows[header_index]
    if len(header) == 1:
        return True
    if not all(rows[:header_index]) or not header[0] or any(map(is_id_name, header)):
        return False
    other_cells = {cell for row in rows if row is not header for cell in row}
    recurring_cells = [cell for cell in header if cell in other_cells or header.count(cell) > 1]
    # Numbers are common both as the names of times and as state codes.
    return recurring_cells == header or any(cell[:1].isalpha() for cell in recurring_cells)


def _is_space_separated(lines: Sequence[str]) -> bool:
    """Return whether spaces split the header and most rows, and not only a name such as "Q 1"."""
    has_space = [" " in line.strip() for line in lines]
    return has_space[0] and "\t" not in lines[0] and 2 * sum(has_space[1:]) > len(lines) - 1


def _splits_header_better(lines: Sequence[str], candidate: str, separator: str) -> bool:
    """Return whether `candidate` splits a header that `separator` does not split.

    A character that occurs in every data row, as in `work|study`, is missing from the header.
    """
    if not any(candidate in line for line in lines):
        return False
    rows = list(csv.reader(lines, delimiter=separator))
    candidate_rows = list(csv.reader(lines, delimiter=candidate))
    header_index = find_header_index(rows)
    candidate_index = find_header_index(candidate_rows)
    column_count = len(candidate_rows[candidate_index])
    if candidate_index > header_index:  # only below a title that `separator` takes for a header
        body_counts = {len(row) for row in candidate_rows[candidate_index:]}
        has_body = len(lines) > candidate_index + 2
        return has_body and max(map(len, rows)) == 1 and body_counts == {column_count} != {1}
    if candidate_index == header_index and len(rows[header_index]) > 1:
        return False
    if candidate_index < header_index and len(rows[candidate_index]) >= column_count:
        return False
    fits = [1 < len(row) <= column_count for row in candidate_rows[candidate_index:]]
    return all(fits[: header_index - candidate_index + 1]) and 2 * sum(fits) > len(fits)


def has_padded_cells(lines: Sequence[str], separator: str) -> bool:
    """Return whether spaces after the separator are padding, as in `1, "a, b"`."""
    return separator == " " or any(f'{separator} "' in line for line in lines)


def has_backslash_escapes(lines: Sequence[str], separator: str) -> bool:
    """Return whether a quote within quoted text is escaped, as by R's `write.table`."""
    text = "".join(lines)
    within_cell = rf'[^"\n{re.escape(separator)}]'
    if not text.startswith('"') or re.search(rf'(?<!\\)""{within_cell}', text):
        return False
    return bool(re.search(rf'\\"(?:{within_cell}|"(?!"|{within_cell}))', text))


def has_r_row_names(
    lines: Sequence[str], rows: TextRows, header: TableHeader, separator: str
) -> bool:
    """Return whether each row begins with a row name that has no header cell.

    This is the default of R's `write.table`. Any other row that is longer than the header is an
    error, because the unnamed cell could be in any column.
    """
    body = [row for row in rows[header.body_index :] if row]
    if header.row_index or not body or any(len(row) != len(header.names) + 1 for row in body):
        return False
    row_names = [row[0] for row in body]
    if len(set(row_names)) < len(body) or not any(row[-1].strip() for row in body):
        return False
    are_row_numbers = row_names == [str(number) for number in range(1, len(body) + 1)]
    if lines[0].startswith('"') and lines[1].startswith('"'):
        # R quotes names and text, but no number.
        has_unquoted_cell = lines[1].replace('\\"', "").count('"') < 2 * len(body[0])
        return separator == " " or has_unquoted_cell or are_row_numbers
    is_id_second = all(any(map(str.isdigit, row[1])) for row in body)
    return are_row_numbers and is_id_second and separator in " \t"
