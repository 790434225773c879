"""Row selection, count columns and display for the tables of patterns and rules."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.document import Table
from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_count, format_value, format_values
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._sample.design import SampleDesign

_MAX_DISPLAYED_ROWS = 15
_MAX_EXACT_INTEGER = 2**53


def build_display_table(frame: pd.DataFrame) -> Table:
    """Return `frame` with the number format and row limit of this package's results."""
    return Table(
        "table", frame, float_format=".4g", missing_text="NaN", max_rows=_MAX_DISPLAYED_ROWS
    )


def format_options(options: Mapping[str, Any]) -> str:
    """Return a suffix such as " (min_support=0.05, max_gap=2)", without options that are None."""
    texts = [
        f"{name}={format_value(value)}" for name, value in options.items() if value is not None
    ]
    return f" ({', '.join(texts)})" if texts else ""


def to_count_column(counts: FloatArray, design: SampleDesign) -> AnyArray:
    """Return the weighted `counts` as integers, unless `design` has sampling weights."""
    return counts if design.has_sampling_weights else to_exact_integers(counts)


def to_exact_integers(counts: FloatArray) -> AnyArray:
    """Return `counts` as integers, unless one is too large for a float to hold exactly."""
    return counts.astype(np.int64) if counts.max(initial=0) < _MAX_EXACT_INTEGER else counts


def select_table_rows(table: pd.DataFrame, key: Any) -> IndexArray:
    """Return the row positions that a slice, a mask, row labels or first-column texts select."""
    positions = pd.Series(np.arange(len(table)), table.index)
    if isinstance(key, slice):
        if not all(isinstance(bound, Integral | None) for bound in (key.start, key.stop, key.step)):
            raise InputError("A slice takes integers, as in [:10].", hint="Pass texts in a list.")
        return positions.to_numpy()[key]
    if not pd.api.types.is_list_like(key):
        key = [key]
    key_dtype = pd.api.types.infer_dtype(key)
    if key_dtype == "boolean":
        if not _has_value_for_each_row(key, table.index):
            raise InputError(
                f"The mask has {format_count(len(key), 'value')} for {len(table):,} rows, and "
                "must have one for each row.",
                hint="Compute it from this result's .table.",
            )
        return positions.loc[key].to_numpy()
    if key_dtype == "string":
        positions = positions.set_axis(table.iloc[:, 0])
    if missing_labels := [label for label in key if label not in positions.index]:
        raise InputError(
            f"The table has no {format_values(missing_labels)}.", hint="Choose from its rows."
        )
    return positions.loc[list(key)].to_numpy()


def _has_value_for_each_row(mask: Any, index: pd.Index) -> bool:
    if not isinstance(mask, pd.Series) or mask.index.equals(index):
        return len(mask) == len(index)
    return mask.index.is_unique and bool(index.isin(mask.index).all())
