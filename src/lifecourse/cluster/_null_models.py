"""Null models: random sequences that resemble the data but have no cluster structure."""

from dataclasses import replace
from typing import Literal

import numpy as np

from lifecourse._core.numeric import to_proportions
from lifecourse._core.typing import AnyArray
from lifecourse.data.counts import count_transitions
from lifecourse.data.run_length import RunLengths
from lifecourse.data.sequences import Sequences

type NullModel = Literal["spells", "markov"]


def simulate_null_sequences(
    seqs: Sequences, model: NullModel, generator: np.random.Generator
) -> Sequences:
    """Return random sequences with the lengths, ids and weights of `seqs`."""
    simulate = _simulate_spells if model == "spells" else _simulate_markov_chain
    # Draws are assigned in content order, so that the order of rows has no effect.
    order = np.lexsort((seqs.people.weights, seqs.distinct.inverse_indices))
    codes = np.empty(seqs.codes.shape, seqs.codes.dtype)
    codes[order] = simulate(seqs, generator).T
    return replace(seqs, codes=np.where(seqs.codes == seqs.alphabet.ended_code, seqs.codes, codes))


def _simulate_spells(seqs: Sequences, generator: np.random.Generator) -> AnyArray:
    """Return codes by position and person, from observed spells drawn with replacement."""
    spells = RunLengths.from_codes(seqs.distinct.codes, seqs.alphabet.ended_code)
    probabilities = to_proportions(seqs.distinct.weights[spells.rows])
    codes = np.empty(seqs.codes.shape[::-1], seqs.codes.dtype)
    states = np.zeros(len(seqs), int)
    remaining_durations = np.zeros(len(seqs), int)
    for position in range(len(codes)):
        rows = np.flatnonzero(remaining_durations == 0)
        draws = generator.choice(len(probabilities), len(rows), p=probabilities)
        states[rows] = spells.states[draws]
        remaining_durations[rows] = spells.durations[draws]
        codes[position] = states
        remaining_durations -= 1
    return codes


def _simulate_markov_chain(seqs: Sequences, generator: np.random.Generator) -> AnyArray:
    """Return codes by position and person, from the initial states and each position's rates."""
    code_count = seqs.alphabet.ended_code
    initial_weights = np.bincount(seqs.distinct.codes[:, 0], seqs.distinct.weights, code_count)
    initial_probabilities = to_proportions(initial_weights[:code_count])
    codes = np.empty(seqs.codes.shape[::-1], seqs.codes.dtype)
    codes[0] = generator.choice(code_count, len(seqs), p=initial_probabilities)
    for position, counts in enumerate(count_transitions(seqs, by_position=True)):
        # A state with no observed transition at this position is absorbing.
        rates = to_proportions(counts + np.diag(counts.sum(axis=1) == 0))
        is_below_draw = rates.cumsum(axis=1)[codes[position]] < generator.random((len(seqs), 1))
        codes[position + 1] = np.minimum(is_below_draw.sum(axis=1), code_count - 1)
    return codes
