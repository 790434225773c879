"""Read a table from a file of any supported format."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import pandas as pd

from lifecourse._core.errors import InputError, LifecourseError
from lifecourse._core.files import PathLike
from lifecourse._core.formatting import suggest_choice
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.validation import validate_choice, validate_count
from lifecourse._parsing.table_metadata import NOTES_KEY
from lifecourse.io import r_data, readstat
from lifecourse.io.decompression import decompress_temporarily
from lifecourse.io.delimited import read_delimited
from lifecourse.io.excel import read_workbook
from lifecourse.io.parquet import read_parquet
from lifecourse.io.read_options import ReadOptions, TextColumns

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_R_SUFFIXES = (".rds", ".rda", ".rdata")
_READER_BY_SUFFIX: dict[str, Callable[[ReadOptions], pd.DataFrame]] = {
    **dict.fromkeys(_WORKBOOK_SUFFIXES, read_workbook),
    **dict.fromkeys(readstat.READSTAT_SUFFIXES, readstat.read_readstat_file),
    **dict.fromkeys(_R_SUFFIXES, r_data.read_r_file),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
}


@public
def read_table(
    path: PathLike,
    *,
    sheet: str | int | None = None,
    header_row: int | None = None,
    labels: bool = True,
    text: TextColumns = (),
    encoding: str | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
) -> pd.DataFrame:
    """Read a table from a file, whose suffix gives the format.

    The formats are Excel and OpenDocument (.xlsx, .xls, .ods), Stata (.dta), SPSS (.sav, .por), SAS
    (.sas7bdat, .xpt), Parquet and R (.rds, .rda). Any other file is delimited text, whose encoding,
    separator and decimal mark are detected. Each may be compressed (.zip, .gz, .bz2, .xz, .zst).

    Titles above the header, the question rows of a survey export and empty rows are skipped. A
    column of text becomes numeric only if that changes or merges no value, so the id 007 stays
    "007". The numbers and dates of a workbook keep their values.

    Parameters
    ----------
    path
        The file to read.
    sheet
        The name or number (from 1) of a workbook's sheet, or the name of a table in an .rda file.
        By default, the first visible sheet with content.
    header_row
        The row of a text file or workbook that has the column names, counted from 1 and including
        empty rows. By default it is detected.
    labels
        Whether Stata, SPSS, SAS and R value labels replace their codes. Declared missing codes
        become missing values either way.
    text
        Columns to leave as text, or a function that selects them from the list of all names.
    encoding
        The text encoding, if it is not detected correctly.
    separator
        The separator of a text file, if it is not detected correctly. A tab may be given as "tab".
    decimal
        The decimal mark of numbers that are stored as text, if it is ambiguous.

    Returns
    -------
    pandas.DataFrame
        The table. Its `attrs` record what was skipped, which constructors report in their notes.
    """
    validate_choice("decimal", decimal, (None, ".", ","))
    if header_row is not None:
        header_row = validate_count("header_row", header_row)
    path = Path(path).expanduser()
    _validate_is_file(path)
    content_path = path
    try:
        with decompress_temporarily(path) as content_path:
            options = ReadOptions(
                path=path,
                content_path=content_path,
                sheet=sheet,
                header_row=header_row,
                encoding=encoding,
                separator="\t" if separator in ("tab", r"\t") else separator,
                decimal=decimal,
                text=[text] if isinstance(text, str) else text,
                labels=labels,
            )
            table = _read_content(options)
    except LifecourseError, MemoryError:
        raise
    except Exception as error:  # each library has its own exception types for a damaged file
        cause = str(error).replace(str(content_path), str(path)).strip().rstrip(".")
        if isinstance(error, PermissionError):
            raise InputError(
                f"Cannot read {path}: {cause}.",
                hint="Check its permissions, and close it in any other program.",
            ) from error
        raise InputError(
            f"Cannot read {path}: {cause}.",
            hint="Check that the file is not truncated or damaged, and that its suffix matches "
            "its format.",
        ) from error
    if options.notes:
        table.attrs[NOTES_KEY] = tuple(options.notes)
    return table


def _read_content(options: ReadOptions) -> pd.DataFrame:
    """Validate the options against the format, and call the format's reader."""
    path = options.path
    suffix = options.content_path.suffix.lower()
    read_format = _READER_BY_SUFFIX.get(suffix, read_delimited)
    if not options.content_path.stat().st_size:
        raise InputError(f"{path} is empty.", hint="It needs a header and at least one row.")
    if options.sheet is not None and suffix not in (*_WORKBOOK_SUFFIXES, *_R_SUFFIXES):
        raise InputError(
            t"{Argument('sheet', options.sheet)} is for workbooks, and {path} is not one."
        )
    if options.header_row is not None and read_format not in (read_delimited, read_workbook):
        raise InputError(
            t"{Argument('header_row', options.header_row)} is for text files and workbooks, but "
            t"{path} is a {suffix} file, which stores its column names.",
            hint=t"Omit {Argument('header_row')}.",
        )
    table = read_format(options)
    if table.empty:
        raise InputError(f"{path} is empty: it has no rows below its header.")
    return table


def _validate_is_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a directory.", hint="Name a file in it.")
    if not path.is_file():
        hint = suggest_choice(path.name, (sibling.name for sibling in path.parent.glob("*")))
        raise InputError(
            f"There is no file {path}.", hint=hint if hint.startswith("Did") else "Check the path."
        )
