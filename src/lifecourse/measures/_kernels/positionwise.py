"""The sum of substitution costs over the positions of two rows of equal length."""

import numpy as np

from lifecourse._core.ragged import build_offsets
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.simd import allocate_workspace, get_lane_count, load, splat, store
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.data.run_length import RunLengths
from lifecourse.measures._base import DistanceBounds, PreparedMeasure, allocate_tile
from lifecourse.measures._kernels.simd_layout import check_workspace_memory


def prepare_positionwise_sum(
    codes: AnyArray, lengths: IndexArray, tables: FloatArray
) -> PreparedMeasure:
    """Sum `tables[t, x[t], y[t]]` over the positions of equally long rows.

    A single table serves every position. Running totals for each state let a query be summed a
    spell at a time.
    """
    length = int(lengths.max())
    symbol_count = tables.shape[1]
    check_workspace_memory(symbol_count, length + 1)
    runs = RunLengths.from_codes(codes[:, : max(1, length)], symbol_count)
    starts = runs.states.astype(np.intp) * (length + 1) + runs.starts
    stops = starts + runs.durations
    spell_offsets = build_offsets(runs.spell_counts)
    max_cost = float(tables.max(axis=(1, 2)).mean())
    is_integer = not (tables % 1).any() and tables.max() * length < 2**16
    tables = tables.astype(np.uint16 if is_integer else np.float64)

    def compute_tile(queries: slice, targets: slice) -> FloatArray:
        out = allocate_tile(queries, targets)
        totals = allocate_workspace(symbol_count + 1, length + 1, dtype=tables.dtype)
        _sum_by_spell(
            codes[targets], tables, starts, stops, spell_offsets[queries.start :], totals, out
        )
        return out

    lane_count = get_lane_count(tables.dtype)
    bounds = DistanceBounds(max_cost, max_cost, max_cost, (max_cost, max_cost))
    return PreparedMeasure(
        compute_tile, lane_count, 1 + len(starts) / len(codes) / lane_count, bounds
    )


@kernel
def _sum_by_spell(
    targets: AnyArray,
    tables: AnyArray,
    starts: IndexArray,
    stops: IndexArray,
    spell_offsets: IndexArray,
    totals: AnyArray,
    out: FloatArray,
) -> None:
    symbol_count = tables.shape[1]
    _, stride, lane_count = totals.shape
    for group in range(0, out.shape[1], lane_count):
        active_lanes = min(lane_count, out.shape[1] - group)
        for t in range(stride - 1):
            table = tables[min(t, len(tables) - 1)]
            for lane in range(active_lanes):
                costs = table[targets[group + lane, t]]
                for symbol in range(symbol_count):
                    totals[symbol, t + 1, lane] = totals[symbol, t, lane] + costs[symbol]
        for q in range(out.shape[0]):
            total = splat(totals, 0)
            for spell in range(spell_offsets[q], spell_offsets[q + 1]):
                index = np.uintp(spell)
                total = total + (load(totals, stops[index]) - load(totals, starts[index]))
            store(totals, symbol_count * stride, total)
            sums = totals[symbol_count, 0]
            distances = out[q, group:]
            for lane in range(active_lanes):
                distances[lane] = sums[lane]
