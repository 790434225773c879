"""The rule that sends a predictor's values to the left or the right child of a node."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.labels import format_label
from lifecourse._core.typing import BoolArray, IndexArray
from lifecourse._parsing.categories import normalize_categories
from lifecourse._parsing.dates import to_local_timestamps
from lifecourse._parsing.frames import find_column
from lifecourse._parsing.label_matching import LabelMatcher

type PredictorType = Literal["number", "date", "ordered", "category"]

_MAX_LISTED_LEVELS = 3  # more ordered levels than this are formatted as a range


@dataclass(frozen=True)
class Split:
    """A rule that sends each value of `variable` left or right.

    Attributes
    ----------
    missing_goes_left
        The side of missing values, or None if the node had none.
    is_left_larger
        Which side has more weight. It receives every value that the node did not have.
    threshold
        The largest number or date that goes left. If it is None, all observed values go left.
    left, right, other_levels
        The categories on each side, and those that occur only in other nodes.
    labels
        The display label of each category that has one.
    """

    variable: Hashable
    predictor_type: PredictorType
    missing_goes_left: bool | None
    is_left_larger: bool
    threshold: Any = None
    left: tuple[Any, ...] = ()
    right: tuple[Any, ...] = ()
    other_levels: tuple[Any, ...] = ()
    labels: tuple[tuple[Any, str], ...] = ()

    @property
    def is_categorical(self) -> bool:
        """Whether the rule lists categories, ordered or not, instead of a threshold."""
        return self.predictor_type in ("ordered", "category")

    @property
    def sends_missing_left(self) -> bool:
        """Whether a missing value goes left, also if the node had none."""
        return self.is_left_larger if self.missing_goes_left is None else self.missing_goes_left

    def get_left_mask(self, values: pd.Series) -> BoolArray:
        """Return which of `values` go left."""
        if self.is_categorical:
            return self._get_category_mask(values)
        is_missing = values.isna().to_numpy()
        if self.predictor_type == "date":
            parsed_values = to_local_timestamps(values)
        else:
            parsed_values = pd.to_numeric(values, errors="coerce").astype(float)
        invalid_rows = np.flatnonzero(parsed_values.isna() & ~is_missing)
        if len(invalid_rows):
            raise InputError(
                f"{format_value(self.variable)} must be a {self.predictor_type}, but is "
                f"{format_value(values.iloc[invalid_rows[0]])}."
            )
        if self.threshold is None:
            return ~is_missing
        return np.where(is_missing, self.sends_missing_left, parsed_values <= self.threshold)

    def _get_category_mask(self, values: pd.Series) -> BoolArray:
        codes, categories = pd.factorize(values)
        sides = self.find_sides(categories)
        if sides and all(side is None for side in sides):
            raise InputError(
                f"{format_value(self.variable)} holds {format_values(categories)}, but the tree "
                f"knows only {format_values([*self.left, *self.right, *self.other_levels])}.",
                hint="Recode it to match.",
            )
        goes_left = [self.is_left_larger if side is None else side for side in sides]
        return np.array([*goes_left, self.sends_missing_left])[codes]

    def find_sides(self, categories: Iterable[Any]) -> list[bool | None]:
        """Return whether each category goes left, or None if `LabelMatcher` finds no one side."""
        matcher = LabelMatcher([*self.left, *self.right, *self.other_levels])
        goes_left = [True] * len(self.left) + [False] * len(self.right)
        goes_left += [self.is_left_larger] * len(self.other_levels)

        def find_side(category: Any) -> bool | None:
            sides = {goes_left[index] for index in matcher.find_matches(category)}
            return sides.pop() if len(sides) == 1 else None

        return [find_side(category) for category in categories]

    def format_condition(self, *, is_left: bool) -> str:
        """Return the condition of one side, such as "age > 30 or blank"."""
        condition = self._format_observed_condition(is_left)
        if self.missing_goes_left == is_left:
            condition = f"{condition} or blank" if condition else "is blank"
        return f"{self.variable} {condition}"

    def _format_observed_condition(self, is_left: bool) -> str:
        """Return the condition on observed values, or "" if the side has only missing ones."""
        if self.is_categorical:
            label_by_category = dict(self.labels)
            categories = self.left if is_left else self.right
            labels = [label_by_category.get(value, format_label(value)) for value in categories]
            if self.predictor_type == "ordered" and len(labels) > _MAX_LISTED_LEVELS:
                return f"is {labels[0]} to {labels[-1]}"
            return f"is {' or '.join(labels)}" if labels else ""
        if self.threshold is None:
            return "is known" if is_left else ""
        if self.predictor_type == "number":
            threshold = f"{self.threshold:.10g}"
        else:
            threshold = str(self.threshold).removesuffix(" 00:00:00")
        return f"{'≤' if is_left else '>'} {threshold}"


class SplitEvaluator:
    """Applies splits to a new table. Each column is parsed once, and each split evaluated once."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table
        self._columns: dict[Hashable, pd.Series] = {}
        self._left_masks: dict[Split, BoolArray] = {}

    def get_left_mask(self, split: Split, rows: IndexArray) -> BoolArray:
        """Return which of the table's `rows` go left."""
        if split.variable not in self._columns:
            name = find_column(self._table.columns.tolist(), split.variable, "The tree")
            self._columns[split.variable] = normalize_categories(self._table[name])[0]
        if split not in self._left_masks:
            self._left_masks[split] = split.get_left_mask(self._columns[split.variable])
        return self._left_masks[split][rows]
