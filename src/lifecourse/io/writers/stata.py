"""Write Stata files with pandas, after converting each column to a type that Stata can hold."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.io.stata import StataWriterUTF8

from lifecourse._core.errors import InputError, warn
from lifecourse._core.formatting import format_count, format_value
from lifecourse._core.labels import format_label
from lifecourse._parsing.table_metadata import LabelCodes, get_label_codes
from lifecourse.io.statistical.display_formats import STATA_PERIOD_ENCODINGS
from lifecourse.io.statistical.value_labels import MAX_EXACT_INTEGER
from lifecourse.io.writers.column_types import expand_categorical, format_as_text, infer_column_type

# Stata's limits (`help limits`, `help data_types`) and reserved names ([U] 11.3).
_MAX_NAME_LENGTH = 32
_MAX_VARIABLE_LABEL_LENGTH = 80
_MAX_VALUE_LABEL_COUNT = 65_536
_MAX_VALUE_LABEL_BYTES = 32_000
_MAX_DOUBLE = float(np.nextafter(2.0**1023, 0))
_INTEGER_RANGES = {
    "Int8": (-127, 100),
    "Int16": (-32_767, 32_740),
    "Int32": (-2_147_483_647, 2_147_483_620),
}
_RESERVED_NAME_PATTERN = re.compile(
    r"byte|double|float|if|in|int|long|str(L|\d+)|using|with"
    r"|_(all|b|coef|cons|n|N|pi|pred|r_[a-z_]+|rc|se|skip)"
)


@dataclass(frozen=True)
class _StataColumn:
    """A column's values in a type that pandas writes exactly, and how Stata displays them.

    Attributes
    ----------
    unit
        A time zone or unit that Stata cannot store, which is added to the variable label.
    """

    values: pd.Series
    date_format: str | None = None
    value_labels: dict[float, str] | None = None
    unit: str | None = None


class _ExactNameStataWriter(StataWriterUTF8):  # type: ignore[misc]
    """The writer of `DataFrame.to_stata(version=118)`, without its renaming of columns.

    pandas also renames the reserved words of Mata, such as `end` and `class`, which are valid
    variable names; every table of spells has a column `end`.
    """

    def _check_column_names(self, data: pd.DataFrame) -> pd.DataFrame:
        return data


def write_stata(table: pd.DataFrame, path: Path) -> None:
    """Write a file for Stata 14 or later, with each column's name as its variable label."""
    label_codes = get_label_codes(table.attrs)
    columns = {}
    date_formats: dict[Hashable, str] = {}
    value_labels: dict[Hashable, dict[float, str]] = {}
    variable_labels: dict[Hashable, str] = {}
    for stata_name, name in zip(_get_stata_names(list(table)), table, strict=True):
        column = _convert_column(table[name], label_codes)
        columns[stata_name] = column.values
        label = f"{name} ({column.unit})" if column.unit else name
        variable_labels[stata_name] = label[:_MAX_VARIABLE_LABEL_LENGTH]
        if column.date_format:
            date_formats[stata_name] = column.date_format
        if column.value_labels:
            value_labels[stata_name] = column.value_labels
    _ExactNameStataWriter(
        path,
        pd.DataFrame(columns, copy=False),
        convert_dates=date_formats,
        write_index=False,
        variable_labels=variable_labels,
        value_labels=value_labels,
        compression=None,
    ).write_file()


def _get_stata_names(names: Sequence[str]) -> list[str]:
    """Return valid, unique names. A valid name is kept, and never given to another column."""
    sanitized_names = [_sanitize_name(name) for name in names]
    used_names = {name for name in names if name == _sanitize_name(name)}
    stata_names = []
    for name, sanitized_name in zip(names, sanitized_names, strict=True):
        stata_name = sanitized_name
        numbers = count(2)
        while stata_name != name and stata_name in used_names:
            suffix = f"_{next(numbers)}"
            stata_name = sanitized_name[: _MAX_NAME_LENGTH - len(suffix)] + suffix
        used_names.add(stata_name)
        stata_names.append(stata_name)
    return stata_names


def _sanitize_name(name: str) -> str:
    # The characters of Python's identifiers include the combining marks that many scripts need.
    name = "".join(char if f"_{char}".isidentifier() and char != "·" else "_" for char in name)
    if not name.isidentifier() or _RESERVED_NAME_PATTERN.fullmatch(name):
        name = f"v{name}"
    return name[:_MAX_NAME_LENGTH]


def _convert_column(column: pd.Series, label_codes: LabelCodes) -> _StataColumn:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _convert_categorical(column, label_codes)
    column = infer_column_type(column)
    if isinstance(column.dtype, pd.PeriodDtype):
        return _convert_periods(column)
    if column.dtype == object:
        return _convert_objects(column)
    match column.dtype.kind:
        case "b" | "i" | "u":
            return _convert_integers(column)
        case "f":
            return _convert_floats(column)
        case "M":
            return _convert_timestamps(column)
        case "m":
            return _StataColumn(column.dt.total_seconds(), unit="seconds")
    return _convert_text(column)


def _convert_objects(column: pd.Series) -> _StataColumn:
    """Convert `date` objects to dates, decimals to doubles if no digit is lost, others to text."""
    inferred_type = pd.api.types.infer_dtype(column)
    values = column.dropna()
    if inferred_type == "date" and all(type(value) is date for value in values):
        return _convert_timestamps(column.astype("M8[s]"))
    if inferred_type == "decimal" and all(Decimal(str(float(value))) == value for value in values):
        return _convert_floats(column.map(float, na_action="ignore").astype("Float64"))
    return _convert_text(column)


