"""The compiled loop of overlap resolution, in a module of its own so that Numba loads lazily."""

from lifecourse._core.runtime.jit import kernel
from lifecourse._core.typing import IndexArray


@kernel
def assign_segments(
    first_segments: IndexArray,
    stop_segments: IndexArray,
    spell_order: IndexArray,
    next_unassigned: IndexArray,
    assigned_spells: IndexArray,
) -> None:
    """Write to `assigned_spells`, for each segment, the first spell in `spell_order` to cover it.

    `next_unassigned` must start as 0, 1, 2, ... It is a disjoint-set forest with path halving, in
    which the root of a segment is the first unassigned segment at or after it. A spell therefore
    skips assigned segments in amortised logarithmic time, and each segment is written once.
    """
    for spell in spell_order:
        segment = first_segments[spell]
        while segment < stop_segments[spell]:
            parent = next_unassigned[segment]
            if parent == segment:
                assigned_spells[segment] = spell
                next_unassigned[segment] = segment + 1
            else:
                next_unassigned[segment] = next_unassigned[parent]
            segment = next_unassigned[segment]
