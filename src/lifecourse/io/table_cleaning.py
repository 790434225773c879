"""Name the columns of a grid of cells, and remove the rows and columns that are not data."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value, format_values
from lifecourse._core.labels import format_label
from lifecourse._core.messages import Argument, IdentifyingText, Message
from lifecourse._core.typing import BoolArray, IndexArray
from lifecourse.io.formula_escaping import unescape_formula
from lifecourse.io.header_detection import is_id_column
from lifecourse.io.read_options import ReadOptions

_TOTAL_LABEL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_FOOTNOTE_PREFIX = re.compile(r"[*#©†]+ ?[^\W\d]|[^\W\d][\w ]+: \S|```")
_MAX_FOOTER_ROW_COUNT = 10
_SAMPLE_CELL_COUNT = 1000


def build_table(body: pd.DataFrame, header: Sequence[str], options: ReadOptions) -> pd.DataFrame:
    """Name the columns of `body`; drop empty rows, repeated headers, footers and empty columns.

    An empty column is kept if it has a name.
    """
    names = [unescape_formula(name) for name in header]
    names += [""] * (body.shape[1] - len(names))
    if duplicates := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(
            f"The header of {options.path} has {format_values(duplicates)} more than once.",
            hint=t"Give each column its own name. If the row beginning {format_value(names[0])} "
            t"is not the header, set {Argument('header_row')}.",
        )
    columns = {}
    for number, (name, (_, column)) in enumerate(zip(names, body.items(), strict=False), 1):
        if name or not find_blank_cells(column).all():
            columns[name or f"(column {number})"] = column
    table = pd.DataFrame(columns, copy=False)
    table = _drop_rows(table, _find_empty_rows(table))
    if table.empty:
        return table
    repeated_headers = _find_repeated_headers(table, set(names))
    if len(repeated_headers):
        count = format_count(len(repeated_headers), "repetition")
        options.notes.append(f"Skipped {count} of the header among the rows.")
        table = _drop_rows(table, repeated_headers)
    return _drop_footer(table, options)


def find_blank_cells(column: pd.Series) -> BoolArray:
    """Return a mask of the cells that are empty or only whitespace."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        is_blank = [not text.strip() for text in column.cat.categories]
        return np.array([*is_blank, True])[column.cat.codes]
    return np.array([type(cell) is str and not cell.strip() for cell in column.tolist()], bool)


def is_total_label(text: str) -> bool:
    """Return whether `text` is the first cell of a row that sums the others."""
    return bool(_TOTAL_LABEL.fullmatch(text.strip()))


def is_footnote(text: str) -> bool:
    """Return whether `text`, alone in its row, is prose or punctuation rather than an id."""
    text = text.strip()
    is_punctuation = len(text) > 1 and not any(map(str.isalnum, text))
    is_prose = (" " in text or text.endswith(":")) and bool(re.search(r"[^\W\d_]{3}", text))
    return (is_prose or is_punctuation) and not is_total_label(text)


def _find_empty_rows(table: pd.DataFrame) -> IndexArray:
    indices = np.arange(len(table))
    for _, column in reversed(list(table.items())):
        if not len(indices):
            break
        candidates = column if len(indices) == len(column) else column.iloc[indices]
        indices = indices[find_blank_cells(candidates)]
    return indices


def _find_repeated_headers(table: pd.DataFrame, header_names: set[str]) -> IndexArray:
    """Return the rows that equal the header, which concatenating files leaves behind."""
    names = [name for name in table.columns if name in header_names]
    # A row of data may equal a single name, or names that are only letters or numbers.
    if len(names) < 2 or not any(len(name) > 1 and name[0].isalpha() for name in names):
        return np.arange(0)
    names.sort(key=lambda name: table[name].dtype != "category")  # categories compare fastest
    indices = np.arange(len(table))
    for name in names:
        cells = table[name]
        if len(indices) < len(table):
            cells = cells.iloc[indices].astype(object).map(lambda cell: format_label(cell).strip())
        # Each of the concatenated files may begin with a byte-order mark.
        indices = indices[cells.isin([name, f"\ufeff{name}", f'\ufeff"{name}"']).to_numpy()]
        if not len(indices):
            break
    return indices


def _drop_footer(table: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Drop the notes below the table, and a last row of totals."""
    footer_texts: list[str] = []
    while len(footer_texts) < min(_MAX_FOOTER_ROW_COUNT, len(table) - 1):
        first_cell, *other_cells = map(format_label, table.iloc[-1 - len(footer_texts)].tolist())
        is_only_cell = len(other_cells) > 0 and not "".join(other_cells).strip()
        if not (is_only_cell and is_footnote(first_cell)):
            break
        footer_texts.insert(0, first_cell.strip())
    row_count = len(table) - len(footer_texts)
    if footer_texts and _is_footer(footer_texts, table.iloc[:row_count, 0]):
        count = format_count(len(footer_texts), "line")
        texts = IdentifyingText(f": {format_values(footer_texts)}")
        options.notes.append(Message(t"Skipped {count} below the table{texts}."))
    else:
        row_count = len(table)
    if row_count and is_total_label(label := str(table.iat[row_count - 1, 0])):
        options.notes.append(f"Skipped the last row, {format_value(label.strip())}.")
        row_count -= 1
    return _drop_rows(table, np.arange(row_count, len(table)))


def _is_footer(texts: Sequence[str], first_column: pd.Series) -> bool:
    """Return whether `texts` cannot be further values of `first_column`.

    Below names or states, a phrase alone in its row may be a person with no later observation.
    """
    labels = (format_label(cell).strip() for cell in first_column.iloc[:_SAMPLE_CELL_COUNT])
    cells = [label for label in labels if not is_total_label(label)]
    if is_id_column(str(first_column.name), cells):
        return True
    return bool(_FOOTNOTE_PREFIX.match(texts[0])) and not any(map(_FOOTNOTE_PREFIX.match, cells))


def _drop_rows(table: pd.DataFrame, indices: IndexArray) -> pd.DataFrame:
    """Drop the rows at `indices`, and the nonblank categories that only they use."""
    if not len(indices):
        return table
    dropped_rows = table.iloc[indices]
    table = table.drop(index=table.index[indices]).reset_index(drop=True)
    for name, column in dropped_rows.items():
        if column.dtype == "category" and not find_blank_cells(column).all():
            table[name] = table[name].cat.remove_unused_categories()
    return table