def _convert_text(column: pd.Series) -> _StataColumn:
    """Convert to strings. Stata's missing string is the empty one."""
    texts = format_as_text(column).fillna("")
    has_null = texts.str.contains("\0", regex=False).to_numpy()
    if has_null.any():
        raise InputError(
            f"Row {has_null.argmax() + 1} of the column {format_value(column.name)} contains a "
            "null character, at which Stata would cut the text.",
            hint="Remove the character, or write a .parquet file.",
        )
    return _StataColumn(texts.astype(object))


def _convert_integers(column: pd.Series) -> _StataColumn:
    """Convert to Stata's smallest exact type: an integer, a double or, from 2^53, text."""
    values = column.dropna()
    minimum, maximum = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    for dtype, (lower_limit, upper_limit) in _INTEGER_RANGES.items():
        if lower_limit <= minimum and maximum <= upper_limit:
            return _StataColumn(column.astype(dtype))
    if max(-minimum, maximum) <= MAX_EXACT_INTEGER:
        return _convert_floats(column)
    return _convert_text(column)


def _convert_floats(column: pd.Series) -> _StataColumn:
    numbers = column.to_numpy(np.float64, na_value=np.nan)
    is_out_of_range = np.abs(numbers) > _MAX_DOUBLE
    if is_out_of_range.any():
        warn(
            f"Wrote {format_count(int(is_out_of_range.sum()), 'value')} of the column "
            f"{format_value(column.name)} as missing: Stata has no infinite values, and none "
            f"beyond {_MAX_DOUBLE:.3g}."
        )
    return _StataColumn(pd.Series(np.where(is_out_of_range, np.nan, numbers), column.index))


def _convert_timestamps(column: pd.Series) -> _StataColumn:
    """Convert to %td if every time is midnight, and else to %tc. Zoned times become local times."""
    name = format_value(column.name)
    zone = column.dt.tz
    local_times = column.dt.tz_localize(None)
    if not local_times.dropna().dt.year.between(1, 9999).all():
        return _convert_text(column)
    if zone is not None:
        relocalized = local_times.dt.tz_localize(zone, ambiguous="NaT")
        if ambiguous_count := int(column.count() - relocalized.count()):
            warn(
                f"Stata has no time zones, so {format_count(ambiguous_count, 'local time')} in the "
                f"column {name} cannot be told from the hour that repeats when clocks go back. "
                "To keep them apart, convert the column to UTC."
            )
    times = local_times.dt.as_unit("ms")
    if (local_times.dt.microsecond % 1000 + local_times.dt.nanosecond).any():
        warn(f"Truncated the times in the column {name} to milliseconds, Stata's resolution.")
    is_daily = times.dt.normalize().equals(times)
    return _StataColumn(times, "td" if is_daily else "tc", unit=str(zone) if zone else None)


def _convert_periods(column: pd.Series) -> _StataColumn:
    """Convert to Stata's periods. Weeks, fiscal years and other frequencies become text."""
    if not column.dropna().dt.year.between(1, 9999).all():
        return _convert_text(column)
    if column.dtype == pd.PeriodDtype("D"):
        return _StataColumn(column.dt.to_timestamp(), "td")
    for date_format, time_encoding in STATA_PERIOD_ENCODINGS.items():
        if column.dtype == pd.PeriodDtype(time_encoding.frequency):
            starts = column.dt.to_timestamp()
            if not ((starts.dt.month - 1) % (12 // time_encoding.periods_per_year)).any():
                return _StataColumn(starts, date_format)
    return _convert_text(column)


def _convert_categorical(column: pd.Series, label_codes: LabelCodes) -> _StataColumn:
    """Convert to labelled codes, unless the categories are numbers or times or exceed a limit."""
    categories = column.cat.categories
    labels = [format_label(category) for category in categories]
    is_labelable = len(labels) <= _MAX_VALUE_LABEL_COUNT and all(
        0 < len(label.encode()) <= _MAX_VALUE_LABEL_BYTES and "\0" not in label for label in labels
    )
    is_quantity = categories.dtype.kind in "iufmM" or isinstance(categories, pd.PeriodIndex)
    if is_quantity or not is_labelable:
        return _convert_column(expand_categorical(column), label_codes)
    codes = _get_category_codes(str(column.name), labels, label_codes)
    values = pd.array(codes, dtype="Int64").take(column.array.codes, allow_fill=True)
    integers = _convert_integers(pd.Series(values, column.index)).values
    return _StataColumn(integers, value_labels=dict(zip(codes, labels, strict=True)))


def _get_category_codes(name: str, labels: list[str], label_codes: LabelCodes) -> list[int]:
    """Return the codes that `labels` had in the file that was read, or else 1, 2, 3 and so on.

    A column with a new name takes the codes of the columns that had its labels, if they agree.
    """
    mappings = [label_codes[name]] if name in label_codes else label_codes.values()
    candidates = {
        tuple(mapping[label] for label in labels)
        for mapping in mappings
        if mapping.keys() >= set(labels)
    }
    if len(candidates) == 1:
        codes = [int(code) for code in candidates.pop() if re.fullmatch(r"-?\d{1,10}", code)]
        lower_limit, upper_limit = _INTEGER_RANGES["Int32"]
        if len({code for code in codes if lower_limit <= code <= upper_limit}) == len(labels):
            return codes
    return list(range(1, len(labels) + 1))
