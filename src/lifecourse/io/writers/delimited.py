"""Write CSV and TSV files."""

import codecs
import gzip
import os
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lifecourse.io.formula_escaping import escape_formula
from lifecourse.io.writers.column_types import format_as_text, format_cell

_MIN_ARROW_CELLS = 200_000  # for a smaller table, importing pyarrow.csv costs more than it saves


def write_delimited(table: pd.DataFrame, path: Path, *, separator: str, compress: bool) -> None:
    """Write UTF-8 text, in which no cell is a spreadsheet formula."""
    formatted = pd.DataFrame(
        {escape_formula(str(name)): _format_column(column) for name, column in table.items()}
    )
    cell_text = "".join(
        "".join(column.cat.categories.tolist())
        for _, column in formatted.items()
        if isinstance(column.dtype, pd.CategoricalDtype)
    )
    # Excel assumes a local encoding unless there is a byte-order mark; ASCII needs none.
    is_ascii = cell_text.isascii() and "".join(formatted.columns).isascii()
    # pyarrow quotes all text or none, and would write a missing value in a single column as an
    # empty line. In all other cases it writes the same bytes as pandas.
    use_arrow = (
        formatted.size >= _MIN_ARROW_CELLS
        and formatted.shape[1] > 1
        and not any(character in cell_text for character in f'{separator}"\r\n\0')
        and os.linesep == "\n"
        and find_spec("pyarrow") is not None
    )
    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("wb"))
        if compress:  # The gzip header would otherwise store the name of the temporary file.
            stream = stack.enter_context(gzip.GzipFile(filename="", mode="wb", fileobj=stream))
        if not is_ascii:
            stream.write(codecs.BOM_UTF8)
        if use_arrow:
            stream.write(formatted.iloc[:0].to_csv(sep=separator, index=False).encode())
            _write_rows_with_arrow(formatted, stream, separator)
        else:
            formatted.to_csv(stream, mode="wb", sep=separator, index=False, encoding="utf-8")


def _write_rows_with_arrow(table: pd.DataFrame, stream: Any, separator: str) -> None:
    import pyarrow
    import pyarrow.csv

    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="none", batch_size=16_384
    )
    arrow_table = pyarrow.Table.from_pandas(table, preserve_index=False, nthreads=1)
    pyarrow.csv.write_csv(arrow_table, stream, options)


def _format_column(column: pd.Series) -> Any:
    """Return integers unchanged, and other values as categories of text.

    Formatting is slow and a long table repeats its values, so each is formatted only once.
    """
    if column.dtype.kind in "iu" and not isinstance(column.dtype, pd.SparseDtype):
        return column.array
    if column.dtype == object:  # may be unhashable, and 1 would be merged with True
        column = format_as_text(column)
    codes, values = pd.factorize(column)
    if column.dtype == np.float64:
        texts = list(map(repr, values.tolist()))
        if column.hasnans and all(text.endswith(".0") for text in texts):  # integers with gaps
            texts = [text.removesuffix(".0") for text in texts]
    elif column.dtype.kind == "f":  # NumPy prints a float32 with the digits of its own precision
        texts = list(map(str, np.asarray(values)))
    elif column.dtype.kind == "M":
        texts = values.astype("str").tolist()
    else:
        texts = [escape_formula(format_cell(value)) for value in values.tolist()]
    text_indices, categories = pd.factorize(pd.Index(texts, dtype="str"))
    return pd.Categorical.from_codes(np.append(text_indices, -1)[codes], categories)
