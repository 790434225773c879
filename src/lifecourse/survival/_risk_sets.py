"""Sums over risk sets, in one pass over the rows and one over the event times."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse.survival._data.histories import Histories


@dataclass(frozen=True, eq=False)
class RiskSets:
    """The event times, and the contiguous range of them at which each row is at risk.

    Attributes
    ----------
    times, strata
        The event times and their strata, sorted by stratum and then by time.
    start_indices, stop_indices
        Row i is at risk at `times[start_indices[i]:stop_indices[i]]`.
    event_rows, event_time_indices
        The rows that end in an event, and the index in `times` of each of those events.
    """

    times: FloatArray
    strata: IndexArray
    start_indices: IndexArray
    stop_indices: IndexArray
    event_rows: IndexArray
    event_time_indices: IndexArray

    @classmethod
    def from_histories(cls, data: Histories, strata: IndexArray | None = None) -> Self:
        """Return the risk sets of `data`, separately for each code in `strata`."""
        time_count = len(data.unique_times)
        event_rows = np.flatnonzero(data.event)
        start_keys, stop_keys = data.start_indices, data.stop_indices
        if strata is not None:
            start_keys = start_keys + time_count * strata
            stop_keys = stop_keys + time_count * strata
        if stop_keys.max() < 8 * len(data):  # a lookup table is much faster than binary search
            is_event_key = np.zeros(stop_keys.max() + 1, bool)
            is_event_key[stop_keys[event_rows]] = True
            event_keys = np.flatnonzero(is_event_key)
            cumulative_counts = np.cumsum(is_event_key)
            start_indices = cumulative_counts[start_keys]
            stop_indices = cumulative_counts[stop_keys]
        else:
            event_keys = np.unique(stop_keys[event_rows])
            start_indices = event_keys.searchsorted(start_keys, "right")
            stop_indices = event_keys.searchsorted(stop_keys, "right")
        return cls(
            times=data.unique_times[event_keys % time_count],
            strata=event_keys // time_count,
            start_indices=start_indices,
            stop_indices=stop_indices,
            event_rows=event_rows,
            event_time_indices=stop_indices[event_rows] - 1,
        )

    def sum_at_risk(self, weights: FloatArray, values: FloatArray | None = None) -> FloatArray:
        """Return, for each event time, the weight at risk or the weighted sums of `values`."""
        columns = np.ones((len(weights), 1)) if values is None else values
        sums = np.empty((len(self.times) + 1, columns.shape[1]))
        increments = np.zeros((*sums.shape, 2))
        _sum_at_risk(
            self.start_indices,
            self.stop_indices,
            to_kernel_array(weights),
            to_kernel_array(columns),
            increments,
            sums,
        )
        return sums[:-1, 0] if values is None else sums[:-1]

    def sum_at_events(self, values: FloatArray) -> FloatArray:
        """Return, for each event time, the sum of `values`, which has a row for each event."""
        if values.ndim == 1:
            return np.asarray(np.bincount(self.event_time_indices, values, len(self.times)), float)
        return np.column_stack([self.sum_at_events(column) for column in values.T])

    def sum_while_at_risk(self, increments: FloatArray) -> FloatArray:
        """Return, for each row, the sum of `increments` over the event times of its risk period."""
        columns = to_kernel_array(increments[:, None] if increments.ndim == 1 else increments)
        sums = np.empty((len(self.start_indices), columns.shape[1]))
        prefix_sums = np.zeros((len(increments) + 1, columns.shape[1], 2))
        _sum_while_at_risk(self.start_indices, self.stop_indices, columns, prefix_sums, sums)
        return sums[:, 0] if increments.ndim == 1 else sums

    def compute_influence_variances(
        self, unit_codes: IndexArray, weights: FloatArray, increments: FloatArray, jumps: FloatArray
    ) -> FloatArray:
        """Return, for each event time, the sum of the units' squared influence on a cumulative sum.

        While a row is at risk, it lowers its unit's influence by its weight times each of the
        `increments`, and its event raises it by its `jumps`; both have a column for each sum.
        Between a unit's entries and exits its influence is therefore a − b G(t), where G is the
        cumulative sum of the increments, and running totals of a², ab and b² give the variance at
        every time in one pass.
        """
        rows = np.flatnonzero(self.start_indices < self.stop_indices)
        # A row enters before its first event time (even key), and exits at its last (odd key).
        keys = np.concatenate([2 * self.start_indices[rows], 2 * self.stop_indices[rows] - 1])
        order = np.argsort(keys)
        keys = keys[order]
        update_rows = np.tile(rows, 2)[order]
        update_units = unit_codes[update_rows]
        is_exit = keys % 2
        slope_updates = weights[update_rows] * (1 - 2 * is_exit)
        variances = np.empty(increments.shape)
        row_jumps = np.zeros(len(weights))
        for column in range(increments.shape[1]):
            cumulative = np.append(0, np.cumsum(increments[:, column]))
            row_jumps[self.event_rows] = jumps[:, column]
            intercept_updates = (
                slope_updates * cumulative[(keys + 1) // 2] + is_exit * row_jumps[update_rows]
            )
            unit_lines = np.zeros((unit_codes.max() + 1, 2))
            moments = np.zeros((len(increments), 3))
            _sum_moment_updates(
                keys // 2, update_units, intercept_updates, slope_updates, unit_lines, moments
            )
            aa, ab, bb = np.cumsum(moments, axis=0).T
            variances[:, column] = aa - cumulative[1:] * (2 * ab - cumulative[1:] * bb)
        return variances


def to_kernel_array(values: FloatArray) -> FloatArray:
    """Convert `values` to the one array type for which the kernels are compiled."""
    return np.require(values, np.float64, ["C", "W"])


@inlined
def _add_compensated(sums: FloatArray, index: int, column: int, value: float) -> None:
    """Add `value` to a sum that is stored with its rounding error.

    Rows enter and exit, so these sums subtract. Without compensation, one large risk that has
    exited would cancel the digits of the small ones that remain.
    """
    old = sums[index, column, 0]
    new = old + value
    added = new - old
    sums[index, column, 0] = new
    sums[index, column, 1] += (old - (new - added)) + (value - added)


@kernel
def _sum_at_risk(
    start_indices: IndexArray,
    stop_indices: IndexArray,
    weights: FloatArray,
    values: FloatArray,
    increments: FloatArray,
    sums: FloatArray,
) -> None:
    for row in range(len(start_indices)):
        if start_indices[row] < stop_indices[row]:
            for column in range(values.shape[1]):
                value = weights[row] * values[row, column]
                _add_compensated(increments, stop_indices[row] - 1, column, value)
                if start_indices[row]:
                    _add_compensated(increments, start_indices[row] - 1, column, -value)
    for index in range(len(sums) - 2, -1, -1):
        for column in range(values.shape[1]):
            _add_compensated(increments, index, column, increments[index + 1, column, 0])
            increments[index, column, 1] += increments[index + 1, column, 1]
            sums[index, column] = increments[index, column, 0] + increments[index, column, 1]


@kernel
def _sum_while_at_risk(
    start_indices: IndexArray,
    stop_indices: IndexArray,
    increments: FloatArray,
    prefix_sums: FloatArray,
    sums: FloatArray,
) -> None:
    for index in range(len(increments)):
        for column in range(increments.shape[1]):
            prefix_sums[index + 1, column, 0] = prefix_sums[index, column, 0]
            prefix_sums[index + 1, column, 1] = prefix_sums[index, column, 1]
            _add_compensated(prefix_sums, index + 1, column, increments[index, column])
    for row in range(len(start_indices)):
        start, stop = start_indices[row], stop_indices[row]
        for column in range(increments.shape[1]):
            value = prefix_sums[stop, column, 0] - prefix_sums[start, column, 0]
            error = prefix_sums[stop, column, 1] - prefix_sums[start, column, 1]
            sums[row, column] = value + error


@kernel
def _sum_moment_updates(
    time_indices: IndexArray,
    unit_codes: IndexArray,
    intercept_updates: FloatArray,
    slope_updates: FloatArray,
    unit_lines: FloatArray,
    moments: FloatArray,
) -> None:
    """Update each unit's (a, b), and add the changes in a², ab and b² to `moments` by time."""
    for update in range(len(time_indices)):
        unit = unit_codes[update]
        index = time_indices[update]
        a, b = unit_lines[unit, 0], unit_lines[unit, 1]
        new_a = a + intercept_updates[update]
        new_b = b + slope_updates[update]
        unit_lines[unit, 0] = new_a
        unit_lines[unit, 1] = new_b
        moments[index, 0] += new_a * new_a - a * a
        moments[index, 1] += new_a * new_b - a * b
        moments[index, 2] += new_b * new_b - b * b
