"""Find a tree's predictors in a table, and encode them as integer codes."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.formatting import format_value
from lifecourse._core.labels import factorize_sorted, to_python_scalar
from lifecourse._core.messages import Argument
from lifecourse._core.typing import AnyArray, BoolArray, IndexArray, Int32Array
from lifecourse._parsing.categories import normalize_categories
from lifecourse._parsing.dates import to_local_timestamps
from lifecourse._parsing.frames import find_column, match_columns
from lifecourse._sample.people import People
from lifecourse._stats.formula import Terms, split_column_names
from lifecourse._stats.variables import validate_not_numeric_text
from lifecourse.trees._splits import PredictorType, Split

MAX_CATEGORIES = 100


@dataclass(frozen=True, eq=False)
class Predictor:
    """A variable as indices into its sorted `levels`. A missing value has `missing_code`."""

    name: Hashable
    predictor_type: PredictorType
    levels: pd.Index
    codes: Int32Array
    labels: tuple[str, ...] = ()

    @classmethod
    def from_column(cls, name: Hashable, values: pd.Series) -> Self:
        """Encode `values`, whose dtype sets the type of the predictor."""
        if values.dtype.kind == "M":
            values = to_local_timestamps(values)
        codes, levels = factorize_sorted(values)
        predictor_type = _get_predictor_type(values)
        if predictor_type == "category" and len(levels) > MAX_CATEGORIES:
            raise LimitError(
                f"{format_value(name)} has {len(levels):,} categories; a tree takes "
                f"{MAX_CATEGORIES}.",
                hint="Merge some, or convert it to numbers.",
            )
        codes = np.where(codes < 0, len(levels), codes)
        return cls(name, predictor_type, levels, codes.astype(np.int32))

    @property
    def missing_code(self) -> int:
        """The code of a missing value, which follows the last level."""
        return len(self.levels)

    def take(self, rows: IndexArray) -> Self:
        """Return the predictor in `rows`, which may repeat."""
        return replace(self, codes=self.codes[rows])

    def build_split(
        self, left_codes: AnyArray, right_codes: AnyArray, *, is_left_larger: bool
    ) -> Split:
        """Return the rule that sends `left_codes` left and `right_codes` right."""
        missing_goes_left = None
        if self.missing_code in (left_codes.max(), right_codes.max()):
            missing_goes_left = bool(left_codes.max() == self.missing_code)
        left_codes = left_codes[left_codes < self.missing_code]
        right_codes = right_codes[right_codes < self.missing_code]
        header = (self.name, self.predictor_type, missing_goes_left, is_left_larger)

        if self.predictor_type in ("number", "date"):
            if not len(right_codes):
                return Split(*header)
            threshold = self.levels[left_codes.max()]
            if self.predictor_type == "number":
                threshold = _compute_midpoint(threshold, self.levels[right_codes.min()])
            return Split(*header, threshold=threshold)

        if self.predictor_type == "ordered":  # the order also assigns levels that the node lacks
            left_count = left_codes.max() + 1 if len(right_codes) else len(self.levels)
            left_codes, right_codes = np.split(np.arange(len(self.levels)), [left_count])
        categories = [to_python_scalar(level) for level in self.levels.tolist()]
        other_codes = sorted({*range(len(self.levels))} - {*left_codes, *right_codes})
        return Split(
            *header,
            left=tuple(categories[code] for code in np.sort(left_codes)),
            right=tuple(categories[code] for code in np.sort(right_codes)),
            other_levels=tuple(categories[code] for code in other_codes),
            labels=tuple(zip(categories, self.labels, strict=False)),
        )

    def get_left_mask(self, split: Split, rows: IndexArray) -> BoolArray:
        """Return `Split.get_left_mask` for `rows`, computed from the codes."""
        codes = self.codes.take(rows)
        if split.is_categorical:
            sides = split.find_sides(self.levels.tolist())
            return np.array([*sides, split.sends_missing_left], bool).take(codes)
        left_count = len(self.levels)
        if split.threshold is not None:
            left_count = int(self.levels.searchsorted(split.threshold, "right"))
        if split.sends_missing_left:
            return (codes < left_count) | (codes == self.missing_code)
        return codes < left_count


def encode_predictors(
    table: pd.DataFrame, predictors: Terms, people: People | None
) -> tuple[list[Predictor], list[str]]:
    """Return the `predictors` of `table`, and notes on labels that were merged or set missing.

    If `table` derives from `people`, naming a column that varies within a person is an error.
    """
    columns = table.columns.tolist()
    varying_columns = [] if people is None else list(people.varying_columns)
    names = _parse_names(predictors, [*columns, *varying_columns])
    if people is not None:
        unmatched_names = [name for name in names if not match_columns(columns, name)]
        people.validate_not_varying(unmatched_names, "predictors")
    names = [find_column(columns, name, "predictors") for name in names]
    encoded_predictors = []
    notes = []
    for name in dict.fromkeys(names):
        values, column_notes = normalize_categories(table[name])
        if getattr(table[name].dtype, "ordered", False):
            values = values.cat.as_ordered()
        validate_not_numeric_text(values)
        encoded_predictors.append(Predictor.from_column(name, values))
        notes += column_notes
    return encoded_predictors, notes


def _parse_names(predictors: Terms, columns: list[Hashable]) -> list[Hashable]:
    if isinstance(predictors, str):
        return split_column_names(predictors, columns)
    if not pd.api.types.is_list_like(predictors) or not len(predictors):
        raise InputError(
            t"{Argument('predictors', predictors)} must name covariates.",
            hint="Write it like 'sex + age' or ['sex', 'age'].",
        )
    return list(predictors)


def _get_predictor_type(values: pd.Series) -> PredictorType:
    if getattr(values.dtype, "ordered", False) or values.dtype.kind == "m":
        return "ordered"
    if values.dtype.kind in "iuf":
        return "number"
    return "date" if values.dtype.kind == "M" else "category"


def _compute_midpoint(lower: float, upper: float) -> float:
    """Return a threshold in [lower, upper), also if the two are adjacent floats or infinite."""
    midpoint = float(lower) / 2 + float(upper) / 2
    return midpoint if lower <= midpoint < upper else float(lower)
