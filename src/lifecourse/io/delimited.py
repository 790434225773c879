"""Read CSV, TSV and other delimited text."""

import codecs
import csv
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, zip_longest
from typing import IO, Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value
from lifecourse._core.messages import Argument
from lifecourse._core.runtime.parallel import get_thread_count, run_interruptibly
from lifecourse.io.dialect_detection import (
    detect_encoding,
    detect_separator,
    has_backslash_escapes,
    has_padded_cells,
    has_r_row_names,
)
from lifecourse.io.header_detection import (
    SAMPLE_ROW_COUNT,
    TableHeader,
    detect_header,
    get_cell_pattern,
)
from lifecourse.io.read_options import ReadOptions
from lifecourse.io.table_cleaning import build_table, find_blank_cells, is_footnote, is_total_label
from lifecourse.io.type_inference import infer_column_types

_ROW_NAMES_COLUMN = "row.names"
_MAX_PARSER_THREADS = 6  # pandas' own default
_CHUNK_BYTES = 65_536
_MIN_TRUNCATION_ROW_COUNT = 20
_TRUNCATION_HINT = "Copy or export the file again. If the row is complete, add a line end after it."


@dataclass(frozen=True)
class _CsvRecord:
    """A row, the number of its first line, and its lines: several, if a cell has a line end."""

    cells: list[str]
    line_number: int
    lines: list[str]


@dataclass(frozen=True)
class _DelimitedFile:
    """A text file whose encoding and dialect are known."""

    options: ReadOptions
    encoding: str
    separator: str
    is_padded: bool
    has_backslash_escapes: bool

    @property
    def dialect(self) -> dict[str, Any]:
        """The keyword arguments that `csv.reader` and `pandas.read_csv` share."""
        return {"delimiter": self.separator, "skipinitialspace": self.is_padded}

    def open_text(self, *, newline: str | None) -> IO[str]:
        """Open the file as standard CSV, in which a quote within quotes is doubled."""
        stream = self.options.content_path.open(encoding=self.encoding, newline=newline)
        if not self.has_backslash_escapes:
            return stream
        with stream:  # `escapechar` would also remove the other backslashes, which R leaves as is
            return io.StringIO(stream.read().replace('\\"', '""'), newline=newline)

    def iterate_records(self) -> Iterator[_CsvRecord]:
        """Yield the rows with their locations, which pandas does not report."""
        lines: list[str] = []

        def iterate_lines(stream: IO[str]) -> Iterator[str]:
            for line in stream:
                lines.append(line.removeprefix("\ufeff"))
                yield lines[-1]

        line_number = 1
        with self.open_text(newline="") as stream:
            try:
                for cells in csv.reader(iterate_lines(stream), **self.dialect):
                    yield _CsvRecord(cells, line_number, lines.copy())
                    line_number += len(lines)
                    lines.clear()
            except csv.Error:  # a cell exceeds `csv.field_size_limit`
                if len(lines) > 1:
                    raise _make_quote_error(line_number, self.options) from None
                raise


def read_delimited(options: ReadOptions) -> pd.DataFrame:
    """Read the header and every cell as text, validate the rows, and then infer the types."""
    encoding = options.encoding or detect_encoding(options)
    try:
        return _read_text(options, encoding)
    except (UnicodeError, LookupError) as error:
        if isinstance(error, KeyError | IndexError):
            raise
        raise InputError(
            f"{options.path} is not text in the encoding {encoding} ({error}).",
            hint=t"Name its encoding, as in {Argument('encoding', 'cp1252')}, or save it as UTF-8.",
        ) from None


