"""Random and data-driven initial values for hidden Markov models.

With long spells, EM soon assigns each observed state to one hidden state and never reassigns it, so
most random starts end in a poor local optimum. Clustering selects the assignment from the data.
"""

import numpy as np
from scipy.special import xlogy

from lifecourse._core.numeric import find_first_maximum, to_proportions
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse.markov._em import ParameterTables, perturb_probabilities
from lifecourse.markov._hmm.symbols import SymbolSequences

_SAMPLED_CELLS = 100_000
_MAX_CLUSTERED_SYMBOLS = 40  # EM alone assigns the less frequent ones
_RANDOM_PROPORTION = 0.05
_MAX_EXCHANGE_SWEEPS = 10
_K_MEANS_ITERATIONS = 5


def initialize_randomly(
    template: ParameterTables, generator: np.random.Generator
) -> ParameterTables:
    """Return random tables with the zeros of `template`, and a random self-transition bias."""
    proportions, initial, transitions, *emissions = (
        to_proportions(table > 0) for table in template
    )
    diagonal_bias = np.eye(initial.shape[1]) * (transitions > 0) * generator.choice([0, 3, 10])
    return [
        proportions,
        perturb_probabilities(initial, generator, 0.5),
        to_proportions(perturb_probabilities(transitions, generator) + diagonal_bias),
        *(perturb_probabilities(table, generator, 2) for table in emissions),
    ]


def initialize_by_clustering(
    template: ParameterTables, sequences: SymbolSequences, generator: np.random.Generator
) -> ParameterTables:
    """Cluster a sample of sequences into components, and their symbols into hidden states."""
    _, initial, _, *emissions = template
    component_count, hidden_count = initial.shape
    sample_size = max(_SAMPLED_CELLS // sequences.position_count, 10 * component_count)
    rows = np.arange(sequences.row_count)
    weights = sequences.rows.weights
    if sequences.row_count > sample_size:
        rows = generator.choice(rows, sample_size, p=to_proportions(weights))
        weights = np.ones(sample_size)
    frequent_symbols, codes = _rank_symbols(
        sequences.rows.symbols[rows], sequences.symbol_count - 2
    )
    code_count = len(frequent_symbols) + 1
    state_indicators = [
        states[:, None] == np.arange(table.shape[-1])
        for table, states in zip(
            emissions, sequences.symbol_states[frequent_symbols].T, strict=True
        )
    ]
    components = _cluster_sequences(codes, weights, code_count, component_count, generator)
    tables = [table.copy() for table in initialize_randomly(template, generator)]
    for component in np.unique(components):
        is_member = components == component
        symbol_counts, transition_counts = _count_symbols(
            codes[is_member], weights[is_member], code_count
        )
        state_counts = [symbol_counts[:, None] * indicators for indicators in state_indicators]
        assignment = _cluster_symbols(transition_counts, state_counts, hidden_count, generator)
        hidden_counts = [
            assignment @ transition_counts @ assignment.T,
            *(assignment @ counts for counts in state_counts),
        ]
        for table, counts in zip(tables[2:], hidden_counts, strict=True):
            random_term = _RANDOM_PROPORTION * table[component]
            table[component] = to_proportions(to_proportions(counts) + random_term)
    return tables


def _rank_symbols(symbols: AnyArray, missing_symbol: int) -> tuple[IndexArray, IndexArray]:
    """Return the most frequent symbols, and `symbols` as ranks. All others have the last rank."""
    frequencies = np.bincount(symbols.ravel(), minlength=missing_symbol)[:missing_symbol]
    frequent_symbols = np.argsort(-frequencies, kind="stable")[:_MAX_CLUSTERED_SYMBOLS]
    ranks = np.full(missing_symbol + 2, len(frequent_symbols))
    ranks[frequent_symbols] = np.arange(len(frequent_symbols))
    return frequent_symbols, ranks[symbols]


def _count_symbols(
    codes: IndexArray, weights: FloatArray, code_count: int
) -> tuple[AnyArray, FloatArray]:
    """Return the weighted counts of the codes and of their transitions, without the last code."""
    pairs = codes[:, :-1] * code_count + codes[:, 1:]
    pair_counts = np.bincount(pairs.ravel(), weights.repeat(pairs.shape[1]), code_count**2)
    symbol_counts = np.bincount(codes.ravel(), weights.repeat(codes.shape[1]), code_count)
    return symbol_counts[:-1], pair_counts.reshape(code_count, code_count)[:-1, :-1].astype(float)


def _cluster_sequences(
    codes: IndexArray,
    weights: FloatArray,
    code_count: int,
    component_count: int,
    generator: np.random.Generator,
) -> IndexArray:
    """Run k-means on the time spent in each symbol, from randomly selected sequences."""
    if component_count == 1:
        return np.zeros(len(codes), np.intp)
    cells = (np.arange(len(codes))[:, None] * code_count + codes).ravel()
    durations = np.bincount(cells, minlength=len(codes) * code_count).reshape(-1, code_count)
    points = np.sqrt(to_proportions(durations[:, :-1]))
    centers = points[generator.choice(len(points), component_count, p=to_proportions(weights))]
    for _ in range(_K_MEANS_ITERATIONS):
        components = np.round((centers**2).sum(axis=1) - 2 * points @ centers.T, 9).argmin(axis=1)
        member_weights = (components == np.arange(component_count)[:, None]) * weights
        centers = to_proportions(member_weights) @ points
    return components


def _cluster_symbols(
    transition_counts: FloatArray,
    state_counts: list[FloatArray],
    hidden_count: int,
    generator: np.random.Generator,
) -> FloatArray:
    """Return the indicator matrix of the symbols (columns) that each hidden state (rows) emits.

    This is the exchange algorithm (Kneser and Ney 1993): from a random partition, each symbol in
    turn joins the cluster that maximises the likelihood of the transitions and of each channel's
    states. With more hidden states than symbols, the most frequent symbols are repeated.
    """
    symbol_count = len(transition_counts)
    if symbol_count <= hidden_count:
        return np.eye(hidden_count, symbol_count)[np.arange(hidden_count) % max(symbol_count, 1)]
    assignment = np.eye(hidden_count)[:, generator.permutation(symbol_count) % hidden_count]
    for _ in range(_MAX_EXCHANGE_SWEEPS):
        previous_assignment = assignment
        for symbol in range(symbol_count):
            candidates = np.tile(assignment, (hidden_count, 1, 1))
            candidates[:, :, symbol] = np.eye(hidden_count)
            count_tables = [
                candidates @ transition_counts @ candidates.swapaxes(1, 2),
                *(candidates @ counts for counts in state_counts),
            ]
            log_likelihoods = np.sum(
                [xlogy(counts, to_proportions(counts)).sum(axis=(1, 2)) for counts in count_tables],
                axis=0,
            )
            assignment = candidates[find_first_maximum(log_likelihoods)]
        if np.array_equal(assignment, previous_assignment):
            break
    return assignment
