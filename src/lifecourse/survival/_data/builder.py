"""Build histories whose rows are derived from people's sequences or events."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, warn
from lifecourse._core.formatting import format_people, format_value, format_values
from lifecourse._core.labels import to_list
from lifecourse._core.messages import Argument, join_messages
from lifecourse._core.typing import BoolArray, FloatArray, IndexArray
from lifecourse._parsing.durations import parse_durations
from lifecourse._sample.people import People
from lifecourse.survival._data.alignment import DERIVED_INDEX_NAME
from lifecourse.survival._data.from_table import read_histories
from lifecourse.survival._data.histories import Histories, make_unique_name


@dataclass(eq=False)
class HistoriesBuilder:
    """Records which people are excluded and why, and then builds the `Histories`."""

    people: People
    notes: list[str] = field(default_factory=list)
    observation_step: float | None = 1.0

    def __post_init__(self) -> None:
        self.keep_mask = np.ones(len(self.people), bool)
        self.excluded_count = 0

    def format_ids(self, person_mask: BoolArray) -> str:
        """Return the ids of the people in `person_mask`, for a message."""
        return f"id {format_values(self.people.ids[person_mask])}"

    def set_observation_times(self, times: FloatArray) -> None:
        """Record the times at which states were observed; no event is observable between them."""
        steps = np.unique(np.diff(times))
        self.observation_step = float(steps[0]) if len(steps) == 1 else None

    def parse_times(self, values: Any, parameter: str) -> FloatArray:
        """Return a time for each person, from a number, a covariate name or a Series by id."""
        if isinstance(values, int | float | np.number):
            values = np.full(len(self.people), values)
        return parse_durations(self.people.align(values, parameter), parameter, self.format_ids)

    def exclude(self, person_mask: Any, reason: str) -> bool:
        """Exclude the people in `person_mask`, and return whether any was not yet excluded."""
        person_mask = person_mask & self.keep_mask
        row_count = int(person_mask.sum())
        if row_count:
            subject = format_people(self.people.design.count_people(person_mask))
            self.notes.append(f"Left out {subject} {reason}: {self.format_ids(person_mask)}.")
            self.keep_mask = self.keep_mask & ~person_mask
            self.excluded_count += row_count
        return row_count > 0

    def exclude_simultaneous(self, person_mask: BoolArray) -> None:
        """Exclude people whose event is at their origin, and warn, since that biases estimates."""
        if self.exclude(person_mask, "whose event comes at the same time as their origin"):
            warn(
                t"{self.notes[-1]} Pass {Argument('inclusive', True)} to count that time as the "
                t"first period."
            )

    def build(
        self,
        person_indices: IndexArray,
        outcomes: Mapping[str, Any],
        extra_columns: Mapping[Hashable, Any],
    ) -> Histories:
        """Return a row for each of `person_indices`; `outcomes` has its start, stop and event."""
        if not len(person_indices):
            raise InputError(join_messages(" ", ["No person is ever at risk.", *self.notes]))
        people = self.people
        covariates = people.covariates
        if duplicates := [name for name in extra_columns if name in covariates.columns]:
            raise InputError(
                f"There is already a covariate {format_value(duplicates[0])}.",
                hint="Rename one of them.",
            )
        role_values = {"id": people.ids[person_indices], **outcomes}
        if people.design.is_weighted:
            role_values["weights"] = people.weights[person_indices]
            covariates = covariates.drop(columns=_find_weight_columns(people))
        default_names = {"id": str(people.ids.name), "weights": "weight"}
        other_names = pd.Index([*covariates.columns, *extra_columns])
        roles = {
            role: make_unique_name(default_names.get(role, role), other_names)
            for role in role_values
        }
        role_columns = {roles[role]: _to_integers(values) for role, values in role_values.items()}
        frames = [
            pd.DataFrame(role_columns),
            pd.DataFrame(extra_columns),
            covariates.iloc[person_indices].reset_index(drop=True),
        ]
        table = pd.concat(frames, axis=1)
        table.attrs = {}
        table.index = table.index.rename(DERIVED_INDEX_NAME)
        data = read_histories(table, frequency_weights=people.design.has_frequency_weights, **roles)
        return replace(
            data,
            notes=(*self.notes, *data.notes),
            left_out=data.left_out + self.excluded_count,
            source_people=people,
            observation_step=self.observation_step,
        )


def _find_weight_columns(people: People) -> list[Hashable]:
    """Return the covariates named "weight" or "weights" that duplicate the weights."""
    return [
        name
        for name, values in people.covariates.items()
        if name in ("weight", "weights")
        and values.dtype.kind in "iuf"
        and np.array_equal(values.astype(float), people.weights)
    ]


def _to_integers(values: Any) -> Any:
    """Convert an array to int64 if that is exact, and return anything else unchanged."""
    is_in_range = isinstance(values, np.ndarray) and np.abs(values).max() < 2**53
    return values.astype(np.int64) if is_in_range and not (values % 1).any() else values


def to_name_list(values: Any) -> list[Any]:
    """Return None, one name or several names as a list."""
    return [] if values is None else to_list(values)
