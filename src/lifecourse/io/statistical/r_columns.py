"""Convert the columns of an R data frame to pandas, according to their R classes."""

import time
from collections.abc import Container
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from lifecourse._core.formatting import format_value
from lifecourse._core.typing import FloatArray
from lifecourse.io.statistical.r_objects import RNode
from lifecourse.io.statistical.time_encodings import (
    MIN_SECONDS,
    SECONDS_PER_DAY,
    STOP_SECONDS,
    DateEncoding,
    PeriodEncoding,
    TimeOfDayEncoding,
    TimestampEncoding,
    convert_times,
)
from lifecourse.io.statistical.value_labels import ValueLabels

_R_EPOCH = "1970-01-01"
_ATOMIC_TYPES = ("LGL", "INT", "REAL", "STR")
_ZOO_ENCODINGS = {"yearmon": PeriodEncoding("M", 12, 0), "yearqtr": PeriodEncoding("Q", 4, 0)}
# lubridate keeps most of these values in attributes, so the vector alone would mislead.
_UNSUPPORTED_CLASSES = {"Period", "Interval"}


class _UnsupportedColumnError(Exception):
    """The column has no equivalent with one scalar in each row."""


@dataclass
class RColumnCollector:
    """Collects the columns of a data frame, flattened as by R's `write.csv`.

    A matrix or a nested data frame `x` gives the columns `x.a`, `x.b` and so on. A column that
    cannot be converted is skipped and named in `notes`.
    """

    row_count: int
    notes: list[str]
    columns: dict[str, pd.Series] = field(default_factory=dict)
    value_labels: dict[str, ValueLabels] = field(default_factory=dict)

    def add_frame(self, frame: RNode, prefix: str = "") -> None:
        """Add each column of `frame`."""
        names = frame.get_attribute_values("names")
        for index, node in enumerate(frame.get_elements()):
            name = prefix + (names[index] if names and names[index] else f"V{index + 1}")
            if "data.frame" in node.classes:
                self.add_frame(node, f"{name}.")
                continue
            try:
                self._add_vector(node, name)
            except _UnsupportedColumnError:
                r_type = "list" if node.type_name == "VEC" else node.type_name.lower()
                self.notes.append(
                    f"Skipped the column {format_value(name)} "
                    f"({next(iter(node.classes), r_type)}): it does not have one number, text or "
                    "date in each row."
                )

    def _add_vector(self, node: RNode, name: str) -> None:
        values = _convert_vector(node, name, self.notes)
        labels = _get_value_labels(node)
        if len(values) == self.row_count:
            self._add_column(name, values, labels)
            return
        shape = node.get_attribute_values("dim")
        if len(shape) != 2 or shape[0] != self.row_count or not shape[1]:
            raise _UnsupportedColumnError
        suffixes = []
        if "dimnames" in node.attributes:
            suffixes = node.attributes["dimnames"].get_elements()[1].get_values()
        for index, suffix in enumerate(suffixes or range(1, shape[1] + 1)):
            start = index * self.row_count  # R stores a matrix by column
            self._add_column(
                f"{name}.{suffix}", values.iloc[start : start + self.row_count], labels
            )

    def _add_column(self, name: str, values: pd.Series, labels: ValueLabels) -> None:
        unique_name = get_unused_name(name, self.columns)
        if unique_name != name:
            self.notes.append(
                f"Renamed a second column {format_value(name)} to {format_value(unique_name)}."
            )
        self.columns[unique_name] = values
        if labels:
            self.value_labels[unique_name] = labels


def get_unused_name(name: str, used_names: Container[str]) -> str:
    """Return `name`, or else the first of `name.1`, `name.2`, ... that is not in `used_names`."""
    candidates = chain([name], (f"{name}.{number}" for number in count(1)))
    return next(candidate for candidate in candidates if candidate not in used_names)


def _convert_vector(node: RNode, name: str, notes: list[str]) -> pd.Series:
    classes = set(node.classes)
    if "POSIXlt" in classes:
        return convert_times(_get_posixlt_seconds(node), TimestampEncoding(_R_EPOCH), name, notes)
    if node.type_name == "VEC":
        return _convert_list(node)
    if node.type_name not in _ATOMIC_TYPES or classes & _UNSUPPORTED_CLASSES:
        raise _UnsupportedColumnError
    if node.type_name == "STR":
        return _mask_user_missing(pd.Series(node.get_values(), dtype="str"), node)
    if "integer64" in classes:
        return _convert_integer64(node)

    numbers = node.get_numbers()
    if "factor" in classes:
        return _convert_factor(node)
    if "Date" in classes:
        return convert_times(numbers, DateEncoding(_R_EPOCH), name, notes)
    if "POSIXct" in classes:
        seconds = numbers + _get_utc_offsets(numbers, node, name, notes)
        return convert_times(seconds, TimestampEncoding(_R_EPOCH), name, notes)
    if classes & {"hms", "ITime"}:
        return convert_times(numbers, TimeOfDayEncoding(), name, notes)
    for class_name, time_encoding in _ZOO_ENCODINGS.items():
        if class_name in classes:
            return convert_times(
                np.rint(numbers * time_encoding.periods_per_year), time_encoding, name, notes
            )
    if "difftime" in classes:
        unit = "".join(node.get_attribute_values("units"))
        notes.append(f"Read the durations in {format_value(name)} as numbers of {unit}.")
    if node.type_name == "LGL":
        return pd.Series(numbers).astype("boolean")
    return _mask_user_missing(pd.Series(numbers), node)


