"""Exact optimal matching on run-length encoded rows, in a time independent of spell durations.

For a spell of each sequence, the table of `alignment` has a block with a constant gain, so the
block's bottom and right edges follow from its top and left ones. An edge is a non-decreasing
piecewise linear function with few corners, and only the corners are stored.

The optimal path to a point of the bottom edge starts on the left or the top edge. Optimal paths do
not cross, so in order from the bottom left to the top right, a start that dominates the earlier
ones at some point does so at all later points. The new edge is therefore built on a stack.
"""

from typing import NamedTuple

import numpy as np

from lifecourse._core.ragged import build_offsets
from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.data.run_length import RunLengths
from lifecourse.measures._base import PreparedMeasure, allocate_tile

_CORNERS_PER_SPELL = 64  # an edge has about three
_X, _Y, _SLOPE = range(3)  # a corner's position along its edge, its gain, and the slope after it
_RELATIVE_TOLERANCE = 1e-14  # relative to the largest gain of a path


class _SpellRows(NamedTuple):
    """The spells of row i are those from `offsets[i]` up to `offsets[i + 1]`."""

    offsets: IndexArray
    states: IndexArray
    durations: FloatArray


class _BlockEdge(NamedTuple):
    """A range of rows in the table of corners. The function is constant after the last."""

    first: int
    last: int


class GainTable(NamedTuple):
    """Costs as gains: a distance is (both deletions - step * gain) / denominator."""

    table: AnyArray
    indels: FloatArray
    step: float
    denominator: float


def estimate_pair_nanoseconds(codes: AnyArray, gains: GainTable) -> float:
    """Estimate the time for one pair. Few distinct gains give few corners."""
    mean_spell_count = 1 + np.count_nonzero(codes[:, 1:] != codes[:, :-1]) / len(codes)
    return float(20 * np.clip(len(np.unique(gains.table)) - 1, 1, 3) * mean_spell_count**2)


def prepare_run_length_alignment(
    codes: AnyArray, gains: GainTable, fallback: PreparedMeasure
) -> PreparedMeasure:
    """Prepare the distances of `fallback`, which computes any tile whose corners overflow."""
    runs = RunLengths.from_codes(codes, len(gains.table) - 1)
    offsets = build_offsets(runs.spell_counts)
    spells = _SpellRows(offsets, runs.states.astype(np.intp), runs.durations.astype(float))
    deletion_costs = runs.sum_by_row(gains.indels[runs.states] * runs.durations)
    # With gains of about 1, one tolerance serves both for positions and for gains.
    unit = 2.0 ** np.frexp(float(gains.table.max()))[1]
    table = gains.table / unit
    tolerance = _RELATIVE_TOLERANCE * codes.shape[1]
    max_spell_count = int(runs.spell_counts.max())

    def compute_tile(queries: slice, targets: slice) -> FloatArray:
        max_gain = allocate_tile(queries, targets)
        ends = np.empty(max_spell_count, np.intp)
        corners = np.empty((4 * (_CORNERS_PER_SPELL + 1) * (max_spell_count + 1), 3))
        _fill_gains(spells, queries.start, targets.start, table, tolerance, corners, ends, max_gain)
        if np.isnan(max_gain).any():
            return fallback.compute_tile(queries, targets)
        max_gain = unit * max_gain if gains.table.dtype.kind == "f" else np.rint(unit * max_gain)
        total_deletion = deletion_costs[queries, None] + deletion_costs[targets]
        cost = total_deletion - gains.step * max_gain
        return np.asarray(
            np.where(cost > 10 * _RELATIVE_TOLERANCE * total_deletion, cost, 0) / gains.denominator
        )

    return PreparedMeasure(
        compute_tile, 8, estimate_pair_nanoseconds(codes, gains), fallback.bounds
    )


@kernel
def _fill_gains(
    spells: _SpellRows,
    first_query: int,
    first_target: int,
    gains: FloatArray,
    tolerance: float,
    corners: FloatArray,
    ends: IndexArray,
    out: FloatArray,
) -> None:
    for q in range(out.shape[0]):
        for t in range(out.shape[1]):
            out[q, t] = _compute_gain(
                spells, first_query + q, first_target + t, gains, tolerance, corners, ends
            )


