"""The optimal-matching recurrence, shared by every measure that aligns two rows of symbols.

The kernel maximises gain instead of minimising cost. Aligning a with b gains
indel(a) + indel(b) - substitution(a, b), so a cell is max(up, left, diagonal + gain), and the
distance is the cost of deleting both sequences entirely, minus the last cell. Padding has no gain,
so sequences of any lengths share a vector: each lane holds another target.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.runtime.simd import (
    allocate_workspace,
    get_lane_count,
    load,
    maximum,
    splat,
    store,
)
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.measures._base import DistanceBounds, PreparedMeasure, allocate_tile
from lifecourse.measures._kernels import run_length_alignment
from lifecourse.measures._kernels.bit_parallel_lcs import prepare_bit_parallel_lcs
from lifecourse.measures._kernels.run_length_alignment import GainTable
from lifecourse.measures._kernels.simd_layout import (
    check_workspace_memory,
    compute_shared_prefixes,
    fill_profile,
    get_max_length,
)

_ROWS_PER_PASS = 4  # as many as AVX2's sixteen registers can hold
_MAX_CHECKPOINTS = (
    32  # rows saved for resuming after a shared prefix; bounds memory on long sequences
)
_MAX_DENOMINATOR = 10_000
_MIN_RUN_LENGTH_POSITIONS = 100  # with fewer positions, run-length alignment is never faster


class _AlignmentRows(NamedTuple):
    """Sequences as the kernel reads them."""

    codes: AnyArray  # padded to a multiple of _ROWS_PER_PASS
    lengths: IndexArray
    shared_prefixes: IndexArray  # the length of the prefix shared with the row before
    deletion_costs: FloatArray  # the cost of deleting the entire row


def prepare_alignment(
    codes: AnyArray, lengths: IndexArray, substitution: FloatArray, indels: FloatArray
) -> PreparedMeasure:
    """Prepare optimal matching on the fastest kernel. The code `len(indels)` pads short rows."""
    max_length = max(1, int(lengths.max()))
    bounds = DistanceBounds.from_edit_costs(substitution.max(), indels.max())
    excess = _compute_excess_indel(substitution, indels, max_length)
    gains = _build_gain_table(substitution, indels - excess, max_length)
    never_substitutes = (substitution + 2 * np.diag(indels) >= 2 * indels[0]).all()
    if never_substitutes and not np.ptp(indels):
        prepared = prepare_bit_parallel_lcs(codes, lengths, len(indels), indels[0] - excess, bounds)
    else:
        prepared = _prepare_position_alignment(codes, lengths, gains, bounds)
    if (
        max_length >= _MIN_RUN_LENGTH_POSITIONS
        and run_length_alignment.estimate_pair_nanoseconds(codes, gains) < prepared.pair_nanoseconds
    ):
        prepared = run_length_alignment.prepare_run_length_alignment(codes, gains, prepared)
    if not excess:
        return prepared
    return prepared.map_tiles(
        lambda tile, queries, targets: (
            tile + excess * np.abs(lengths[queries, None] - lengths[targets])
        )
    )


def _prepare_position_alignment(
    codes: AnyArray, lengths: IndexArray, costs: GainTable, bounds: DistanceBounds
) -> PreparedMeasure:
    max_length = max(1, int(lengths.max()))
    gains, indels, step, denominator = costs
    deletion_costs = np.zeros(len(codes))
    for column in codes.T[:max_length]:  # in the kernel's order, so that equal rows give exactly 0
        deletion_costs += indels[column]
    padding = ((0, 0), (0, -max_length % _ROWS_PER_PASS))
    padded = np.pad(codes[:, :max_length], padding, constant_values=len(gains) - 1)
    rows = _AlignmentRows(padded, lengths, compute_shared_prefixes(padded), deletion_costs)
    check_workspace_memory(len(gains) + _MAX_CHECKPOINTS, max_length)

    def compute_tile(queries: slice, targets: slice) -> FloatArray:
        target_length = max(1, int(lengths[targets].max()))
        out = allocate_tile(queries, targets)
        profile = allocate_workspace(len(gains), target_length, dtype=gains.dtype)
        table = allocate_workspace(_MAX_CHECKPOINTS + 1, target_length, dtype=gains.dtype)
        _fill_alignment_distances(
            rows, queries.start, targets.start, gains, step, denominator, profile, table, out
        )
        return out

    lane_count = get_lane_count(gains.dtype)
    return PreparedMeasure(compute_tile, lane_count, 2 + 0.33 * max_length**2 / lane_count, bounds)


def _compute_excess_indel(substitution: FloatArray, indels: FloatArray, max_length: int) -> float:
    """Return the amount of a large indel cost that cannot change any alignment.

    In the gains, it would cause cancellation of the substitution costs' last digits.
    """
    sufficient_cost = max_length * (substitution.max() + np.ptp(indels))
    return max(0.0, math.floor(indels.min() - sufficient_cost - 1))


def _build_gain_table(substitution: FloatArray, indels: FloatArray, max_length: int) -> GainTable:
    """Return the gains in the narrowest dtype that holds them exactly."""
    denominator = _find_common_denominator(np.append(substitution, indels))
    if denominator:
        substitution = np.rint(substitution * denominator)
        indels = np.rint(indels * denominator)
    gains = np.pad(np.maximum(indels[:, None] + indels - substitution, 0), (0, 1))
    indels = np.append(indels, 0)
    if not denominator:
        return GainTable(gains, indels, 1.0, 1.0)
    step = int(np.gcd.reduce(gains.astype(np.int64), axis=None)) or 1
    dtype = np.min_scalar_type(int(gains.max()) // step * max_length)
    lane_type = dtype if dtype.itemsize < 8 else np.float64
    return GainTable((gains / step).astype(lane_type), indels, float(step), float(denominator))


def _find_common_denominator(costs: FloatArray) -> int | None:
    """Return the least common denominator of `costs`, or None. Costs are never rounded."""
    denominator = 1
    for cost in np.unique(costs).tolist():
        fraction = Fraction(cost).limit_denominator(_MAX_DENOMINATOR)
        denominator = math.lcm(denominator, fraction.denominator)
        if float(fraction) != cost or denominator > _MAX_DENOMINATOR or cost > 1e6:
            return None
    return denominator


@kernel
def _fill_alignment_distances(
    rows: _AlignmentRows,
    first_query: int,
    first_target: int,
    gains: AnyArray,
    step: float,
    denominator: float,
    profile: AnyArray,
    table: AnyArray,
    out: FloatArray,
) -> None:
    codes, lengths, shared_prefixes, deletion_costs = rows
    _, stride, lane_count = profile.shape
    # Row `checkpoint` of the table is the state after `checkpoint * spacing` passes.
    spacing = -(-codes.shape[1] // (_ROWS_PER_PASS * _MAX_CHECKPOINTS))
    for group in range(0, out.shape[1], lane_count):
        target = first_target + group
        active_lanes = min(lane_count, out.shape[1] - group)
        target_length = get_max_length(lengths, target, active_lanes)
        fill_profile(profile, gains, codes, target, active_lanes, target_length)
        for q in range(out.shape[0]):
            query = first_query + q
            pass_count = -(-lengths[query] // _ROWS_PER_PASS)
            checkpoint = (
                min(shared_prefixes[query] // _ROWS_PER_PASS, pass_count) // spacing if q else 0
            )
            remaining_passes = 0
            for pass_index in range(checkpoint * spacing, pass_count):
                source = checkpoint
                if remaining_passes == 0:
                    checkpoint = checkpoint + 1
                    remaining_passes = spacing
                remaining_passes -= 1
                i = pass_index * _ROWS_PER_PASS
                offsets = (
                    codes[query, i] * stride,
                    codes[query, i + 1] * stride,
                    codes[query, i + 2] * stride,
                    codes[query, i + 3] * stride,
                )
                _advance_rows(
                    table, source * stride, checkpoint * stride, profile, offsets, target_length
                )
            max_gains = table[checkpoint, target_length - 1]
            target_deletion_costs = deletion_costs[target:]
            row = out[q, group:]
            for lane in range(active_lanes):
                row[lane] = (
                    max(
                        deletion_costs[query]
                        + target_deletion_costs[lane]
                        - step * max_gains[lane],
                        0.0,
                    )
                    / denominator
                )


@inlined
def _advance_rows(
    table: AnyArray,
    source: int,
    destination: int,
    gains: AnyArray,
    offsets: tuple[int, int, int, int],
    target_length: int,
) -> None:
    """Advance the table by four rows; the three intermediate rows stay in registers."""
    above = first = second = third = fourth = splat(table, 0)
    for j in range(target_length):
        up = load(table, source + j)
        # The left neighbour comes last, which shortens the dependency chain between columns.
        new_first = maximum(maximum(above + load(gains, offsets[0] + j), up), first)
        new_second = maximum(maximum(first + load(gains, offsets[1] + j), new_first), second)
        new_third = maximum(maximum(second + load(gains, offsets[2] + j), new_second), third)
        fourth = maximum(maximum(third + load(gains, offsets[3] + j), new_third), fourth)
        above = up
        first = new_first
        second = new_second
        third = new_third
        store(table, destination + j, fourth)