def _convert_factor(node: RNode) -> pd.Series:
    """Convert to a categorical. A level may be NA, as after `addNA`, or repeated."""
    level_indices, categories = pd.factorize(pd.Index(node.get_attribute_values("levels")))
    codes = np.append(-1, level_indices)[np.nan_to_num(node.get_numbers()).astype(np.intp)]
    return pd.Series(pd.Categorical.from_codes(codes, categories, "ordered" in node.classes))


def _convert_integer64(node: RNode) -> pd.Series:
    """Reinterpret the doubles in which bit64 stores its integers. NA is the smallest integer."""
    integers = np.asarray(node.parsed.value).view(np.int64)
    is_missing = integers == np.iinfo(np.int64).min
    return pd.Series(pd.arrays.IntegerArray(integers, is_missing) if is_missing.any() else integers)


def _convert_list(node: RNode) -> pd.Series:
    """Convert a list column whose elements are all scalars of one type, or empty."""
    if set(node.classes) - {"AsIs", "list", "vctrs_list_of", "vctrs_vctr"}:
        raise _UnsupportedColumnError
    scalars: list[Any] = []
    for element in node.get_elements():
        values = element.get_values()
        if (
            element.classes
            or len(values) > 1
            or element.type_name not in (*_ATOMIC_TYPES, "NILVALUE")
        ):
            raise _UnsupportedColumnError
        scalars.append(values[0] if values else None)
    return pd.Series(scalars)


def _mask_user_missing(column: pd.Series, node: RNode) -> pd.Series:
    """Apply the missing codes that haven imports from SPSS."""
    if missing_codes := node.get_attribute_values("na_values"):
        column = column.mask(column.isin(missing_codes))
    if missing_range := node.get_attribute_values("na_range"):
        column = column.mask(column.between(*missing_range))
    return column


def _get_value_labels(node: RNode) -> ValueLabels:
    """Return haven's value labels, except those of tagged missing values such as .a."""
    if "labels" not in node.attributes or not {"haven_labelled", "labelled"} & set(node.classes):
        return {}
    codes = node.attributes["labels"]
    pairs = zip(codes.get_values(), codes.get_attribute_values("names"), strict=False)
    return {code: label for code, label in pairs if label and not pd.isna(code)}


def _get_posixlt_seconds(node: RNode) -> FloatArray:
    """Return the local time in seconds since 1970. R recycles the shorter components."""
    components = [element.get_numbers() for element in node.get_elements()[:6]]
    length = max(map(len, components))
    second, minute, hour, day, month, year = (np.resize(values, length) for values in components)
    months = np.nan_to_num((year - 70) * 12 + month).astype(np.int64)
    days = months.astype("M8[M]").astype("M8[D]").astype(np.int64) + day - 1
    seconds = days * SECONDS_PER_DAY + hour * 3600 + minute * 60 + second
    return np.where(np.isinf(second), second, seconds)


def _get_utc_offsets(seconds: FloatArray, node: RNode, name: str, notes: list[str]) -> FloatArray:
    """Return the UTC offsets in the column's time zone, or the local one if it has none."""
    margin = 2 * SECONDS_PER_DAY  # keeps the local time within the range of `datetime`
    clipped = np.clip(np.nan_to_num(seconds), MIN_SECONDS + margin, STOP_SECONDS - margin)
    indices, instants = pd.factorize(np.floor(clipped).astype(np.int64))
    zone_name = next(iter(node.get_attribute_values("tzone")), "")
    if not zone_name:
        return np.array([_get_local_offset(instant) for instant in instants.tolist()])[indices]
    try:
        zone = ZoneInfo(zone_name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        notes.append(
            f"Read {format_value(name)} in UTC: its time zone {format_value(zone_name)} is unknown."
        )
        return np.zeros(len(seconds))
    utc_times = pd.DatetimeIndex(instants.astype("M8[s]"), tz="UTC")
    local_seconds = utc_times.tz_convert(zone).tz_localize(None).to_numpy().astype(np.int64)
    return np.asarray(local_seconds - instants, np.float64)[indices]


def _get_local_offset(instant: int) -> float:
    try:
        return time.localtime(instant).tm_gmtoff
    except OSError, OverflowError:  # Windows has no local times before 1970
        return -time.timezone
