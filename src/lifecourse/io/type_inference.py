"""Give each column its type. Text becomes numbers only if no value changes or merges."""

import re
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.column_errors import ColumnNotFoundError
from lifecourse._core.formatting import format_value, suggest_choice
from lifecourse._core.labels import format_label
from lifecourse._core.runtime.parallel import run_blocks
from lifecourse._core.typing import AnyArray
from lifecourse._parsing.missing import MISSING_TOKENS
from lifecourse.io.formula_escaping import unescape_formula
from lifecourse.io.read_options import ReadOptions

_COMPACT_CELL_COUNT = 10_000_000  # in a larger table, repetitive text stays categorical
_MISSING_NUMBER = f"(?:{'|'.join(map(re.escape, MISSING_TOKENS))})"
_THOUSANDS_SEPARATORS = {".": ", \u00a0\u202f'", ",": ". \u00a0\u202f'"}


def _compile_column_pattern(cell_pattern: str) -> re.Pattern[str]:
    """Compile a pattern that matches a whole column, with one cell on each line, in one call."""
    return re.compile(rf"(?:(?:{cell_pattern}|{_MISSING_NUMBER}|)\n)*+", re.ASCII)


def _compile_decimal_pattern(mark: str) -> re.Pattern[str]:
    grouped_digits = rf"[1-9]\d{{0,2}}(?:[{_THOUSANDS_SEPARATORS[mark]}]\d{{3}})+"
    integer = rf"(?:0|[1-9]\d{{0,14}}|{grouped_digits})"
    fraction = rf"{re.escape(mark)}\d+"
    # An exponent counts only with its sign or a fraction: 1e5 and 12E3 are often codes.
    exponent = rf"(?:[eE][-+]\d+|(?<=\d){fraction}[eE]\d+)"
    return _compile_column_pattern(rf"-?(?:{integer}(?:{fraction})?|{fraction}){exponent}?")


_INTEGER_COLUMN = _compile_column_pattern(r"0|-?[1-9]\d{0,17}")
_DECIMAL_COLUMN_BY_MARK = {mark: _compile_decimal_pattern(mark) for mark in ".,"}


def infer_column_types(
    table: pd.DataFrame,
    options: ReadOptions,
    *,
    default_decimal_mark: str | None,
    has_typed_cells: bool = False,
) -> pd.DataFrame:
    """Convert each column of `table`, in which blank cells become missing values.

    `default_decimal_mark` applies to text such as 1,234 if no other column determines the mark.
    If `has_typed_cells`, the cells of a workbook may be numbers, dates or booleans as well as text.
    """
    names = list(table.columns)
    text_names = set(options.text(names) if callable(options.text) else options.text)
    if unknown_names := sorted(text_names.difference(names), key=str):
        raise ColumnNotFoundError(
            f"text names {format_value(unknown_names[0])}, which is no column.",
            hint=suggest_choice(unknown_names[0], names),
        )
    column_class = _WorkbookColumn if has_typed_cells else _TextColumn
    columns = [column_class(table[name], keep_text=name in text_names) for name in names]
    unambiguous_marks = {
        column.decimal_marks for column in columns if len(column.decimal_marks) == 1
    }
    inferred_mark = unambiguous_marks.pop() if len(unambiguous_marks) == 1 else default_decimal_mark
    decimal_mark = options.decimal or inferred_mark
    compact = table.size > _COMPACT_CELL_COUNT
    arrays = run_blocks(
        lambda column: column.to_array(decimal_mark, compact=compact),
        columns,
        description="Reading the file",
    )
    return pd.DataFrame(dict(zip(names, arrays, strict=True)), copy=False)


class _TextColumn:
    """A column of text, or its categories, and the decimal marks under which all are numbers."""

    def __init__(self, column: pd.Series, *, keep_text: bool) -> None:
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        self.codes = column.cat.codes.to_numpy() if is_categorical else None
        self.cells: list[str] = (column.cat.categories if is_categorical else column).tolist()
        self.lines = "\n".join(self.cells) + "\n"
        self.is_integer = False
        self.decimal_marks = ""
        if keep_text or self.lines.count("\n") != len(self.cells):
            return
        if " " in self.lines:
            self.lines = re.sub(r"(?m)^ +| +$", "", self.lines)
        if re.search(r"\d", self.lines):
            self.is_integer = bool(_INTEGER_COLUMN.fullmatch(self.lines))
            if not self.is_integer:
                self.decimal_marks = "".join(
                    mark for mark in ".," if _DECIMAL_COLUMN_BY_MARK[mark].fullmatch(self.lines)
                )

    def to_array(self, decimal_mark: str | None, *, compact: bool) -> Any:
        """Return the column as numbers if possible, and otherwise as text."""
        numbers = self.parse_numbers(decimal_mark)
        if numbers is None:
            return self._to_text(compact=compact)
        if self.codes is None:
            return numbers
        if compact and numbers.dtype.kind == "i" and np.abs(numbers).max() < 2**15:
            numbers = numbers.astype(np.int32)  # half the memory, and a product cannot overflow
        return numbers.take(self.codes)

    def parse_numbers(self, decimal_mark: str | None) -> AnyArray | None:
        """Return the number in each cell, or None if a cell is not an unambiguous number."""
        if not self.is_integer:
            decimal_mark = self._select_decimal_mark(decimal_mark)
            if decimal_mark is None:
                return None
        lines = self.lines
        if lines.startswith(("\n", ".\n")) or any(
            token in lines for token in ("N", "n", "\n\n", "\n.\n")
        ):
            lines = re.sub(rf"(?m)^{_MISSING_NUMBER}?\n", "nan\n", lines)
        if self.is_integer and "n" not in lines:
            return np.fromstring(lines, np.int64, sep="\n")
        if not self.is_integer:
            for separator in _THOUSANDS_SEPARATORS[decimal_mark or "."]:
                lines = lines.replace(separator, "")
            lines = lines.replace(",", ".")
        elif re.search(r"\d{16}", lines):  # float64 holds only 15 digits exactly
            return None
        return None if _has_colliding_decimals(lines) else np.fromstring(lines, float, sep="\n")

    def _select_decimal_mark(self, file_mark: str | None) -> str | None:
        if len(self.decimal_marks) < 2:
            return self.decimal_marks or None
        if file_mark is None and "," not in self.lines:
            return "."
        return file_mark

    def _to_text(self, *, compact: bool) -> Any:
        cells: list[Any] = self.cells
        if "'" in self.lines or not all(map(str.strip, cells)):
            cells = [unescape_formula(cell) if cell.strip() else None for cell in cells]
        if self.codes is None:
            return pd.array(cells, dtype="str")
        new_codes, categories = pd.factorize(pd.array(cells, dtype="str"), sort=True)
        is_identity = np.array_equal(new_codes, np.arange(len(new_codes)))
        codes = self.codes if is_identity else new_codes.astype(self.codes.dtype)[self.codes]
        if compact:
            return pd.Categorical.from_codes(codes, pd.Index(categories), validate=False)
        return categories.take(codes, allow_fill=True)


