"""Weighted counts of states and transitions, which costs and descriptive statistics both use."""

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.messages import Argument
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.typing import AnyArray, FloatArray
from lifecourse._core.validation import validate_count
from lifecourse.data.run_length import RunLengths
from lifecourse.data.sequences import Sequences


def count_states_by_position(codes: AnyArray, weights: FloatArray, state_count: int) -> FloatArray:
    """Return the total weight by position (rows) and by code below `state_count` (columns)."""
    order = np.argsort(weights)  # as in `sum_by_code`, with one sort for all positions
    columns = np.ascontiguousarray(codes[order].T)
    sorted_weights = weights[order]
    return np.array(
        [np.bincount(column, sorted_weights, state_count)[:state_count] for column in columns]
    )


def count_states_by_row(codes: AnyArray, state_count: int) -> FloatArray:
    """Return the number of positions by row (rows) and by code below `state_count` (columns)."""
    spells = RunLengths.from_codes(codes, state_count)
    return spells.sum_by_state(spells.durations, state_count)


def count_transitions(seqs: Sequences, *, lag: int = 1, by_position: bool = False) -> FloatArray:
    """Return the total weight by state (rows) and by state `lag` positions later (columns).

    The missing state is last. With `by_position`, return one matrix for each starting position.
    """
    lag = validate_count("lag", lag)
    length = len(seqs.times)
    if lag >= max(length, 2):
        raise InputError(
            t"{Argument('lag', lag)} is too long for sequences of {length} positions.",
            hint="Lower it.",
        )
    distinct = seqs.distinct
    code_count = seqs.alphabet.ended_code + 1
    shape = (length - lag if by_position else 1, code_count * code_count)
    check_memory(8.0 * shape[0] * shape[1], job="Counting transitions", hint="Merge states.")
    counts = np.zeros(shape)
    columns = np.ascontiguousarray(distinct.codes.T)
    for position in range(length - lag):
        pair_codes = columns[position].astype(np.intp) * code_count + columns[position + lag]
        np.add.at(counts[position if by_position else 0], pair_codes, distinct.weights)
    matrices = counts.reshape(-1, code_count, code_count)[:, :-1, :-1]
    return matrices if by_position else matrices[0]
