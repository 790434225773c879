"""The inner product of two sequences' subsequence vectors, and the distances derived from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lifecourse._core.errors import LimitError
from lifecourse._core.formatting import format_value
from lifecourse._core.messages import Argument
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.runtime.simd import (
    allocate_workspace,
    get_lane_count,
    load,
    minimum,
    splat,
    store,
)
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.measures._base import Batch, PreparedMeasure, allocate_tile
from lifecourse.measures._kernels.simd_layout import (
    check_workspace_memory,
    fill_lanes,
    fill_profile,
    get_max_length,
)

# Counts grow as 4 ** length. Starting from a tiny power of two doubles their range at no cost in
# precision, which is as far as their square root, the distance, can be held at all.
_COUNT_SCALE_ROOT = 2.0**-480
_COUNT_SCALE = _COUNT_SCALE_ROOT**2
COUNT, SHARED_TIME, DURATIONS = range(3)


class SubsequenceRows(NamedTuple):
    """The padded positions or spells of each sequence."""

    codes: AnyArray
    lengths: IndexArray
    durations: FloatArray


def prepare_subsequence_count(
    batch: Batch,
    rows: SubsequenceRows,
    weighting: int,
    length_weights: Sequence[float] | None,
    proximity: FloatArray | None,
    output: str = "distance",
) -> PreparedMeasure:
    """Prepare the distance, cosine distance or inner product, as `output` selects.

    `weighting` is `COUNT`, `SHARED_TIME` or `DURATIONS`. `proximity` is a table by state code.
    """
    state_count = batch.alphabet.missing_code + 1
    position_count = rows.codes.shape[1]
    lane_count = get_lane_count(float)
    table = np.pad(np.eye(state_count) if proximity is None else proximity, (0, 1))
    weights = np.array(length_weights or (), float)[:position_count]
    check_workspace_memory(state_count + 4 * (len(weights) + 2), position_count + 1)

    def compute_products(queries: slice, targets: slice) -> FloatArray:
        out = allocate_tile(queries, targets)
        profile = allocate_workspace(state_count + 1, position_count)
        sums = allocate_workspace(max(1, len(weights)) + 1, position_count + 1, 4)
        _fill_inner_products(
            rows, queries.start, targets.start, table, weighting, weights, profile, sums, out
        )
        return out

    def compute_squared_norms(block: slice) -> FloatArray:
        groups = (
            slice(i, min(i + lane_count, block.stop))
            for i in range(block.start, block.stop, lane_count)
        )
        return np.concatenate([np.diag(compute_products(group, group)) for group in groups])

    blocks = split_range(
        len(rows.codes), max(lane_count, 1e7 / position_count**2 // lane_count * lane_count)
    )
    squared_norms = np.concatenate(
        run_blocks(compute_squared_norms, blocks, description="Counting subsequences")
    )
    max_squared_norm = _COUNT_SCALE * 1e307 if output == "inner_product" else 1e307
    is_representable = squared_norms < max_squared_norm
    if not is_representable.all():
        raise LimitError(
            f"The sequence of id {format_value(batch.ids[is_representable.argmin()])} has too many "
            "subsequences for the result to fit in a floating-point number.",
            hint=t"Count only short ones with {Argument('length_weights')}, use a longer time "
            t"step, or use SVRSpell.",
        )
    norms = np.sqrt(squared_norms)

    def convert_products(inner: FloatArray, queries: slice, targets: slice) -> FloatArray:
        if output == "inner_product":
            return inner / _COUNT_SCALE
        squared = np.maximum((squared_norms[queries, None] + squared_norms[targets]) - 2 * inner, 0)
        if output == "distance":
            return np.sqrt(squared) / _COUNT_SCALE_ROOT
        norm_products = norms[queries, None] * norms[targets]
        cosine = np.divide(inner, norm_products, out=np.zeros_like(inner), where=norm_products > 0)
        return np.where(squared > 0, np.maximum(1 - cosine, 0), 0)

    cells = float(np.mean(rows.lengths)) * position_count * max(1, len(weights))
    return PreparedMeasure(compute_products, lane_count, 5 + 0.2 * cells).map_tiles(
        convert_products
    )


@kernel
def _fill_inner_products(
    rows: SubsequenceRows,
    first_query: int,
    first_target: int,
    proximity: FloatArray,
    weighting: int,
    weights: FloatArray,
    profile: FloatArray,
    sums: FloatArray,
    out: FloatArray,
) -> None:
    """`sums[k, j]` totals the matches of length k so far that end by target position j.

    Its four vectors are their number, their durations in x and in y, and the joint term. Without
    weights, level 1 holds every length, and so extends itself.
    """
    codes, lengths, durations = rows
    symbol_count, stride, lane_count = profile.shape
    level_count = len(sums) - 1
    level_stride = 4 * (stride + 1)
    zero = splat(sums, 0)
    y_durations = profile[symbol_count - 1]
    for group in range(0, out.shape[1], lane_count):
        target = first_target + group
        active_lanes = min(lane_count, out.shape[1] - group)
        position_count = get_max_length(lengths, target, active_lanes)
        fill_profile(profile, proximity, codes, target, active_lanes, position_count)
        if weighting != COUNT:
            fill_lanes(y_durations, durations, target, active_lanes, position_count)
        for q in range(out.shape[0]):
            query = first_query + q
            for level in range(1, level_count + 1):
                for index in range(4 * position_count + 4):
                    store(sums, level * level_stride + index, zero)
            for i in range(lengths[query]):
                profile_offset = codes[query, i] * stride
                t = durations[query, i] if weighting != COUNT else 0.0
                for level in range(min(level_count, i + 1), 0, -1):
                    destination = level * level_stride
                    source = destination - level_stride if len(weights) else destination
                    empty = _COUNT_SCALE if level == 1 else 0.0
                    n = x = y = joint = run_n = run_x = run_y = run_joint = zero
                    for j in range(position_count):
                        p = load(profile, profile_offset + j)
                        offset = 4 * j + 4
                        count = n + empty
                        run_n = run_n + p * count
                        n = load(sums, source + offset)
                        store(sums, destination + offset, load(sums, destination + offset) + run_n)
                        if weighting == COUNT:
                            continue
                        u = load(y_durations, j)
                        if weighting == SHARED_TIME:
                            run_joint = run_joint + p * (joint + count * minimum(u, t))
                        else:
                            run_joint = run_joint + p * (joint + (x * u + y * t) + count * (t * u))
                            run_x = run_x + p * (x + count * t)
                            run_y = run_y + p * (y + count * u)
                            x = load(sums, source + offset + 1)
                            y = load(sums, source + offset + 2)
                            store(
                                sums,
                                destination + offset + 1,
                                load(sums, destination + offset + 1) + run_x,
                            )
                            store(
                                sums,
                                destination + offset + 2,
                                load(sums, destination + offset + 2) + run_y,
                            )
                        joint = load(sums, source + offset + 3)
                        store(
                            sums,
                            destination + offset + 3,
                            load(sums, destination + offset + 3) + run_joint,
                        )
            for lane in range(active_lanes):
                total = 0.0
                for level in range(1, level_count + 1):
                    weight = weights[level - 1] if len(weights) else 1.0
                    total += (
                        weight * sums[level, position_count, 0 if weighting == COUNT else 3, lane]
                    )
                out[q, group + lane] = total
