"""Write a table as CSV, Parquet or a labelled Stata file."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.files import PathLike, write_atomically
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.optional import import_optional
from lifecourse._core.public_api import public
from lifecourse._core.validation import validate_type
from lifecourse.io.writers.delimited import write_delimited
from lifecourse.io.writers.parquet import write_parquet
from lifecourse.io.writers.stata import write_stata

type TableWriter = Callable[[pd.DataFrame, Path], None]
"""Writes a table that has unique text column names and no meaningful index."""


@public
def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table as .csv or .tsv (either may add .gz), .parquet, or Stata's .dta.

    In CSV, text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe,
    which `read_table` removes. Parquet keeps column types and the order of categories.

    In Stata, categories become labelled codes, which are those of the file that was read if it had
    any. Times with a time zone become local times, and integers from 2^53 become text. A column
    name that Stata forbids is changed, and kept as the variable label. If a value cannot be kept,
    a warning names its column.

    Parameters
    ----------
    table
        The table. A named index, such as the ids, becomes the first column.
    path
        The output file, whose suffix selects the format. It appears only when it is complete.
    """
    validate_type("table", table, pd.DataFrame, "a method such as seqs.to_wide()")
    write = _select_writer(path)
    flat_table = table.reset_index(drop=not any(table.index.names), allow_duplicates=True)
    names = pd.Index([str(name) for name in flat_table.columns])
    if names.has_duplicates:
        raise InputError(
            f"Several columns are named {format_values(names[names.duplicated()])}.",
            hint="Give each column a unique name.",
        )
    try:
        with write_atomically(path) as temporary_path:
            write(flat_table.set_axis(names, axis="columns"), temporary_path)
    except UnicodeEncodeError as error:
        raise InputError(
            f"The text {format_value(ascii(error.object)[1:-1])} is not valid Unicode.",
            hint="Read its source again with the correct encoding.",
        ) from None


def validate_output_format(path: PathLike) -> None:
    """Raise an error if `write_table` cannot write the format of `path`. Call before long work."""
    _select_writer(path)


def _select_writer(path: PathLike) -> TableWriter:
    name = Path(path).name.lower()
    if match := re.search(r"\.(csv|tsv)(\.gz)?$", name):
        separator = "\t" if match[1] == "tsv" else ","
        return partial(write_delimited, separator=separator, compress=bool(match[2]))
    if name.endswith(".parquet"):
        import_optional("pyarrow", extra="parquet", purpose="Writing Parquet")
        return write_parquet
    if name.endswith(".dta"):
        return write_stata
    raise InputError(
        f"Cannot tell the format of {path}.", hint="End it in .csv, .tsv, .parquet or .dta."
    )
