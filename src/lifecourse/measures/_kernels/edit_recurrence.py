"""The edit recurrence for measures whose costs depend on the position, not only on the states.

A measure supplies a function that returns the costs of one cell, and `build_edit_kernel` compiles
the recurrence around it:

    @inlined
    def compute_costs(x: EditPosition, y: EditPosition, neighbors: NeighborCosts, settings):
        return deletion_of_x, insertion_of_y, substitution

`x` is a position in the query and holds scalars; `y` and `neighbors` hold a vector of targets.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.simd import (
    Vector,
    allocate_workspace,
    get_lane_count,
    load,
    minimum,
    splat,
    store,
)
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.measures._base import DistanceBounds, PreparedMeasure, allocate_tile
from lifecourse.measures._kernels.simd_layout import (
    check_workspace_memory,
    fill_lanes,
    fill_profile,
    get_max_length,
)

type EditCosts = tuple[Vector, Vector, Vector]
_LEFT_PADDING = 2  # columns of padding, so that position 0 has a neighbour on its left


class EditPosition(NamedTuple):
    """A position in a sequence, counted from 1, with what the measure attached to it."""

    position: int
    length: Vector
    state: Vector
    indel: Vector
    weight: Vector


class NeighborCosts(NamedTuple):
    """Substitution costs of x and y and the states next to them, which repeat at the ends."""

    x_y: Vector
    x_before_y: Vector
    x_after_y: Vector
    before_x_y: Vector
    after_x_y: Vector
    before_x_before_y: Vector


class _EditRows(NamedTuple):
    codes: AnyArray
    lengths: IndexArray
    indels: FloatArray
    weights: FloatArray


def prepare_edit_recurrence(
    edit_kernel: Callable[..., None],
    codes: AnyArray,
    lengths: IndexArray,
    substitution: FloatArray,
    bounds: DistanceBounds,
    *,
    indels: FloatArray | None = None,
    weights: FloatArray | None = None,
    settings: tuple[float, float] = (0.0, 0.0),
    band: int | None = None,
) -> PreparedMeasure:
    """Prepare the comparison of rows of codes with a kernel from `build_edit_kernel`.

    `indels` and `weights` hold a number for each cell of `codes`. `band` limits the work to the
    cells within that many positions of the diagonal, beyond any difference in length.
    """
    max_length = max(1, int(lengths.max()))
    check_workspace_memory(len(substitution) + 5, max_length)
    positions = np.clip(
        np.arange(-_LEFT_PADDING, max_length + 1), 0, np.maximum(lengths - 1, 0)[:, None]
    )
    padded = np.take_along_axis(np.minimum(codes, len(substitution) - 1), positions, axis=1)
    extras = (
        np.zeros(positions.shape) if v is None else np.take_along_axis(v, positions, axis=1)
        for v in (indels, weights)
    )
    rows = _EditRows(padded, lengths, *extras)
    radius = max_length if band is None else min(band, max_length)

    def compute_tile(queries: slice, targets: slice) -> FloatArray:
        out = allocate_tile(queries, targets)
        column_count = padded.shape[1]
        profile = allocate_workspace(len(substitution), column_count)
        columns = allocate_workspace(5, column_count)
        edit_kernel(
            rows,
            queries.start,
            targets.start,
            substitution,
            settings,
            radius,
            profile,
            columns,
            out,
        )
        return out

    cell_count = max_length * min(max_length, 2 * radius + 1)
    return PreparedMeasure(compute_tile, get_lane_count(float), 2 + 0.2 * cell_count, bounds)


def build_edit_kernel(
    compute_costs: Callable[
        [EditPosition, EditPosition, NeighborCosts, tuple[float, float]], EditCosts
    ],
) -> Callable[..., None]:
    """Compile the recurrence cell = min(up + delete, left + insert, diagonal + substitute)."""

    def fill_edit_distances(
        rows: _EditRows,
        first_query: int,
        first_target: int,
        substitution: FloatArray,
        settings: tuple[float, float],
        radius: int,
        profile: FloatArray,
        columns: FloatArray,
        out: FloatArray,
    ) -> None:
        codes, lengths, indels, weights = rows
        _, stride, lane_count = profile.shape
        table = columns[0]
        states = columns[1]
        y_indels = columns[2]
        y_weights = columns[3]
        infinity = splat(table, np.inf)
        for group in range(0, out.shape[1], lane_count):
            target = first_target + group
            active_lanes = min(lane_count, out.shape[1] - group)
            column_count = get_max_length(lengths, target, active_lanes)
            min_length = lengths[target]
            fill_profile(
                profile, substitution, codes, target, active_lanes, column_count + _LEFT_PADDING + 1
            )
            fill_lanes(states, codes, target, active_lanes, column_count + _LEFT_PADDING)
            fill_lanes(y_indels, indels, target, active_lanes, column_count + _LEFT_PADDING)
            fill_lanes(y_weights, weights, target, active_lanes, column_count + _LEFT_PADDING)
            for lane in range(active_lanes):
                columns[4, 0, lane] = lengths[target + lane]
                min_length = min(min_length, lengths[target + lane])
            y_lengths = load(columns[4], 0)

            for q in range(out.shape[0]):
                query = first_query + q
                length = lengths[query]
                band = radius + max(abs(length - column_count), abs(length - min_length))
                for j in range(min(column_count, band) + 1):
                    store(table, j, infinity)
                for i in range(length + 1):
                    index = i + _LEFT_PADDING - 1
                    x = EditPosition(
                        i, length, codes[query, index], indels[query, index], weights[query, index]
                    )
                    previous_offset = codes[query, index - 1] * stride
                    current_offset = codes[query, index] * stride
                    next_offset = codes[query, index + 1] * stride
                    start = max(0, i - band)
                    stop = min(column_count, i + band)
                    if i + band <= column_count:
                        store(table, stop, infinity)
                    diagonal = load(table, start - 1) if start else infinity
                    left = infinity
                    if i == 0:
                        left = splat(table, 0)
                        start = 1
                        store(table, 0, left)
                    for j in range(start, stop + 1):
                        index = j + _LEFT_PADDING - 1
                        y = EditPosition(
                            j,
                            y_lengths,
                            load(states, index),
                            load(y_indels, index),
                            load(y_weights, index),
                        )
                        neighbors = NeighborCosts(
                            load(profile, current_offset + index),
                            load(profile, current_offset + index - 1),
                            load(profile, current_offset + index + 1),
                            load(profile, previous_offset + index),
                            load(profile, next_offset + index),
                            load(profile, previous_offset + index - 1),
                        )
                        delete, insert, substitute = compute_costs(x, y, neighbors, settings)
                        up = load(table, j)
                        left = minimum(minimum(up + delete, diagonal + substitute), left + insert)
                        diagonal = up
                        store(table, j, left)
                for lane in range(active_lanes):
                    out[q, group + lane] = table[lengths[target + lane], lane]

    return kernel(fill_edit_distances)
