"""Distances between the proportions of time that two sequences spend in each state."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import to_proportions
from lifecourse._core.public_api import validate_annotated
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.simd import allocate_workspace, get_lane_count, load, splat, store
from lifecourse._core.typing import AnyArray, FloatArray
from lifecourse._core.validation import validate_choice, validate_count, validate_number
from lifecourse.costs._matrix import reindex_by_code
from lifecourse.data.counts import count_states_by_position, count_states_by_row
from lifecourse.data.sequences import Sequences
from lifecourse.measures._base import Batch, Measure, PreparedMeasure, allocate_tile
from lifecourse.measures._kernels.positionwise import prepare_positionwise_sum
from lifecourse.measures._kernels.simd_layout import fill_lanes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Euclidean(Measure):
    """The Euclidean distance between the proportions of time in each state, within windows.

    In R: `seqdist(method="EUCLID")`.

    Parameters
    ----------
    step
        The length of the windows. 1 is sensitive to timing alone, and the whole length to
        durations alone.
    overlap
        Whether to add windows that are shifted by half a step, cut at the ends as in TraMineR.
    windows
        Explicit windows instead, as (first, last) positions counted from 1; TraMineR's `breaks`.
    scaled
        Whether to divide so that the largest possible distance is 1; TraMineR's `norm="auto"`.

    References
    ----------
    Studer, M. and Ritschard, G. (2016). What matters in differences between life trajectories: a
    comparative review of sequence dissimilarity measures. Journal of the Royal Statistical
    Society, Series A.
    """

    step: int = 1
    overlap: bool = False
    windows: Sequence[tuple[int, int]] | None = None
    scaled: bool = False

    title = "the Euclidean distance between state distributions"
    default_normalization = None

    def __post_init__(self) -> None:
        validate_annotated(vars(self), Euclidean)
        self._set_fields(step=validate_count("step", self.step))
        if self.overlap and self.step % 2:
            raise InputError(
                t"{Argument('overlap', True)} needs an even step, "
                t"not {Argument('step', self.step)}."
            )
        if self.windows is not None:
            if np.shape(self.windows)[1:] != (2,):
                raise InputError(
                    "windows must list (first, last) pairs, such as [(1, 12), (13, 24)]."
                )
            windows = [
                (validate_count("windows", a), validate_count("windows", b, minimum=a))
                for a, b in self.windows
            ]
            self._set_fields(windows=tuple(windows))

    def fitted(self, seqs: Sequences) -> Self:
        """Check that the windows lie within the data."""
        length = len(seqs.times)
        if self.windows is not None and (last := max(b for _, b in self.windows)) > length:
            raise InputError(f"windows reaches position {last}, but there are only {length}.")
        return self

    def comparison(self, batch: Batch) -> PreparedMeasure:
        """Compare the proportions in each window."""
        windows = self._get_window_slices(batch.codes.shape[1])
        state_count = batch.alphabet.missing_code + 1
        weights = self._get_state_weights(batch, len(windows))
        if self.scaled:  # the most distant sequences are in the two states of highest weight
            max_squared_distances = np.sort(weights, axis=1)[:, -2:].sum(axis=1, keepdims=True)
            weights = weights / (
                np.where(max_squared_distances > 0, max_squared_distances, 1) * len(windows)
            )
        if self.step == 1 and self.windows is None and state_count <= 64:
            padded = np.pad(weights, ((0, 0), (0, 1)))  # an ended sequence is in no state
            tables = (padded[:, :, None] + padded[:, None, :]) * (1 - np.eye(state_count + 1))
            squared = prepare_positionwise_sum(batch.codes, np.array([len(windows)]), tables)
        else:
            squared = _prepare_squared_differences(batch.codes, windows, weights)
        return squared.map_tiles(lambda tile, *_: np.sqrt(tile, out=tile))

    def _get_state_weights(self, batch: Batch, window_count: int) -> FloatArray:
        return np.ones((window_count, batch.alphabet.missing_code + 1))

    def _get_window_slices(self, length: int) -> list[slice]:
        if self.windows is not None:
            return [slice(first - 1, last) for first, last in self.windows]
        starts = range(0, length, self.step)
        half = self.step // 2
        windows = [slice(start, start + self.step) for start in starts]
        if self.overlap:
            windows.append(slice(0, half + 1))
            windows += [
                slice(min(start + half, length - 1), start + half + self.step) for start in starts
            ]
        return windows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ChiSquare(Euclidean):
    """As `Euclidean`, with each squared difference divided by the state's proportion in the data.

    Rare states thus have more weight. A state that does not occur in a window adds nothing there.
    In R: `seqdist(method="CHI2")`.

    Parameters
    ----------
    step, overlap, windows, scaled
        As in `Euclidean`.
    reference
        The proportions to divide by: those in each "window", those "overall" (the mean over
        people), or a mapping by state; TraMineR's `global.pdotj`.

    References
    ----------
    Studer, M. and Ritschard, G. (2016). What matters in differences between life trajectories: a
    comparative review of sequence dissimilarity measures. Journal of the Royal Statistical
    Society, Series A.
    """

    reference: Literal["window", "overall"] | pd.Series | pd.DataFrame | dict[Any, float] = "window"

    title = "the chi-square distance between state distributions"

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.reference, dict | pd.Series):
            proportions = {
                s: validate_number(f"reference[{format_value(s)}]", p, positive=True)
                for s, p in self.reference.items()
            }
            self._set_fields(reference=pd.Series(proportions))
        elif not isinstance(self.reference, pd.DataFrame):
            validate_choice("reference", self.reference, ("window", "overall"))

    def fitted(self, seqs: Sequences) -> Self:
        """Estimate the reference proportions from the data, unless they are provided."""
        super().fitted(seqs)
        distinct = seqs.distinct
        states = seqs.alphabet.to_index(missing=True)
        if isinstance(self.reference, pd.Series):
            proportions = reindex_by_code(self.reference.to_frame().T, seqs.alphabet, rows=False)
            if len(
                missing_indices := np.flatnonzero(
                    proportions[0, : len(states) - (not seqs.has_missing)] == 0
                )
            ):
                raise InputError(
                    f"reference has no share for {format_values(states[missing_indices])}.",
                    hint="Add one.",
                )
            totals = proportions
        elif isinstance(self.reference, pd.DataFrame):
            return self
        elif self.reference == "overall":
            person_proportions = to_proportions(count_states_by_row(distinct.codes, len(states)))
            totals = (distinct.weights[:, None] * person_proportions).sum(axis=0, keepdims=True)
        else:
            counts = count_states_by_position(distinct.codes, distinct.weights, len(states))
            totals = np.array(
                [counts[window].sum(axis=0) for window in self._get_window_slices(len(counts))]
            )
        return replace(self, reference=pd.DataFrame(to_proportions(totals), columns=states))

    def _get_state_weights(self, batch: Batch, window_count: int) -> FloatArray:
        assert isinstance(self.reference, pd.DataFrame)
        table = reindex_by_code(self.reference, batch.alphabet, rows=False)
        if len(table) not in (1, window_count):
            raise InputError(
                f"The measure was fitted to {len(table)} windows, but these sequences have "
                f"{window_count}.",
                hint="Cut them to the same times.",
            )
        inverse = np.divide(1, table, out=np.zeros_like(table), where=table > 0)
        return np.broadcast_to(inverse, (window_count, table.shape[1]))


def _prepare_squared_differences(
    codes: AnyArray, windows: list[slice], weights: FloatArray
) -> PreparedMeasure:
    check_memory(
        16.0 * len(codes) * weights.size,
        job="Storing the proportions",
        hint=t"Raise {Argument('step')}.",
    )
    window_proportions = [
        to_proportions(count_states_by_row(codes[:, window], weights.shape[1]))
        for window in windows
    ]
    points = np.hstack(window_proportions) * np.sqrt(weights).ravel()
    points = np.ascontiguousarray(points[:, points.any(axis=0)])

    def compute_tile(queries: slice, targets: slice) -> FloatArray:
        out = allocate_tile(queries, targets)
        _sum_squares(
            points[queries], points[targets], allocate_workspace(2, points.shape[1] + 1), out
        )
        return out

    return PreparedMeasure(compute_tile, 2 * get_lane_count(float), 3 + 0.05 * points.shape[1])


@kernel
def _sum_squares(
    queries: FloatArray, targets: FloatArray, columns: FloatArray, out: FloatArray
) -> None:
    """Process two vectors of targets at a time, to hide the latency of each addition."""
    column_count = queries.shape[1]
    lane_count = columns.shape[2]
    for group in range(0, out.shape[1], 2 * lane_count):
        active_lanes = min(2 * lane_count, out.shape[1] - group)
        fill_lanes(columns[0], targets, group, min(active_lanes, lane_count), column_count)
        fill_lanes(columns[1], targets, group + lane_count, active_lanes - lane_count, column_count)
        for q in range(len(queries)):
            low = high = splat(columns, 0)
            for j in range(column_count):
                a = load(columns, j) - queries[q, j]
                b = load(columns, column_count + 1 + j) - queries[q, j]
                low = low + a * a
                high = high + b * b
            store(columns, column_count, low)
            store(columns, 2 * column_count + 1, high)
            for lane in range(active_lanes):
                half = int(lane >= lane_count)
                out[q, group + lane] = columns[half, column_count, lane - half * lane_count]