@inlined
def _compute_gain(
    spells: _SpellRows,
    query: int,
    target: int,
    gains: FloatArray,
    tolerance: float,
    corners: FloatArray,
    ends: IndexArray,
) -> float:
    """Return the table's last cell, or NaN if `corners` overflows.

    Rows of top edges alternate between two quarters of `corners`, and left edges use the other two.
    """
    offsets, states, durations = spells
    quarter = len(corners) // 4
    column_count = offsets[target + 1] - offsets[target]
    for column in range(column_count):
        ends[column] = _write_corner(corners, column, 0.0, 0.0)
    above = 0
    max_gain = 0.0
    for row in range(offsets[query], offsets[query + 1]):
        below = quarter - above
        left = _BlockEdge(2 * quarter, _write_corner(corners, 2 * quarter, 0.0, 0.0))
        read = above
        write = below
        for column in range(column_count):
            spell = offsets[target] + column
            top = _BlockEdge(read, ends[column])
            gain = gains[states[row], states[spell]]
            max_corner_count = 4 * (top.last - top.first + left.last - left.first + 3)
            if write + max_corner_count > below + quarter:
                return np.nan
            block_height = durations[row]
            block_width = durations[spell]
            side = 5 * quarter - left.first
            ends[column] = _build_opposite_edge(
                corners, top, left, block_width, block_height, gain, tolerance, write
            )
            left = _BlockEdge(
                side,
                _build_opposite_edge(
                    corners, left, top, block_height, block_width, gain, tolerance, side
                ),
            )
            read = top.last + 1
            write = ends[column] + 1
        above = below
        max_gain = corners[left.last, _Y]
    return max_gain


@inlined
def _build_opposite_edge(
    corners: FloatArray,
    top: _BlockEdge,
    left: _BlockEdge,
    block_width: float,
    block_height: float,
    gain: float,
    tolerance: float,
    first: int,
) -> int:
    """Write the edge opposite `top` from row `first` of the corners on, and return its last row."""
    edge = _BlockEdge(first, _write_corner(corners, first, 0.0, corners[left.last, _Y]))
    # From the left edge, paths run down the diagonal and then along the bottom.
    start = 0.0
    for k in range(left.last, left.first - 1, -1):
        stop = block_height - corners[k, _X]
        slope = gain - corners[k, _SLOPE]
        if slope > 0 and start < block_width:
            stop_gain = corners[k, _Y] + gain * stop
            edge = _merge_segment(
                corners, edge, start, stop, stop_gain, slope, block_width, tolerance
            )
        start = stop
    # From the top, paths are vertical where it is steeper than the gain, and else diagonal.
    is_steep = True
    for k in range(top.first, top.last + 1):
        x = corners[k, _X]
        y = corners[k, _Y]
        slope = corners[k, _SLOPE]
        stop, stop_gain = (corners[k + 1, _X], corners[k + 1, _Y]) if k < top.last else (x, y)
        if slope > gain:
            edge = _merge_segment(corners, edge, x, stop, stop_gain, slope, block_width, tolerance)
        elif gain > 0:
            diagonal_gain = gain * block_height
            if is_steep:
                edge = _merge_segment(
                    corners,
                    edge,
                    x,
                    x + block_height,
                    y + diagonal_gain,
                    gain,
                    block_width,
                    tolerance,
                )
            if slope > 0 and x + block_height < block_width:
                edge = _merge_segment(
                    corners,
                    edge,
                    x + block_height,
                    stop + block_height,
                    stop_gain + diagonal_gain,
                    slope,
                    block_width,
                    tolerance,
                )
        is_steep = slope > gain
    return edge.last


@inlined
def _merge_segment(
    corners: FloatArray,
    edge: _BlockEdge,
    start: float,
    stop: float,
    stop_gain: float,
    slope: float,
    block_width: float,
    tolerance: float,
) -> _BlockEdge:
    """If a segment from `start` is above the edge at `stop`, follow it from the crossing."""
    if stop > block_width:
        stop, stop_gain = block_width, stop_gain - slope * (stop - block_width)
    k = edge.last
    while k > edge.first and corners[k, _X] > stop:
        k -= 1
    if stop_gain <= corners[k, _Y] + corners[k, _SLOPE] * (stop - corners[k, _X]) + tolerance:
        return edge
    difference = corners[k, _Y] - (stop_gain - slope * (stop - corners[k, _X]))
    while difference < -tolerance and corners[k, _X] > start:
        k -= 1
        difference = corners[k, _Y] - (stop_gain - slope * (stop - corners[k, _X]))
    x = corners[k, _X]
    y = corners[k, _Y]
    edge_slope = corners[k, _SLOPE]
    crossing = min(
        max(difference / (slope - edge_slope) if difference > tolerance else 0.0, start - x),
        stop - x,
    )
    if crossing > tolerance and edge_slope != slope:
        k = _write_corner(corners, k + 1, x + crossing, y + edge_slope * crossing)
    elif k > edge.first and corners[k - 1, _SLOPE] == slope:
        k -= 1
    corners[k, _SLOPE] = slope
    return _BlockEdge(edge.first, _write_corner(corners, k + 1, stop, stop_gain))


@inlined
def _write_corner(corners: FloatArray, k: int, x: float, y: float) -> int:
    corners[k, _X] = x
    corners[k, _Y] = y
    corners[k, _SLOPE] = 0.0
    return k