def _read_text(options: ReadOptions, encoding: str) -> pd.DataFrame:
    special_bytes = _find_special_bytes(options)
    is_wide_encoding = codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))
    if b"\0" in special_bytes and not is_wide_encoding:  # pandas would silently end the cell there
        raise _make_null_byte_error(options, encoding)
    sample_size = (options.header_row or 0) + SAMPLE_ROW_COUNT
    with options.content_path.open(encoding=encoding) as stream:
        lines = [line.removeprefix("\ufeff") for line in islice(stream, sample_size)]
    separator = options.separator or detect_separator(lines, options.header_row)
    file = _DelimitedFile(
        options,
        encoding,
        separator,
        is_padded=has_padded_cells(lines, separator),
        has_backslash_escapes=has_backslash_escapes(lines, separator),
    )
    records = list(islice(file.iterate_records(), sample_size))
    rows = [record.cells for record in records]
    header = detect_header(rows, options)
    has_row_names = has_r_row_names(lines, rows, header, separator)
    if has_row_names:
        header = TableHeader([_ROW_NAMES_COLUMN, *header.names], 0, header.body_index)
    has_cr_line_ends = any(record.lines[-1].endswith("\r") for record in records)
    try:
        body = _read_cells(file, header, rows, translate_line_ends=has_cr_line_ends)
    except pd.errors.ParserError:
        _validate_records(file, header, allow_blank_extra_cells=False)
        raise
    has_line_end, last_line = _read_last_line(file)
    column_count = len(header.names)
    may_be_truncated = not has_line_end and (
        '"' in last_line or last_line.count(separator) < column_count - 1
    )
    if (
        any(len(record.lines) > 1 for record in records[: header.body_index])
        or _has_extra_cells(body, column_count)
        or (b'"' in special_bytes and _has_rows_within_cell(body, separator))
        or (may_be_truncated and len(body) and find_blank_cells(body.iloc[-1:, -1]).all())
    ):
        _validate_records(file, header, allow_blank_extra_cells=True)
    table = build_table(body, header.names, options)
    if not has_line_end and len(table) == len(body) > 0:
        _validate_last_cell(table, options)
    table = infer_column_types(
        table, options, default_decimal_mark="." if separator == "," else None
    )
    return _drop_row_numbers(table) if has_row_names and len(table) else table


def _find_special_bytes(options: ReadOptions) -> set[bytes]:
    """Return which of the null byte and the quote occur in the file."""
    special_bytes: set[bytes] = set()
    with options.content_path.open("rb") as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            special_bytes.update(byte for byte in (b"\0", b'"') if byte in chunk)
    return special_bytes


def _make_null_byte_error(options: ReadOptions, encoding: str) -> InputError:
    with options.content_path.open(encoding="latin-1") as text:
        line_number = next(number for number, line in enumerate(text, 1) if "\0" in line)
    return InputError(
        f"Line {line_number} of {options.path} contains a null byte, so the file is damaged or "
        f"is not {encoding} text.",
        hint=t"Remove the byte or export the file again; for UTF-16, set {Argument('encoding')}.",
    )


def _read_cells(
    file: _DelimitedFile, header: TableHeader, rows: list[list[str]], *, translate_line_ends: bool
) -> pd.DataFrame:
    """Read the cells below the header as text, and repetitive columns as categories.

    Categories are faster and far smaller, but pandas converts them to numbers and booleans if it
    can, and 007 to 7. Naming a thousands separator prevents the numbers; if any other column is
    converted, the file is read again.
    """
    # Extra cells in the sample give extra columns, which the caller validates.
    sample_columns = zip_longest(header.names, *rows[header.body_index :], fillvalue="")
    dtypes = {
        index: "category" if 2 * len(set(cells)) <= len(cells) else object
        for index, cells in enumerate(sample_columns)
    }
    read_csv = partial(
        pd.read_csv,
        header=None,
        names=list(dtypes),
        na_filter=False,
        thousands="\x01",
        compression=None,
        skiprows=header.body_index,
        **file.dialect,
    )

    def parse_file() -> pd.DataFrame:
        # pandas' `skiprows` miscounts empty lines that end in CR.
        if translate_line_ends or file.has_backslash_escapes:
            with file.open_text(newline=None) as stream:
                return read_csv(stream, dtype=dtypes)
        return read_csv(file.options.content_path, encoding=file.encoding, dtype=dtypes)

    max_threads = min(get_thread_count(), pd.get_option("mode.max_threads") or _MAX_PARSER_THREADS)
    with pd.option_context("mode.max_threads", max_threads):
        body = run_interruptibly(parse_file, description="Reading the file")
        converted_indices = [
            index
            for index in dtypes
            if body[index].dtype == "category"
            and body[index].cat.categories.inferred_type != "string"
        ]
        if converted_indices:
            dtypes |= dict.fromkeys(converted_indices, object)
            body = run_interruptibly(parse_file, description="Reading the file")
    return body