class _WorkbookColumn:
    """A column whose typed cells keep their values, and whose text cells alone are parsed."""

    def __init__(self, column: pd.Series, *, keep_text: bool) -> None:
        self.cells = column.to_numpy()
        self.keep_text = keep_text
        self.is_text = np.array([type(cell) is str for cell in self.cells], bool)
        self.text = _TextColumn(column[self.is_text], keep_text=keep_text)
        self.decimal_marks = self.text.decimal_marks

    def to_array(self, decimal_mark: str | None, *, compact: bool) -> Any:
        """Return the column in the type of its typed cells, or as text if the types differ."""
        if self.is_text.all():
            return self.text.to_array(decimal_mark, compact=compact)
        cell_types = set(map(type, self.cells[~self.is_text]))
        text_is_missing = all(map(_is_missing, set(self.text.cells)))
        if not self.keep_text:
            if cell_types <= {int, float}:
                text_numbers = np.nan if text_is_missing else self.text.parse_numbers(decimal_mark)
                numbers = None if text_numbers is None else self._merge_numbers(text_numbers)
                if numbers is not None:
                    return numbers
            elif text_is_missing and cell_types <= {date, datetime}:
                return self._mask_text().astype("datetime64[us]")
            elif cell_types <= {date, datetime} and self._has_local_date_texts():
                # As ISO text, the typed dates would have to fit the format of the others.
                cells = [None if _is_missing(cell) else cell for cell in self.cells]
                return pd.Series(cells, dtype=object)
            elif text_is_missing and cell_types == {bool}:
                return pd.array(self._mask_text(), "boolean" if self.is_text.any() else "bool")
        labels = pd.Series(list(map(format_label, self.cells)), dtype=object)
        return _TextColumn(labels, keep_text=True).to_array(None, compact=compact)

    def _has_local_date_texts(self) -> bool:
        """Return whether any text cell may be a date in another format than ISO 8601."""
        return any(
            re.search(r"\d", text) and not re.match(r"\s*\d{4}-\d\d-\d\d", text)
            for text in set(self.text.cells)
        )

    def _mask_text(self) -> AnyArray:
        return np.where(self.is_text, np.array(None), self.cells)

    def _merge_numbers(self, text_numbers: AnyArray | float) -> AnyArray | None:
        """Combine the typed numbers with those parsed from text; None if that is lossy."""
        typed_numbers = self.cells[~self.is_text].astype(float)
        is_integer = not (typed_numbers % 1).any() and np.abs(typed_numbers).max() < 2**63
        text_is_integer = np.asarray(text_numbers).dtype.kind == "i"
        if text_is_integer and not is_integer and re.search(r"\d{16}", self.text.lines):
            return None
        if self.decimal_marks == ".":  # a spreadsheet's user protects the code 1.10 as text
            typed_lines = "".join(f"{number}\n" for number in set(typed_numbers.tolist()))
            if _has_colliding_decimals(self.text.lines + typed_lines):
                return None
        is_integer = is_integer and (text_is_integer or not self.is_text.any())
        numbers = np.empty(len(self.cells), np.int64 if is_integer else float)
        numbers[~self.is_text] = typed_numbers
        if self.is_text.any():
            numbers[self.is_text] = text_numbers
        return numbers


def _is_missing(cell: object) -> bool:
    return isinstance(cell, str) and bool(re.fullmatch(f"{_MISSING_NUMBER}?", cell.strip()))


def _has_colliding_decimals(lines: str) -> bool:
    """Return whether codes such as 1.1 and 1.10 both occur, which as numbers would merge."""
    if "0\n" not in lines or not re.search(r"0\n(?<!\.0\n)", lines):
        return False
    decimals = [
        line for line in set(lines.split()) if "." in line and not line.rstrip("0").endswith(".")
    ]
    return len({line.rstrip("0") for line in decimals}) < len(decimals)
