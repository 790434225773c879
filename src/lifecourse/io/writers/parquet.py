"""Write Parquet files with pyarrow."""

from pathlib import Path

import pandas as pd

from lifecourse._core.labels import format_label
from lifecourse.io.writers.column_types import format_as_text, infer_column_type


def write_parquet(table: pd.DataFrame, path: Path) -> None:
    """Write `table` with its column types and the order of its categories."""
    columns = {name: _convert_column(column) for name, column in table.items()}
    pd.DataFrame(columns, copy=False).to_parquet(path, index=False)


def _convert_column(column: pd.Series) -> pd.Series:
    """Convert dates to Parquet's date type, and values that have no Parquet type to text."""
    # pandas has no dtype for dates; midnights with a resolution of seconds stand for them.
    if column.dtype == "M8[s]" and column.count():
        times = column.dropna()
        if times.dt.normalize().equals(times) and times.dt.year.between(1, 9999).all():
            return column.dt.date
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories
        is_scalar = categories.dtype != object and not isinstance(categories, pd.IntervalIndex)
        if is_scalar and _has_parquet_type(categories.to_series()):
            return column
        labels = pd.Index([format_label(category) for category in categories], dtype="str")
        return column.cat.rename_categories(labels) if labels.is_unique else format_as_text(column)
    if not isinstance(column.dtype, pd.ArrowDtype):
        column = infer_column_type(column)
    return column if _has_parquet_type(column) else format_as_text(column)


def _has_parquet_type(column: pd.Series) -> bool:
    import pyarrow

    # pandas would store periods as ordinals, which other programs read as plain integers.
    if isinstance(column.dtype, pd.PeriodDtype) or column.dtype.kind == "c":
        return False
    if column.dtype != object:
        return True
    # Arrow would coerce mixed types to the first one, such as a timestamp to a date.
    if len(set(map(type, column.dropna()))) > 1:
        return False
    try:
        pyarrow.array(column, from_pandas=True)
    except pyarrow.ArrowException, OverflowError:
        return False
    return True