def _read_last_line(file: _DelimitedFile) -> tuple[bool, str]:
    """Return whether the file ends with a line end, and the ASCII characters of its last line."""
    with file.options.content_path.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - _CHUNK_BYTES))
        tail = stream.read().replace(b"\0", b"")  # UTF-16 and UTF-32 pad ASCII with zero bytes
    last_line = re.split(r"[\r\n]", tail.decode("ascii", "replace"))[-1]
    return not last_line.strip(" \x1a"), last_line


def _has_extra_cells(body: pd.DataFrame, column_count: int) -> bool:
    extra_indices = range(column_count, body.shape[1])
    return any(not find_blank_cells(body[index]).all() for index in extra_indices)


def _has_rows_within_cell(body: pd.DataFrame, separator: str) -> bool:
    """Return whether a cell has a line end and enough separators to contain another row."""
    min_separator_count = max(1, (body.shape[1] - 1) // 2)
    for _, column in body.items():
        cells = (column.cat.categories if column.dtype == "category" else column).tolist()
        text = "".join(cells)
        if "\n" in text or "\r" in text:
            multiline_cells = (cell for cell in cells if "\n" in cell or "\r" in cell)
            if any(cell.count(separator) >= min_separator_count for cell in multiline_cells):
                return True
    return False


def _validate_records(
    file: _DelimitedFile, header: TableHeader, *, allow_blank_extra_cells: bool
) -> None:
    """Raise `InputError` at the first unbalanced quote, overlong row or truncated last row.

    This is slower than pandas, so it runs only if the cells that pandas read are suspect.
    """
    options = file.options
    column_count = len(header.names)
    records = islice(file.iterate_records(), header.row_index, None)
    header_record = next(records)
    if _has_unbalanced_quote(header_record, file, column_count):
        raise _make_quote_error(header_record.line_number, options)
    has_short_row = False
    max_cell_count = column_count  # pandas allows as many cells as the longest row of the sample
    for row_index, record in enumerate(records, header.row_index + 1):
        if _has_unbalanced_quote(record, file, column_count):
            raise _make_quote_error(record.line_number, options)
        cell_count = len(record.cells)
        if allow_blank_extra_cells or row_index < SAMPLE_ROW_COUNT:
            max_cell_count = max(max_cell_count, cell_count)
        if cell_count > max_cell_count or "".join(record.cells[column_count:]).strip():
            raise InputError(
                f"Line {record.line_number} of {options.path} has {cell_count} cells, but the "
                f"header (line {header_record.line_number}, beginning "
                f"{format_value(header.names[0])}) has {column_count}.",
                hint=t"Remove the extra cells, name their column, or put quotes around text that "
                t"contains the separator. Row names from R need a name at the start of the header. "
                t"If that line is not the header, set {Argument('header_row')}.",
            )
        if cell_count >= column_count or not "".join(record.cells).strip():
            continue
        first_cell = record.cells[0]
        is_footer = is_total_label(first_cell) or (cell_count == 1 and is_footnote(first_cell))
        # If earlier rows are short too, the file omits its trailing empty cells.
        if not (has_short_row or is_footer or record.lines[-1].endswith(("\n", "\r"))):
            raise InputError(
                f"{options.path} appears to be truncated: its last row (line "
                f"{record.line_number}) has {format_count(cell_count, 'cell')} where the header "
                f"has {column_count}, and no line end.",
                hint=_TRUNCATION_HINT,
            )
        has_short_row = True


def _has_unbalanced_quote(record: _CsvRecord, file: _DelimitedFile, column_count: int) -> bool:
    """Return whether a quote is never closed, or is closed only by one in a later row."""
    if len(record.lines) == 1 and not _ends_within_quotes(record, file):
        return False
    try:
        list(csv.reader(record.lines, strict=True, **file.dialect))
    except csv.Error:
        return True
    # The syntax is valid, so the quotes are stray only if the lines look like separate rows.
    # Prose has a space after a comma, and a row has none unless the file is padded.
    separator = re.escape(file.separator) + ("" if file.is_padded else "(?! )")
    lines = [re.sub(r'"[^"]*"', "", line) for line in record.lines if line.strip()]
    row_count = sum(len(re.split(separator, line)) == column_count > 1 for line in lines)
    first_cells = (
        line.split(file.separator)[0].strip('"') for line in record.lines if line.strip()
    )
    id_patterns = {get_cell_pattern(cell).replace("Y", "9") for cell in first_cells}
    if len(id_patterns) == 1 and "9" in id_patterns.pop():
        return 2 * row_count > len(lines)
    return row_count == len(lines) >= 4


def _ends_within_quotes(record: _CsvRecord, file: _DelimitedFile) -> bool:
    """Return whether a record of one line would continue on a following line."""
    if '"' not in record.lines[0]:
        return False
    return len(list(csv.reader([record.lines[0], "\n"], **file.dialect))) == 1


def _make_quote_error(line_number: int, options: ReadOptions) -> InputError:
    return InputError(
        f"Line {line_number} of {options.path} opens a quote that its row does not close.",
        hint="Remove or close the quote. If this is the last row, the file may be truncated.",
    )


def _validate_last_cell(table: pd.DataFrame, options: ReadOptions) -> None:
    """Detect a truncation within the last cell of a file that has no final line end."""
    column = table.iloc[:, -1]
    last_cell = column.iat[-1].strip()
    if not last_cell:
        if len(column) > 1 and not find_blank_cells(column.iloc[:-1]).any():
            options.notes.append(
                f"The last cell is the only empty one in {format_value(column.name)}, and no line "
                "end follows it. Check that the file is not truncated."
            )
        return
    if not last_cell[-1].isalpha() or (column == column.iat[-1]).sum() > 1:
        return
    if any((other == last_cell).any() for _, other in table.iloc[:, :-1].items()):
        return
    # A value that occurs nowhere else, and that stops within a word of a repeated value.
    counts = column.value_counts()
    for value in counts.index[counts > 1]:
        if value.startswith(last_cell) and value[len(last_cell) :][:1].islower():
            evidence = (
                f"its last row ends in {format_value(last_cell)}, with no line end, where other "
                f"rows have {format_value(value)}."
            )
            # In few rows, or among other unique values, "job" beside "jobless" is unremarkable.
            if len(column) >= _MIN_TRUNCATION_ROW_COUNT and (counts == 1).sum() == 1:
                raise InputError(
                    f"{options.path} appears to be truncated: {evidence}", hint=_TRUNCATION_HINT
                )
            options.notes.append(f"Check that the file is not truncated: {evidence}")
            return


def _drop_row_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Drop R's row names if they are the default 1, 2, 3 and do not label a square matrix."""
    row_names = table[_ROW_NAMES_COLUMN].to_numpy()
    numbers = np.arange(1, len(table) + 1)
    if row_names.dtype.kind != "i" or not np.array_equal(row_names, numbers):
        return table
    if table.shape[1] == len(table) + 1 and list(table.columns[1:]) == list(map(str, numbers)):
        return table
    return table.drop(columns=_ROW_NAMES_COLUMN)
