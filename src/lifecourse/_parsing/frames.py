"""Convert the tables of other libraries to pandas, and find their columns by name."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.column_errors import ColumnNotFoundError
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values, suggest_choice
from lifecourse._core.messages import Argument
from lifecourse._parsing.label_matching import LabelMatcher

type Table = Any
"""A pandas or polars DataFrame, an Arrow table, a NumPy array, or a mapping of columns."""


def to_dataframe(table: Table) -> pd.DataFrame:
    """Return `table` as a pandas DataFrame that has at least one row and unique column names."""
    if isinstance(table, pd.DataFrame):
        frame = _convert_arrow_dictionaries(table)
    elif isinstance(table, np.ndarray | list | dict):
        if isinstance(table, dict):
            table = {name: convert_column(values) for name, values in table.items()}
        try:
            frame = pd.DataFrame(table)
        except ValueError as error:
            raise InputError(f"table is not made of rows and columns: {error}.") from None
    else:
        frame = _convert_foreign_table(table)
    if frame.empty:
        raise InputError("The table is empty.", hint="It needs a header and at least one row.")
    if frame.columns.has_duplicates:
        duplicate_names = frame.columns[frame.columns.duplicated()].unique()
        raise InputError(
            f"Several columns are named {format_values(duplicate_names)}.",
            hint="Give each a unique name.",
        )
    return frame


def convert_column(values: Any) -> Any:
    """Convert a polars Series or an Arrow array to an array for pandas; return others unchanged.

    Time zones, the order of categories, and integers beside nulls are preserved.
    """
    if isinstance(values, list) and _would_round_integers(values):
        return pd.array(values)
    library = type(values).__module__.partition(".")[0]
    if library not in ("polars", "pyarrow"):
        return values
    import narwhals

    if library == "pyarrow":
        import pyarrow

        if isinstance(values, pyarrow.Array):
            values = pyarrow.chunked_array([values])
    series = narwhals.from_native(values, series_only=True, pass_through=True)
    return _convert_series(series) if isinstance(series, narwhals.Series) else values


def _would_round_integers(values: list[Any]) -> bool:
    """Return whether `values` has None beside integers that a float cannot represent."""
    return (
        pd.api.types.infer_dtype(values) == "integer"
        and None in values
        and max(map(abs, filter(None, values)), default=0) > 2**53
    )


def find_column(names: Sequence[Hashable], name: Hashable, parameter: str) -> Hashable:
    """Return `name` if it is in `names`, or else its only match by `LabelMatcher`."""
    if not isinstance(name, Hashable):
        raise InputError(f"{parameter} must be the name of a column, not {type(name).__name__}.")
    matches = match_columns(names, name)
    if len(matches) != 1:
        raise ColumnNotFoundError(
            f"{parameter} names {format_value(name)}, but the table has no such column.",
            hint=suggest_choice(name, names),
        )
    return matches[0]


def find_columns(frame: pd.DataFrame, **name_by_parameter: Hashable) -> list[Hashable]:
    """Return the column for each parameter. Only `start` and `end` may name the same column."""
    names = frame.columns.tolist()
    columns = {
        parameter: find_column(names, name, parameter)
        for parameter, name in name_by_parameter.items()
    }
    for first, second in combinations(columns, 2):
        if columns[first] == columns[second] and (first, second) != ("start", "end"):
            raise InputError(
                f"{first} and {second} both name {format_value(columns[first])}.",
                hint=t"Change {Argument(first)} or {Argument(second)}.",
            )
    return list(columns.values())


def match_columns(names: Sequence[Hashable], name: Hashable) -> list[Hashable]:
    """Return the closest matches of `name` in `names`; there may be none."""
    if name in names:
        return [names[names.index(name)]]
    return [names[index] for index in LabelMatcher(names).find_matches(name)]


def _convert_arrow_dictionaries(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert Arrow-backed dictionary columns, which pandas does not treat as categorical."""
    indices = [
        index
        for index, dtype in enumerate(frame.dtypes)
        if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "ordered")
    ]
    if not indices:
        return frame
    import pyarrow

    frame = frame.copy(deep=False)
    for index in indices:
        frame.isetitem(index, convert_column(pyarrow.array(frame.iloc[:, index])))
    return frame


def _convert_foreign_table(table: Table) -> pd.DataFrame:
    import narwhals

    frame = narwhals.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        raise InputError(
            f"table must be a DataFrame, an Arrow table or an array, not {type(table).__name__}.",
            hint="To read a file, call lc.read_table(path) first.",
        )
    # Column by column, because polars needs pyarrow to convert a whole frame.
    return pd.DataFrame({series.name: _convert_series(series) for series in frame.iter_columns()})


def _convert_series(series: Any) -> Any:
    """Convert a narwhals Series to an array for pandas."""
    import narwhals

    dtype = series.dtype
    if isinstance(dtype, narwhals.Enum):
        return pd.Categorical(series.to_list(), categories=dtype.categories, ordered=True)
    if dtype == narwhals.Categorical:
        if not series.implementation.is_pyarrow():
            return series.to_list()
        array = series.to_native()
        if array.type.ordered:
            return array.to_pandas().array
        # An unordered dictionary lists its values by first appearance, which is no declared order.
        return convert_column(array.cast(array.type.value_type))
    if isinstance(dtype, narwhals.Datetime) and dtype.time_zone:
        return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(dtype.time_zone).array
    if dtype.is_integer() and series.null_count():
        # NumPy would use floats, which round integers above 2**53.
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    return series.to_numpy()
