"""Rasterise spells onto a grid of periods, selecting one state where a period has several."""

import math

import numpy as np

from lifecourse._core.runtime.jit import inlined, kernel
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray

_TOLERANCE = 1e-9  # fractions of a period that differ by less than this are equal
_LONGEST, _FIRST, _LAST = range(3)
_RULE_CODES = {"longest": _LONGEST, "first": _FIRST, "last": _LAST}


def rasterize_spells(
    codes: AnyArray,
    person_indices: IndexArray,
    starts: FloatArray,
    stops: FloatArray,
    states: AnyArray,
    rule: str,
) -> int:
    """Write spells into `codes`, and return the number of cells that had more than one state.

    Spells must be sorted by person and time, and must not overlap. Cell t covers [t, t + 1).
    """
    coverage = np.zeros(int(states.max(initial=0)) + 1)
    seen_states = np.empty(len(coverage), np.intp)
    return _rasterize_spells(
        codes,
        person_indices,
        starts,
        stops,
        states.astype(np.intp),
        _RULE_CODES[rule],
        coverage,
        seen_states,
    )


@kernel
def _rasterize_spells(
    codes: AnyArray,
    person_indices: IndexArray,
    starts: FloatArray,
    stops: FloatArray,
    states: IndexArray,
    rule: int,
    coverage: FloatArray,
    seen_states: IndexArray,
) -> int:
    """`coverage` and `seen_states` are buffers for the states of the current cell."""
    conflict_count = 0
    seen_count = 0
    current_row, current_cell = -1, -1
    for spell in range(len(person_indices)):
        row = person_indices[spell]
        state = states[spell]
        start, stop = starts[spell], stops[spell]
        for cell in range(math.floor(start + _TOLERANCE), math.ceil(stop - _TOLERANCE)):
            if row != current_row or cell != current_cell:
                if rule == _LONGEST and seen_count > 1:
                    longest_state = _find_longest_state(coverage, seen_states, seen_count)
                    codes[current_row, current_cell] = longest_state
                for index in range(seen_count):
                    coverage[seen_states[index]] = 0.0
                current_row, current_cell = row, cell
                seen_count = 0
            if coverage[state] == 0.0:
                seen_states[seen_count] = state
                seen_count += 1
                if seen_count == 2:
                    conflict_count += 1
            coverage[state] += max(min(stop, cell + 1) - max(start, cell), 1e-300)
            codes[row, cell] = state if rule == _LAST else seen_states[0]
    if rule == _LONGEST and seen_count > 1:
        codes[current_row, current_cell] = _find_longest_state(coverage, seen_states, seen_count)
    return conflict_count


@inlined
def _find_longest_state(coverage: FloatArray, seen_states: IndexArray, seen_count: int) -> int:
    """Return the state with the largest coverage; on a tie, the one that occurred first."""
    longest_state: int = seen_states[0]
    for index in range(1, seen_count):
        if coverage[seen_states[index]] > coverage[longest_state] + _TOLERANCE:
            longest_state = seen_states[index]
    return longest_state
